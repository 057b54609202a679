//! The real binary, from the simulator to the broker, while it or the broker is being killed.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    process::Command,
    time::Duration,
};

use cloudevents::AttributesReader;
use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use super::{super::control, Topics};
use crate::support::{
    relay::{Relay, config},
    until,
};

const STATUSES: &str = "Delivery_Status__e";
const ACCOUNTS: &str = "AccountChangeEvent";

/// A relay whose one destination, `kafka`, has the settings in `more`.
fn relay(org: &Simulator, topics: &Topics, more: &str) -> Relay {
    let kafka: Value = serde_saphyr::from_str(&topics.settings(&format!("partitions: 4, {more}"))).unwrap();
    let subscriptions = json!([{"name": STATUSES, "key": "Shipment_Number__c"}, ACCOUNTS]);
    Relay::streaming(config(org, subscriptions, json!({"kafka": {"kafka": kafka}})))
}

/// Publishes `count` events: four fifths statuses over a thousand keys, the rest creates and updates.
fn publish(org: &Simulator, count: usize) {
    org.generate(STATUSES, count * 4 / 5);
    for number in 0..count / 20 {
        let id = org.create("Account", json!({"Name": format!("Account {number}"), "NumberOfEmployees": 1}));
        (2..=4).for_each(|employees| org.update(&id, json!({"NumberOfEmployees": employees})));
    }
}

fn status(relay: &Relay) -> Value {
    relay.status()["destinations"][0].clone()
}

fn delivered(relay: &Relay) -> u64 {
    status(relay)["delivered"].as_u64().unwrap()
}

/// Publishes in rounds, and kills the relay in each once it has begun to deliver.
fn publish_under_kills(org: &Simulator, relay: &mut Relay, count: usize, kills: usize) {
    for _ in 0..kills {
        let before = delivered(relay);
        std::thread::scope(|scope| {
            scope.spawn(|| publish(org, count / kills));
            until("it delivers", || (delivered(relay) > before).then_some(()));
            relay.restart();
        });
    }
}

/// Checks that each published event is in Kafka, first in order for its key. Returns the number of repeats.
fn verify(org: &Simulator, relay: &Relay, topics: &Topics, count: usize) -> usize {
    relay.wait_for_delivered("kafka", count);
    let (mut first, mut last_of_key, mut repeats) = (HashMap::new(), HashMap::new(), 0);
    for record in [STATUSES, ACCOUNTS].into_iter().flat_map(|name| topics.read(name)) {
        let json = record.event();
        let event: cloudevents::Event = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(event.subject(), Some(record.key.as_str()));
        let sequence = event.extension("sequence").unwrap().to_string();
        if let Some(earlier) = first.insert(event.id().to_owned(), sequence.clone()) {
            assert_eq!(earlier, sequence, "a repeat keeps its sequence");
            repeats += 1;
            continue;
        }
        // Both count up in the order that the org published.
        let data = &json["data"];
        let step = data["Sequence__c"].as_f64().or(data["fields"]["NumberOfEmployees"].as_f64()).unwrap();
        let now = (record.partition, step, sequence);
        if let Some(last) = last_of_key.insert(record.key, now.clone()) {
            assert!(last.0 == now.0 && last.1 < now.1 && last.2 < now.2, "{now:?} came after {last:?}");
        }
    }
    let missing =
        org.event_ids(&format!("/event/{STATUSES}")).into_iter().filter(|id| !first.contains_key(id));
    assert_eq!((missing.count(), first.len()), (0, count));
    repeats
}

#[test]
#[ignore = "needs Kafka"]
fn a_hundred_thousand_events_survive_twenty_kills() {
    let (org, topics) = (Simulator::start(), Topics::new());
    let mut relay = relay(&org, &topics, "");
    publish_under_kills(&org, &mut relay, 100_000, 20);
    println!("{} repeats", verify(&org, &relay, &topics, 100_000));
    assert!(relay.stop().success());
}

#[test]
#[ignore = "needs Kafka"]
fn exactly_once_has_no_repeats_under_kills() {
    let (org, topics) = (Simulator::start(), Topics::new());
    let mut relay = relay(&org, &topics, &topics.exactly_once("relay"));
    publish_under_kills(&org, &mut relay, 30_000, 10);
    assert_eq!(verify(&org, &relay, &topics, 30_000), 0);
}

#[test]
#[ignore = "needs Kafka"]
fn a_broker_restart_under_load_loses_and_reorders_nothing() {
    let (org, [plain, exact]) = (Simulator::start(), [Topics::new(), Topics::new()]);
    let relays = [relay(&org, &plain, ""), relay(&org, &exact, &exact.exactly_once("relay"))];
    std::thread::scope(|scope| {
        scope.spawn(|| publish(&org, 10_000));
        until("they deliver", || relays.iter().all(|relay| delivered(relay) > 0).then_some(()));
        control("KAFKA", "stop");
    });
    publish(&org, 1000);
    let problems = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let is_cut_off = |line: &Value| line["problem"]["code"] == "kafka.unreachable";
        relays.each_ref().map(|relay| relay.wait_for_destination("kafka", is_cut_off))
    }));
    // Later tests need it, whatever becomes of this one.
    control("KAFKA", "start");
    for line in problems.unwrap() {
        assert_eq!((&line["state"], &line["dead_letters"]), (&json!("retrying"), &json!(0)), "{line}");
    }
    verify(&org, &relays[0], &plain, 11_000);
    assert_eq!(verify(&org, &relays[1], &exact, 11_000), 0);
}

