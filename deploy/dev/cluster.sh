#!/usr/bin/env bash
# Starts two Kubernetes nodes in network namespaces with no route out, unless they are running.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"

running() { for part in etcd apiserver controllers scheduler dns "${NODES[@]/#/n}"; do alive "$part" || return 1; done; }

add_network() {
  ip netns add "$CLUSTER-$1"
  ip -n "$CLUSTER-$1" link set lo up
}

wire() {
  local hub=$CLUSTER-control i j node
  add_network control
  ip -n "$hub" link add lan address 02:00:00:00:00:01 type bridge
  ip -n "$hub" addr add "$LAN.1/24" dev lan
  ip -n "$hub" link set lan up
  for i in "${NODES[@]}"; do
    node=$CLUSTER-n$i
    add_network "n$i"
    ip -n "$hub" link add "n$i" type veth peer name eth0 netns "$node"
    ip -n "$hub" link set "n$i" master lan up
    ip -n "$node" addr add "$LAN.1$i/24" dev eth0
    ip -n "$node" link set eth0 up
    ip -n "$node" route add "$SERVICES" dev eth0 # A Service address needs some route before it is translated.
    ip -n "$hub" route add "10.244.$i.0/24" via "$LAN.1$i"
    for j in "${NODES[@]}"; do [ "$i" = "$j" ] || ip -n "$node" route add "10.244.$j.0/24" via "$LAN.1$j"; done
  done
  ip -n "$hub" route add "$SERVICES" via "$LAN.1${NODES[0]}" # That node's kube-proxy serves clients here too.
}

schedulable() {
  [ "$("$HERE/kubectl" get node "$1" -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}')" = True ]
}

if running; then exit 0; fi
"$HERE/down.sh"
mkdir -p "$STATE"/{logs,pids}
wire
in_network control "$HERE/control-plane.sh"
for i in "${NODES[@]}"; do spawn "n$i" nsenter --net="/run/netns/$CLUSTER-n$i" env -i HOME="$HOME" \
  PATH="$PATH" TEZ_DEV_TOOLS="$TOOLS" "$HERE/node.sh" "$i"; done
for i in "${NODES[@]}"; do await 180 schedulable "n$i"; done
