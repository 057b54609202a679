//! One destination's copy of the org's trucks.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::{
    faults::traffic::TRUCK,
    support::consumer::{Consumer, action},
};

#[derive(Default)]
pub struct Trucks {
    ids: HashSet<u64>,
    /// Each record's events in `sequence` order, from the last that stands on its own.
    events: BTreeMap<String, BTreeMap<u128, Value>>,
}

impl Trucks {
    /// Returns whether the change is new.
    pub fn add(&mut self, id: u64, sequence: u128, event: &Value) -> bool {
        let events = self.events.entry(event["subject"].as_str().unwrap().to_owned()).or_default();
        events.insert(sequence, event.clone());
        if !matches!(action(event), Some("updated" | "gap")) {
            *events = events.split_off(&sequence);
        }
        self.ids.insert(id)
    }

    pub fn changes(&self) -> usize {
        self.ids.len()
    }

    /// A record that differs from the org's, or from a carrier's share of them.
    pub fn difference(&self, org: &BTreeMap<String, Value>, carrier: Option<&str>) -> Option<String> {
        let mut wanted = org.clone();
        if let Some(carrier) = carrier {
            wanted.retain(|_, truck| truck["Carrier__c"] == carrier);
            wanted.values_mut().for_each(|truck| drop(truck.as_object_mut().unwrap().remove("Odometer__c")));
        }
        let mut consumer = Consumer::default();
        self.events.values().flat_map(BTreeMap::values).for_each(|event| consumer.apply(event));
        let held = consumer.records(TRUCK);
        let id = held.keys().chain(wanted.keys()).find(|id| held.get(*id) != wanted.get(*id))?;
        let show = |truck: Option<&Value>| truck.map_or("nothing".to_owned(), Value::to_string);
        Some(format!("{id} as {}. It has {}", show(wanted.get(id)), show(held.get(id))))
    }
}
