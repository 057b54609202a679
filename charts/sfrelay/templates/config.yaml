{{- include "sfrelay.validate" . }}
{{- $kind := include "sfrelay.configKind" . }}
apiVersion: v1
kind: {{ $kind }}
metadata:
  {{- include "sfrelay.metadata" (list . "-config") | nindent 2 }}
{{ eq $kind "Secret" | ternary "stringData" "data" }}:
  sfrelay.yaml: |
    {{- include "sfrelay.config" . | nindent 4 }}
