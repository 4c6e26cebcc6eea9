#!/usr/bin/env bash
# Usage: vm.sh IMAGE, on the dev cluster's network. Boots Debian's kernel under QEMU's software emulation, as the node n3
# with cgroup v2 and that image. A line on standard input makes it run down.sh and power off.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
work=$DEV/vm address=${LAN[4]}13

# In the guest. Its root is this machine's, with a layer in memory on top, so only the tests' folder is really written.
if [ "$1" = --guest ]; then
  ip link set lo up
  ip addr add "$address/24" dev eth0
  ip link set eth0 up
  for i in "${NODES[@]}"; do ip route add "$(pods_of "$i" 4)" via "${LAN[4]}1$i"; done
  rm -f "$STATE"/pids/* "$STATE/cgroups"
  mkdir -p "$STATE/n3"
  mount -t tmpfs tmpfs "$STATE/n3"
  spawn n3 "$HERE/node.sh" 3
  await 300 test -f "$STATE/logs/n3-kubelet.log"
  on_node n3 ctr -n k8s.io images import "$work/image.tar" >/dev/null
  echo "vm: up, with $(stat -fc %T /sys/fs/cgroup)"
  read -r _
  umount --lazy "$STATE/n3"
  "$HERE/down.sh"
  echo "vm: down, with $(find /sys/fs/cgroup -mindepth 1 -type d | wc -l) cgroups and $(pgrep -c 'containerd|kubelet|java') processes left"
  exit
fi

rm -rf "$work"
mkdir -p "$work"/initramfs/{bin,modules}
on_node n1 ctr -n k8s.io images export "$work/image.tar" "$1"
kernel=$(find "$TOOLS/vm/boot" -name 'vmlinuz-*')
# The packages' own links lead to /bin.
for name in depmod modprobe; do ln -sf ../bin/kmod "$TOOLS/vm/sbin/$name"; done
(unpacked vm depmod -b "$TOOLS/vm" "${kernel##*vmlinuz-}")
modules=$(unpacked vm modprobe -d "$TOOLS/vm" -S "${kernel##*vmlinuz-}" --show-depends -a \
  virtio_pci virtio_net 9pnet_virtio 9p overlay veth br_netfilter | awk '$1 == "insmod" && !seen[$2]++ {print $2}')
xargs cp -t "$work/initramfs/modules" <<<"$modules"
cp "$(find "$TOOLS/deb" -type f -path '*bin/busybox')" "$work/initramfs/bin/"
cat >"$work/initramfs/init" <<EOF
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in $(xargs -n1 basename <<<"$modules" | xargs); do insmod /modules/\$module; done
mkdir /host /memory /new
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t tmpfs tmpfs /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/host,upperdir=/memory/upper,workdir=/memory/work overlay /new
mount -t 9p -o trans=virtio,cache=mmap,msize=512000 tests "/new$DEV/tests"
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mount -t tmpfs tmpfs /new/run
ln -s /proc/self/fd /new/dev/fd
export HOME="$HOME" TEZ_DEV_TOOLS="$TOOLS" PATH="$PATH"
exec switch_root /new /bin/bash -c '"$HERE/vm.sh" --guest; echo o >/proc/sysrq-trigger; sleep infinity'
EOF
chmod +x "$work/initramfs/init"
(cd "$work/initramfs" && find . | bin/busybox cpio -o -H newc >../initramfs.cpio)

ip link del vm 2>/dev/null || true
ip tuntap add vm mode tap
ip link set vm master lan up
for network in control "${NODES[@]/#/n}"; do ip -n "$CLUSTER-$network" route replace "$(pods_of 3 4)" via "$address"; done
unpacked vm qemu-system-x86_64 -L "$TOOLS/vm/usr/share/qemu" -L "$TOOLS/vm/usr/share/seabios" -accel tcg -cpu max -smp 2 \
  -m 5G -nodefaults -display none -serial stdio -no-reboot -kernel "$kernel" -initrd "$work/initramfs.cpio" \
  -append "console=ttyS0 quiet panic=-1 mitigations=off" \
  -netdev tap,id=lan,ifname=vm,script=no,downscript=no -device virtio-net-pci,netdev=lan,romfile= \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
  -virtfs "local,path=$DEV/tests,mount_tag=tests,security_model=passthrough"
