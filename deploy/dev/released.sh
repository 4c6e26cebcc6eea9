#!/usr/bin/env bash
# Usage: released.sh COMMIT. Builds a release from git, once, and gives the dev cluster its image with that tag.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
tree=$TOOLS/released/$1
if [ ! -f "$tree/built" ]; then
  rm -rf "$tree"
  mkdir -p "$tree/target/debug"
  git -C "$ROOT" archive "$1" | tar -xm -C "$tree"
  # A copy of this checkout's build saves compiling the dependencies again. Sharing it would mix the two up.
  cp -a --reflink=auto "$ROOT"/target/debug/{.fingerprint,build,deps} "$tree/target/debug/"
  rm -f "$tree/target/debug/deps/libtez_shuffle.so"
  (cd "$tree" && CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$tree/target make build)
  rm -rf "$tree"/target/debug/{.fingerprint,build}
  find "$tree/target/debug/deps" -type f ! -name libtez_shuffle.so -delete
  touch "$tree/built"
fi
load_image "$tree" "$tree/target/debug" "$1"
