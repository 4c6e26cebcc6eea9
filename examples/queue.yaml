# Once this exists, only the namespaces that a queue selects can run sessions.
apiVersion: tez-operator.io/v1alpha1
kind: TezQueue
metadata:
  name: etl
spec:
  namespaceSelector:
    matchLabels: {team: etl}
  guaranteed: {cpu: 2, memory: 6Gi}
  limit: {cpu: 4, memory: 12Gi}
  maxIdleTimeout: 30m
  maxDeadline: 6h
