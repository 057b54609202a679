{{- with .Values.journalJob }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sfrelay.metadata" (list $ (printf "-%s" .)) | nindent 2 }}
spec:
  # A move is refused until the last relay has let go of the volume's journal.
  backoffLimit: {{ eq . "move" | ternary 4 0 }}
  template:
    metadata:
      labels:
        {{- include "sfrelay.releaseLabels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ . }}
    spec:
      {{- include "sfrelay.podBasics" $ | nindent 6 }}
      serviceAccountName: {{ include "sfrelay.serviceAccount" $ }}
      restartPolicy: Never
      {{- if eq . "move" }}
      initContainers:
        - name: export
          args: [journal, export, --path, /var/lib/sfrelay/journal, /tmp/journal.backup]
          {{- include "sfrelay.container" $ | nindent 10 }}
      {{- end }}
      containers:
        - name: import
          {{- if eq . "move" }}
          args: [journal, import, /tmp/journal.backup]
          {{- else }}
          args: [journal, import, --replace, "-"]
          stdin: true
          stdinOnce: true
          {{- end }}
          {{- include "sfrelay.container" $ | nindent 10 }}
      volumes:
        {{- include "sfrelay.volumes" $ | nindent 8 }}
{{- end }}
