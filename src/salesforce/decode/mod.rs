//! Turns Salesforce's Avro payloads into events.

mod bitmap;
mod cell;
mod change;
mod header;
mod json;
mod payload;
mod platform;
mod schema;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

pub use cell::Cell;
pub use header::is_api_name;
pub use schema::Schema;

use self::{json::Json, platform::Platform};
use crate::{
    event::{Action, Class, Event, ReplayId, Time, Topic},
    proto::ProducerEvent,
};

/// Why a schema or a payload cannot be read. It names fields, never their values.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Undecodable(String);

impl Undecodable {
    fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// What one event from the bus turned out to be.
#[derive(Debug)]
pub enum Decoded {
    /// A platform or monitoring event. `business_key` stands for its `dedupe_by` values.
    Event { event: Event, business_key: Option<String> },
    /// One event for each record, so at least one. `incomplete` marks a gap or a diff, after which
    /// the records must be read, and `was_deleted` the gap of a delete.
    Changes { events: Vec<Event>, incomplete: bool, was_deleted: bool },
    /// An overflow or wildcard event, which does not say which records changed.
    Unnamed { entity: String, time: Time, overflow: bool },
}

impl Decoded {
    pub fn time(&self) -> Time {
        match self {
            Self::Event { event, .. } => event.time,
            Self::Changes { events, .. } => events[0].time,
            Self::Unnamed { time, .. } => *time,
        }
    }
}

/// Decodes one topic's events.
pub struct Decoder {
    topic: Topic,
    /// The org and topic, to which a derived ID is particular.
    scope: String,
    key: Option<String>,
    dedupe_by: Vec<String>,
    schemas: Vec<Prepared>,
    json: Json,
}

/// What is worked out once for each schema.
struct Prepared {
    schema_id: String,
    platform: Arc<Platform>,
    changes: Vec<(String, Action, Arc<Class>)>,
}

impl Decoder {
    pub fn new(topic: Topic, key: Option<String>, dedupe_by: Vec<String>) -> Self {
        let scope = topic.source.to_ascii_lowercase();
        Self { topic, scope, key, dedupe_by, schemas: Vec::new(), json: Json::default() }
    }

    /// `schema` must be the one that `event` names.
    pub fn decode(
        &mut self,
        schema: &Schema,
        event: &ProducerEvent,
        replay_id: &ReplayId,
    ) -> Result<Decoded, Undecodable> {
        let mut cells = schema.read(&event.payload)?;
        if let Some(layout) = &schema.header {
            return self.change(schema, layout, &mut cells, replay_id);
        }
        let platform = self.prepared(schema).platform.clone();
        let (mut decoded, business_key) = platform.event(&mut self.json, &schema.fields, &cells, || {
            // An empty ID would make every such event a repeat of the first.
            match event.id.as_str() {
                "" => derived_id(&[self.scope.as_bytes(), &replay_id.0, &event.payload]),
                id => id.to_owned(),
            }
        })?;
        decoded.replay_id = Some(replay_id.clone());
        Ok(Decoded::Event { event: decoded, business_key })
    }

    /// A monitoring event's stored copy, with its `dedupe_by` key.
    pub fn stored(&mut self, schema: &Schema, row: &[Cell]) -> Result<(Event, Option<String>), Undecodable> {
        self.prepared(schema).platform.clone().event(&mut self.json, &schema.fields, row, Event::fresh_id)
    }

    fn prepared(&mut self, schema: &Schema) -> &mut Prepared {
        let position =
            self.schemas.iter().rposition(|known| known.schema_id == schema.id).unwrap_or_else(|| {
                let platform =
                    Platform::new(&self.topic, schema, self.key.as_deref(), &self.dedupe_by).into();
                self.schemas.push(Prepared { schema_id: schema.id.clone(), platform, changes: Vec::new() });
                self.schemas.len() - 1
            });
        &mut self.schemas[position]
    }
}

/// A UUID that is the same whenever `parts` are. Stored dedupe keys depend on it never changing.
fn derived_id(parts: &[&[u8]]) -> String {
    let mut identity = Vec::with_capacity(256);
    for part in parts {
        identity.extend_from_slice(&(part.len() as u64).to_be_bytes());
        identity.extend_from_slice(part);
    }
    let uuid = Uuid::new_v8(xxh3_128(&identity).to_be_bytes());
    uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}
