//! Proof that a destination took an event.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a destination said when it took an event. The journal stores variants by position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Written,
    Http {
        status: u16,
    },
    Kafka {
        partition: i32,
        offset: i64,
    },
    #[serde(rename = "eventbridge")]
    EventBridge {
        event_id: String,
    },
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Written => write!(f, "written"),
            Self::Http { status } => write!(f, "HTTP {status}"),
            Self::Kafka { partition, offset } => write!(f, "partition {partition}, offset {offset}"),
            Self::EventBridge { event_id } => write!(f, "EventBridge ID {event_id}"),
        }
    }
}
