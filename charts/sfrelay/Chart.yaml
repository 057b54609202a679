apiVersion: v2
name: sfrelay
description: Relays Salesforce's event bus to Kafka, EventBridge and webhooks through a durable journal
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [salesforce, kafka, eventbridge, webhooks, cloudevents]
