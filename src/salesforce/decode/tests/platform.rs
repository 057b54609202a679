use super::*;

fn order_schema() -> Value {
    let fields = vec![
        field("CreatedDate", json!("long"), "DateTime"),
        field("Number__c", json!("double"), "Double:00N1"),
        field("Step__c", json!("string"), "Text:00N2"),
        field("Day__c", json!("long"), "DateOnly:00N3"),
        field("At__c", json!("long"), "TimeOnly:00N4"),
        field("Tags", json!({"type": "array", "items": "string"}), "Text"),
    ];
    record("Order__e", fields)
}

fn order(key: &str, body: Value) -> (Event, Option<String>) {
    let topic = Topic::new("prod", "00DAb0000001xYzMAI", "/event/Order__e");
    let mut decoder = Decoder::new(topic, Some(key.into()), vec!["Number__c".into(), "step__c".into()]);
    let payload = encode(&order_schema(), &body);
    match decode_with(&mut decoder, &compile(&order_schema()).unwrap(), &payload).unwrap() {
        Decoded::Event { event, business_key } => (event, business_key),
        other => panic!("{other:?}"),
    }
}

#[test]
fn has_typed_dates_and_keeps_nulls() {
    let body = json!({"CreatedDate": MARCH_4, "Number__c": "NaN", "Day__c": -86_400_000, "At__c": 36_930_007, "Tags": ["a", "b"]});
    let (event, _) = order("Day__c", body);
    assert_eq!(
        data(&event),
        json!({"CreatedDate": "2026-03-04T10:15:30.000Z", "Number__c": null, "Step__c": null,
               "Day__c": "1969-12-31", "At__c": "10:15:30.007Z", "Tags": ["a", "b"]})
    );
    assert_eq!((event.id.as_str(), event.time.millis()), ("uuid-1", MARCH_4));
    assert_eq!(event.partition_key(), "1969-12-31");
}

#[test]
fn an_empty_key_falls_back_to_the_name() {
    assert_eq!(order("number__c", json!({"Number__c": 42.0})).0.partition_key(), "42");
    assert_eq!(order("Step__c", json!({"Step__c": ""})).0.partition_key(), "Order__e");
    assert_eq!(order("Missing__c", json!({})).0.partition_key(), "Order__e");
}

#[test]
fn only_events_with_all_the_same_values_share_a_business_key() {
    let key = |number: f64, step: Value| order("Step__c", json!({"Number__c": number, "Step__c": step})).1;
    assert_eq!(key(1.0, json!("23")).unwrap(), key(1.0, json!("23")).unwrap());
    assert_ne!(key(1.0, json!("23")), key(12.0, json!("3")));
    assert_eq!(key(1.0, Value::Null), None);
}

#[test]
fn a_monitoring_event_is_known_by_its_identifier() {
    let fields = [
        ("CreatedDate", "long", "DateTime"),
        ("EventIdentifier", "string", "Text"),
        ("EventDate", "long", "DateTime"),
    ];
    let schema =
        record("LoginEventStream", fields.map(|(name, avro, doc)| field(name, json!(avro), doc)).into());
    let body = json!({"CreatedDate": MARCH_4 + 900, "EventIdentifier": "login-7", "EventDate": MARCH_4});
    let event = events(decode(&schema, &body).unwrap()).remove(0);
    assert_eq!((event.id.as_str(), event.time.millis()), ("login-7", MARCH_4));
}

#[test]
fn events_without_an_id_stay_distinct() {
    let (schema, payload) = (compile(&order_schema()).unwrap(), encode(&order_schema(), &json!({})));
    let event = ProducerEvent { payload: payload.into(), ..Default::default() };
    let id = |n| events(decoder().decode(&schema, &event, &ReplayId(vec![n].into())).unwrap()).remove(0).id;
    assert!(id(1) == id(1) && id(1) != id(2));
}

#[test]
fn a_bad_payload_is_refused_without_quoting_it() {
    let schema = compile(&order_schema()).unwrap();
    let good = encode(&order_schema(), &json!({"Step__c": "secret"}));
    for (payload, reason) in [
        ([&good[..], &[0, 0]].concat(), "2 bytes follow the schema's last field"),
        (good[..7].to_vec(), "the payload ends too soon"),
        ([&good[..4], &[0xff], &good[5..]].concat(), "the payload holds text that is not UTF-8"),
        (vec![9], "the payload does not match its schema"),
        (vec![0; 9 << 20], "the payload is larger than 8 MiB"),
        (encode(&order_schema(), &json!({"Day__c": MARCH_4 * 1000})), "Day__c is out of range"),
        (encode(&order_schema(), &json!({"At__c": 86_400_000})), "At__c is out of range"),
    ] {
        assert_eq!(decode_with(&mut decoder(), &schema, &payload).unwrap_err().to_string(), reason);
    }
}

#[test]
fn a_schema_without_bounds_is_refused() {
    let recursive = record("A", vec![field("next", json!("A"), "Text")]);
    let free_items = record("A", vec![field("list", json!({"type": "array", "items": "null"}), "Text")]);
    let mut wide = texts("T0", &["a"]);
    for level in 1..5 {
        let again = (0..30).map(|n| field(&format!("f{n}"), json!(format!("T{}", level - 1)), "Text"));
        wide =
            record(&format!("T{level}"), [field("first", wide, "Text")].into_iter().chain(again).collect());
    }
    for schema in [recursive, free_items, wide, json!("string"), json!({"type": "nonsense"})] {
        assert!(compile(&schema).err().unwrap().to_string().starts_with("the schema is unusable"));
    }
}
