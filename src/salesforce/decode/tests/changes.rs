use std::collections::HashSet;

use expect_test::expect;

use super::*;

fn account(change_type: &str, header: Value, body: Value) -> Decoded {
    decode(&account_schema(), &change(change_type, header, body)).unwrap()
}

fn only(decoded: Decoded) -> Value {
    let [event] = &events(decoded)[..] else { panic!("not one event") };
    data(event)
}

#[test]
fn a_create_is_the_whole_record_without_nulls() {
    let body = json!({"Name": "A \"B\"", "BillingAddress": {"City": "Paris"}, "ShippingAddress": {}, "Revenue": 2.0});
    let event = events(account("CREATE", json!({}), body)).remove(0);
    expect![[r#"{"specversion":"1.0","id":"8a0626a9-075f-8195-81b1-b2b884502a1d","source":"/salesforce/00DAb0000001xYzMAI/data/ChangeEvents","type":"com.salesforce.change.Account.created","subject":"001Ab00000XyZ12IAF","partitionkey":"001Ab00000XyZ12IAF","dataschema":"urn:salesforce:schema:s1","time":"2026-03-04T10:15:30.000Z","sequence":"00000000000000000000000000000000","recordedtime":"2026-03-04T10:15:30.000Z","replayid":"AAc=","datacontenttype":"application/json","data":{"entity":"Account","id":"001Ab00000XyZ12IAF","fields":{"Name":"A \"B\"","BillingAddress":{"City":"Paris"},"Revenue":2.0},"changed":[],"transaction":{"key":"t-1","sequence":1,"commit_number":"1794437527314472962","user":"005","origin":"api"}}}"#]].assert_eq(str::from_utf8(&event.structured()).unwrap());
}

#[test]
fn an_update_is_a_merge_patch_with_enriched_fields_outside_changed() {
    let header = json!({"changedFields": ["0x04", "1-0x02", "3-0x03", "4-0x02"], "nulledFields": ["0x04", "3-0x01", "4-0x02"]});
    let body = json!({"Name": {"LastName": "Birch"}, "BillingAddress": {"City": "Paris"}, "Revenue": 1.5});
    let data = only(account("UPDATE", header, body));
    assert_eq!(
        data["fields"],
        json!({"Name": {"LastName": "Birch"}, "Phone": null, "BillingAddress": {"Street": null, "City": "Paris"},
               "ShippingAddress": {"City": null}, "Revenue": 1.5})
    );
    assert_eq!(
        data["changed"],
        json!([
            "Phone",
            "Name.LastName",
            "BillingAddress.Street",
            "BillingAddress.City",
            "ShippingAddress.City"
        ])
    );
}

#[test]
fn a_diff_never_poses_as_the_text() {
    let header = json!({"changedFields": ["0x24"], "diffFields": ["0x20"]});
    let decoded = account("UPDATE", header, json!({"Phone": "1", "Description": "--- \n+++ ab\n"}));
    assert!(matches!(decoded, Decoded::Changes { incomplete: true, .. }));
    let data = only(decoded);
    assert_eq!(data["fields"], json!({"Phone": "1"}));
    assert_eq!(data["changed"], json!(["Phone", "Description"]));
    assert_eq!(data["diffs"], json!({"Description": "--- \n+++ ab\n"}));
}

#[test]
fn a_number_that_json_cannot_hold_is_empty() {
    let created = only(account("CREATE", json!({}), json!({"Revenue": "NaN"})));
    assert_eq!(created["fields"], json!({}));
    let updated = only(account("UPDATE", json!({"changedFields": ["0x40"]}), json!({"Revenue": "NaN"})));
    assert_eq!(updated["fields"], json!({"Revenue": null}));
}

#[test]
fn each_record_of_each_change_has_its_own_lasting_id() {
    let ids: Vec<_> = (0..200).map(|n| format!("001Ab0000000{n:03}IAF")).collect();
    let all = || {
        let headers = [
            json!({"recordIds": ids}),
            json!({"recordIds": [ids[0]], "entityName": "Contact"}),
            json!({"recordIds": [ids[0]], "sequenceNumber": 2}),
            json!({"recordIds": [ids[0]], "transactionKey": "t-2"}),
        ];
        headers
            .into_iter()
            .flat_map(|header| events(account("DELETE", header, json!({}))))
            .collect::<Vec<_>>()
    };
    let event_ids = |events: Vec<Event>| events.into_iter().map(|event| event.id).collect::<HashSet<_>>();
    assert_eq!(event_ids(all()).len(), 203);
    assert_eq!(event_ids(all()), event_ids(all()));
    let events = all();
    assert_eq!(data(&events[199])["id"], ids[199]);
    assert!(Arc::ptr_eq(&events[0].class, &events[199].class));
}

#[test]
fn gaps_and_unknown_types_ask_for_a_read() {
    for change_type in ["GAP_UPDATE", "SNAPSHOT"] {
        let decoded = account(change_type, json!({}), json!({"Phone": "1"}));
        let Decoded::Changes { events, incomplete: true, .. } = decoded else { panic!("{decoded:?}") };
        assert_eq!(events[0].class.event_type, "com.salesforce.change.Account.gap");
        assert_eq!(data(&events[0])["fields"], json!({}));
    }
}

#[test]
fn a_merged_change_too_large_to_split_becomes_gaps() {
    let header = json!({"recordIds": vec![ID; 1000], "changedFields": ["0x20"]});
    let decoded = account("UPDATE", header, json!({"Description": "x".repeat(100_000)}));
    let Decoded::Changes { events, incomplete: true, .. } = decoded else { panic!("complete") };
    assert!(events.len() == 1000 && events.iter().all(|event| event.data.len() < 300));
}

#[test]
fn overflow_and_wildcard_events_name_no_record() {
    let overflow = account("GAP_OVERFLOW", json!({"recordIds": ["000000000000000AAA"]}), json!({}));
    assert!(matches!(overflow, Decoded::Unnamed { overflow: true, entity, .. } if entity == "Account"));
    let wildcard = account("UPDATE", json!({"recordIds": ["001*"]}), json!({}));
    assert!(matches!(wildcard, Decoded::Unnamed { overflow: false, .. }));
}

#[test]
fn a_bad_header_is_refused_without_quoting_it() {
    for (header, reason) in [
        (json!({"entityName": "Account WHERE secret"}), "the header's entityName is not valid"),
        (json!({"recordIds": ["secret\""]}), "the header's recordIds is not valid"),
        (json!({"commitTimestamp": i64::MAX}), "the header's commitTimestamp is not valid"),
        (json!({"changedFields": ["secret"]}), "a bitmap of fields is malformed"),
        (json!({"changedFields": ["0x80"]}), "a bitmap names a field that the schema lacks"),
        (json!({"nulledFields": ["2-0x01"]}), "a bitmap names a field that the schema lacks"),
    ] {
        let error = decode(&account_schema(), &change("UPDATE", header, json!({}))).unwrap_err();
        assert_eq!(error.to_string(), reason);
    }
}
