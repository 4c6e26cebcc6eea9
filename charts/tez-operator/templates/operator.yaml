apiVersion: apps/v1
kind: Deployment
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "selector" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: tez-operator
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ .Values.affinity | default dict | toJson }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command:
            - tez-operator
            - controller
            - --certificate-lifetime={{ .Values.certificateLifetime }}
            {{- with .Values.image.pullPolicy }}
            - --image-pull-policy={{ . }}
            {{- end }}
            {{- range .Values.imagePullSecrets }}
            - {{ print "--image-pull-secret=" .name | quote }}
            {{- end }}
            {{- range .Values.namespaces }}
            - {{ print "--namespace=" . | quote }}
            {{- end }}
            {{- with .Values.capacity }}
            - {{ print "--capacity=" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.sessionDefaults }}
            {{- /* Kubernetes would expand $(NAME). */}}
            - {{ print "--session-defaults=" (toJson .) | replace "$" "$$" | quote }}
            {{- end }}
            {{- with .Values.history }}
            {{- if .enabled }}
            - --history
            {{- if not .databaseSecret }}
            {{- $claim := dict "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" .size)) }}
            {{- with .storageClassName }}{{ $_ := set $claim "storageClassName" . }}{{ end }}
            - {{ print "--history-claim=" (toJson $claim) | quote }}
            {{- end }}
            {{- end }}
            {{- with .url }}
            - {{ print "--pages-url=" . | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: TEZ_OPERATOR_IMAGE
              value: {{ include "image" . | quote }}
            - name: TEZ_OPERATOR_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- /* So that what the watches' thread frees after its first lists serves the other threads. */}}
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: RUST_LOG
              value: warn,tez_operator={{ .Values.logLevel }}
          ports:
            - {name: health, containerPort: 8080}
            - {name: gateway, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tez-operator
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "selector" . | nindent 6 }}
