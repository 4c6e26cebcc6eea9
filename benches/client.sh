#!/usr/bin/env bash
# Usage: client.sh WORK latency [starts] | sort [odd | encrypted] | hive PART... Runs the stock clients of one part on either side, and prints
# their samples. EXTRA_CONF_DIR and EXTRA_CLASSPATH name that side's site files and jar, and its tasks see /data.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd) work=$1 data=/data/bench
first=$EXTRA_CONF_DIR:${EXTRA_CLASSPATH:+$EXTRA_CLASSPATH:}$work/classes
mkdir -p "$data/tmp"
cd "$data/tmp"
java=(java "-Dlog4j.configuration=file:$root/tests/stock/log4j.properties" "-Djava.io.tmpdir=$data/tmp")
for package in lang io net nio util util.concurrent util.concurrent.atomic util.regex; do
  java+=("--add-opens=java.base/java.$package=ALL-UNNAMED")
done
hive=$root/tests/stock/target/hive server=$root/examples/hive/target/hive/lib
case $2 in
  latency) "${java[@]}" -cp "$first:$work/tez/*" Bench "${@:3}" ;;
  sort)
    "${java[@]}" -cp "$first:$work/tez/*" Sorts "$data/inputs" "$data/tmp/out" "${@:3}"
    [ "${3:-}" != encrypted ] || exit 0
    "${java[@]}" -cp "$first:$root/tests/stock/hive:$hive/hive-exec-4.1.0.jar:$hive/*:$work/tpch/*" \
      "-Dwork=$data/tmp" "-Ddata=file://$data/tmp/hive-data" Queries "$data/lineitem"
    ;;
  hive)
    "${java[@]}" "-Dlog4j.configurationFile=$root/examples/hive/log4j2.properties" -Dlevel=WARN \
      -cp "$first:$root/benches/hive:$server/hive-exec-4.0.1.jar:$server/*:$work/tez/*:$hive/derby-10.14.2.0.jar:$work/tpch/*" \
      Warehouse "$data/hive" "${@:3}"
    ;;
esac
