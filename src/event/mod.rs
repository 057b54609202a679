//! The vocabulary that every other part speaks. Nothing here does I/O.

mod answer;
mod change;
mod envelope;
mod fault;
mod field;
mod members;
mod notice;
pub mod patch;
mod position;
mod time;
mod topic;

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use answer::Answer;
pub use change::{Action, Change, Outline, Transaction, full_record_id};
pub use fault::{Backoff, Fault, Result, backoff, causes};
pub use field::{Field, FieldType};
pub use members::Members;
pub use notice::Notice;
pub use position::{Offset, ReplayId, Sequence};
pub use time::Time;
pub use topic::{Topic, topic_key};

/// One CloudEvent.
#[derive(Clone, PartialEq)]
pub struct Event {
    pub class: Arc<Class>,
    pub id: String,
    /// A change's record ID, or the value of a platform event's `key` field. Never empty.
    pub subject: Option<String>,
    pub time: Time,
    pub replay_id: Option<ReplayId>,
    /// A JSON object, rendered once. Empty for a tombstone.
    pub data: Bytes,
    /// Whom it is meant for, when it is not for all: one destination, or a group that shares know by name.
    pub audience: Option<String>,
    /// Set by the journal.
    pub sequence: Sequence,
    /// Set by the journal.
    pub recorded: Time,
    /// An operator has erased its data.
    pub erased: bool,
}

/// What all events of one topic, schema and type share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub topic: Topic,
    pub kind: Kind,
    /// `Order__e`, `AccountChangeEvent` or `notices`.
    pub name: String,
    pub event_type: String,
    pub dataschema: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A platform or monitoring event.
    Platform,
    Change {
        entity: String,
        action: Action,
    },
    Notice,
}

impl Class {
    pub fn platform(topic: &Topic, name: &str, schema_id: &str) -> Arc<Self> {
        Arc::new(Self {
            topic: topic.clone(),
            kind: Kind::Platform,
            name: name.to_owned(),
            event_type: format!("com.salesforce.event.{name}"),
            dataschema: Some(dataschema(schema_id)),
        })
    }

    /// `name` is the change event's own, such as `AccountChangeEvent`.
    pub fn change(topic: &Topic, name: &str, schema_id: &str, entity: &str, action: Action) -> Arc<Self> {
        Self {
            topic: topic.clone(),
            kind: Kind::Platform,
            name: name.to_owned(),
            event_type: String::new(),
            dataschema: Some(dataschema(schema_id)),
        }
        .of_change(entity, action)
    }

    /// The same topic and schema, telling of `action` on `entity`.
    pub fn of_change(&self, entity: &str, action: Action) -> Arc<Self> {
        Arc::new(Self {
            kind: Kind::Change { entity: entity.to_owned(), action },
            event_type: format!("com.salesforce.change.{entity}.{action}"),
            ..self.clone()
        })
    }
}

fn dataschema(schema_id: &str) -> String {
    format!("urn:salesforce:schema:{schema_id}")
}

impl Event {
    pub fn new(class: Arc<Class>, id: String, time: Time, data: impl Into<Bytes>) -> Self {
        Self {
            class,
            id,
            subject: None,
            time,
            replay_id: None,
            data: data.into(),
            audience: None,
            sequence: Sequence::default(),
            recorded: time,
            erased: false,
        }
    }

    /// An ID for an event that has no identity in Salesforce.
    pub fn fresh_id() -> String {
        uuid::Uuid::new_v4().to_string()
    }

    pub fn offset(&self) -> Offset {
        self.sequence.offset
    }

    /// Events with the same key are delivered in order.
    pub fn partition_key(&self) -> &str {
        match (&self.subject, &self.class.kind) {
            (Some(subject), _) => subject,
            (None, Kind::Notice) => &self.class.topic.source,
            (None, _) => &self.class.name,
        }
    }

    pub fn is_notice(&self) -> bool {
        self.class.kind == Kind::Notice
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.class.kind, Kind::Change { action: Action::Removed, .. })
    }

    /// What happened to which record, if this is a change.
    pub fn record(&self) -> Option<RecordRef<'_>> {
        match (&self.class.kind, &self.subject) {
            (Kind::Change { entity, action }, Some(id)) => Some(RecordRef { entity, id, action: *action }),
            _ => None,
        }
    }

    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + 96 + self.data.len()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct RecordRef<'a> {
    pub entity: &'a str,
    pub id: &'a str,
    pub action: Action,
}

/// Leaves out the data and the key, which must not reach a log.
impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} at {}", self.class.event_type, self.id, self.offset())
    }
}
