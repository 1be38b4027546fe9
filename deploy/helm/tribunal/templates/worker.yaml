apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tribunal.name" . }}-worker
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "tribunal.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    {{- include "tribunal.pod" (dict "root" . "component" "worker" "args" (list "worker")) | nindent 4 }}
