//! JSON Schemas (draft 7) of what events hold. They allow other properties, since an added field is safe.

use serde_json::{Map, Value, json};

use crate::event::{Field, FieldType, Time};

/// How an empty field is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Empty {
    Null,
    Absent,
}

pub fn of_fields(fields: &[Field], empty: Empty) -> Value {
    json!({"type": "object", "properties": properties(fields, empty)})
}

fn properties(fields: &[Field], empty: Empty) -> Map<String, Value> {
    fields.iter().map(|field| (field.name.clone(), of_field(field, empty))).collect()
}

fn of_field(field: &Field, empty: Empty) -> Value {
    let (types, format): (&[_], _) = match field.field_type {
        FieldType::Text => (&["string"], None),
        FieldType::Boolean => (&["boolean"], None),
        FieldType::Integer => (&["integer"], None),
        FieldType::Number => (&["number"], None),
        FieldType::DateTime => (&["string"], Some("date-time")),
        FieldType::Date => (&["string"], Some("date")),
        FieldType::Time => (&["string"], Some("time")),
        FieldType::Compound => (&["object"], None),
        FieldType::TextOrCompound => (&["string", "object"], None),
        FieldType::List => (&["array"], None),
        FieldType::Other => return json!({}),
    };
    let mut schema = match (types, empty) {
        ([only], Empty::Absent) => json!({"type": only}),
        (_, Empty::Absent) => json!({"type": types}),
        (_, Empty::Null) => json!({"type": ([types, &["null"]].concat())}),
    };
    if let Some(format) = format {
        schema["format"] = format.into();
    }
    match field.field_type {
        _ if field.members.is_empty() => {}
        FieldType::List => schema["items"] = json!({"properties": properties(&field.members, empty)}),
        _ => schema["properties"] = properties(&field.members, empty).into(),
    }
    schema
}

/// Makes no promise about a field that has another type in `other`.
pub fn loosen(fields: &mut [Field], other: &[Field]) {
    for field in fields {
        match other.iter().find(|other| other.name == field.name) {
            Some(other) if other.field_type != field.field_type => field.field_type = FieldType::Other,
            Some(other) => loosen(&mut field.members, &other.members),
            None => {}
        }
    }
}

/// A change's `data`. `states` are the schemas of a kept record, and of a patch to one.
pub fn of_change(entity: &str, fields: Value, transaction: Value, states: Option<[Value; 2]>) -> Value {
    let mut properties = json!({
        "entity": {"type": "string", "const": entity},
        "id": {"type": "string", "description": "The record ID."},
        "fields": fields,
        "changed": {"type": "array", "items": {"type": "string"}, "description": "The changed fields' dotted names."},
        "diffs": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": "Long texts that Salesforce sent as diffs. A `synced` event with the full text follows.",
        },
        "transaction": transaction,
    });
    if let Some([record, patch]) = states {
        let or_null = |schema, about| json!({"description": about, "oneOf": [schema, {"type": "null"}]});
        properties["record"] = or_null(record, "The whole record afterwards. Absent while it is in doubt.");
        properties["previous"] = or_null(patch, "The changed fields' old values.");
    }
    json!({"type": "object", "required": ["entity", "id", "fields", "changed", "transaction"], "properties": properties})
}

pub fn of_transaction() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": ["object", "null"],
        "description": "`null` when the record was read from the org.",
        "required": ["key", "sequence", "commit_number", "user", "origin"],
        "properties": {"key": text, "sequence": {"type": "integer"}, "commit_number": text, "user": text, "origin": text},
    })
}

/// The attributes of every event, each name after `prefix`.
pub fn of_attributes(prefix: &str) -> Value {
    let text = |about| json!({"type": "string", "minLength": 1, "description": about});
    let time = |about| json!({"type": "string", "format": "date-time", "description": about});
    let order = "Sorts in the relay's order. Ignore a change that is not above the last one of its record.";
    let attributes = [
        ("specversion", true, json!({"type": "string", "const": "1.0"})),
        ("id", true, text("The same on every delivery of this event.")),
        ("source", true, text("The org and the topic.")),
        ("type", true, text("What happened.")),
        ("subject", false, text("The record ID, or the value of the topic's key field.")),
        ("partitionkey", true, text("Events with the same key are delivered in order.")),
        ("dataschema", false, text("The version of Salesforce's schema.")),
        ("time", true, time("When it happened.")),
        ("sequence", true, json!({"type": "string", "pattern": "^[0-9a-f]{32}$", "description": order})),
        ("recordedtime", true, time("When the relay journaled it.")),
        ("replayid", false, text("Salesforce's replay ID in Base64.")),
    ]
    .map(|(name, is_required, schema)| (format!("{prefix}{name}"), is_required, schema));
    let required: Vec<_> = attributes.iter().filter(|one| one.1).map(|one| one.0.clone()).collect();
    let properties: Map<_, _> = attributes.into_iter().map(|(name, _, schema)| (name, schema)).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

pub fn of_webhook_headers() -> Value {
    let text = |about| json!({"type": "string", "description": about});
    json!({
        "type": "object",
        "required": ["webhook-id", "webhook-timestamp", "webhook-signature"],
        "properties": {
            "webhook-id": text("The same on every attempt."),
            "webhook-timestamp": text("The time of this attempt, in Unix seconds."),
            "webhook-signature": text("As Standard Webhooks specifies. Verify it before reading the body."),
        },
    })
}

/// The schema of values that have the example's shape.
pub fn like(example: &Value) -> Value {
    match example {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::String(text) if text.parse::<Time>().is_ok() => {
            json!({"type": "string", "format": "date-time"})
        }
        Value::String(_) => json!({"type": "string"}),
        Value::Array(_) => json!({"type": "array", "items": {"type": "string"}}),
        Value::Object(members) => {
            let properties: Map<_, _> =
                members.iter().map(|(name, value)| (name.clone(), like(value))).collect();
            json!({"type": "object", "required": Vec::from_iter(members.keys()), "properties": properties})
        }
    }
}
