# yaml-language-server: $schema=sfrelay.schema.json
# Amazon MSK with IAM. Credentials come from the AWS SDK's usual chain. docs/kafka.md has the policy.

orgs:
  prod:
    url: https://acme.my.salesforce.com
    auth:
      client_credentials:
        client_id: {env: SF_CLIENT_ID}
        client_secret: {env: SF_CLIENT_SECRET}
    topics: [/data/AccountChangeEvent, /event/Order__e]

destinations:
  msk:
    kafka:
      # The cluster's IAM bootstrap brokers: port 9098, or 9198 for public access.
      brokers:
        - b-1.acme.abc123.c2.kafka.us-east-1.amazonaws.com:9098
        - b-2.acme.abc123.c2.kafka.us-east-1.amazonaws.com:9098
      msk_iam: {region: us-east-1}
      partitions: 6
