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

cargo test --locked --test cluster --no-run
chosen=$(cargo test --quiet --offline --test cluster -- --list "$@")
slow=$(cargo test --quiet --offline --test cluster -- --list --ignored)
# The list has the slow tests too, whether they will run or not.
[[ "$*" == *-ignored* ]] || chosen=$(grep -vxF "$slow" <<<"$chosen" || true)
will_run() { grep -qE "$1" <<<"$chosen"; }

# The cluster's network has no way out, so whatever needs one is fetched first.
fetch_jars() { mvn --batch-mode --quiet -Dstyle.color=never -f "tests/$1" -P "$2" "${@:3}" package; }
fetch_jars storage hdfs
fetch_jars stock hive
fetch_jars stock tools
mvn --batch-mode --quiet -Dstyle.color=never -f examples/hive package
if will_run on_s3; then fetch_jars storage s3; fi
if will_run ::hive_4_2; then fetch_jars stock hive -Dhive.version=4.2.0 -Dfolder=hive-4.2; fi
if will_run ::pig; then fetch_jars stock pig; fi
if will_run 'tez_(examples|tests)'; then fetch_jars stock programs; fi
if will_run '^like_hadoop::.*hadoops_'; then fetch_jars stock jobs; fi
if will_run ::spark; then fetch_jars share-libs spark; fi
if will_run ^cgroup_v2::; then "$HERE/install-tools.sh" vm; fi

alive apiserver || trap '"$HERE/down.sh"' EXIT
"$HERE/up.sh"
"$HERE/install-tools.sh" tests
if will_run ::the_release_image; then "$HERE/release-image.sh"; fi
if will_run ::from_the_last_release; then "$HERE/released.sh" dcc123b; fi
if will_run ::from_the_first_release; then "$HERE/released.sh" cdab372; fi
# Most of them wait for much of their time.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-3} "$HERE/run" cargo test --offline --test cluster -- "$@"
