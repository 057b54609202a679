use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;
use crate::event::Change;

fn bitmap(bits: &[usize]) -> String {
    let mut bytes = vec![0u8; bits.iter().max().map_or(1, |bit| bit / 8 + 1)];
    bits.iter().for_each(|bit| bytes[bit / 8] |= 1 << (bit % 8));
    bytes.reverse();
    format!("0x{}", hex::encode_upper(bytes))
}

#[test]
fn bitmaps_of_any_width_name_exactly_their_fields() {
    let mut random = StdRng::seed_from_u64(1);
    for width in [1, 7, 8, 63, 64, 65, 127, 128, 200, 900] {
        let schema =
            change_schema((1..=width).map(|n| field(&format!("F{n}"), json!("string"), "Text")).collect());
        for _ in 0..5 {
            let changed: Vec<_> = (1..=width).filter(|&n| n == width || random.random_bool(0.2)).collect();
            let nulled: Vec<_> = changed.iter().copied().filter(|_| random.random()).collect();
            let value = |n| if nulled.contains(n) { Value::Null } else { json!("set") };
            let patch: Value = changed.iter().map(|n| (format!("F{n}"), value(n))).collect();
            let header = json!({"changedFields": [bitmap(&changed)], "nulledFields": [bitmap(&nulled)]});
            let data = data(&events(decode(&schema, &change("UPDATE", header, patch.clone())).unwrap())[0]);
            assert_eq!(data["fields"], patch);
            assert_eq!(data["changed"], changed.iter().map(|n| format!("F{n}")).collect::<Value>());
        }
    }
}

/// Whatever decodes must be well formed. Returns whether it decoded.
fn is_sound(schema: &Schema, payload: &[u8]) -> bool {
    let Ok(decoded) = decode_with(&mut decoder(), schema, payload) else { return false };
    for event in events(decoded) {
        assert!(data(&event).is_object());
        if schema.is_change() {
            assert_eq!(Some(serde_json::from_slice::<Change>(&event.data).unwrap().id), event.subject);
        }
    }
    true
}

fn sample() -> Vec<u8> {
    let header = json!({"changedFields": ["0x66", "3-0x03"], "nulledFields": ["0x04", "3-0x01"], "diffFields": ["0x20"]});
    let body =
        json!({"Name": "Birch", "BillingAddress": {"City": "Paris"}, "Description": "---", "Revenue": 1.5});
    encode(&account_schema(), &change("UPDATE", header, body))
}

#[test]
fn a_damaged_payload_is_refused_or_well_formed() {
    let (mut random, schema, sample) =
        (StdRng::seed_from_u64(2), compile(&account_schema()).unwrap(), sample());
    let decoded = (0..20_000).filter(|_| {
        let mut payload = sample.clone();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..payload.len());
            match random.random_range(0..5) {
                0 => payload.insert(at, random.random()),
                1 => _ = payload.remove(at),
                2 => payload[at] = *b"0123456789x-*\"\\".choose(&mut random).unwrap(),
                _ => payload[at] = random.random(),
            }
        }
        is_sound(&schema, &payload)
    });
    assert!((1000..19_000).contains(&decoded.count()));
}

fn random_type(random: &mut StdRng, depth: usize) -> Value {
    let name = format!("T{}", random.random::<u32>());
    match random.random_range(0..if depth == 0 { 1 } else { 8 }) {
        1 => json!({"type": "array", "items": random_type(random, depth - 1)}),
        2 => json!(["null", random_type(random, depth - 1), random_type(random, depth - 1)]),
        3 => json!({"type": "enum", "name": name, "symbols": ["A", "B"]}),
        4 => json!({"type": "fixed", "name": name, "size": random.random_range(0..3)}),
        5 => random_record(random, depth - 1),
        _ => json!(["boolean", "int", "long", "float", "double", "string", "bytes", "null"].choose(random)),
    }
}

fn random_record(random: &mut StdRng, depth: usize) -> Value {
    let name = format!("R{}", random.random::<u32>());
    let fields = ["EventIdentifier", "EventDate", "C"][..random.random_range(0..4)].iter().map(|name| {
        let doc = *["Data:DateTime", "Data:DateOnly", "Data:TimeOnly", ""].choose(random).unwrap();
        json!({"name": name, "type": random_type(random, depth), "doc": doc})
    });
    record(&name, fields.collect())
}

#[test]
fn any_schema_is_refused_or_gives_well_formed_events() {
    let mut random = StdRng::seed_from_u64(3);
    let mut decoded = 0;
    for _ in 0..1500 {
        let Ok(schema) = compile(&random_record(&mut random, 3)) else { continue };
        for _ in 0..40 {
            let bytes = (0..random.random_range(0..12))
                .map(|_| *[0, 0, 1, 2, 2, 4, 200].choose(&mut random).unwrap());
            decoded += usize::from(is_sound(&schema, &bytes.collect::<Vec<u8>>()));
        }
    }
    assert!(decoded > 300, "{decoded}");
}
