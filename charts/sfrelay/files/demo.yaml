# What `demo: true` runs. The org is the pod's second container.
orgs:
  demo:
    url: http://127.0.0.1:7080
    pubsub_url: http://127.0.0.1:7443
    auth:
      client_credentials: {client_id: simulated-client, client_secret: simulated-secret}
    topics: [/event/Delivery_Status__e, /data/AccountChangeEvent]
destinations:
  screen:
    stdout: {}
