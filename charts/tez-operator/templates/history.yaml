{{- with .Values.history }}
{{- if .enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-history
  namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: tez-history
  namespace: {{ $.Release.Namespace | quote }}
spec:
  selector: {app.kubernetes.io/name: tez-history}
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
---
apiVersion: apps/v1
kind: {{ if .databaseSecret }}Deployment{{ else }}StatefulSet{{ end }}
metadata:
  name: tez-history
  namespace: {{ $.Release.Namespace | quote }}
spec:
  {{- if .databaseSecret }}
  replicas: {{ .replicas }}
  {{- else }}
  serviceName: tez-history
  # Helm and Flux do not wait for such a set, whose claim may never be bound. The operator replaces an outdated pod.
  updateStrategy: {type: OnDelete}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: tez-history}
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "tez-history") ($.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: tez-history
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      priorityClassName: {{ $.Values.priorityClassName | quote }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .fsGroup }}
        fsGroup: {{ int64 . }}
        {{- end }}
      containers:
        - name: history
          image: {{ include "image" $ | quote }}
          {{- with $.Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [tez-operator, history, --max-days={{ int64 .maxDays }}, --max-size={{ .maxSize }}]
          env:
            - name: TEZ_HISTORY_DATABASE
              {{- if .databaseSecret }}
              valueFrom: {secretKeyRef: {name: {{ quote .databaseSecret }}, key: url}}
              {{- else }}
              value: sqlite:///history/history.db?mode=rwc
              {{- end }}
            - name: RUST_LOG
              value: warn,tez_history={{ $.Values.logLevel }}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /etc/tez-operator/credentials}
            - {name: tmp, mountPath: /tmp}
            {{- if not .databaseSecret }}
            - {name: history, mountPath: /history}
            {{- end }}
      volumes:
        - {name: credentials, secret: {secretName: tez-history}}
        - {name: tmp, emptyDir: {}}
        {{- if not .databaseSecret }}
        - {name: history, persistentVolumeClaim: {claimName: tez-history}}
        {{- end }}
{{- end }}
{{- end }}
