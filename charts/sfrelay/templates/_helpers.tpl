{{- define "sfrelay.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A StatefulSet's name must leave room for its revision hash in a label. */}}
{{- define "sfrelay.fullname" -}}
{{- $name := include "sfrelay.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- default $joined .Values.fullnameOverride | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "sfrelay.releaseLabels" -}}
app.kubernetes.io/name: {{ include "sfrelay.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sfrelay.selector" -}}
{{ include "sfrelay.releaseLabels" . }}
app.kubernetes.io/component: relay
{{- end }}

{{- define "sfrelay.labels" -}}
{{ include "sfrelay.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of an object: (list ROOT NAME-SUFFIX) */}}
{{- define "sfrelay.metadata" -}}
{{- $root := first . -}}
name: {{ include "sfrelay.fullname" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "sfrelay.labels" $root | nindent 2 }}
{{- end }}

{{- define "sfrelay.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "sfrelay.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "sfrelay.claim" -}}
{{- .Values.persistence.existingClaim | default (printf "%s-journal" (include "sfrelay.fullname" .)) }}
{{- end }}

{{/* The next three print something when true, and nothing when false. */}}
{{- define "sfrelay.onPostgres" -}}
{{- if (.Values.config.journal).postgres }}true{{ end }}
{{- end }}

{{- define "sfrelay.onVolume" -}}
{{- if not (or .Values.demo (include "sfrelay.onPostgres" .)) }}true{{ end }}
{{- end }}

{{/* Without a token, the admin API stays on the pod's loopback. */}}
{{- define "sfrelay.hasToken" -}}
{{- if or (.Values.config.admin).token (.Values.config.admin).tokens }}true{{ end }}
{{- end }}

{{- define "sfrelay.workloadKind" -}}
{{- if include "sfrelay.onPostgres" . }}Deployment{{ else }}StatefulSet{{ end }}
{{- end }}
