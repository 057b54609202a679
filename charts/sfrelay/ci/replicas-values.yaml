# Three replicas on PostgreSQL, with monitoring, an AWS role and a tight network policy.
replicaCount: 3
existingSecret: sfrelay
config:
  orgs:
    prod:
      url: https://acme.my.salesforce.com
      auth:
        client_credentials:
          client_id: {file: /run/secrets/sfrelay/client-id}
          client_secret: {file: /run/secrets/sfrelay/client-secret}
      topics: [/event/Delivery_Status__e]
  destinations:
    screen:
      stdout: {}
  journal:
    postgres: {file: /run/secrets/sfrelay/postgres-url}
  admin:
    token: {file: /run/secrets/sfrelay/admin-token}
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/sfrelay
networkPolicy:
  telemetryFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - ports: [{port: 443}, {port: 5432}]
monitoring:
  serviceMonitor: {enabled: true}
  rules: {enabled: true}
  dashboard: {enabled: true}
