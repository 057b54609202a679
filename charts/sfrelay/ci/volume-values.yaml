# One relay with its journal on a volume.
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