fn copy_journal(relay: &Relay, from: &str, to: &str) {
    std::fs::remove_dir_all(relay.path(to)).ok();
    assert!(
        Command::new("cp")
            .arg("-R")
            .args([from, to].map(|name| relay.path(name)))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs Kafka"]
fn exactly_once_holds_when_a_restored_journal_has_the_events_but_not_the_cursor() {
    let (org, topics) = (Simulator::start(), Topics::new());
    let mut relay = relay(&org, &topics, &topics.exactly_once("relay"));
    relay.ask(&["pause", "kafka"]);
    publish(&org, 200);
    for (topic, count) in [(format!("/event/{STATUSES}"), 160), (format!("/data/{ACCOUNTS}"), 40)] {
        relay.wait_for_topic(&topic, |line| line["received"] == count);
    }
    relay.stop();
    copy_journal(&relay, "data", "backup");
    for _ in 0..2 {
        relay.restart();
        relay.ask(&["resume", "kafka"]);
        relay.wait_for_destination("kafka", |line| line["pending"] == 0);
        relay.stop();
        copy_journal(&relay, "backup", "data");
    }
    relay.restart();
    relay.ask(&["resume", "kafka"]);
    publish(&org, 100);
    assert_eq!(verify(&org, &relay, &topics, 300), 0);
}

#[test]
#[ignore = "needs Kafka"]
fn exactly_once_refuses_a_journal_older_than_its_checkpoint() {
    let (org, topics) = (Simulator::start(), Topics::new());
    let mut relay = relay(&org, &topics, &topics.exactly_once("relay"));
    publish(&org, 100);
    relay.wait_for_delivered("kafka", 100);
    relay.stop();
    copy_journal(&relay, "data", "backup");
    relay.restart();
    publish(&org, 100);
    relay.wait_for_delivered("kafka", 200);
    relay.stop();

    copy_journal(&relay, "backup", "data");
    relay.restart();
    let line =
        relay.wait_for_destination("kafka", |line| line["state"] == "blocked" && line["pending"] == 100);
    assert_eq!(line["problem"]["code"], "delivery.foreign_checkpoint");
    assert_eq!(topics.ids(STATUSES).len(), 160);

    relay.ask(&["resume", "kafka"]);
    relay.wait_for_delivered("kafka", 200);
    let ids = topics.ids(STATUSES);
    assert_eq!((ids.len(), ids.iter().collect::<HashSet<_>>().len()), (240, 160));
}

#[test]
#[ignore = "needs Kafka"]
fn a_table_equals_the_org_after_a_four_day_outage() {
    let (org, topics) = (Simulator::start(), Topics::new());
    org.preload("Account", 30);
    let kafka: Value = serde_saphyr::from_str(&topics.settings("records: whole, partitions: 3")).unwrap();
    let subscriptions = json!([{"name": ACCOUNTS, "keep_records": true, "start": "snapshot"}]);
    let mut relay = Relay::streaming(config(&org, subscriptions, json!({"kafka": {"kafka": kafka}})));
    let table = || {
        let last: BTreeMap<_, _> =
            topics.read(ACCOUNTS).into_iter().map(|record| (record.key, record.value)).collect();
        let rows =
            last.into_iter().filter_map(|(key, value)| Some((key, serde_json::from_slice(&value?).unwrap())));
        rows.collect::<BTreeMap<_, Value>>()
    };
    let churn = |word: &str| {
        let ids: Vec<_> = org.records("Account").into_keys().collect();
        org.update(&ids[0], json!({"Phone": word, "BillingAddress": {"City": word}, "Website": null}));
        org.update(&ids[1], json!({"Description": format!("{word}\n{}", "A long line.\n".repeat(200))}));
        org.delete(&ids[2]);
        org.generate("Account", 3);
    };
    let converge = || until("the table equals the org", || (table() == org.records("Account")).then_some(()));
    converge();
    churn("live");
    converge();

    relay.stop();
    org.advance(Duration::from_hours(1));
    churn("missed");
    org.advance(Duration::from_hours(4 * 24));
    relay.restart();
    converge();
    churn("again");
    converge();
    assert_eq!(
        topics
            .read(ACCOUNTS)
            .iter()
            .filter(|record| record.value.is_none())
            .map(|record| &record.key)
            .collect::<HashSet<_>>()
            .len(),
        3
    );
}
