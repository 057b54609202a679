//! AsyncAPI messages: one for each type of event and version of its schema.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    example,
    json_schema::{self, Empty},
};
use crate::{
    event::{Action, Class, Event, Field, Kind, Notice},
    journal::SchemaVersion,
    salesforce::records::entity_of,
};

/// How an event is laid out on the wire.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Structured,
    Webhook,
    KafkaStructured,
    KafkaBinary,
}

/// What a change topic's events tell of their records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Records {
    Changes,
    /// Changes, with the record before and after.
    Kept,
    /// The record alone, or a tombstone.
    Whole,
}

/// Each class of event that this version can give rise to.
pub fn classes(version: &SchemaVersion, records: Records) -> Vec<Arc<Class>> {
    use Action::*;
    let SchemaVersion { topic, name, schema_id, .. } = version;
    if !topic.name.starts_with("/data/") {
        return vec![Class::platform(topic, name, schema_id)];
    }
    let rest: &[_] = match records {
        Records::Changes => &[Gap],
        Records::Kept => &[Gap, Removed],
        Records::Whole => &[Removed],
    };
    let actions = [Created, Updated, Deleted, Undeleted, Synced].iter().chain(rest);
    actions.map(|&action| Class::change(topic, name, schema_id, &entity_of(name), action)).collect()
}

/// A document's shared parts. Each is stored once, however many destinations use it.
#[derive(Default)]
pub struct Components {
    pub schemas: Map<String, Value>,
    pub messages: Map<String, Value>,
}

/// One version of an event, as one destination sees it.
pub struct Shown<'a> {
    pub version: &'a SchemaVersion,
    pub is_current: bool,
    pub fields: Vec<Field>,
    pub records: Records,
    pub form: Form,
}

impl Components {
    /// Returns the message's key.
    pub fn event(&mut self, class: Arc<Class>, shown: &Shown) -> String {
        let Shown { version, fields, records, .. } = shown;
        let stem = format!("{}.{}", version.name, version.schema_id);
        let mut of_fields =
            |role, empty| self.schema(format!("{stem}.{role}"), json_schema::of_fields(fields, empty));
        let (example, data, meaning) = match &class.kind {
            Kind::Change { action, .. } if *records == Records::Whole && action.is_final() => {
                (example::tombstone(class.clone()), None, "A tombstone: delete your copy of the record.")
            }
            Kind::Change { .. } if *records == Records::Whole => {
                let data = of_fields("record", Empty::Absent);
                (example::plain(class.clone(), fields), Some(data), "The whole record: replace your copy.")
            }
            Kind::Change { entity, action } => {
                let is_kept = *records == Records::Kept;
                let states = [of_fields("record", Empty::Absent), of_fields("patch", Empty::Null)];
                let own = states[usize::from(*action == Action::Updated)].clone();
                let transaction = self.schema("Transaction".to_owned(), json_schema::of_transaction());
                let data = json_schema::of_change(entity, own, transaction, is_kept.then_some(states));
                (
                    example::change(class.clone(), entity, *action, fields, is_kept),
                    Some(data),
                    meaning(*action),
                )
            }
            _ => {
                let data = of_fields("data", Empty::Null);
                (
                    example::plain(class.clone(), fields),
                    Some(data),
                    "A platform event, with its fields by API name. An empty one is `null`.",
                )
            }
        };
        let mut message = self.message(&example, data, meaning, shown.form, shown.is_current);
        message["x-schema-id"] = json!(version.schema_id);
        message["x-current"] = json!(shown.is_current);
        let name = class.event_type.splitn(4, '.').last().unwrap_or_default();
        store(&mut self.messages, format!("{}.{name}.{}", version.topic.org, version.schema_id), message)
    }

    /// Returns the message's key.
    pub fn notice(&mut self, example: &Event, meaning: &str, form: Form) -> String {
        let Class { topic, event_type, .. } = &*example.class;
        let mut data = json_schema::like(&data_of(example));
        if let Some(required) = data["required"].as_array_mut() {
            required.retain(|name| name != Notice::COUNT);
        }
        let data = self.schema(event_type.clone(), data);
        let message = self.message(example, Some(data), meaning, form, true);
        let key = format!("{}{}.{}", topic.org, topic.name, event_type.trim_start_matches("sfrelay."));
        store(&mut self.messages, key.trim_start_matches('.').to_owned(), message)
    }

