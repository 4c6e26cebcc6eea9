#!/usr/bin/env bash
# Runs tests/cluster on the dev cluster, and leaves that as it found it: up or down. Arguments go to the test binary.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
cd "$ROOT"
why=$(obstacle)
if [ -n "$why" ]; then
  echo "SKIPPED: the API server and end-to-end tests, since this machine cannot run the dev cluster: $why" >&2
  [ "${CI:-}" != true ]
  exit
fi

# The cluster's network has no way out, so whatever needs one is fetched first.
cargo test --locked --test cluster --no-run
fetch_jars() { mvn --batch-mode --quiet -Dstyle.color=never -f "tests/$1" -P "$2" "${@:3}" package; }
fetch_jars storage hdfs
fetch_jars stock hive
if [[ "$*" == *include-ignored* ]]; then
  fetch_jars stock hive -Dhive.version=4.2.0 -Dfolder=hive-4.2
  fetch_jars stock pig
  fetch_jars stock programs
  fetch_jars storage s3
  "$HERE/install-tools.sh" s3
fi

alive apiserver || trap '"$HERE/down.sh"' EXIT
"$HERE/up.sh"
if [[ "$*" == *--include-ignored* && "$*" != *release_image* ]]; then "$HERE/release-image.sh"; fi
if [[ "$*" == *--include-ignored* ]]; then "$HERE/released.sh"; fi
# Most of them wait for much of their time.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-3} "$HERE/run" cargo test --offline --test cluster -- "$@"
