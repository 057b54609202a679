//! A journal of each released format still opens, whole.

use std::{path::Path, process::Command};

use serde_json::{Value, json};
use sfrelay::simulator::{Call, Simulator};

use crate::{
    faults::machine::Machine,
    support::{
        partner::{Partner, Reply, SECRET},
        relay::{Relay, config, is_notice},
        until,
    },
};

const ORDERS: &str = "/event/Order__e";
const DEALS: &str = "/data/OpportunityChangeEvent";
const JOURNALS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/journals");

fn settings(org: &Simulator, partner: &Partner) -> Value {
    let topics = json!([{"name": ORDERS, "dedupe_by": ["Order_Number__c"]}, {"name": DEALS, "keep_records": true, "start": "snapshot"}]);
    let partner = json!({"webhook": {"url": partner.url(), "secret": SECRET}, "topics": [ORDERS]});
    let mut settings = config(org, topics, json!({"partner": partner, "screen": {"stdout": {}}}));
    settings["journal"] = json!({"retention": "36500d"});
    settings
}

fn order(org: &Simulator, number: &str) -> String {
    org.publish(ORDERS, json!({"Order_Number__c": number}))
}

fn tar(arguments: &[&str], archive: &Path, relay: &Relay) {
    assert!(
        Command::new("tar")
            .args(arguments)
            .arg(archive)
            .arg("data")
            .current_dir(relay.path(""))
            .status()
            .unwrap()
            .success()
    );
}

/// Makes the journal that the next test expects. The second run is a day later, which seals the index.
#[test]
#[ignore = "makes tests/journals/new.tar.gz for a new format"]
fn record_a_journal_of_the_present_format() {
    let (org, partner) = (Simulator::start(), Partner::start());
    partner.answer(|delivery| {
        Reply::status(if delivery.event["data"]["Order_Number__c"] == "dead" { 413 } else { 204 })
    });
    // It refuses the first run's signatures, which are a day old.
    partner.trust(SECRET);
    let deal = org.create("Opportunity", json!({"Name": "kept", "Amount": 1}));
    let mut relay = Relay::new(settings(&org, &partner));
    let machine = Machine::new();
    machine.set_clock(-25 * 3600);
    relay.env = machine.env();
    relay.restart();
    until("the snapshot is complete", || relay.notices("resync.completed").pop());
    relay.wait_for_streams();
    drop(["delivered", "dead"].map(|number| order(&org, number)));
    org.publish_raw(ORDERS, &org.schema_id("Order__e"), b"raw");
    until("the raw payload is kept", || relay.notices("undecodable").pop());
    relay.stop();

    relay.env.clear();
    relay.restart();
    relay.wait_for_destination("partner", |line| line["delivered"] == 1 && line["dead_letters"] == 1);
    relay.ask(&["pause", "partner"]);
    org.advance(std::time::Duration::from_secs(5));
    org.update(&deal, json!({"Amount": 2}));
    until("the update is printed", || {
        relay.printed().into_iter().find(|event| event["data"]["record"]["Amount"] == 2.0)
    });
    order(&org, "pending");
    until("the order is printed", || {
        relay.printed().into_iter().find(|event| event["data"]["Order_Number__c"] == "pending")
    });
    relay.stop();
    // Opening it once more cuts the log's preallocated tail.
    relay.ask(&["journal", "verify"]);
    tar(
        &["--owner=0", "--group=0", "--numeric-owner", "-Sczf"],
        &Path::new(JOURNALS).join("new.tar.gz"),
        &relay,
    );
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = Relay::new(settings(&org, &partner));
    relay.config["destinations"]["newcomer"] = json!({"stdout": {}, "topics": [DEALS], "start": "snapshot"});
    tar(&["--no-same-owner", "-xzf"], &Path::new(JOURNALS).join("format-1.tar.gz"), &relay);
    relay.ask(&["journal", "verify"]);
    // This org has never heard of that journal's positions or records, so it must not be asked yet.
    org.fail_http(Call::Login, sfrelay::simulator::ALWAYS, 503, json!({}));
    relay.restart();

    let stored: Vec<Value> = relay
        .cli(&["tail", "--since", "2000-01-01T00:00:00Z"])
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let trace = |id: &Value| relay.ask(&["trace", id.as_str().unwrap()])["events"][0].clone();
    let orders = stored.iter().filter(|event| event["data"]["Order_Number__c"].is_string());
    let legs = orders.map(|order| trace(&order["id"])["destinations"][1]["state"].clone());
    assert_eq!(legs.collect::<Vec<_>>(), ["delivered", "dead_lettered", "pending"]);
    let undecodable = stored.iter().find(|event| event["type"] == "sfrelay.notice.undecodable").unwrap();
    assert_eq!(trace(&undecodable["data"]["event_id"])["raw_payload"], "cmF3");
    let letters = relay.ask(&["dead-letters", "list", "partner"]);
    assert_eq!(letters["dead_letters"][0]["event"]["data"]["Order_Number__c"], "dead");
    let kept = &relay.wait_for_events(1)[0]["data"]["record"];
    assert_eq!((&kept["Name"], &kept["Amount"]), (&json!("kept"), &json!(2.0)));

    relay.ask(&["resume", "partner"]);
    org.heal();
    drop(["delivered", "new"].map(|number| order(&org, number)));
    relay.restart();
    let numbers = until("the new order has arrived", || {
        let events = partner.accepted().into_iter().filter(|event| !is_notice(event));
        // First arrivals, since the kill may repeat either.
        let numbers: indexmap::IndexSet<_> =
            events.map(|event| event["data"]["Order_Number__c"].clone()).collect();
        numbers.contains(&json!("new")).then(|| Vec::from_iter(numbers))
    });
    assert_eq!(numbers, ["pending", "new"]);
}
