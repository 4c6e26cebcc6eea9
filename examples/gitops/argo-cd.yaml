# Argo CD also needs the health check of docs/gitops.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: etl
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://git.example.com/etl.git, path: dags, targetRevision: main}
  destination: {server: https://kubernetes.default.svc, namespace: etl}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
