apiVersion: v1
kind: Namespace
metadata:
  name: default
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: tez-operator
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# Both nodes are this machine, so a host path is a shared volume.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: data
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: default, name: data}
  hostPath: {path: "DATA_FOLDER"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: default
spec:
  accessModes: [ReadWriteMany]
  volumeName: data
  resources: {requests: {storage: 10Gi}}
---
# This cluster has no storage class.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: history
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: tez-operator, name: tez-history}
  hostPath: {path: "HISTORY_FOLDER"}
