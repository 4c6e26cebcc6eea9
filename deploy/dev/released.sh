#!/usr/bin/env bash
# Builds the last release from git into target/released, and gives the dev cluster its image, for the upgrade test.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
RELEASE=cdab372
tree=$ROOT/target/released
if [ ! -f "$tree/built-$RELEASE" ]; then
  rm -rf "$tree"
  mkdir -p "$tree"
  # With the times of the commit, Cargo would take what it has built since for up to date.
  git -C "$ROOT" archive $RELEASE | tar -xm -C "$tree"
  # It shares this checkout's compiled dependencies, and must not be taken for a member of its workspace.
  grep -q '^\[workspace\]' "$tree/Cargo.toml" || echo '[workspace]' >>"$tree/Cargo.toml"
  (cd "$tree" && CARGO_BUILD_BUILD_DIR=$ROOT/target CARGO_TARGET_DIR=$tree/target make build)
  touch "$tree/built-$RELEASE"
fi
load_image "$tree" "$tree/target/debug" released
