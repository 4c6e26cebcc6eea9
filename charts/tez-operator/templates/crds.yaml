{{- /* Templates, so that an upgrade updates them. Kept on uninstall, since every user's resource would go with them. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
