//! What the checker reads from one CloudEvent.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::Stream;
use crate::faults::traffic::{ORDERS, SHIPMENTS};

pub struct Arrival {
    pub id: u64,
    pub sequence: u128,
    pub key: u64,
    pub content: Content,
    /// Whether it names a field that partners may not see.
    pub shows_private: bool,
}

#[derive(Debug)]
pub enum Content {
    Event(Stream, usize),
    Change(Value),
    Loss(Stream, Timestamp, Timestamp),
    OtherNotice,
}

/// Millions pass through here, so no tree is built for a platform event.
#[derive(Deserialize)]
struct Structured<'a> {
    id: &'a str,
    r#type: &'a str,
    sequence: &'a str,
    partitionkey: &'a str,
    #[serde(borrow)]
    data: &'a serde_json::value::RawValue,
}

impl Arrival {
    /// `None` if the text is cut short.
    pub fn structured(json: &str) -> Option<Self> {
        let event: Structured = serde_json::from_str(json).ok()?;
        Some(Self::new([event.id, event.r#type, event.sequence, event.partitionkey], event.data.get()))
    }

    pub fn new([id, kind, sequence, key]: [&str; 4], data: &str) -> Self {
        let tree = || serde_json::from_str::<Value>(data).unwrap();
        // It is the last field of both events.
        let number = || {
            let (_, number) = data.rsplit_once(':').unwrap();
            number.trim_end_matches('}').parse::<f64>().unwrap() as usize
        };
        let content = match kind {
            "com.salesforce.event.Delivery_Status__e" => Content::Event(Stream::Shipments, number()),
            "com.salesforce.event.Order__e" => Content::Event(Stream::Orders, number()),
            "sfrelay.notice.loss" => Self::loss(&tree()),
            _ if kind.starts_with("sfrelay.notice.") => Content::OtherNotice,
            _ => Content::Change(json!({"type": kind, "subject": key, "sequence": sequence, "data": tree()})),
        };
        let is_shipment = matches!(content, Content::Event(Stream::Shipments, _));
        Self {
            id: xxh3_64(id.as_bytes()),
            sequence: u128::from_str_radix(sequence, 16).unwrap(),
            key: xxh3_64(key.as_bytes()),
            shows_private: !is_shipment && (data.contains("Amount__c") || data.contains("Odometer__c")),
            content,
        }
    }

    fn loss(data: &Value) -> Content {
        let time = |name: &str| data[name].as_str().unwrap().parse().unwrap();
        match data["topic"].as_str().unwrap() {
            SHIPMENTS => Content::Loss(Stream::Shipments, time("from"), time("to")),
            ORDERS => Content::Loss(Stream::Orders, time("from"), time("to")),
            _ => Content::OtherNotice,
        }
    }
}
