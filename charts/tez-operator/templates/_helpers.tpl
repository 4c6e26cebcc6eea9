{{/* Sessions' NetworkPolicies admit the operator by the first of these. */}}
{{- define "selector" -}}
app.kubernetes.io/name: tez-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A values file gives a whole number as a float, which would print as 2.0261231e+07. */}}
{{- define "image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}:{{ if kindIs "string" $tag }}{{ $tag }}{{ else }}{{ int64 $tag }}{{ end }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- /* The subjects of a binding, from a list of groups. */}}
{{- define "groups" }}
{{- range . }}
  - {kind: Group, apiGroup: rbac.authorization.k8s.io, name: {{ quote . }}}
{{- end }}
{{- end }}
