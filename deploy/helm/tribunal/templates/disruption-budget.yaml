{{- if .Values.web.disruptionBudget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tribunal.name" . }}-web
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
spec:
  # Unlike minAvailable, this lets a node with the only replica be drained.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tribunal.selector" . | nindent 6 }}
      app.kubernetes.io/component: web
{{- end }}
