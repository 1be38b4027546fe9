image:
  # Required: ghcr.io/OWNER/tribunal for a release, or where you pushed the image that the Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Each is { name: SECRET }.
  pullSecrets: []

# Required: the text of tribunal.toml. It goes into a ConfigMap, so give secrets in their `_file` form.
# The image and the chart set listen, worker.listen, data_dir and database_url.
settings: ""

# Required: a Secret whose keys become the files in secrets/, beside tribunal.toml.
# Its key `database-url` holds a postgres:// URL.
existingSecret: ""

jsonLogs: true

# Added to every container, such as HTTPS_PROXY or a private certificate authority.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

web:
  replicas: 2
  disruptionBudget: true
  dataSizeLimit: 1Gi
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  # Ignored with autoscaling.
  replicas: 2
  # Relaxes what bubblewrap needs, for `/tribunal fix` and coding CLIs. See deploy/README.md.
  sandbox: false
  # A pod that exceeds this is evicted, so keep it above worker.mirror_quota_mib plus the worktrees.
  dataSizeLimit: 30Gi
  # Each gate or coding CLI may use up to sandbox.memory_mib of the limit.
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 6Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret that holds the host's certificate.
  tlsSecret: ""
  # A webhook can be 25 MiB, and event streams must not be buffered.
  annotations: {}

# Has the Prometheus Operator scrape every pod.
podMonitor:
  enabled: false
  labels: {}
  # The key of existingSecret that holds api_token. Leave it empty with public_metrics.
  tokenKey: api-token

# Scales workers on the number of reviews. It needs KEDA, and a Prometheus that scrapes the web pods.
autoscaling:
  enabled: false
  prometheusUrl: ""
  # At least 1, since workers also do the upkeep and the tasks that are not reviews.
  minReplicas: 1
  maxReplicas: 5
  # Match it to worker.concurrency.
  reviewsPerWorker: 4
  # Replaces the chart's query, which expects the labels `namespace` and `pod`.
  query: ""
