{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "sfrelay.metadata" (list $ "") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "sfrelay.releaseLabels" $ | nindent 6 }}
      app.kubernetes.io/component: telemetry
  endpoints:
    - port: telemetry
      interval: {{ .interval }}
      relabelings:
        # The rules and the dashboard tell relays apart by this label.
        - targetLabel: job
          replacement: {{ $.Release.Namespace }}/{{ include "sfrelay.fullname" $ }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "sfrelay.metadata" (list $ "") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $job := printf `job="%s/%s"` $.Release.Namespace (include "sfrelay.fullname" $) }}
  {{- $.Files.Get "files/alerts.yaml" | replace `job=~".*sfrelay.*"` $job | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sfrelay.metadata" (list $ "-dashboard") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  sfrelay.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
