apiVersion: apps/v1
kind: {{ include "sfrelay.workloadKind" . }}
metadata:
  {{- include "sfrelay.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "sfrelay.selector" . | nindent 6 }}
  {{- if include "sfrelay.onPostgres" . }}
  # The lease keeps new pods on standby until the leader has drained.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  {{- else }}
  serviceName: {{ include "sfrelay.fullname" . }}
  # Under the default policy, a pod that never became ready is not replaced by a corrected one.
  podManagementPolicy: Parallel
  {{- end }}
  template:
    metadata:
      labels:
        {{- merge (include "sfrelay.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "sfrelay.config" . | sha256sum }}
        kubectl.kubernetes.io/default-container: relay
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "sfrelay.podBasics" . | nindent 6 }}
      serviceAccountName: {{ include "sfrelay.serviceAccount" . }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- toYaml .Values.topologySpreadConstraints | nindent 8 }}
      {{- else if include "sfrelay.onPostgres" . }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sfrelay.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: relay
          args: [run]
          {{- include "sfrelay.container" . | nindent 10 }}
          ports:
            - name: admin
              containerPort: 8080
            - name: telemetry
              containerPort: 9464
          # No probe fails for an outage of Salesforce, a destination or the database: a restart cures none.
          startupProbe:
            httpGet: {path: /healthz, port: telemetry}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: telemetry}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: telemetry}
            periodSeconds: 5
            timeoutSeconds: 5
        {{- if .Values.demo }}
        - name: org
          args: [simulate, --traffic]
          {{- include "sfrelay.image" . | nindent 10 }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
        {{- end }}
      volumes:
        {{- include "sfrelay.volumes" . | nindent 8 }}
