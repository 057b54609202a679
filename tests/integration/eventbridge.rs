//! The real binary against a scripted EventBridge.

use std::collections::HashSet;

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    bus::Bus,
    relay::{Relay, config, is_notice},
};

const ORDERS: &str = "/event/Order__e";

fn settings(org: &Simulator, bus: &Bus, name: &str) -> Value {
    let eventbridge: Value = serde_saphyr::from_str(&bus.settings(name)).unwrap();
    config(org, json!([ORDERS]), json!({"aws": {"eventbridge": eventbridge}}))
}

#[test]
fn a_misspelt_bus_blocks_and_nothing_counts_as_delivered() {
    let (org, bus) = (Simulator::start(), Bus::start("sales"));
    let mut relay = Relay::streaming(settings(&org, &bus, "slaes"));
    org.generate(ORDERS, 5);
    let line = relay.wait_for_destination("aws", |line| {
        line["state"] == "blocked" && line["pending"].as_u64() >= Some(5)
    });
    assert!(line["problem"]["message"].as_str().unwrap().contains("`slaes` does not exist"), "{line}");
    assert_eq!((&line["delivered"], &line["dead_letters"]), (&json!(0), &json!(0)));

    relay.config = settings(&org, &bus, "sales");
    relay.reload();
    relay.wait_for_delivered("aws", 5);
    assert_eq!(bus.state().events.iter().filter(|event| !is_notice(event)).count(), 5);
}

#[test]
fn of_ten_entries_two_are_retried_one_is_dead_lettered_and_seven_are_not_sent_again() {
    let (org, bus) = (Simulator::start(), Bus::start("sales"));
    let mut throttled = HashSet::new();
    bus.state().entry_error =
        Box::new(move |event| match event["data"]["Sequence__c"].as_f64().map(|step| step as u8) {
            Some(step @ (2 | 7)) if throttled.insert(step) => Some("ThrottlingException"),
            Some(4) => Some("MalformedDetail"),
            _ => None,
        });
    let relay = Relay::streaming(settings(&org, &bus, "sales"));
    crate::support::until("the first notice is out", || (!bus.state().events.is_empty()).then_some(()));
    relay.ask(&["pause", "aws"]);
    org.generate(ORDERS, 10);
    relay.wait_for_destination("aws", |line| line["pending"].as_u64() >= Some(10));
    relay.ask(&["resume", "aws"]);
    assert_eq!(relay.wait_for_delivered("aws", 9)["dead_letters"], 1);

    let step = |entry: &Value| {
        serde_json::from_str::<Value>(entry["Detail"].as_str()?).ok()?["data"]["Sequence__c"].as_f64()
    };
    let steps: Vec<_> = bus.state().calls.concat().iter().filter_map(step).map(|step| step as u8).collect();
    let sends = (1..=10).map(|step| steps.iter().filter(|sent| **sent == step).count());
    assert_eq!(sends.collect::<Vec<_>>(), [1, 2, 1, 1, 1, 1, 2, 1, 1, 1]);
}

#[test]
fn missing_credentials_block_with_the_cause_until_their_file_is_there() {
    let (org, bus) = (Simulator::start(), Bus::start("sales"));
    let mut relay = Relay::new(settings(&org, &bus, "sales"));
    let nowhere = relay.path("none").display().to_string();
    let env =
        [("AWS_ACCESS_KEY_ID", ""), ("AWS_SHARED_CREDENTIALS_FILE", &nowhere), ("AWS_CONFIG_FILE", &nowhere)];
    relay.env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    relay.restart();
    let line = relay.wait_for_destination("aws", |line| line["state"] == "blocked");
    assert_eq!(line["problem"]["code"], "eventbridge.credentials", "{line}");

    relay.write("none", "[default]\naws_access_key_id = test\naws_secret_access_key = test\n");
    relay.wait_for_streams();
    org.generate(ORDERS, 1);
    relay.wait_for_delivered("aws", 1);
}
