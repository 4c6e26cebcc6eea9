# shellcheck shell=bash disable=SC2034
# Settings and helpers that the dev cluster's scripts share. Source this file.
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=$(cd "$HERE/../.." && pwd)
DEV=$ROOT/target/dev
STATE=$DEV/cluster
DATA=$DEV/data
# Downloads outlive `cargo clean` and serve every checkout.
TOOLS=${TEZ_DEV_TOOLS:-$HOME/.cache/tez-operator-dev}
JDK=$TOOLS/jdk21/lib/jvm
export PATH=$TOOLS/conda/bin:$TOOLS/deb/usr/bin:$TOOLS/deb/usr/sbin:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$STATE/pki/admin.conf KUBECACHEDIR=$STATE/kubecache

# Names network namespaces and cgroups, so that two checkouts do not meet.
CLUSTER=tez-$(cksum <<<"$ROOT" | cut -d' ' -f1)
NODES=(1 2)
# The pods' address families, in order: 4, 6, "4 6" or "6 4". The nodes always have both.
read -ra FAMILIES <<<"${TEZ_DEV_FAMILIES:-4}"
LAN=([4]=10.200.0. [6]=fd00:200::) # The control plane is 1 there, and node N is 1N.
SERVICES=([4]=10.96.0.0/16 [6]=fd00:96::/112)
ALL_PODS=([4]=10.244.0.0/16 [6]=fd00:244::/32)
CONTROL=${LAN[FAMILIES[0]]}1
IMAGE=localhost/tez-operator

pods_of() { # NODE_NUMBER FAMILY
  if [ "$2" = 4 ]; then echo "10.244.$1.0/24"; else echo "fd00:244:$1::/64"; fi
}

per_family() { # TABLE [SUFFIX]; joins its entries for the pods' families with commas
  local -n table=$1
  local family entries=()
  for family in "${FAMILIES[@]}"; do entries+=("${table[family]}${2:-}"); done
  (IFS=, && echo "${entries[*]}")
}

unpacked() { # NAME COMMAND...; runs a program of the Debian packages that install-tools.sh has unpacked
  local root=$TOOLS/$1 libraries
  libraries=lib/$(gcc -dumpmachine)
  PATH=$root/usr/bin:$root/usr/sbin:$root/sbin:$PATH LD_LIBRARY_PATH=$root/usr/$libraries:$root/$libraries exec "${@:2}"
}

# `ip netns exec` would remount /sys and hide the cgroups.
in_network() { # NAME COMMAND...
  nsenter --net="/run/netns/$CLUSTER-$1" env -u http_proxy -u https_proxy -u HTTP_PROXY -u HTTPS_PROXY "${@:2}"
}

on_node() { # NAME COMMAND...
  nsenter -t "$(pgrep -P "$(cut -d' ' -f1 "$STATE/pids/$1")")" -n -m -p -u -C "${@:2}"
}

# Records the start time beside the pid, so that a recycled pid is never taken for ours.
spawn() { # NAME COMMAND...
  setsid "${@:2}" </dev/null >"$STATE/logs/$1.log" 2>&1 &
  echo "$! $(cut -d' ' -f22 "/proc/$!/stat")" >"$STATE/pids/$1"
}

alive() { # NAME
  local pid started
  [ -f "$STATE/pids/$1" ] && read -r pid started <"$STATE/pids/$1" &&
    [ "$(cut -d' ' -f22 "/proc/$pid/stat" 2>/dev/null)" = "$started" ] &&
    ! grep -qs '^State:.Z' "/proc/$pid/status"
}

await() { # SECONDS COMMAND...
  local end=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    [ "$SECONDS" -lt "$end" ] || { echo "timed out waiting for: ${*:2}" >&2; return 1; }
    sleep 0.2
  done
}

images() { buildah --root "$DEV/buildah/root" --runroot "$DEV/buildah/run" --storage-driver overlay "$@"; }

import_image() { # NAME; moves it from buildah's store to every node
  local archive=$DEV/image.tar node
  rm -f "$archive"
  images push -q "$1" "docker-archive:$archive:$1"
  images rmi "$1" >/dev/null
  for node in "${NODES[@]/#/n}"; do on_node "$node" ctr -n k8s.io images import "$archive" >/dev/null; done
  rm "$archive"
}

# Gives every node an image, once. Its two build stages are replaced by what Cargo and Maven have already built.
load_image() { # SOURCE_TREE BINARIES TAG
  [ ! -f "$STATE/image-$3" ] || return 0
  local stages=$DEV/stages binary
  rm -rf "$stages"
  mkdir -p "$stages"/{binary/{out,native},jars/out/{lib,client}}
  for binary in tez-operator kubectl-tez; do strip -o "$stages/binary/out/$binary" "$2/$binary"; done
  [ ! -d "$1/src/shuffle" ] || cp "$2/deps/libtez_shuffle.so" "$stages/binary/native/"
  cp -rp "$1"/runtime/target/lib/* "$stages/jars/out/lib/"
  cp -p "$1"/runtime/client/target/*.jar "$stages/jars/out/client/"
  images build -q --pull-never --isolation chroot -f "$1/deploy/Containerfile" -t "$IMAGE:$3" \
    --build-arg JRE_IMAGE=localhost/jre21:dev --build-context "binary=$stages/binary" --build-context "jars=$stages/jars" \
    "$1" >/dev/null
  import_image "$IMAGE:$3"
  touch "$STATE/image-$3"
}

# Prints why this machine cannot run the cluster, or nothing.
obstacle() {
  if [ "$(uname -s)" != Linux ]; then echo "it needs Linux"
  elif [ "$(id -u)" != 0 ]; then echo "it needs root"
  elif ! command -v apt-get >/dev/null; then echo "it needs Debian's packages (apt-get)"
  elif ! unshare --net --mount true 2>/dev/null; then echo "it needs the right to create namespaces"
  fi
}
