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
fetch_jars stock tools
fetch_jars stock jobs
mvn --batch-mode --quiet -Dstyle.color=never -f examples/hive package
if [[ "$*" == *include-ignored* ]]; then
  fetch_jars stock hive -Dhive.version=4.2.0 -Dfolder=hive-4.2
  fetch_jars stock pig
  fetch_jars stock programs
  fetch_jars share-libs spark
  fetch_jars storage s3
  "$HERE/install-tools.sh" slow-tests
fi

alive apiserver || trap '"$HERE/down.sh"' EXIT
"$HERE/up.sh"
"$HERE/install-tools.sh" tests
will_run() { "$HERE/run" cargo test --quiet --offline --test cluster -- --list "${@:2}" | grep "$1" >/dev/null; }
if [[ "$*" == *--include-ignored* ]]; then
  if will_run release_image "$@"; then "$HERE/release-image.sh"; fi
  if will_run ^upgrade:: "$@"; then "$HERE/released.sh"; fi
fi
# Most of them wait for much of their time.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-3} "$HERE/run" cargo test --offline --test cluster -- "$@"
