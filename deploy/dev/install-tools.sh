#!/usr/bin/env bash
# Usage: install-tools.sh lint|cluster|tests|vm. Fetches what the linters, the dev cluster or its tests need, once.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"

conda() { # PROGRAM PACKAGE...
  [ ! -x "$TOOLS/conda/bin/$1" ] || return 0
  command -v micromamba >/dev/null ||
    { echo "micromamba is needed to install $1: see https://mamba.readthedocs.io" >&2; exit 1; }
  local verb=install
  [ -d "$TOOLS/conda" ] || verb=create
  MAMBA_ROOT_PREFIX=$TOOLS/mamba micromamba $verb -q -y -p "$TOOLS/conda" --override-channels -c conda-forge "${@:2}"
}

debian() {
  local missing=() pair
  for pair in buildah:buildah ip:iproute2 nft:nftables pgrep:procps openssl:openssl curl:curl gcc:gcc; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} != 0 ] || [ ! -x "$TOOLS/deb/usr/bin/promtool" ] || return 0
  apt-get update -qq || echo "some package lists could not be updated" >&2
  [ ${#missing[@]} = 0 ] ||
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
  [ ! -x "$TOOLS/deb/usr/bin/promtool" ] || return 0
  # Unpacked, not installed: installing would start these daemons on the host.
  local debs=$TOOLS/debs deb
  mkdir -p "$debs"
  (cd "$debs" && apt-get download -qq -o APT::Sandbox::User=root \
    etcd-server containerd containernetworking-plugins runc busybox-static prometheus)
  for deb in "$debs"/*.deb; do dpkg -x "$deb" "$debs/root"; done
  rm -rf "$TOOLS/deb"
  mv "$debs/root" "$TOOLS/deb"
  rm -r "$debs"
}

# Unpacks packages, with the libraries that this machine lacks. Installing them would start their daemons.
unpack() { # NAME PACKAGE...
  [ ! -d "$TOOLS/$1" ] || return 0
  local debs=$TOOLS/debs deb
  rm -rf "$debs"
  mkdir -p "$debs"/{partial,root}
  apt-get update -qq || echo "some package lists could not be updated" >&2
  apt-get install -qq -y --download-only --reinstall --no-install-recommends -o APT::Sandbox::User=root \
    -o "Dir::Cache::archives=$debs" "${@:2}" >/dev/null
  for deb in "$debs"/*.deb; do dpkg -x "$deb" "$debs/root"; done
  mv "$debs/root" "$TOOLS/$1"
  rm -r "$debs"
}

mkdir -p "$TOOLS"
conda helm kubernetes-helm=4.1.3
case $1 in
  lint)
    command -v shellcheck >/dev/null || conda shellcheck shellcheck
    conda actionlint actionlint
    ;;
  tests)
    unpack kerberos krb5-kdc krb5-admin-server krb5-user faketime libfaketime
    unpack capture tcpdump
    conda postgres postgresql=16
    conda weed seaweedfs=4.18
    command -v chromedriver >/dev/null || { apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium chromium-driver fonts-liberation >/dev/null; }
    ;;
  vm)
    unpack vm qemu-system-x86 qemu-system-data seabios kmod linux-image-amd64
    ;;
  cluster)
    debian
    conda kubelet kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 coredns=1.8.4
    conda lua lua=5.4
    # The image's Java. It stays off the path, so that everything is still built with the oldest Java that we support.
    [ -d "$JDK" ] || MAMBA_ROOT_PREFIX=$TOOLS/mamba micromamba create -q -y -p "$TOOLS/jdk21" --override-channels \
      -c conda-forge --no-deps openjdk=21
    ;;
esac
