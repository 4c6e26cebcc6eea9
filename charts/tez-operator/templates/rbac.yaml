apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
---
# What it does in each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-operator-tenants
rules:
  # It creates, hands out, ends and deletes the sessions of DAGs and of stock clients.
  - {apiGroups: [tez-operator.io], resources: [tezsessions], verbs: [get, list, watch, create, update, patch, delete]}
  # It creates and deletes the DAGs of schedules, and patches a finalizer and annotations.
  - {apiGroups: [tez-operator.io], resources: [tezdags], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [tez-operator.io], resources: [tezschedules], verbs: [list, watch, patch]}
  - {apiGroups: [tez-operator.io], resources: [tezsessions/status, tezdags/status, tezschedules/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # A pod owns these three, so Kubernetes deletes them with it.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  # It lists policies to learn whether a namespace denies outgoing traffic.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
  # Only a pod's events show that it is pulling its image.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-operator
rules:
  # Queues select namespaces by their labels.
  - {apiGroups: [tez-operator.io], resources: [tezqueues], verbs: [list, watch]}
  - {apiGroups: [tez-operator.io], resources: [tezqueues/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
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
  - {apiGroups: [""], resources: [secrets], resourceNames: [tez-operator-authority, tez-history], verbs: [get]}
  - {apiGroups: [""], resources: [secrets, configmaps, persistentvolumeclaims], verbs: [create]}
  # It makes history's claim, and replaces its pod and its Secret when they are outdated.
  - {apiGroups: ["", apps], resources: [persistentvolumeclaims, statefulsets], resourceNames: [tez-history], verbs: [get]}
  - {apiGroups: [""], resources: [pods, secrets], resourceNames: [tez-history-0, tez-history], verbs: [get, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tez-operator], verbs: [get, update]}
{{- $bindings := list (list "Role" "tez-operator" .Release.Namespace) (list "ClusterRole" "tez-operator" "") }}
{{- range .Values.namespaces | default (list "") }}
{{- $bindings = append $bindings (list "ClusterRole" "tez-operator-tenants" .) }}
{{- end }}
{{- range $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (last .) }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ index . 1 }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ first . }}, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: tez-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
