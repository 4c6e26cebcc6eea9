#!/usr/bin/env bash
# Usage: run.sh [yarn] [cluster] [shuffle] [scale] [finished]. Runs these parts, or all, and prints every figure that it has.
# It stops and starts the dev cluster. docs/performance.md gives the method.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/../deploy/dev/env.sh"
cd "$ROOT"
work=$ROOT/target/bench
[ $# != 0 ] || { rm -rf "$work/samples"; set -- yarn cluster shuffle scale finished; }
mkdir -p "$work/samples"
export DEV_PROFILE=release
bench=$(cargo bench --locked --bench operator --no-run --message-format=json | sed -nE 's|.*"executable":"([^"]*/operator-[^"]*)".*|\1|p')

for part in yarn tez; do
  [ -d "$work/$part" ] || mvn --batch-mode --quiet -f benches/yarn -P$part -DincludeScope=runtime -DoutputDirectory="$work/$part" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
done
[ -f "$work/tez.tar.gz" ] || tar -C "$work/tez" -czf "$work/tez.tar.gz" .
javac -proc:none -Xlint:all,-path,-classfile -Werror -cp "$work/tez/*:$work/yarn/*" -d "$work/classes" benches/java/*.java
java -cp "$work/classes" Text "$work/text"

isolated() { unshare --net --uts "$@"; }
has_no_finalizer() { [ -z "$("$HERE/kubectl" get "tezdag/$1" -o jsonpath='{.metadata.finalizers}')" ]; }

for part; do
  case $part in
    yarn)
      # The cluster's own processes would take from YARN's two cores.
      "$HERE/down.sh"
      for mode in stock tuned; do isolated benches/yarn/run.sh "$work" $mode >"$work/samples/$mode"; done
      ;;
    cluster)
      "$HERE/up.sh"
      rm -rf "$DATA/bench"
      mkdir -m 777 "$DATA/bench"
      cp -rl "$work/text" "$DATA/bench/"
      "$HERE/kubectl" apply -f examples/client/template.yaml >/dev/null
      # shellcheck disable=SC2016 # The inner shell expands these.
      "$HERE/client" sh -c 'exec java -Dlog4j.configuration="file:$0" -cp "$EXTRA_CONF_DIR:$EXTRA_CLASSPATH:$1/classes:$1/tez/*" \
        Bench /data/bench/text /data/bench/out' "$ROOT/tests/stock/log4j.properties" "$work" >"$work/samples/operator" 2>"$work/client.log"
      "$HERE/run" "$bench" latency >>"$work/samples/operator"
      ;;
    shuffle)
      # shellcheck disable=SC2016
      isolated sh -c 'ip link set lo up && hostname localhost && exec java -cp "$0/classes:$0/yarn/*" Shuffle "$0/shuffle" "$1"' \
        "$work" "$bench" >"$work/samples/shuffle" 2>"$work/shuffle.log"
      ;;
    scale)
      : >"$work/samples/scale"
      for size in "100 1000" "1 1000" "1000 10000" "1 10000"; do
        # A new cluster is quicker than deleting ten thousand objects.
        "$HERE/down.sh"
        "$HERE/cluster.sh"
        # shellcheck disable=SC2086 # Two arguments.
        "$HERE/run" "$bench" scale $size >>"$work/samples/scale" 2>"$work/scale.log"
      done
      ;;
    finished)
      "$HERE/up.sh"
      cp -r examples/input "$DATA/"
      "$HERE/kubectl" apply -f examples/session.yaml -f examples/wordcount.yaml >/dev/null
      "$HERE/kubectl" wait --for=jsonpath='{.status.phase}'=Succeeded tezdag/wordcount --timeout=5m >/dev/null
      # The operator removes its finalizer a moment after it writes the result.
      await 60 has_no_finalizer wordcount
      "$HERE/kubectl" get tezdag/wordcount -o json | "$HERE/run" "$bench" finished 100000 >"$work/samples/finished" 2>"$work/finished.log"
      ;;
  esac
done
"$HERE/down.sh"
"$bench" report "$work/samples"
