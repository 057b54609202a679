//! Avro schemas as Salesforce writes them.

use std::collections::HashSet;

use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::{CREATED_BY, CREATED_DATE, Class, Field, Kind, Layout, id};

/// In the order of the Avro enum's symbols.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ChangeType {
    Create,
    Update,
    Delete,
    Undelete,
    GapCreate,
    GapUpdate,
    GapDelete,
    GapUndelete,
    GapOverflow,
}

const CHANGE_TYPES: [&str; 10] = [
    "CREATE",
    "UPDATE",
    "DELETE",
    "UNDELETE",
    "GAP_CREATE",
    "GAP_UPDATE",
    "GAP_DELETE",
    "GAP_UNDELETE",
    "GAP_OVERFLOW",
    "SNAPSHOT",
];

impl ChangeType {
    pub fn symbol(self) -> &'static str {
        CHANGE_TYPES[self as usize]
    }

    pub fn as_gap(self) -> Self {
        match self {
            Self::Create => Self::GapCreate,
            Self::Update => Self::GapUpdate,
            Self::Delete => Self::GapDelete,
            Self::Undelete => Self::GapUndelete,
            gap => gap,
        }
    }
}

pub fn of(layout: &Layout) -> Value {
    let mut defined = HashSet::new();
    let header = (layout.class == Class::Object).then(header);
    let body = layout.fields.iter().map(|field| field_schema(layout.class, field, &mut defined));
    let fields: Vec<Value> = header.into_iter().chain(body).collect();
    json!({"type": "record", "name": layout.event_name(), "namespace": "com.sforce.eventbus", "fields": fields})
}

/// A schema's ID: the MD5 of its Parsing Canonical Form.
pub fn fingerprint(schema: Value) -> Result<String> {
    let canonical = apache_avro::Schema::parse(schema)?.canonical_form();
    Ok(BASE64_URL_SAFE_NO_PAD.encode(Md5::digest(canonical)))
}

fn field_schema(class: Class, field: &Field, defined: &mut HashSet<&'static str>) -> Value {
    let names = field.kind.names();
    let role = match (field.first_slot, field.kind) {
        (CREATED_DATE, _) => "CreatedDate",
        (CREATED_BY, _) if class != Class::Object => "CreatedBy",
        (_, Kind::Reference) => "ForeignKey",
        _ => "Data",
    };
    let mut doc = format!("{role}:{}", names.doc);
    if field.name.ends_with("__c") {
        doc = format!("{doc}:{:.15}", id::numbered("00N", field.first_slot as u64));
    }
    if class != Class::Object && field.first_slot <= CREATED_BY {
        return json!({"name": field.name, "type": names.avro, "doc": doc});
    }
    let mut union = vec![json!("null")];
    if field.kind == Kind::AccountName {
        union.push(json!("string"));
    }
    // A compound type is spelled out once, and named after that.
    union.push(if !field.kind.parts().is_empty() && defined.insert(names.avro) {
        let part = |(_, name, kind): (_, _, Kind)| json!({"name": name, "type": ["null", kind.names().avro], "default": null});
        json!({"type": "record", "name": names.avro, "fields": field.parts().map(part).collect::<Value>()})
    } else {
        json!(names.avro)
    });
    json!({"name": field.name, "type": union, "doc": doc, "default": null})
}

fn header() -> Value {
    let strings = json!({"type": "array", "items": "string"});
    let fields = json!([
        {"name": "entityName", "type": "string"},
        {"name": "recordIds", "type": strings},
        {"name": "changeType", "type": {"type": "enum", "name": "ChangeType", "symbols": CHANGE_TYPES}},
        {"name": "changeOrigin", "type": "string"},
        {"name": "transactionKey", "type": "string"},
        {"name": "sequenceNumber", "type": "int"},
        {"name": "commitTimestamp", "type": "long"},
        {"name": "commitNumber", "type": "long"},
        {"name": "commitUser", "type": "string"},
        {"name": "nulledFields", "type": strings},
        {"name": "diffFields", "type": strings},
        {"name": "changedFields", "type": strings},
    ]);
    json!({
        "name": "ChangeEventHeader",
        "type": {"type": "record", "name": "ChangeEventHeader", "fields": fields},
        "doc": "Data:ComplexValueType",
    })
}

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path};

    #[test]
    #[cfg_attr(not(captures), ignore = "needs SFRELAY_CAPTURES")]
    fn fingerprints_are_the_ids_that_real_orgs_gave() {
        let folder = Path::new(&env::var_os("SFRELAY_CAPTURES").unwrap()).join("schemas");
        let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        for path in paths {
            let id = super::fingerprint(serde_json::from_slice(&fs::read(&path).unwrap()).unwrap()).unwrap();
            assert!(path.to_str().unwrap().ends_with(&format!(".{id}.avsc")), "{} gave {id}", path.display());
        }
    }
}
