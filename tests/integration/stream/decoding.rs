//! Schemas that change or cannot be had, corrupt payloads, and changes that must be split.

use sfrelay::simulator::{ALWAYS, Call, Member, Transaction};

use super::*;
use crate::support::until;

#[test]
fn interleaved_schemas_each_decode_and_the_change_is_announced_once() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS]));
    let old = org.schema_id("Order__e");
    org.configure(|settings| settings.silent = true);
    let new = org.alter("Order__e", json!({"Gate__c": "text"}));
    let publish_mixed = || {
        org.publish_as(ORDERS, &old, json!({"Step__c": "old"}));
        org.publish(ORDERS, json!({"Step__c": "new", "Gate__c": "7"}));
        org.publish_as(ORDERS, &old, json!({"Step__c": "old"}));
    };
    publish_mixed();
    org.configure(|settings| settings.silent = false);
    relay.wait_for_events(3);
    stop_and_restart(&mut relay);
    publish_mixed();

    for event in relay.wait_for_events(6) {
        let (id, gate) =
            if event["data"]["Step__c"] == "new" { (&new, Some(&json!("7"))) } else { (&old, None) };
        assert_eq!(event["dataschema"], format!("urn:salesforce:schema:{id}"));
        assert_eq!(event["data"].get("Gate__c"), gate);
    }
    assert_eq!(relay.notices("schema").len(), 1);
    let notice = &relay.printed()[2]["data"];
    assert_eq!(
        (&notice["added"], &notice["breaking"]),
        (&json!(["Gate__c"]), &json!(false)),
        "ahead of its event"
    );
}

#[test]
fn changes_made_while_it_was_down_are_one_notice_and_a_return_is_another() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS]));
    relay.stop();
    org.alter("Order__e", json!({"Passing__c": "text"}));
    org.publish(ORDERS, json!({"Passing__c": "x"}));
    org.alter("Order__e", json!({"Passing__c": null, "Gate__c": "text"}));
    relay.restart();
    assert_eq!(relay.wait_for_events(1)[0]["data"]["Passing__c"], "x");
    relay.stop();
    org.alter("Order__e", json!({"Gate__c": null}));
    relay.restart();

    let notices = until("both are announced", || Some(relay.notices("schema")).filter(|all| all.len() >= 2));
    let told =
        notices.iter().map(|notice| json!(["added", "removed", "breaking"].map(|key| &notice["data"][key])));
    assert_eq!(Value::from_iter(told), json!([[["Gate__c"], [], false], [[], ["Gate__c"], true]]));
}

#[test]
fn a_channel_announces_each_of_its_objects_changes() {
    let org = Simulator::start();
    org.define_channel("/data/ChangeEvents", ["Account", "Truck__c"].map(Member::new));
    let relay = printing(&org, json!(["/data/ChangeEvents"]));
    let create_both =
        || [org.create("Account", json!({"Name": "A"})), org.create("Truck__c", json!({"Name": "T"}))];
    create_both();
    org.alter("Truck__c", json!({"Odometer__c": "text"}));
    create_both();
    relay.wait_for_events(4);
    let notices = relay.notices("schema");
    assert_eq!(texts(&notices, "/data/name"), ["Truck__ChangeEvent"]);
    assert_eq!(notices[0]["data"]["retyped"], json!(["Odometer__c"]));
}

