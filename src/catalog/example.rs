//! Events that are made up from names and types alone.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::event::{
    Action, Change, Class, Event, Field, FieldType, Kind, Notice, Offset, Sequence, Time, Topic, Transaction,
};

const TIME: &str = "2026-03-04T10:15:30.000Z";
const UUID: &str = "00000000-0000-4000-8000-000000000001";
const RECORD_ID: &str = "000000000000001AAA";

fn time() -> Time {
    TIME.parse().expect("it is a time")
}

fn record(fields: &[Field]) -> Map<String, Value> {
    let value = |field: &Field| match field.field_type {
        FieldType::Text if field.name.ends_with("Id") => json!(RECORD_ID),
        FieldType::Text | FieldType::Other => json!("text"),
        FieldType::Boolean => json!(true),
        FieldType::Integer => json!(42),
        FieldType::Number => json!(12.5),
        FieldType::DateTime => json!(TIME),
        FieldType::Date => json!(TIME[..10]),
        FieldType::Time => json!(TIME[11..]),
        FieldType::Compound | FieldType::TextOrCompound => record(&field.members).into(),
        FieldType::List => json!([]),
    };
    fields.iter().map(|field| (field.name.clone(), value(field))).collect()
}

fn event(class: Arc<Class>, data: impl Into<Bytes>) -> Event {
    let subject = matches!(class.kind, Kind::Change { .. }).then(|| RECORD_ID.to_owned());
    let sequence = Sequence { epoch: time().millis().unsigned_abs(), offset: Offset(1) };
    Event { subject, sequence, ..Event::new(class, UUID.to_owned(), time(), data) }
}

/// A platform event, or a whole record.
pub fn plain(class: Arc<Class>, fields: &[Field]) -> Event {
    event(class, Value::from(record(fields)).to_string())
}

pub fn tombstone(class: Arc<Class>) -> Event {
    event(class, "")
}

pub fn change(class: Arc<Class>, entity: &str, action: Action, fields: &[Field], is_kept: bool) -> Event {
    let mut change = Change::bare(entity, RECORD_ID);
    if action.is_whole() {
        change.fields = record(fields);
    } else if action == Action::Updated {
        change.fields =
            record(&Vec::from_iter(fields.iter().find(|field| field.members.is_empty()).cloned()));
        change.changed = change.fields.keys().cloned().collect();
    }
    change.transaction = (!matches!(action, Action::Synced | Action::Removed)).then(|| Transaction {
        key: UUID.to_owned(),
        sequence: 1,
        commit_number: "1794437527314472962".to_owned(),
        user: RECORD_ID.to_owned(),
        origin: "com/salesforce/api/rest/66.0".to_owned(),
    });
    if is_kept && (action.is_whole() || action == Action::Updated) {
        let emptied = change.changed.iter().map(|name| (name.clone(), Value::Null));
        change.previous = Some(if action.is_whole() { Value::Null } else { emptied.collect() });
        change.record = Some(record(fields).into());
    }
    event(class, change.to_data())
}

/// One of each kind of notice that the topic has, with its meaning.
pub fn notices(topic: &Topic) -> Vec<(Event, &'static str)> {
    let text = || "text".to_owned();
    let notices = match topic.org.is_empty() {
        true => vec![(Notice::Ping {}, "A test of the destination.")],
        false => vec![
            (Notice::Started { from: time() }, "The relay has nothing earlier of this topic."),
            (
                Notice::Loss { from: time(), to: time(), reason: text() },
                "Events, or deletes, in this window may be missing for good.",
            ),
            (Notice::ResyncStarted { entity: text(), cause: text() }, "Records are being read from the org."),
            (
                Notice::ResyncCompleted { entity: text(), cause: text(), records: 42 },
                "All records of a resync have been read.",
            ),
            (
                Notice::Undecodable { event_id: UUID.to_owned(), schema_id: text(), reason: text() },
                "An event could not be decoded. The relay has kept its bytes.",
            ),
            (
                Notice::Schema {
                    name: text(),
                    schema_id: text(),
                    added: vec![text()],
                    removed: Vec::new(),
                    retyped: Vec::new(),
                    breaking: false,
                },
                "An event's fields have changed.",
            ),
        ],
    };
    let notices = notices.into_iter().map(|(notice, meaning)| (notice.about(topic), meaning));
    notices.map(|(notice, meaning)| (event(notice.class, notice.data), meaning)).collect()
}
