{{/* What every pod of the chart has. */}}
{{- define "sfrelay.podBasics" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "sfrelay.image" -}}
{{- with .Values.image -}}
image: {{ .digest | empty | ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* A container that has the configuration, the secrets and the journal. */}}
{{- define "sfrelay.container" -}}
{{ include "sfrelay.image" . }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
env:
  - name: SFRELAY_CONFIG
    value: /etc/sfrelay/sfrelay.yaml
  {{- if include "sfrelay.onPostgres" . }}
  - name: POD_IP
    valueFrom:
      fieldRef:
        fieldPath: status.podIP
  - name: ADVERTISED_URL
    value: http://{{ ternary "[$(POD_IP)]" "$(POD_IP)" .Values.ipv6 }}:8080
  {{- end }}
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - name: config
    mountPath: /etc/sfrelay
    readOnly: true
  - name: scratch
    mountPath: /tmp
  {{- if or (eq .Values.journalJob "move") (not (include "sfrelay.onPostgres" .)) }}
  - name: journal
    mountPath: /var/lib/sfrelay
  {{- end }}
  {{- if .Values.existingSecret }}
  - name: secrets
    mountPath: /run/secrets/sfrelay
    readOnly: true
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "sfrelay.volumes" -}}
- name: config
  {{- if eq (include "sfrelay.configKind" .) "Secret" }}
  secret:
    secretName: {{ include "sfrelay.fullname" . }}-config
  {{- else }}
  configMap:
    name: {{ include "sfrelay.fullname" . }}-config
  {{- end }}
- name: scratch
  emptyDir: {}
{{- if .Values.demo }}
- name: journal
  emptyDir: {}
{{- else if or (eq .Values.journalJob "move") (include "sfrelay.onVolume" .) }}
- name: journal
  persistentVolumeClaim:
    claimName: {{ include "sfrelay.claim" . }}
{{- end }}
{{- with .Values.existingSecret }}
- name: secrets
  secret:
    secretName: {{ . | quote }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
