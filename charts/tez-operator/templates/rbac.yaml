apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-operator
rules:
  # It creates, ends and deletes the sessions of DAGs and of stock clients.
  - {apiGroups: [tez-operator.io], resources: [tezsessions], verbs: [get, list, watch, create, patch, delete]}
  # It patches a finalizer and an annotation, and deletes for ttlAfterFinished.
  - {apiGroups: [tez-operator.io], resources: [tezdags], verbs: [list, watch, patch, delete]}
  - {apiGroups: [tez-operator.io], resources: [tezsessions/status, tezdags/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # A pod owns these three, so Kubernetes deletes them with it.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # The gateway asks who a stock client is, and what it may do.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [tez-operator-authority], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tez-operator], verbs: [get, update]}
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: tez-operator
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: tez-operator}
subjects:
  - {kind: ServiceAccount, name: tez-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
