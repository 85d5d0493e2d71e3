image:
  # There is no public image: push the one that you built to your registry, and name it here.
  repository: gc-observatory
  # The chart's appVersion, if empty
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Which JVMs to observe; with no rule, all. Exclusion wins. A rule is one of name=GLOB,
# cgroup=GLOB, namespace=GLOB, pod=GLOB, container=GLOB, annotation=KEY and annotation=KEY=GLOB.
include: []
exclude: []

# How long the series of an ended JVM stay
expireAfter: 1m
# Such as 1m and 10ms, or "off"; the agent's defaults, if empty
allocInterval: ""
cpuInterval: ""
extraArgs: []

# At a critical finding or a bad end, save a JVM's last ten minutes in this folder of its node.
incidents:
  enabled: false
  hostPath: /var/lib/gc-observatory
  # For each node. The oldest go first.
  limit: 1g

# Send metrics and profiles to an OpenTelemetry receiver, by OTLP over HTTP.
otlp:
  # Such as http://collector.monitoring:4318, or http://$(NODE_IP):4318 for one on each node
  endpoint: ""
  # OTEL_* variables, such as OTEL_METRIC_EXPORT_INTERVAL: "15000"
  env: {}
  # A Secret of yours whose keys are such variables, for OTEL_EXPORTER_OTLP_HEADERS
  envSecret: ""
  # A Secret of yours with ca.crt, which https needs, as the image has no certificates
  tlsSecret: ""

# Listen on IPv6 too, for pods whose first address is one
ipv6: false

# /metrics, /healthz and /readyz, on the pod's address
metrics:
  port: 9848

# The page and the API. They are on the pod's loopback, for `kubectl port-forward`, unless exposed.
http:
  port: 9847
  expose: false
  # A Secret of yours, in the release's namespace, that holds the token which they then require
  tokenSecret:
    name: ""
    key: token

# The GCspy protocol has no authentication.
gcspy:
  enabled: false
  port: 3000
  expose: false

# For the Prometheus Operator
podMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The ClusterRole that may list and watch pods, and its binding
rbac:
  create: true
serviceAccount:
  create: true
  # The release's full name, if empty
  name: ""

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    cpu: "1"
    memory: 512Mi

securityContext:
  runAsUser: 0
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    # PERFMON is only for the seccomp profile of CRI-O 1.31 to 1.35.0. SYS_ADMIN includes it.
    add: [SYS_ADMIN, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
  seccompProfile:
    type: RuntimeDefault
  # The runtimes' default profile lets a process look only into others of the same profile.
  appArmorProfile:
    type: Unconfined

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
