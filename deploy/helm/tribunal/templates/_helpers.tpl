{{/* Short enough to leave room for "-worker" and KEDA's prefix within a name's 63 characters. */}}
{{- define "tribunal.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tribunal" .Release.Name) (contains "tribunal" .Release.Name) -}}
{{- $name | trunc 47 | trimSuffix "-" -}}
{{- end }}

{{- define "tribunal.selector" -}}
app.kubernetes.io/name: tribunal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tribunal.labels" -}}
{{ include "tribunal.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The pod template of both Deployments. Takes `root`, `component` and `args`. */}}
{{- define "tribunal.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .component -}}
metadata:
  labels:
    {{- include "tribunal.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  annotations:
    # Rolls the pods when the settings change.
    checksum/settings: {{ sha256sum $values.settings | quote }}
    {{- with $own.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service's variables can start with TRIBUNAL_, and would be taken for settings.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 30
  {{- if $own.sandbox }}
  # Kubernetes unmasks /proc only in a user namespace.
  hostUsers: false
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: {{ .component }}
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ concat .args (list "--config" "/etc/tribunal/tribunal.toml") | toJson }}
      env:
        - { name: TRIBUNAL_DATABASE_URL_FILE, value: /etc/tribunal/secrets/database-url }
        {{- if $values.jsonLogs }}
        - { name: TRIBUNAL_LOG_FORMAT, value: json }
        {{- end }}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - { name: http, containerPort: 3000 }
      # Leaves five minutes for migrations.
      startupProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: { path: /healthz, port: http }
        timeoutSeconds: 5
      readinessProbe:
        httpGet: { path: /readyz, port: http }
        timeoutSeconds: 5
      {{- if eq .component "web" }}
      # Requests still arrive until every proxy has dropped this pod.
      lifecycle:
        preStop:
          exec: { command: [sleep, "5"] }
      {{- end }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
        {{- if $own.sandbox }}
        # The defaults forbid, in turn, new namespaces, mounts, and a new /proc.
        seccompProfile: { type: Unconfined }
        appArmorProfile: { type: Unconfined }
        procMount: Unmasked
        {{- end }}
      resources: {{ toJson $own.resources }}
      volumeMounts:
        - { name: settings, mountPath: /etc/tribunal/tribunal.toml, subPath: tribunal.toml, readOnly: true }
        - { name: secrets, mountPath: /etc/tribunal/secrets, readOnly: true }
        - { name: data, mountPath: /var/lib/tribunal }
        - { name: tmp, mountPath: /tmp }
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: settings
      configMap: { name: {{ include "tribunal.name" .root }} }
    - name: secrets
      # 288 is mode 0440.
      secret: { secretName: {{ quote $values.existingSecret }}, defaultMode: 288 }
    - name: data
      emptyDir: { sizeLimit: {{ quote $own.dataSizeLimit }} }
    - name: tmp
      emptyDir: { sizeLimit: 1Gi }
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "tribunal.selector" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .component }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" }}
  {{- with get $own $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
