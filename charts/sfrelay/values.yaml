# The relay's configuration, passed through. The chart supplies the journal's path and the listen addresses.
# Name a secret as {file: /run/secrets/sfrelay/KEY}.
config: {}

# A Secret that is mounted at /run/secrets/sfrelay, one file for each key. The relay picks up rotated files.
existingSecret: ""

# Above 1 it needs config.journal.postgres. One replica leads and the others stand by.
replicaCount: 1

# Runs against a simulated org, in place of config.orgs. Nothing is kept.
demo: false

# Runs a Job on the journal, and needs replicaCount: 0.
#   move: copies the volume's journal to config.journal.postgres.
#   restore: replaces the journal with the backup that `kubectl attach` gives it.
journalJob: ""

image:
  repository: sfrelay
  # The chart's appVersion by default.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The embedded journal's volume. It outlives `helm uninstall`.
persistence:
  # Unless config.journal.max_size is set, the journal may fill 60% of this.
  size: 16Gi
  storageClass: ""
  accessMode: ReadWriteOnce
  # A claim to use in place of the chart's own. Set `size` to its size.
  existingClaim: ""

serviceAccount:
  create: true
  name: ""
  # For an AWS role: {eks.amazonaws.com/role-arn: ARN}
  annotations: {}

service:
  type: ClusterIP
  annotations: {}

# Set this where pods' first address is IPv6.
ipv6: false

networkPolicy:
  enabled: true
  # Who may reach the admin API, besides the replicas. The default is the release's namespace.
  adminFrom:
    - podSelector: {}
  # Who may reach the probes and metrics. Empty means anyone.
  telemetryFrom: []
  # Egress rules. Empty means no limit; otherwise DNS and the other replicas are added.
  egress: []

# Applies with more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Longer than the relay takes to drain.
terminationGracePeriodSeconds: 45

env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# The default spreads replicas over nodes and zones where it can.
topologySpreadConstraints: []
priorityClassName: ""

# The image for `helm test`. It needs sh, wget and grep.
testImage: busybox:1.37

nameOverride: ""
fullnameOverride: ""
