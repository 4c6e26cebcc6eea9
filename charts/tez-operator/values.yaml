# The image of the operator and, unless a session names another, of masters and workers.
image:
  repository: tez-operator
  # Default: the chart's appVersion.
  tag: ""
# For the operator's own pods. Sessions take theirs from their service account or podTemplate.
imagePullSecrets: []

# One replica leads. Another takes over within about 20 seconds of its death.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
podAnnotations: {}
priorityClassName: ""

# error, warn, info or debug.
logLevel: info
# How long the certificates of masters and workers are valid. A master's is renewed after a tenth of that.
certificateLifetime: 2160h
