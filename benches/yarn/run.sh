#!/usr/bin/env bash
# Usage: run.sh WORK stock|tuned|two DATA COMMAND... Starts YARN, and runs a client on it, with DATA at /data. Needs
# network, mount and UTS namespaces of its own. The node has room for SESSIONS sessions.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) work=$1 mode=$2
run=$work/run-$mode
ip link set lo up
hostname localhost
mkdir -p /data
mount --bind "$3" /data
# A master and four tasks of 1 GiB each, as a default session has, or only a task for each core.
if [ "$mode" = two ]; then session_mb=3072; else session_mb=5120; fi
rm -rf "$run"
mkdir -p "$run"/{conf,tmp}
cd "$run"

{
  echo "<configuration>"
  printf '%s\n' "hadoop.tmp.dir=$run/tmp" "yarn.nodemanager.log-dirs=$run/containers" "tez.staging-dir=$run/staging" \
    "tez.lib.uris=file://$work/tez.tar.gz" "yarn.nodemanager.resource.memory-mb=$((session_mb * ${SESSIONS:-1}))" |
    cat - "$here/stock.properties" "$here/${mode/two/stock}.properties" |
    sed -nE 's|^([^#=]+)=(.*)|<property><name>\1</name><value>\2</value></property>|p'
  echo "</configuration>"
} | tee conf/{core-site,yarn-site,tez-site}.xml >conf/capacity-scheduler.xml
cp "$here/../../tests/stock/log4j.properties" conf/
java=(java --add-opens=java.base/java.lang=ALL-UNNAMED -Djava.net.preferIPv4Stack=true "-Djava.io.tmpdir=$run/tmp")

daemons=()
# The NodeManager needs the ResourceManager while it ends its containers.
trap 'for pid in "${daemons[@]}"; do kill "$pid"; wait "$pid" || true; done' EXIT
start() { # CLASS LINE; returns once it has logged that line
  "${java[@]}" -cp "conf:$work/yarn/*" "org.apache.hadoop.yarn.server.$1" >"$1.log" 2>&1 &
  daemons=("$!" "${daemons[@]}")
  until grep -qs "$2" "$1.log"; do kill -0 "${daemons[0]}"; sleep 0.2; done
}
start resourcemanager.ResourceManager 'Transitioned to active state'
start nodemanager.NodeManager 'Registered with ResourceManager'
sleep 10
for pid in "${daemons[@]}"; do cat "/proc/$pid/status"; done | awk '/^VmRSS/ {sum += $2} END {print "idle-memory-mib", sum / 1024}'
EXTRA_CONF_DIR=$run/conf "${@:4}" 2>client.log
