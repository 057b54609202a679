# yaml-language-server: $schema=sfrelay.schema.json
# Redpanda with TLS and SCRAM, delivered exactly once. See docs/kafka.md.

orgs:
  prod:
    url: https://acme.my.salesforce.com
    auth:
      client_credentials:
        client_id: {env: SF_CLIENT_ID}
        client_secret: {env: SF_CLIENT_SECRET}
    topics: [/data/AccountChangeEvent, /event/Order__e]

destinations:
  redpanda:
    kafka:
      brokers: [redpanda.redpanda.svc.cluster.local:9093]
      exactly_once: true
      partitions: 6
      replication_factor: 3
      properties:
        security.protocol: sasl_ssl
        # A Redpanda user has one mechanism: the one that it was created with.
        sasl.mechanism: SCRAM-SHA-512
        sasl.username: sfrelay
        sasl.password: {env: KAFKA_PASSWORD}
        # For a private authority:
        # ssl.ca.pem: {file: /run/secrets/sfrelay/redpanda-ca.pem}
