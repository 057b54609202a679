# yaml-language-server: $schema=sfrelay.schema.json
# Confluent Cloud with a cluster API key. For OAuth, see docs/kafka.md.

orgs:
  prod:
    url: https://acme.my.salesforce.com
    auth:
      client_credentials:
        client_id: {env: SF_CLIENT_ID}
        client_secret: {env: SF_CLIENT_SECRET}
    topics: [/data/AccountChangeEvent, /event/Order__e]

destinations:
  confluent:
    kafka:
      brokers: [pkc-00000.us-east-1.aws.confluent.cloud:9092]
      partitions: 6
      replication_factor: 3
      properties:
        security.protocol: sasl_ssl
        sasl.mechanism: PLAIN
        sasl.username: {env: KAFKA_USERNAME}
        sasl.password: {env: KAFKA_PASSWORD}
