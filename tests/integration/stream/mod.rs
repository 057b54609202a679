//! The Salesforce side: logins, streams, decoding, `check`, receipts and the allocation.

mod allocation;
mod check;
mod decoding;
mod faults;
mod login;
mod positions;
mod receipts;

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::relay::{Relay, config, screen};

const ORDERS: &str = "/event/Order__e";
const DELIVERIES: &str = "/event/Delivery_Status__e";
const ACCOUNTS: &str = "/data/AccountChangeEvent";

/// A relay that prints `topics`, and already streams them.
fn printing(org: &Simulator, topics: Value) -> Relay {
    Relay::streaming(config(org, topics, screen()))
}

fn texts(events: &[Value], pointer: &str) -> Vec<String> {
    events.iter().map(|event| event.pointer(pointer).unwrap().as_str().unwrap().to_owned()).collect()
}

/// Everything on the bus has been printed once, in order.
#[track_caller]
fn assert_all_orders_arrive(org: &Simulator, relay: &Relay) {
    // A last one, so that no repeat can still be on its way.
    org.publish(ORDERS, json!({}));
    let published = org.event_ids(ORDERS);
    assert_eq!(texts(&relay.wait_for_events(published.len()), "/id"), published);
}

/// Waits until the topic shows this problem, and returns its line.
#[track_caller]
fn wait_for_problem(relay: &Relay, topic: &str, code: &str) -> Value {
    relay.wait_for_topic(topic, |line| line["problem"]["code"] == code)
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().unwrap().contains(words), "{text} does not say {words:?}");
}

/// A `kill` between a write and its cursor's commit repeats events, so tests that count them stop first.
fn stop_and_restart(relay: &mut Relay) {
    assert!(relay.stop().success());
    relay.restart();
}
