//! Holds events to an AsyncAPI document, as a consumer would.

use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::{Value, json};

/// An event's `source`, `type` and `dataschema`, which pick its message.
type Identity = [Value; 3];

pub struct Contract {
    document: Value,
    /// The first structured message of each identity, with its validator once that has been needed.
    messages: HashMap<Identity, (Value, Option<Validator>)>,
}

fn identity(event: &Value) -> Identity {
    ["source", "type", "dataschema"].map(|name| event[name].clone())
}

impl Contract {
    pub fn new(document: Value) -> Self {
        let mut messages = HashMap::new();
        for message in document["components"]["messages"].as_object().unwrap().values() {
            let fixed = &message["payload"]["allOf"][1]["properties"];
            let identity = identity(fixed).map(|schema| schema["const"].clone());
            messages.entry(identity).or_insert((message["payload"].clone(), None));
        }
        Self { document, messages }
    }

    pub fn describes(&self, event: &Value) -> bool {
        self.messages.contains_key(&identity(event))
    }

    pub fn has_source_of(&self, event: &Value) -> bool {
        self.messages.keys().any(|[source, ..]| *source == event["source"])
    }

    /// What is wrong with a structured event.
    pub fn breach(&mut self, event: &Value) -> Option<String> {
        let Some((payload, compiled)) = self.messages.get_mut(&identity(event)) else {
            return Some(format!("no message describes {event}"));
        };
        let error =
            compiled.get_or_insert_with(|| validator(&self.document, payload)).validate(event).err()?;
        Some(format!("{error} at {} of {event}", error.instance_path()))
    }
}

/// For a schema whose references point into `document`.
pub fn validator(document: &Value, schema: &Value) -> Validator {
    let schema = json!({"allOf": [schema], "components": {"schemas": document["components"]["schemas"]}});
    jsonschema::draft7::options().should_validate_formats(true).build(&schema).unwrap()
}
