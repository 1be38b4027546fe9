{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- $pods := printf `namespace="%s",pod=~"%s-web-.*"` .Release.Namespace (include "tribunal.name" .) }}
{{- $query := printf `sum(max by (state) (tribunal_tasks{%s,kind="review",state=~"queued|running"}))` $pods }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "tribunal.name" . }}-worker
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "tribunal.name" . }}-worker
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $scaling.prometheusUrl }}
        # Every pod reports the whole queue, hence max. Running reviews count, so that busy workers are kept.
        query: {{ $scaling.query | default $query | quote }}
        threshold: {{ quote $scaling.reviewsPerWorker }}
        # A failed scrape is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
