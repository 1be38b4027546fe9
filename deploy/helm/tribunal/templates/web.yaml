apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tribunal.name" . }}-web
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.web.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "tribunal.selector" . | nindent 6 }}
      app.kubernetes.io/component: web
  template:
    {{- include "tribunal.pod" (dict "root" . "component" "web" "args" (list "serve" "--no-worker")) | nindent 4 }}
