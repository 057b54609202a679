//! Events about the stream itself. They hold no record data.

use std::sync::Arc;

use serde::Serialize;

use super::{Class, Event, Kind, Time, Topic};

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Notice {
    /// This journal has nothing of the topic before `from`.
    Started {
        from: Time,
    },
    Ping {},
    /// Events, or deletes, in this window may be missing for good.
    Loss {
        from: Time,
        to: Time,
        reason: String,
    },
    ResyncStarted {
        entity: String,
        cause: String,
    },
    ResyncCompleted {
        entity: String,
        cause: String,
        records: u64,
    },
    Undecodable {
        event_id: String,
        schema_id: String,
        reason: String,
    },
    /// The lists hold dotted field names.
    Schema {
        name: String,
        schema_id: String,
        added: Vec<String>,
        removed: Vec<String>,
        retyped: Vec<String>,
        breaking: bool,
    },
}

impl Notice {
    pub const SCHEMA_TYPE: &str = "sfrelay.notice.schema";
    pub const UNDECODABLE_TYPE: &str = "sfrelay.notice.undecodable";
    /// The member that counts records. A destination with a limited share gets none.
    pub const COUNT: &str = "records";

    pub fn event_type(&self) -> &'static str {
        match self {
            Self::Started { .. } => "sfrelay.notice.started",
            Self::Ping {} => "sfrelay.notice.ping",
            Self::Loss { .. } => "sfrelay.notice.loss",
            Self::ResyncStarted { .. } => "sfrelay.notice.resync.started",
            Self::ResyncCompleted { .. } => "sfrelay.notice.resync.completed",
            Self::Undecodable { .. } => Self::UNDECODABLE_TYPE,
            Self::Schema { .. } => Self::SCHEMA_TYPE,
        }
    }

    /// The event that tells `topic`'s consumers.
    pub fn about(&self, topic: &Topic) -> Event {
        #[derive(Serialize)]
        struct Data<'a> {
            #[serde(skip_serializing_if = "str::is_empty")]
            topic: &'a str,
            #[serde(flatten)]
            notice: &'a Notice,
        }
        let class = Class {
            topic: topic.clone(),
            kind: Kind::Notice,
            name: "notices".to_owned(),
            event_type: self.event_type().to_owned(),
            dataschema: None,
        };
        let data = serde_json::to_vec(&Data { topic: &topic.name, notice: self }).expect("notices serialize");
        Event::new(Arc::new(class), Event::fresh_id(), Time::now(), data)
    }
}
