apiVersion: v1
kind: Pod
metadata:
  {{- include "sfrelay.metadata" (list . "-test") | nindent 2 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "sfrelay.podBasics" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: healthy
      image: {{ .Values.testImage | quote }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {memory: 32Mi}
      env:
        - name: METRICS
          value: http://{{ include "sfrelay.fullname" . }}-telemetry:9464/metrics
        - name: TRIES
          value: "60"
      command:
        - sh
        - -c
        - |
          # The Service picks any replica, so ask until the leader answers.
          seen="No leader answered."
          for _ in $(seq "$TRIES"); do
            metrics=$(wget -q -T 5 -O - "$METRICS")
            if echo "$metrics" | grep -q '^sfrelay_leader 1'; then
              seen=$(echo "$metrics" | grep -E '^sfrelay_problem_seconds|^sfrelay_state.*"connecting"')
              [ -n "$seen" ] || { echo "Every topic streams, and no part has a problem."; exit 0; }
            fi
            sleep 1
          done
          echo "$seen"
          echo "sfrelay status gives the cause and the remedy."
          exit 1