    /// `data` is `None` for a tombstone.
    fn message(
        &mut self,
        event: &Event,
        data: Option<Value>,
        summary: &str,
        form: Form,
        is_current: bool,
    ) -> Value {
        let class = &event.class;
        let is_binary = form == Form::KafkaBinary || data.is_none();
        let (base, prefix) = if is_binary { ("CloudEventHeaders", "ce_") } else { ("CloudEvent", "") };
        let fixed = [("type", Some(&class.event_type)), ("source", Some(&class.topic.source))];
        let fixed = fixed.into_iter().chain([("dataschema", class.dataschema.as_ref())]);
        let mut own: Map<_, _> = fixed
            .filter_map(|(name, value)| {
                Some((format!("{prefix}{name}"), json!({"type": "string", "const": value?})))
            })
            .collect();
        let base = self.schema(base.to_owned(), json_schema::of_attributes(prefix));
        let with_base = |own: Map<_, _>| json!({"type": "object", "allOf": [base, {"required": Vec::from_iter(own.keys()), "properties": own}]});

        let title = if is_current {
            class.event_type.clone()
        } else {
            format!("{} (earlier version)", class.event_type)
        };
        let mut message = json!({"name": class.event_type, "title": title, "summary": summary});
        let example = if is_binary {
            let mut headers = Map::new();
            event.attributes(|name, value| drop(headers.insert(format!("{prefix}{name}"), value.into())));
            message["contentType"] = "application/json".into();
            message["headers"] = with_base(own);
            message["payload"] = data.unwrap_or(json!({"type": "null"}));
            json!({"headers": headers, "payload": data_of(event)})
        } else {
            own.insert("datacontenttype".to_owned(), json!({"type": "string", "const": "application/json"}));
            own.insert("data".to_owned(), data.into());
            message["contentType"] = "application/cloudevents+json".into();
            message["payload"] = with_base(own);
            json!({"payload": serde_json::from_slice::<Value>(&event.structured()).expect("an event is JSON")})
        };
        if is_current {
            message["examples"] = json!([example]);
        }
        match form {
            Form::Structured => {}
            Form::Webhook => {
                message["headers"] =
                    self.schema("WebhookHeaders".to_owned(), json_schema::of_webhook_headers())
            }
            Form::KafkaStructured | Form::KafkaBinary => {
                let key = json!({"type": "string", "description": "The event's `partitionkey`."});
                message["bindings"] = json!({"kafka": {"key": key, "bindingVersion": "0.5.0"}});
            }
        }
        message
    }

    /// Returns a reference to it.
    fn schema(&mut self, name: String, schema: Value) -> Value {
        json!({"$ref": format!("#/components/schemas/{}", store(&mut self.schemas, name, schema))})
    }
}

/// Returns its key: the name, with a suffix if that is taken by something else.
fn store(section: &mut Map<String, Value>, name: String, value: Value) -> String {
    let mut key = key_from(&name);
    if section.get(&key).is_some_and(|stored| *stored != value) {
        key = format!("{key}.{}", digest(&value));
    }
    section.insert(key.clone(), value);
    key
}

/// With only the characters that AsyncAPI allows in a key.
pub fn key_from(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character), ".")
}

pub fn digest(value: &Value) -> String {
    format!("{:016x}", xxh3_64(value.to_string().as_bytes()))
}

/// `null` for a tombstone.
fn data_of(event: &Event) -> Value {
    serde_json::from_slice(&event.data).unwrap_or_default()
}

fn meaning(action: Action) -> &'static str {
    match action {
        Action::Created | Action::Undeleted => "`fields` is the whole record: replace your copy.",
        Action::Synced => "`fields` is the whole record as it is now: replace your copy.",
        Action::Updated => "`fields` is a JSON Merge Patch: absent is unchanged, and `null` is cleared.",
        Action::Deleted => "Delete your copy of the record.",
        Action::Removed => "The record has left this destination's share: delete your copy.",
        Action::Gap => "The record changed, and Salesforce does not say how. `synced` or `deleted` follows.",
    }
}
