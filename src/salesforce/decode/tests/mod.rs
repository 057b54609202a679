mod captures;
mod changes;
mod fuzz;
mod platform;

use apache_avro::{types::Value as Avro, writer::datum::GenericDatumWriter};
use serde_json::{Value, json};

use super::*;

const MARCH_4: i64 = 1_772_619_330_000;
const ID: &str = "001Ab00000XyZ12IAF";

fn field(name: &str, avro: Value, salesforce: &str) -> Value {
    json!({"name": name, "type": ["null", avro], "doc": format!("Data:{salesforce}"), "default": null})
}

fn record(name: &str, fields: Vec<Value>) -> Value {
    json!({"type": "record", "name": name, "namespace": "com.sforce.eventbus", "fields": fields})
}

fn texts(name: &str, members: &[&str]) -> Value {
    record(name, members.iter().map(|member| field(member, json!("string"), "Text")).collect())
}

fn change_schema(fields: Vec<Value>) -> Value {
    let list = json!({"type": "array", "items": "string"});
    let symbols = ["CREATE", "UPDATE", "DELETE", "UNDELETE", "GAP_UPDATE", "GAP_OVERFLOW", "SNAPSHOT"];
    let members = [
        ("entityName", json!("string")),
        ("recordIds", list.clone()),
        ("changeType", json!({"type": "enum", "name": "ChangeType", "symbols": symbols})),
        ("changeOrigin", json!("string")),
        ("transactionKey", json!("string")),
        ("sequenceNumber", json!("int")),
        ("commitTimestamp", json!("long")),
        ("commitNumber", json!("long")),
        ("commitUser", json!("string")),
        ("nulledFields", list.clone()),
        ("diffFields", list.clone()),
        ("changedFields", list),
    ];
    let members = members.into_iter().map(|(name, avro)| json!({"name": name, "type": avro})).collect();
    let header = json!({"name": "ChangeEventHeader", "type": record("ChangeEventHeader", members)});
    record("AccountChangeEvent", [vec![header], fields].concat())
}

/// Name is field 1, Phone 2, BillingAddress 3, ShippingAddress 4, Description 5 and Revenue 6.
fn account_schema() -> Value {
    change_schema(vec![
        json!({"name": "Name", "type": ["null", "string", texts("PersonName", &["FirstName", "LastName"])], "default": null}),
        field("Phone", json!("string"), "Phone"),
        field("BillingAddress", texts("Address", &["Street", "City"]), "Address"),
        field("ShippingAddress", json!("Address"), "Address"),
        field("Description", json!("string"), "StringPlusClob"),
        field("Revenue", json!("double"), "Currency"),
    ])
}

/// A change's body, with a header in which `header` replaces the usual values.
fn change(change_type: &str, header: Value, mut body: Value) -> Value {
    body["ChangeEventHeader"] = json!({
        "entityName": "Account", "recordIds": [ID], "changeType": change_type, "changeOrigin": "api",
        "transactionKey": "t-1", "sequenceNumber": 1, "commitTimestamp": MARCH_4,
        "commitNumber": 1_794_437_527_314_472_962_i64, "commitUser": "005", "nulledFields": [],
        "diffFields": [], "changedFields": [],
    });
    body["ChangeEventHeader"].as_object_mut().unwrap().extend(header.as_object().unwrap().clone());
    body
}

fn avro(value: &Value) -> Avro {
    match value {
        Value::Null => Avro::Null,
        Value::Bool(boolean) => Avro::Boolean(*boolean),
        Value::Number(number) => number.as_i64().map_or(Avro::Double(number.as_f64().unwrap()), Avro::Long),
        Value::String(text) if text == "NaN" => Avro::Double(f64::NAN),
        Value::String(text) => Avro::String(text.clone()),
        Value::Array(items) => Avro::Array(items.iter().map(avro).collect()),
        Value::Object(fields) => Avro::Record(fields.iter().map(|(k, v)| (k.clone(), avro(v))).collect()),
    }
}

fn encode(schema: &Value, body: &Value) -> Vec<u8> {
    let schema = apache_avro::Schema::parse(schema.clone()).unwrap();
    let value = avro(body).resolve(&schema).unwrap();
    GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(value).unwrap()
}

fn compile(schema: &Value) -> Result<Schema, Undecodable> {
    Schema::compile("s1", &schema.to_string())
}

fn decoder() -> Decoder {
    Decoder::new(Topic::new("prod", "00DAb0000001xYzMAI", "/data/ChangeEvents"), None, Vec::new())
}

fn decode_with(decoder: &mut Decoder, schema: &Schema, payload: &[u8]) -> Result<Decoded, Undecodable> {
    let event = ProducerEvent { id: "uuid-1".into(), payload: payload.to_vec().into(), ..Default::default() };
    decoder.decode(schema, &event, &ReplayId(vec![0, 7].into()))
}

fn decode(schema: &Value, body: &Value) -> Result<Decoded, Undecodable> {
    decode_with(&mut decoder(), &compile(schema)?, &encode(schema, body))
}

fn events(decoded: Decoded) -> Vec<Event> {
    match decoded {
        Decoded::Event { event, .. } => vec![event],
        Decoded::Changes { events, .. } => events,
        Decoded::Unnamed { .. } => Vec::new(),
    }
}

fn data(event: &Event) -> Value {
    serde_json::from_slice(&event.data).unwrap()
}
