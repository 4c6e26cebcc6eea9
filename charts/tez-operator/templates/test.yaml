{{- /* `helm test` runs a DAG of one task, with a session of its own. */}}
{{- $namespace := .Values.test.namespace | default (first (append .Values.namespaces .Release.Namespace)) }}
{{- define "test-metadata" }}
  name: tez-operator-test
  namespace: {{ quote . }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "test-metadata" .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "test-metadata" $namespace }}
rules:
  - {apiGroups: [tez-operator.io], resources: [tezdags], verbs: [list, watch, create, patch]}
  - {apiGroups: [tez-operator.io], resources: [tezsessions], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "test-metadata" $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-operator-test}
subjects:
  - {kind: ServiceAccount, name: tez-operator-test, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Pod
metadata: {{- include "test-metadata" .Release.Namespace }}
spec:
  restartPolicy: Never
  serviceAccountName: tez-operator-test
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: test
      image: {{ include "image" . | quote }}
      {{- with .Values.image.pullPolicy }}
      imagePullPolicy: {{ . }}
      {{- end }}
      command: [sh, -c, 'echo "$DAG" | kubectl-tez run --namespace "$0" --run-id "$(date +%s)" -', {{ quote $namespace }}]
      env:
        - name: DAG
          value: |
            apiVersion: tez-operator.io/v1alpha1
            kind: TezDag
            metadata: {name: helm-test}
            spec:
              session: {workers: {resources: {memory: 1Gi}}}
              pendingTimeout: 3m
              deadline: 3m
              ttlAfterFinished: 1m
              graph:
                vertices:
                  - name: Sleep
                    parallelism: 1
                    processor: {class: org.apache.tez.runtime.library.processor.SleepProcessor, payload: {text: "1"}}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
