# sfrelay's configuration. Fill in the org, run `sfrelay check`, then `sfrelay run`.
# Every setting is in docs/configuration.md. A secret is text, {env: NAME} or {file: PATH}.

orgs:
  prod:
    # The org's My Domain, and an external client app with the client credentials flow.
    url: https://acme.my.salesforce.com
    auth:
      client_credentials:
        client_id: {env: SF_CLIENT_ID}
        client_secret: {env: SF_CLIENT_SECRET}
    # Each topic is subscribed once, however many destinations take it.
    topics:
      - /data/AccountChangeEvent
      # - name: /event/Order__e
      #   key: Order_Number__c     # events with the same value keep their order
      #   start: earliest          # on the first start, also take the last 72 hours

destinations:
  # One CloudEvent a line. Remove it once a real destination works.
  screen:
    stdout: {}

  # backbone:
  #   kafka:
  #     brokers: [localhost:9092]
  #     topic: salesforce.{name}   # such as salesforce.AccountChangeEvent

  # aws:
  #   eventbridge:
  #     bus: salesforce
  #     region: us-east-1

  # partner:
  #   webhook:
  #     url: https://hooks.partner.example/salesforce
  #     secret: {env: PARTNER_SECRET}   # echo whsec_$(openssl rand -base64 32)
  #   topics: [/event/Order__e]
  #   filter: data.Carrier__c == "Partner"
  #   fields: {exclude: [Amount__c]}

# The journal holds the relay's positions and every undelivered event. Keep it on a lasting volume.
journal:
  path: ./data
  retention: 14d
  max_size: 10GiB

# The admin API and the console. Beyond loopback it needs a token.
admin:
  listen: 127.0.0.1:8080

# /healthz, /readyz and /metrics.
telemetry:
  listen: 127.0.0.1:9464
