# Ready once every DAG has succeeded or was skipped. Flux reads the conditions itself.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: etl
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: etl}
  path: ./dags
  targetNamespace: etl
  interval: 10m
  prune: true
  wait: true
  timeout: 2h
