//! What a consumer must end with, and what it must never have seen.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::business::{Business, MARK};
use crate::support::consumer::Consumer;

pub type Entitled<'a> = &'a dyn Fn(&Value) -> bool;

/// How the consumer's records differ from its share of the org's, but for deletes that a loss notice covers.
pub fn difference(events: &[Value], business: &Business, entitled: Entitled) -> Option<String> {
    let consumer = Consumer::of(events);
    let held: BTreeMap<_, _> = business.objects.iter().flat_map(|object| consumer.records(object)).collect();
    let mut expected = business.records();
    expected.retain(|_, record| entitled(record));
    let is_excused =
        |id: &String| business.deleted.get(id).is_some_and(|time| is_announced_lost(events, *time));
    let id = held
        .keys()
        .chain(expected.keys())
        .find(|id| held.get(*id) != expected.get(*id) && !is_excused(id))?;
    Some(format!(
        "{id} is {}\nand should be {}\n{}",
        json!(held.get(id)),
        json!(expected.get(id)),
        history(events, id)
    ))
}

/// The first record or value that the consumer received, though no state that it was entitled to had it.
pub fn leak(events: &[Value], business: &Business, entitled: Entitled) -> Option<String> {
    events.iter().find_map(|event| {
        let id = event["subject"].as_str()?;
        let states: Vec<_> = business.states[id].iter().filter(|state| entitled(state)).collect();
        let allowed: HashSet<String> = states.iter().flat_map(|state| marks(state)).collect();
        let leaked = marks(event).into_iter().find(|mark| !allowed.contains(mark));
        (states.is_empty() || leaked.is_some())
            .then(|| format!("{leaked:?} leaked in {event}\n{}", history(events, id)))
    })
}

fn marks(value: &Value) -> Vec<String> {
    value.to_string().split(MARK).skip(1).step_by(2).map(str::to_owned).collect()
}

fn is_announced_lost(events: &[Value], deleted: Timestamp) -> bool {
    events.iter().filter(|event| event["type"] == "sfrelay.notice.loss").any(|notice| {
        let [from, to] =
            ["from", "to"].map(|bound| notice["data"][bound].as_str().unwrap().parse::<Timestamp>().unwrap());
        // The relay knows Salesforce's clock to the second.
        from <= deleted && deleted <= to + Duration::from_secs(1)
    })
}

/// The record's events and the notices, for the report of a failure.
fn history(events: &[Value], id: &str) -> String {
    let told = events.iter().filter(|event| event["subject"].is_null() || event["subject"] == id);
    let line = |event: &Value| {
        let data = event["data"].get("fields").unwrap_or(&event["data"]).to_string();
        format!("{} {} {} {data:.400}\n", event["sequence"], event["time"], event["type"])
    };
    told.map(line).collect()
}
