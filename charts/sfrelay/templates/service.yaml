apiVersion: v1
kind: Service
metadata:
  {{- include "sfrelay.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sfrelay.selector" . | nindent 4 }}
  ports:
    - name: admin
      port: 8080
      targetPort: admin
---
# Apart from the admin API, so that exposing that never exposes the metrics. It names every pod, ready
# or not, so that one which cannot reach its journal can say why.
apiVersion: v1
kind: Service
metadata:
  {{- include "sfrelay.metadata" (list . "-telemetry") | nindent 2 }}
    app.kubernetes.io/component: telemetry
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "sfrelay.selector" . | nindent 4 }}
  ports:
    - name: telemetry
      port: 9464
      targetPort: telemetry
