apiVersion: v1
kind: Service
metadata:
  name: {{ include "tribunal.name" . }}
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "tribunal.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
