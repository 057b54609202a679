//! Records are read again wherever the stream leaves a hole.

mod channels;
mod command;
mod limits;
mod outages;
mod races;
mod shapes;
mod signals;

use std::time::Duration;

use serde_json::{Value, json};
use sfrelay::simulator::{ALWAYS, Announce, Call, Interrupt, Member, Org, Simulator, Transaction};

use crate::support::{
    consumer::{Consumer, action, converge},
    relay::{Relay, config, screen},
    until,
};

const ACCOUNTS: &str = "/data/AccountChangeEvent";
const TRUCKS: &str = "/data/Truck__ChangeEvent";
const HOUR: Duration = Duration::from_hours(1);
const FOUR_DAYS: Duration = Duration::from_hours(96);

fn streaming(org: &Simulator, topics: Value) -> Relay {
    Relay::streaming(config(org, topics, screen()))
}

fn snapshot(org: &Simulator, topic: &str) -> Relay {
    Relay::start(config(org, json!([{"name": topic, "start": "snapshot"}]), screen()))
}

/// Makes `changes` while the relay is down, for so long that the bus forgets them.
fn outage<T>(relay: &mut Relay, org: &Org, changes: impl FnOnce() -> T) -> T {
    relay.stop();
    org.advance(HOUR);
    let result = changes();
    org.advance(FOUR_DAYS);
    relay.restart();
    result
}

fn account(org: &Org, name: &str) -> String {
    org.create("Account", json!({"Name": name}))
}

/// The printed changes with this action.
fn changes(relay: &Relay, wanted: &str) -> Vec<Value> {
    relay.printed().into_iter().filter(|event| action(event) == Some(wanted)).collect()
}

fn subjects(events: &[Value]) -> Vec<&str> {
    let mut subjects: Vec<_> = events.iter().map(|event| event["subject"].as_str().unwrap()).collect();
    subjects.sort_unstable();
    subjects.dedup();
    subjects
}

/// Waits for a notice of this kind, and returns the data of the first.
#[track_caller]
fn notice(relay: &Relay, kind: &str) -> Value {
    until(kind, || relay.notices(kind).first().map(|notice| notice["data"].clone()))
}

/// Waits for a resync with this problem, and returns its line in the status.
#[track_caller]
fn problem(relay: &Relay, code: &str) -> Value {
    until(code, || {
        relay.status()["resyncs"].as_array()?.iter().find(|line| line["problem"]["code"] == code).cloned()
    })
}

/// Holds back the next reply to `call` until the result is dropped. The closure waits for that call.
fn stall(org: &Org, call: Call, after: usize) -> impl Fn() + use<> {
    let ((arrive, arrived), (release, released)) =
        (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    org.before_reply(call, after, |_| {});
    org.before_reply(call, 1, move |_| {
        arrive.send(()).ok();
        released.recv().ok();
    });
    move || {
        let _held = &release;
        arrived.recv_timeout(crate::support::PATIENCE).expect("the call is made");
    }
}
