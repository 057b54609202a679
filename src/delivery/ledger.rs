//! Gathers what has been settled since the last commit: log entries, dead letters and receipts.

use std::collections::BTreeMap;

use super::{
    Route,
    window::{Lane, Slot},
};
use crate::{
    event::{Answer, Event, Fault, Offset, Time},
    journal::{Commit, DeadLetter, Delivery, Fate, Receipt, Receipts},
};

const RECEIPTS_PER_DOCUMENT: usize = 100;

#[derive(Default)]
pub struct Ledger {
    /// For what else must be written with the cursor.
    pub commit: Commit,
    pub has_dead_letters: bool,
    deliveries: Vec<Delivery>,
    /// By org.
    receipts: BTreeMap<String, Vec<Receipt>>,
    /// Events from Salesforce that were confirmed.
    pub delivered: u64,
    pub furthest_live: Offset,
}

impl Ledger {
    pub fn settled(&self) -> u64 {
        self.deliveries.len() as u64
    }

    pub fn deliver(&mut self, route: &Route, slot: Slot, answer: Answer, at: Time) {
        self.delivered += u64::from(!slot.event.is_notice());
        if slot.lane == Lane::Retry {
            self.commit.delete_dead_letter(&route.name, slot.original.offset());
        }
        self.log(route, slot.lane, &slot.event, slot.attempts, Fate::Delivered(answer), at);
    }

    pub fn dead_letter(&mut self, route: &Route, lane: Lane, letter: DeadLetter) {
        let (event, Fault { code, message, .. }) = (&letter.event, &letter.fault);
        tracing::warn!(event = event.id, code, "dead letter: {message}");
        let fate = if letter.withheld { Fate::Withheld } else { Fate::DeadLettered(code.clone()) };
        self.log(route, lane, event, letter.attempts, fate, letter.at);
        self.commit.put_dead_letter(&route.name, letter);
        self.has_dead_letters = true;
    }

    fn log(&mut self, route: &Route, lane: Lane, event: &Event, attempts: u32, fate: Fate, at: Time) {
        let delivery = Delivery { offset: event.offset(), at, attempts, again: lane != Lane::Live, fate };
        if lane == Lane::Live {
            self.furthest_live = self.furthest_live.max(event.offset());
        }
        let class = &event.class;
        if route.audit {
            let (destination, outcome) = (&route.name, delivery.fate.to_string());
            tracing::info!(target: "sfrelay::audit", destination, event = event.id, r#type = class.event_type, attempts, outcome, "settled");
        }
        // A receipt for a receipt would never end.
        let is_due = |topic: &str| {
            !event.is_notice()
                && !topic.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(&class.name))
        };
        if route.destination.receipts.as_ref().is_some_and(|receipts| is_due(&receipts.topic)) {
            self.receipts.entry(class.topic.org.clone()).or_default().push(Receipt {
                id: Event::fresh_id(),
                event_id: event.id.clone(),
                event_type: class.event_type.clone(),
                event_topic: class.topic.name.clone(),
                subject: event.subject.clone(),
                delivery: delivery.clone(),
            });
        }
        self.deliveries.push(delivery);
    }

    pub fn into_commit(mut self, route: &Route) -> Commit {
        self.commit.log_deliveries(&route.name, self.deliveries);
        let Some(settings) = &route.destination.receipts else { return self.commit };
        for (org, receipts) in &self.receipts {
            for (index, receipts) in receipts.chunks(RECEIPTS_PER_DOCUMENT).enumerate() {
                let name =
                    format!("{}{} {index:08} {}", Receipts::prefix(&route.name), Time::now(), receipts[0].id);
                let (destination, topic) = (route.name.clone(), settings.topic.clone());
                self.commit.put(org, &name, &Receipts { destination, topic, receipts: receipts.to_vec() });
            }
        }
        self.commit
    }
}
