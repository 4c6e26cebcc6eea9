#!/usr/bin/env bash
# Stops the dev cluster, by recorded process ids only. The claim's folder and the logs stay.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
[ -d "$STATE" ] || exit 0

ended() { ! alive "$1"; }
remove_cgroup() { [ ! -d "$1" ] || find "$1" -depth -type d -exec rmdir {} +; }

for record in "$STATE"/pids/*; do
  if alive "${record##*/}"; then
    kill -KILL "$(cut -d' ' -f1 "$record")"
    await 30 ended "${record##*/}"
  fi
done
if [ -f "$STATE/cgroups" ]; then
  while read -r group; do await 60 remove_cgroup "$group"; done <"$STATE/cgroups"
fi
for network in control "${NODES[@]/#/n}"; do
  [ ! -e "/run/netns/$CLUSTER-$network" ] || ip netns del "$CLUSTER-$network"
done
rm -rf "$DEV/logs"
mv "$STATE/logs" "$DEV/logs"
rm -rf --one-file-system "$STATE"
