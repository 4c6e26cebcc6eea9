#!/usr/bin/env bash
# Usage: node.sh N. One node: containerd, kubelet and kube-proxy in namespaces of their own.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
number=$1 name=n$1 pki=$STATE/pki home=$STATE/n$1
controllers_v1=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)
isolate=(unshare --mount --uts --ipc --pid --fork --kill-child --mount-proc)

cgroup_v2() { [ "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs ]; }

# A v2 cgroup with processes cannot pass controllers down, so the node's own move on into a leaf.
enter_v2() {
  local controllers="+cpu +cpuset +memory +pids" group=/sys/fs/cgroup/$CLUSTER-$name
  echo "$controllers" >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "$group" "$group/init"
  echo "$group" >>"$STATE/cgroups"
  echo $$ >"$group/cgroup.procs"
  # shellcheck disable=SC2016 # The inner shell expands these.
  exec unshare --cgroup sh -ec 'echo $$ >"$1/init/cgroup.procs"; echo "$2" >"$1/cgroup.subtree_control"; shift 2; exec "$@"' \
    - "$group" "$controllers" "${isolate[@]}" "$0" "$number"
}

# Nests under the caller's cgroups, whose limits then cover every pod.
enter_v1() {
  local controller parent group file
  for controller in "${controllers_v1[@]}"; do
    parent=/sys/fs/cgroup/$controller$(awk -F: -v c="$controller" '$2 == c || $2 == "name=" c {print $3}' /proc/self/cgroup)
    group=${parent%/}/$CLUSTER-$name
    mkdir -p "$group"
    echo "$group" >>"$STATE/cgroups"
    if [ "$controller" = cpuset ]; then
      for file in cpus mems; do cat "$parent/cpuset.$file" >"$group/cpuset.$file"; done
    fi
    echo $$ >"$group/cgroup.procs"
  done
  exec "${isolate[@]}" --cgroup "$0" "$number"
}

if [ $$ != 1 ]; then
  if cgroup_v2; then enter_v2; else enter_v1; fi
fi

# This is now the node's pid 1: its pods and mounts end with it.
hostname "$name"
mkdir -p "$home"/{lib,log,cni,sysctl}
if cgroup_v2; then
  # A node that has no network namespace of its own would be refused the same sysfs a second time.
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
else
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in "${controllers_v1[@]}"; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "${controller/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$controller"
  done
fi
mount -t tmpfs tmpfs /run
mount --bind "$home/lib" /var/lib
mount --bind "$home/log" /var/log
# The kubelet insists on these machine-wide settings, so it gets private stand-ins.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  path=${setting%=*}
  echo "${setting#*=}" >"$home/sysctl/${path##*/}"
  mount --bind "$home/sysctl/${path##*/}" "/proc/sys/$path"
done
mount --make-rshared /
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.bridge.bridge-nf-call-ip{,6}tables=1
# shellcheck disable=SC2034 # per_family reads it by name.
ranges=([4]="[{\"subnet\": \"$(pods_of "$number" 4)\"}]" [6]="[{\"subnet\": \"$(pods_of "$number" 6)\"}]")

cat >"$home/cni/10-pods.conflist" <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isDefaultGateway": true, "ipMasq": false, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [$(per_family ranges)]}}]}
EOF
cat >"$home/containerd.toml" <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # It would create /opt/containerd.
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:dev"
  restrict_oom_score_adj = true # Root may lack CAP_SYS_RESOURCE.
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$TOOLS/deb/usr/lib/cni"
    conf_dir = "$home/cni"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = {BinaryName = "$TOOLS/deb/usr/sbin/runc", SystemdCgroup = false}
EOF
cat >"$home/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
protectKernelDefaults: true
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volumeplugins
authentication: {x509: {clientCAFile: "$pki/ca.crt"}}
tlsCertFile: "$pki/$name.crt"
tlsPrivateKeyFile: "$pki/$name.key"
resolvConf: ""
clusterDomain: cluster.local
clusterDNS: ["$CONTROL"]
imageGCHighThresholdPercent: 100 # A collected image could not be pulled again.
evictionHard: {memory.available: 100Mi, nodefs.available: "0%", imagefs.available: "0%"}
EOF
cat >"$home/proxy.yaml" <<EOF
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "$pki/proxy.conf"}
mode: nftables
clusterCIDR: $(per_family ALL_PODS)
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s} # These are machine-wide.
EOF

containerd --config "$home/containerd.toml" >"$STATE/logs/$name-containerd.log" 2>&1 &
await 60 test -S /run/containerd/containerd.sock
ctr -n k8s.io images import "$DEV/pause.tar"
kubelet --config "$home/kubelet.yaml" --kubeconfig "$pki/$name.conf" --node-ip "$(per_family LAN "1$number")" \
  >"$STATE/logs/$name-kubelet.log" 2>&1 &
kube-proxy --config "$home/proxy.yaml" >"$STATE/logs/$name-proxy.log" 2>&1 &
wait
