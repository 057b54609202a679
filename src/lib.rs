//! Relays Salesforce's event bus to Kafka, EventBridge and webhooks through a durable journal.
//!
//! `ARCHITECTURE.md` is the map of these modules.

pub mod proto;
