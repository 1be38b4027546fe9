apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tribunal.name" . }}
  labels:
    {{- include "tribunal.labels" . | nindent 4 }}
data:
  tribunal.toml: {{ toJson .Values.settings }}
