//! Removing a record's or an event's data.

use super::*;
use crate::support::partner::Reply;

#[test]
fn erasing_a_record_leaves_the_proof_and_no_copy() {
    let (org, took, refused, paused) =
        (Simulator::start(), Partner::start(), Partner::start(), Partner::start());
    refused.answer(|delivery| if is_notice(&delivery.event) { Reply::ok() } else { Reply::status(413) });
    let destinations = json!({
        "took": hook(&took, DEALS, json!({"owner": "sales"})),
        "refused": hook(&refused, DEALS, json!({})),
        "paused": hook(&paused, DEALS, json!({})),
    });
    let mut relay =
        Relay::streaming(config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations));
    relay.ask(&["pause", "paused"]);
    let id = org.create("Opportunity", json!({"Name": "private"}));
    org.update(&id, json!({"Amount": 1}));
    let other = org.create("Opportunity", json!({"Name": "public"}));
    relay.wait_for_delivered("took", 3);
    relay.wait_for_destination("refused", |line| line["dead_letters"] == 3);

    let erased = relay.ask(&["erase", &id[..15]]);
    assert_eq!((&erased["events"], &erased["copies"]), (&json!(2), &json!(3)));
    assert_eq!(texts(erased["received_by"].as_array().unwrap(), "/owner"), ["sales"]);
    relay.ask(&["resume", "paused"]);
    relay.wait_for_delivered("paused", 1);
    assert_eq!(texts(&events_of(&paused), "/subject"), [other]);

    for _ in 0..2 {
        for command in [&["tail", "--since", "1h"][..], &["dead-letters", "list", "refused", "--json"]] {
            let shown = relay.cli(command).stdout;
            assert!(shown.contains("public") && !shown.contains("private"), "{shown}");
        }
        assert_eq!(leg(&relay, &id, "took")["state"], "delivered");
        relay.restart();
    }
}

#[test]
fn erasing_an_undecodable_event_removes_its_raw_payload() {
    let org = Simulator::start();
    let relay = relay_orders(&org, json!({}));
    let id = org.publish_raw(ORDERS, &org.schema_id("Order__e"), b"\xff private");
    relay.wait_for_topic(ORDERS, |line| line["undecodable"] == 1);
    let raw = || {
        until("it is journaled", || {
            serde_json::from_str::<Value>(&relay.cli(&["trace", &id, "--json"]).stdout).ok()
        })["events"][0]["raw_payload"]
            .clone()
    };
    assert_eq!(raw(), "/yBwcml2YXRl");
    relay.ask(&["erase", &id]);
    assert_eq!(raw(), Value::Null);
}
