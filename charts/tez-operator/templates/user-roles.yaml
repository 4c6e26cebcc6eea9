# These join Kubernetes' own view and edit roles. Whoever has edit can already create pods.
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-{{ $role }}
  labels:
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions, tezdags, tezschedules], verbs: {{ toJson $verbs }}}
{{- end }}
---
# Tenants must be able to see which queues there are, and how full.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-queue-view
rules:
  - {apiGroups: [tez-operator.io], resources: [tezqueues], verbs: [get, list, watch]}
{{- if and .Values.userGroups (not .Values.privateQueues) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-queue-view
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-queue-view}
subjects: {{- include "groups" .Values.userGroups }}
{{- end }}