#[test]
fn an_outage_of_get_schema_skips_nothing_however_long() {
    let org = Simulator::start();
    let mut config = config(&org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["silence_timeout"] = json!("2s");
    let relay = Relay::streaming(config);
    org.fail_grpc(Call::GetSchema, ALWAYS, "schema.api.unavailable");
    org.alter("Order__e", json!({"Gate__c": "text"}));
    org.generate("Order__e", 5);
    wait_for_problem(&relay, ORDERS, "salesforce.schema_unavailable");
    until("it has outlasted the relay's patience", || (org.calls(Call::GetSchema) > 6).then_some(()));
    org.heal();
    assert_all_orders_arrive(&org, &relay);
    assert!(relay.notices("undecodable").is_empty());
}

#[test]
fn corrupt_events_and_unknown_schemas_are_announced_once_and_later_events_flow() {
    let org = Simulator::start();
    let mut config = config(&org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["silence_timeout"] = json!("2s");
    let relay = Relay::streaming(config);
    let corrupt = org.publish_raw(ORDERS, &org.schema_id("Order__e"), b"\xff\xfeMARKER");
    org.republish(ORDERS, &corrupt);
    let unknown = org.publish_raw(ORDERS, "AAAAAAAAAAAAAAAAAAAAAA", b"MARKER");
    let good = org.publish(ORDERS, json!({}));

    assert_eq!(texts(&relay.wait_for_events(1), "/id"), [good]);
    assert_eq!(texts(&relay.notices("undecodable"), "/data/event_id"), [corrupt.clone(), unknown]);
    assert!(!relay.logs().contains("MARKER"));
    let raw = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, b"\xff\xfeMARKER");
    let trace = relay.ask(&["trace", &corrupt]).to_string();
    assert!(trace.contains(&raw), "{trace}");
}

#[test]
fn a_wide_object_s_update_names_exactly_what_changed() {
    let org = Simulator::start();
    let mut fields = Value::from_iter((0..100).map(|number| (format!("F{number}__c"), "text")));
    fields["BillingAddress"] = json!("address");
    (100..199).for_each(|number| fields[format!("F{number}__c")] = json!("text"));
    org.define_object("Wide__c", fields);
    let id = org
        .create("Wide__c", json!({"F50__c": "cleared", "F51__c": "kept", "BillingAddress": {"Street": "1"}}));
    let relay = printing(&org, json!(["/data/Wide__ChangeEvent"]));
    let patch =
        json!({"F0__c": "first", "F50__c": null, "BillingAddress": {"City": "Paris"}, "F198__c": "last"});
    org.update(&id, patch.clone());

    let mut data = relay.wait_for_events(1)[0]["data"].clone();
    data["fields"].as_object_mut().unwrap().retain(|name, _| !name.starts_with("LastModified"));
    data["changed"]
        .as_array_mut()
        .unwrap()
        .retain(|name| !name.as_str().unwrap().starts_with("LastModified"));
    data["changed"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(data["fields"], patch);
    assert_eq!(data["changed"], json!(["BillingAddress.City", "F0__c", "F198__c", "F50__c"]));
}

#[test]
fn a_change_of_200_records_and_another_object_s_are_201_events() {
    let org = Simulator::start();
    org.preload("Account", 200);
    let truck = org.create("Truck__c", json!({"Name": "T"}));
    org.define_channel("/data/ChangeEvents", ["Account", "Truck__c"].map(Member::new));
    let relay = printing(&org, json!(["/data/ChangeEvents"]));
    let mut ids: Vec<_> = org.records("Account").into_keys().collect();
    let merged = ids.iter().fold(Transaction::new(), |all, id| all.update(id, json!({"Rating": "Merged"})));
    org.commit(merged.update(&truck, json!({"Plate__c": "X"})));

    ids.push(truck);
    assert_eq!(texts(&relay.wait_for_events(201), "/subject"), ids);
    assert_eq!(org.deliveries("/data/ChangeEvents"), 2);
}

#[test]
fn dedupe_by_drops_a_publisher_s_retry_but_never_merges_events_without_the_values() {
    let org = Simulator::start();
    let relay = printing(&org, json!([{"name": ORDERS, "dedupe_by": ["Order_Number__c", "Step__c"]}]));
    let publish = |step: Value| org.publish(ORDERS, json!({"Order_Number__c": "7", "Step__c": step}));
    let first = publish(json!("paid"));
    publish(json!("paid"));
    let kept = [first, publish(json!("sent")), publish(Value::Null), publish(Value::Null)];
    assert_eq!(texts(&relay.wait_for_events(4), "/id"), kept);
}

#[test]
fn a_misspelt_key_blocks_and_one_that_is_removed_later_warns() {
    let org = Simulator::start();
    let mut relay = Relay::start(config(&org, json!([{"name": ORDERS, "key": "OrderNumber__c"}]), screen()));
    let line = wait_for_problem(&relay, ORDERS, "intake.unknown_field");
    assert_says(&line["problem"]["remedy"], "Did you mean Order_Number__c?");
    assert_eq!((&line["state"], org.calls(Call::Subscribe)), (&json!("blocked"), 0));

    relay.config["orgs"]["prod"]["topics"][0]["key"] = json!("Order_Number__c");
    relay.reload();
    relay.wait_for_streams();
    org.alter("Order__e", json!({"Order_Number__c": null}));
    assert_all_orders_arrive(&org, &relay);
    assert_eq!(wait_for_problem(&relay, ORDERS, "intake.unknown_field")["state"], "streaming");
    stop_and_restart(&mut relay);
    assert_all_orders_arrive(&org, &relay);
}
