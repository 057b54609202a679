//! Events recorded from real orgs, against their decoding by another Avro library.

use std::{fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;
use crate::event::{FieldType, patch};

fn folder() -> PathBuf {
    std::env::var_os("SFRELAY_CAPTURES").expect("SFRELAY_CAPTURES names a folder").into()
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&fs::read(folder().join(path)).unwrap()).unwrap()
}

/// The captured record with its dates as text, going by the `doc` of each field.
fn with_dates(schema: &Value, record: &Value) -> patch::Record {
    let mut record = record.as_object().unwrap().clone();
    for field in schema["fields"].as_array().unwrap() {
        let format = match field["doc"].as_str().unwrap().split(':').nth(1).unwrap() {
            "DateTime" => "%FT%T%.3fZ",
            "DateOnly" => "%F",
            _ => continue,
        };
        let value = &mut record[field["name"].as_str().unwrap()];
        if let Some(millis) = value.as_i64() {
            *value = jiff::Timestamp::from_millisecond(millis).unwrap().strftime(format).to_string().into();
        }
    }
    record
}

fn check(case: &str) {
    let (wire, expected) = (read(&format!("wire/{case}.json")), read(&format!("expected/{case}.json")));
    let schema = read(wire["schema_file"].as_str().unwrap());
    let payload = BASE64_STANDARD.decode(wire["payload_base64"].as_str().unwrap()).unwrap();
    let events = events(decode_with(&mut decoder(), &compile(&schema).unwrap(), &payload).unwrap());
    let mut record = with_dates(&schema, &expected["record"]);
    let Some(header) = record.shift_remove("ChangeEventHeader") else {
        return assert_eq!(data(&events[0]), Value::Object(record));
    };
    let mut fields = patch::Record::new();
    patch::apply(&mut fields, &record);
    let mut fields = Value::Object(fields);
    for name in expected["nulled_fields"].as_array().unwrap() {
        *name.as_str().unwrap().split('.').fold(&mut fields, |value, part| &mut value[part]) = Value::Null;
    }
    let wanted = header["recordIds"].as_array().unwrap().iter().map(|id| {
        json!({"entity": header["entityName"], "id": id, "fields": fields, "changed": expected["changed_fields"],
               "transaction": {"key": header["transactionKey"], "sequence": header["sequenceNumber"],
                               "commit_number": header["commitNumber"].to_string(),
                               "user": header["commitUser"], "origin": header["changeOrigin"]}})
    });
    assert_eq!(events.iter().map(data).collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{case}");
    assert_eq!(events[0].time.millis(), header["commitTimestamp"]);
}

fn files(subfolder: &str) -> Vec<PathBuf> {
    let files: Vec<_> = fs::read_dir(folder().join(subfolder)).unwrap().map(|f| f.unwrap().path()).collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[cfg_attr(not(captures), ignore = "needs SFRELAY_CAPTURES")]
fn every_captured_event_decodes_to_its_record() {
    files("wire").iter().for_each(|file| check(file.file_stem().unwrap().to_str().unwrap()));
}

#[test]
#[cfg_attr(not(captures), ignore = "needs SFRELAY_CAPTURES")]
fn every_field_of_every_captured_schema_has_a_known_type() {
    for file in files("schemas") {
        let schema = Schema::compile("s1", &fs::read_to_string(&file).unwrap()).unwrap();
        assert_eq!(schema.is_change(), schema.name.ends_with("ChangeEvent"));
        for (name, field_type) in crate::event::Field::paths(&schema.fields) {
            assert_ne!(field_type, FieldType::Other, "{name} in {}", file.display());
        }
    }
}
