# Laid over required-values.yaml, this reaches every optional part of the templates.
image:
  tag: test
  pullSecrets: [{ name: pull }]
extraEnv: [{ name: SSL_CERT_DIR, value: /certificates }]
extraVolumes: [{ name: certificates, configMap: { name: certificates } }]
extraVolumeMounts: [{ name: certificates, mountPath: /certificates }]
web:
  podAnnotations: { example.com/team: tools }
worker:
  sandbox: true
  nodeSelector: { example.com/pool: reviews }
  tolerations: [{ key: example.com/pool, operator: Exists }]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{ key: kubernetes.io/os, operator: In, values: [linux] }]
ingress:
  enabled: true
  className: public
  host: review.example.com
  tlsSecret: review-tls
  annotations: { example.com/team: tools }
podMonitor:
  enabled: true
  labels: { release: prometheus }
autoscaling:
  enabled: true
  prometheusUrl: http://prometheus.monitoring:9090
