#!/usr/bin/env bash
# Usage: client.sh WORK DATA latency|sort [odd]. Runs the stock clients of one part on either side, and prints their
# samples. EXTRA_CONF_DIR and EXTRA_CLASSPATH name that side's site files and jar, and its tasks see DATA.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd) work=$1 data=$2
first=$EXTRA_CONF_DIR:${EXTRA_CLASSPATH:+$EXTRA_CLASSPATH:}$work/classes
mkdir -p "$data/tmp"
cd "$data/tmp"
java=(java "-Dlog4j.configuration=file:$root/tests/stock/log4j.properties" "-Djava.io.tmpdir=$data/tmp")
for package in lang io net nio util util.concurrent util.concurrent.atomic util.regex; do
  java+=("--add-opens=java.base/java.$package=ALL-UNNAMED")
done
if [ "$3" = latency ]; then exec "${java[@]}" -cp "$first:$work/tez/*" Bench; fi

hive=$root/tests/stock/target/hive
"${java[@]}" -cp "$first:$work/tez/*" Sorts "$data/inputs" "$data/tmp/out" "${@:4}"
"${java[@]}" -cp "$first:$root/tests/stock/hive:$hive/hive-exec-4.1.0.jar:$hive/*:$work/tpch/*" \
  "-Dwork=$data/tmp" "-Ddata=file://$data/tmp/hive-data" Queries "$data/lineitem"
