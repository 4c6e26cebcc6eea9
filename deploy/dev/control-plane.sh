#!/usr/bin/env bash
# Starts etcd, the API server, the controllers, the scheduler and DNS. cluster.sh runs it in their network.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
address=$CONTROL host=$CONTROL pki=$STATE/pki
[ "${FAMILIES[0]}" = 4 ] || host=[$address]
mkdir -m 700 "$pki"
cd "$pki"

key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

identity() { # NAME SUBJECT [ALT_NAMES]; writes NAME.crt, NAME.key and the kubeconfig NAME.conf
  key "$1"
  openssl req -x509 -new -key "$1.key" -subj "$2" -CA ca.crt -CAkey ca.key -days 365 -out "$1.crt" \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    ${3:+-addext "subjectAltName=$3"}
  cat >"$1.conf" <<EOF
apiVersion: v1
kind: Config
clusters: [{name: dev, cluster: {server: "https://$host:6443", certificate-authority: "$pki/ca.crt"}}]
users: [{name: dev, user: {client-certificate: "$pki/$1.crt", client-key: "$pki/$1.key"}}]
contexts: [{name: dev, context: {cluster: dev, user: dev}}]
current-context: dev
EOF
}

key ca
openssl req -x509 -new -key ca.key -subj /CN=tez-dev -days 365 -out ca.crt
key accounts
openssl ec -in accounts.key -pubout -out accounts.pub 2>/dev/null
identity apiserver /CN=kube-apiserver "IP:$address,IP:10.96.0.1,IP:fd00:96::1,DNS:kubernetes.default.svc"
identity admin /O=system:masters/CN=admin
identity controllers /CN=system:kube-controller-manager
identity scheduler /CN=system:kube-scheduler
identity proxy /CN=system:kube-proxy
# The last one is for vm.sh.
for i in "${NODES[@]}" 3; do identity "n$i" "/O=system:nodes/CN=system:node:n$i" "IP:${LAN[4]}1$i,IP:${LAN[6]}1$i"; done

spawn etcd etcd --data-dir "$STATE/etcd" --logger zap \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380 \
  --initial-cluster default=http://127.0.0.1:2380
await 60 curl -sf http://127.0.0.1:2379/health

# The watch cache needs progress requests, which Debian's etcd 3.4 lacks.
spawn apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --watch-cache=false \
  --bind-address="$address" --advertise-address="$address" --secure-port=6443 \
  --tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key --client-ca-file=ca.crt \
  --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement \
  --service-account-issuer=https://kubernetes.default.svc.cluster.local \
  --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key \
  --service-cluster-ip-range="$(per_family SERVICES)" --kubelet-preferred-address-types=InternalIP \
  --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key --kubelet-certificate-authority=ca.crt
await 180 kubectl get --raw /readyz

# Before the controllers start, since the garbage collector is slow to notice a new kind.
kubectl apply --server-side --field-manager=helm -f "$ROOT/crds" >/dev/null

spawn controllers kube-controller-manager --kubeconfig=controllers.conf --secure-port=0 --leader-elect=false \
  --use-service-account-credentials --service-account-private-key-file=accounts.key --root-ca-file=ca.crt \
  --pvclaimbinder-sync-period=1s --flex-volume-plugin-dir="$STATE/flexvolume"
spawn scheduler kube-scheduler --kubeconfig=scheduler.conf --secure-port=0 --leader-elect=false

cat >"$STATE/Corefile" <<EOF
.:53 {
  bind $address
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig $pki/admin.conf dev
    pods insecure
  }
}
EOF
spawn dns coredns -conf "$STATE/Corefile"
await 180 kubectl get serviceaccount/default configmap/kube-root-ca.crt
