//! A consumer that applies change events as `docs/events.md` says.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use sfrelay::simulator::Org;

use super::{PATIENCE, relay::Relay};

#[derive(Default)]
pub struct Consumer {
    /// Each record's object and fields.
    records: BTreeMap<String, (String, Value)>,
    applied: HashMap<String, String>,
}

impl Consumer {
    pub fn of(events: &[Value]) -> Self {
        let mut consumer = Self::default();
        events.iter().for_each(|event| consumer.apply(event));
        consumer
    }

    pub fn apply(&mut self, event: &Value) {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let Some(action) = action(event) else { return };
        let (id, sequence, data) = (text(&event["subject"]), text(&event["sequence"]), &event["data"]);
        if self.applied.get(&id).is_some_and(|applied| sequence <= *applied) {
            return;
        }
        self.applied.insert(id.clone(), sequence);
        match action {
            "created" | "undeleted" | "synced" => {
                self.records.insert(id, (text(&data["entity"]), data["fields"].clone()));
            }
            "updated" => merge(
                &mut self.records.entry(id).or_insert((text(&data["entity"]), json!({}))).1,
                &data["fields"],
            ),
            "deleted" | "removed" => drop(self.records.remove(&id)),
            other => assert_eq!(other, "gap"),
        }
    }

    /// One object's records by ID, to compare with [`Org::records`].
    pub fn records(&self, object: &str) -> BTreeMap<String, Value> {
        let records = self.records.iter().filter(|(_, (entity, _))| entity == object);
        records.map(|(id, (_, fields))| (id.clone(), fields.clone())).collect()
    }
}

/// Such as `synced`, if the event is a change.
pub fn action(event: &Value) -> Option<&str> {
    event["type"].as_str()?.strip_prefix("com.salesforce.change.")?.rsplit('.').next()
}

fn merge(record: &mut Value, patch: &Value) {
    for (name, value) in patch.as_object().unwrap() {
        match value {
            Value::Object(_) => {
                if !record[name].is_object() {
                    record[name] = json!({});
                }
                merge(&mut record[name], value);
            }
            _ => record[name] = value.clone(),
        }
    }
    record.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != json!({}));
}

/// Waits until no resync is left and a consumer of what the relay has printed holds the org's records.
#[track_caller]
pub fn converge(relay: &Relay, org: &Org, object: &str) {
    let deadline = std::time::Instant::now() + PATIENCE;
    let is_idle = || relay.status()["resyncs"] == json!([]);
    loop {
        let is_late = std::time::Instant::now() > deadline;
        if is_idle() || is_late {
            let (held, wanted) = (Consumer::of(&relay.printed()).records(object), org.records(object));
            match held.keys().chain(wanted.keys()).find(|id| held.get(*id) != wanted.get(*id)) {
                // Asked again, since the first answer may be from before the resync began.
                None if is_idle() => return,
                None => assert!(!is_late, "a resync does not end"),
                Some(id) => {
                    assert!(!is_late, "{id} differs\nconsumer: {:?}\norg: {:?}", held.get(id), wanted.get(id))
                }
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}
