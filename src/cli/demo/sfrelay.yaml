orgs:
  haulage:
    url: ORG_URL
    pubsub_url: PUBSUB_URL
    auth:
      client_credentials: {client_id: CLIENT_ID, client_secret: CLIENT_SECRET}
    topics:
      - {name: /event/Delivery_Status__e, start: earliest, key: Shipment_Number__c}
      - {name: /event/Order__e, start: earliest, key: Order_Number__c}
      - {name: /data/AccountChangeEvent, start: snapshot, keep_records: true}

destinations:
  redrock:
    webhook: {url: PARTNERS_URL/redrock, secret: WEBHOOK_SECRET}
    topics:
      - {name: /event/Delivery_Status__e, filter: data.Carrier__c == "Redrock"}
      - {name: /data/AccountChangeEvent, filter: data.record.Carrier__c == "Redrock"}
    fields: {exclude: [Margin__c]}
  bluewater:
    webhook: {url: PARTNERS_URL/bluewater, secret: WEBHOOK_SECRET}
    topics:
      - {name: /event/Delivery_Status__e, filter: data.Carrier__c == "Bluewater"}
      - {name: /data/AccountChangeEvent, filter: data.record.Carrier__c == "Bluewater"}
    fields: {exclude: [Margin__c]}
  billing:
    webhook: {url: PARTNERS_URL/billing, secret: WEBHOOK_SECRET}
    topics: [/event/Order__e, /data/AccountChangeEvent]

journal:
  max_size: 256MiB
