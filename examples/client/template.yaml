# Each application of a stock client gets a copy of this session. It never runs itself.
apiVersion: tez-operator.io/v1alpha1
kind: TezSession
metadata:
  name: clients
spec:
  template: true
  dagDeadline: 1h
  workers:
    max: 2
    resources: {cpu: 500m, memory: 2Gi}
  volumes:
    - name: data
      mountPath: /data
      persistentVolumeClaim: {claimName: data}
