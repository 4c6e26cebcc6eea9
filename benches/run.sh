#!/usr/bin/env bash
# Usage: run.sh [latency] [sort] [hive] [shuffle] [history] [scale] [finished]. Runs these parts, or all, and prints every figure that it has.
# It stops and starts the dev cluster. docs/performance.md gives the method.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/../deploy/dev/env.sh"
cd "$ROOT"
work=$ROOT/target/bench
[ $# != 0 ] || { rm -rf "$work/samples"; set -- latency sort hive shuffle history scale finished; }
mkdir -p "$work/samples"
export DEV_PROFILE=release
cargo build --locked --release
bench=$(cargo bench --locked --bench operator --no-run --message-format=json | sed -nE 's|.*"executable":"([^"]*/operator-[^"]*)".*|\1|p')

for part in yarn tez tpch; do
  [ -d "$work/$part" ] || mvn --batch-mode --quiet -f benches/yarn -P$part -DincludeScope=runtime -DoutputDirectory="$work/$part" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
done
[ -f "$work/tez.tar.gz" ] || tar -C "$work/tez" -czf "$work/tez.tar.gz" .
mvn --batch-mode --quiet -f tests/stock -P hive package
mvn --batch-mode --quiet -f examples/hive package
javac -proc:none -Xlint:all,-path,-classfile -Werror -d "$work/classes" benches/{java,hive}/*.java \
  -cp "$work/tez/*:$work/yarn/*:$work/tpch/*:tests/stock/target/hive/*:examples/hive/target/hive/lib/*"
data=$DATA/bench
java -cp "$work/classes" Words "$data/inputs"
java -cp "$work/classes" Rows "$data/inputs"
jar cf "$data/inputs/bench.jar" -C "$work/classes" .
cp examples/hive/target/hive/lib/hive-exec-4.0.1.jar "$data/inputs/hive-exec.jar"

isolated() { unshare --net --uts "$@"; }
tidy() { rm -rf "$data/tmp" && chown -R 1000:1000 "$data"; }

on_yarn() { # MODE PART...
  # The cluster's own processes would take from YARN's two cores.
  "$HERE/down.sh"
  tidy
  isolated --mount benches/yarn/run.sh "$work" "$1" "$DATA" "$ROOT/benches/client.sh" "$work" "${@:2}" >>"$work/samples/$1"
}

on_cluster() { # PART...
  "$HERE/up.sh"
  tidy
  "$HERE/kubectl" apply -f examples/client/template.yaml >/dev/null
  "$HERE/client" "$ROOT/benches/client.sh" "$work" "$@" >>"$work/samples/operator" 2>"$work/client.log"
}

with_template() { # PATCH PART...
  "$HERE/kubectl" apply -f examples/client/template.yaml >/dev/null
  "$HERE/kubectl" patch tezsession/clients --type=merge -p "{\"spec\": $1}" >/dev/null
  "$HERE/client" "$ROOT/benches/client.sh" "$work" "${@:2}" 2>"$work/client.log"
  "$HERE/kubectl" delete tezsession/clients >/dev/null
}

with_standby() { # LABEL FIELDS PART...
  # Hive's master is larger than the default one.
  with_template "{$2"'"standby": 1, "master": {"resources": {"memory": "1536Mi"}}}' "${@:3}" |
    sed -nE "s/^(cold-client|hive-connection)/$1-&/p" >>"$work/samples/operator"
}

has_no_finalizer() { [ -z "$("$HERE/kubectl" get "tezdag/$1" -o jsonpath='{.metadata.finalizers}')" ]; }

for part; do
  case $part in
    latency)
      for mode in stock tuned two; do on_yarn $mode latency; done
      on_cluster latency
      with_standby standby '' latency starts
      "$HERE/run" "$bench" latency >>"$work/samples/operator"
      ;;
    sort)
      for _ in $(seq "${BENCH_ROUNDS:-2}"); do
        on_cluster sort odd
        with_template '{"workers": {"encryptShuffle": true}}' sort encrypted >>"$work/samples/operator"
        on_yarn stock sort
      done
      ;;
    hive)
      for _ in $(seq "${BENCH_ROUNDS:-1}"); do
        on_yarn stock hive tpch connect
        on_cluster hive tpch connect four
        with_standby plain-standby '' hive connect
        with_standby standby '"standbyHiveJar": "/data/bench/inputs/hive-exec.jar",' hive connect
        on_yarn two hive tpch
        for mode in stock two; do SESSIONS=4 on_yarn $mode hive four; done
      done
      ;;
    shuffle)
      # shellcheck disable=SC2016
      isolated sh -c 'ip link set lo up && hostname localhost && exec java -cp "$0/classes:$0/yarn/*" Shuffle "$0/shuffle" "$1"' \
        "$work" "$bench" >"$work/samples/shuffle" 2>"$work/shuffle.log"
      ;;
    history)
      "$HERE/up.sh"
      await 120 "$HERE/kubectl" -n tez-operator wait --for=condition=Ready pod/tez-history-0
      "$HERE/run" "$bench" history "$STATE/history/history.db" >"$work/samples/history"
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
