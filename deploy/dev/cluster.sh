#!/usr/bin/env bash
# Starts two Kubernetes nodes in network namespaces with no route out, unless they are running.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"

running() { for part in etcd apiserver controllers scheduler dns "${NODES[@]/#/n}"; do alive "$part" || return 1; done; }

add_network() {
  ip netns add "$CLUSTER-$1"
  ip -n "$CLUSTER-$1" link set lo up
  in_network "$1" sysctl -qw net.ipv6.conf.{all,default}.{accept_dad=0,disable_ipv6=0}
}

wire() {
  local hub=$CLUSTER-control i j node family lan prefix=([4]=24 [6]=64)
  add_network control
  ip -n "$hub" link add lan address 02:00:00:00:00:01 type bridge
  ip -n "$hub" link set lan up
  for i in "${NODES[@]}"; do
    add_network "n$i"
    ip -n "$hub" link add "n$i" type veth peer name eth0 netns "$CLUSTER-n$i"
    ip -n "$hub" link set "n$i" master lan up
    ip -n "$CLUSTER-n$i" link set eth0 up
  done
  for family in 4 6; do
    lan=${LAN[family]}
    ip -n "$hub" addr add "${lan}1/${prefix[family]}" dev lan
    for i in "${NODES[@]}"; do
      node=$CLUSTER-n$i
      ip -n "$node" addr add "${lan}1$i/${prefix[family]}" dev eth0
      ip -n "$node" route add "${SERVICES[family]}" dev eth0 # A Service address needs a route before it is translated.
      ip -n "$hub" route add "$(pods_of "$i" $family)" via "${lan}1$i"
      for j in "${NODES[@]}"; do [ "$i" = "$j" ] || ip -n "$node" route add "$(pods_of "$j" $family)" via "${lan}1$j"; done
    done
    ip -n "$hub" route add "${SERVICES[family]}" via "${lan}1${NODES[0]}" # That node's kube-proxy serves clients here too.
  done
}

schedulable() {
  [ "$("$HERE/kubectl" get node "$1" -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}')" = True ]
}

if running && [ "$(cat "$STATE/families")" = "${FAMILIES[*]}" ]; then exit 0; fi
"$HERE/down.sh"
mkdir -p "$STATE"/{logs,pids}
echo "${FAMILIES[*]}" >"$STATE/families"
wire
in_network control "$HERE/control-plane.sh"
for i in "${NODES[@]}"; do spawn "n$i" nsenter --net="/run/netns/$CLUSTER-n$i" env -i HOME="$HOME" \
  PATH="$PATH" TEZ_DEV_TOOLS="$TOOLS" TEZ_DEV_FAMILIES="${FAMILIES[*]}" "$HERE/node.sh" "$i"; done
for i in "${NODES[@]}"; do await 180 schedulable "n$i"; done
