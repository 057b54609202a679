//! The JSON Schema that editors check a configuration against.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};

use super::Config;

/// What `config/sfrelay.schema.json` holds.
pub fn json_schema() -> Schema {
    SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<Config>()
}

pub struct Source;

impl JsonSchema for Source {
    fn schema_name() -> Cow<'static, str> {
        "Source".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A value written in place, or taken from an environment variable or a file.",
            "type": ["string", "number", "boolean", "object"],
            "properties": {"env": {"type": "string"}, "file": {"type": "string"}},
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

pub struct TextOrNumber;

impl JsonSchema for TextOrNumber {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "TextOrNumber".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"]})
    }
}

/// Lets a name stand for a table that holds only that name.
pub fn or_name(schema: &mut Schema) {
    schema.insert("type".to_owned(), ["string", "object"].into());
}

pub fn secret_or_list(generator: &mut SchemaGenerator) -> Schema {
    let one = generator.subschema_for::<Source>();
    json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]})
}

pub fn receipts(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": ["boolean", "object"],
        "properties": {"topic": {"type": "string", "default": super::Receipts::DEFAULT_TOPIC}},
        "additionalProperties": false,
    })
}

pub struct NoSettings;

impl JsonSchema for NoSettings {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "NoSettings".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["object", "null"], "additionalProperties": false})
    }
}
