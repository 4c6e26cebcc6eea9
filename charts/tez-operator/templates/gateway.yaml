# What stock clients need: an address, whom to trust, and roles to be bound to.
apiVersion: v1
kind: Service
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "selector" . | nindent 4 }}
spec:
  selector: {{- include "selector" . | nindent 4 }}
  ports:
    - {name: gateway, port: 443, targetPort: gateway}
    - {name: metrics, port: 8080, targetPort: health}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-client
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions/client], verbs: [create]}
---
# Whoever attaches to a session can use its tokens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-attach
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions/attach], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-operator-trust
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [tez-operator-trust], verbs: [get]}
{{- /* An upgrade with --reuse-values has no value for it. */}}
{{- with hasKey .Values "trustGroups" | ternary .Values.trustGroups (list "system:authenticated") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tez-operator-trust
  namespace: {{ $.Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-operator-trust}
subjects: {{- include "groups" . }}
{{- end }}
