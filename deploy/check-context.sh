#!/usr/bin/env bash
# Compiles each build stage of the Containerfile from only the files that it copies. It needs no container engine.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/target/image-context
rm -rf "$work/stages"

# A file that git does not know would be missing from anybody else's checkout.
copy() { # STAGE SOURCE... DESTINATION
  local into=$work/stages/$1 destination=${*: -1} source file
  for source in "${@:2:$#-2}"; do
    git ls-files --error-unmatch "$source" | while read -r file; do
      if [ "$file" = "$source" ] && [[ $destination == */ ]]; then
        path=$destination${file##*/}
      else
        path=$destination${file#"$source"}
      fi
      mkdir -p "$(dirname "$into/$path")"
      cp -Pp "$file" "$into/$path"
    done
  done
}

while read -ra words; do
  case "${words[*]}" in
    FROM*) stage=${words[3]:-last} ;;
    COPY\ --from*) ;;
    COPY*) copy "$stage" "${words[@]:1}" ;;
  esac
done <deploy/Containerfile

(cd "$work/stages/binary" && CARGO_TARGET_DIR=$work/target cargo check --quiet --locked --bins)
for module in runtime runtime/client; do
  mvn --batch-mode --quiet -Dstyle.color=never -f "$work/stages/jars/$module" compile
done
