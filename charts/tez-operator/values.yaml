# The image of the operator and, unless a session names another, of masters and workers.
image:
  repository: tez-operator
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:..., which then decides in place of the tag.
  digest: ""
  # Always, IfNotPresent or Never. Default: Kubernetes' own.
  pullPolicy: ""
# For the operator's pods and for sessions'. Each namespace with sessions needs Secrets of these names.
imagePullSecrets: []

# The namespaces to serve. With none it serves all, and otherwise it has no rights in the others.
namespaces: []
# What the TezQueues share, such as {cpu: 64, memory: 256Gi}. Without it, each queue may use its limit.
capacity: {}
# The groups whose members may call history and read the TezQueues, such as [data-engineers, system:serviceaccounts].
# History shows each only the namespaces in which they may list TezDags. On GKE, system:authenticated is any Google account.
userGroups: []
# The groups that may read the operator's public certificate, which `kubectl tez client-config` needs.
trustGroups: ["system:authenticated"]
# Keeps the TezQueues from `userGroups`. Then bind the ClusterRole tez-queue-view yourself.
privateQueues: false
# Fields of a TezSession's spec, for the sessions that do not set them.
sessionDefaults: {}
# Where `helm test` runs its DAG. Default: the first of `namespaces`, or the release's own.
test:
  namespace: ""

# One replica leads. Another takes over within about 20 seconds of its death.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
affinity: {}
tolerations: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""

# The record of every run, and the web pages. See docs/history.md.
history:
  enabled: true
  # SQLite's claim. The operator creates it, and nothing ever deletes it.
  size: 10Gi
  # Default: the cluster's own.
  storageClassName: ""
  # A Secret whose key `url` is postgres://USER:PASSWORD@HOST/DATABASE. With it there is no claim, and these replicas.
  databaseSecret: ""
  replicas: 2
  # Runs are deleted past either limit.
  maxDays: 90
  maxSize: 6Gi
  # Where people reach the pages, for clients' tracking URLs. Default: where `kubectl tez ui` serves them.
  url: ""
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 512Mi}
  # OpenShift chooses the group itself, so set this to null there.
  fsGroup: 1000

# A ServiceMonitor and alert rules, with these labels. Needs the Prometheus Operator.
monitoring:
  enabled: false
  labels: {}

# error, warn, info or debug.
logLevel: info
# How long the certificates of masters and workers are valid. A master's is renewed after a tenth of that.
certificateLifetime: 2160h
