//! Relays Salesforce's event bus to Kafka, EventBridge and webhooks through a durable journal.
//!
//! `ARCHITECTURE.md` is the map of these modules.

pub mod admin;
pub mod allocation;
pub mod catalog;
pub mod check;
pub mod cli;
pub mod config;
pub mod delivery;
pub mod destination;
pub mod event;
pub mod health;
pub mod intake;
pub mod journal;
pub mod net;
pub mod proto;
pub mod receipts;
pub mod relay;
pub mod resync;
pub mod salesforce;
pub mod share;
pub mod simulator;
pub mod telemetry;
