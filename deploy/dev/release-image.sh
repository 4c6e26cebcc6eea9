#!/usr/bin/env bash
# Builds every stage of deploy/Containerfile, and gives the nodes the result with the chart's default tag.
# The two builder images are empty shells, into which this machine's own compilers are mounted.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
cargo_home=${CARGO_HOME:-$HOME/.cargo} sysroot=$(rustc --print sysroot)
name=$IMAGE:$(sed -n 's/^appVersion: //p' "$ROOT/charts/tez-operator/Chart.yaml")

shell=$(mktemp -d)
trap 'rm -rf "$shell"' EXIT
mkdir -m 1777 "$shell/tmp"
for folder in bin lib lib64 sbin; do ln -s "usr/$folder" "$shell/$folder"; done
container=$(images from scratch)
images add -q "$container" "$shell" / >/dev/null
images config --env "PATH=$sysroot/bin:$PATH" --env "HOME=$HOME" --env "CARGO_HOME=$cargo_home" \
  --env CARGO_NET_OFFLINE=true --env "MAVEN_OPTS=-Duser.home=$HOME" --env MAVEN_ARGS=--offline "$container"
images commit -q --rm "$container" localhost/builder:dev >/dev/null

# Every stage gets these, so /usr/local is left out: the last one runs the image's own programs from there.
mounts=()
for folder in /usr/{bin,include,lib,lib64,libexec,sbin,share} /etc/alternatives /etc/java-* /etc/maven "$sysroot" "$cargo_home" "$HOME/.m2"; do
  [ ! -d "$folder" ] || mounts+=(--volume "$folder:$folder:O")
done
images build -q --pull-never --isolation chroot "${mounts[@]}" -f "$ROOT/deploy/Containerfile" -t "$name" \
  --build-arg RUST_IMAGE=localhost/builder:dev --build-arg MAVEN_IMAGE=localhost/builder:dev \
  --build-arg JRE_IMAGE=localhost/jre21:dev "$ROOT"
import_image "$name"
