{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $replicas := dict "podSelector" (dict "matchLabels" (include "sfrelay.selector" $ | fromYaml)) }}
{{- $release := dict "podSelector" (dict "matchLabels" (include "sfrelay.releaseLabels" $ | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sfrelay.metadata" (list $ "") | nindent 2 }}
spec:
  {{- toYaml $replicas | nindent 2 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- prepend .adminFrom $replicas | toYaml | nindent 8 }}
    - ports: [{port: 9464}]
      {{- with .telemetryFrom }}
      from:
        {{- prepend . $release | toYaml | nindent 8 }}
      {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 8080}]
      to:
        {{- list $replicas | toYaml | nindent 8 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
