//! Feeding partners, and operating on them, through the real binary.

mod access;
mod dead_letters;
mod delivery;
mod erase;
mod leaks;
mod records;
mod reload;
mod replay;
mod space;

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    partner::{Partner, SECRET},
    relay::{Relay, config, is_notice},
    until,
};

const ORDERS: &str = "/event/Order__e";
const DEALS: &str = "/data/OpportunityChangeEvent";

/// A webhook destination for the topic, with further settings.
fn hook(partner: &Partner, topic: &str, more: Value) -> Value {
    let mut destination = json!({"webhook": {"url": partner.url(), "secret": SECRET}, "topics": [topic]});
    destination.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    destination
}

/// A relay of orders, keyed by their number.
fn relay_orders(org: &Simulator, destinations: Value) -> Relay {
    Relay::streaming(config(org, json!([{"name": ORDERS, "key": "Order_Number__c"}]), destinations))
}

fn order(org: &Simulator, number: &str, step: &str) -> String {
    org.publish(ORDERS, json!({"Order_Number__c": number, "Step__c": step}))
}

/// What the partner has accepted, notices aside.
fn events_of(partner: &Partner) -> Vec<Value> {
    partner.accepted().into_iter().filter(|event| !is_notice(event)).collect()
}

#[track_caller]
fn wait_for_events(partner: &Partner, count: usize) -> Vec<Value> {
    until("the partner has enough events", || Some(events_of(partner)).filter(|events| events.len() >= count))
}

/// Waits until the relay has stored the partner's answer to its first notice, which then affects no count.
#[track_caller]
fn wait_for_first_notice(relay: &Relay, partner: &Partner, name: &str) {
    let notice = until("the first notice has arrived", || partner.accepted().into_iter().next());
    let is_settled = || leg(relay, notice["id"].as_str().unwrap(), name)["state"] == "delivered";
    until("its answer is stored", || is_settled().then_some(()));
}

fn texts(events: &[Value], pointer: &str) -> Vec<String> {
    events.iter().map(|event| event.pointer(pointer).unwrap().as_str().unwrap().to_owned()).collect()
}

/// The destination's part of the trace of an ID's newest event.
fn leg(relay: &Relay, id: &str, destination: &str) -> Value {
    let history = relay.ask(&["trace", id]);
    let legs = history["events"].as_array().unwrap().last().unwrap()["destinations"].as_array().unwrap();
    legs.iter().find(|leg| leg["name"] == destination).unwrap().clone()
}
