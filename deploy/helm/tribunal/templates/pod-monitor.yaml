{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "tribunal.name" . }}
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "tribunal.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      {{- with .Values.podMonitor.tokenKey }}
      authorization:
        credentials: { name: {{ quote $.Values.existingSecret }}, key: {{ quote . }} }
      {{- end }}
{{- end }}
