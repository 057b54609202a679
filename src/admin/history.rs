//! The recent figures, kept in memory so that a fresh page has its charts.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Operation, operation::Call};
use crate::{
    event::{Result, Time},
    health::{Facts, Status},
};

const EVERY: Duration = Duration::from_secs(2);
/// Half an hour.
const POINTS: usize = 900;
/// A rate spans this many readings, so that a trickle of events does not flicker.
const READINGS: usize = 4;
const ALLOCATION_EVERY: Duration = Duration::from_mins(1);
/// A day.
const ALLOCATION_POINTS: usize = 1440;

/// Rates now, throughput and lag for half an hour, and allocation for a day. A restart begins them anew.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetHistory {
    /// Leaves out the points up to this time.
    pub after: Option<Time>,
}

impl Operation for GetHistory {
    const PATH: &'static str = "/api/history";
    type Output = Figures;

    async fn run(self, call: &Call) -> Result<Figures> {
        let mut figures = call.admin.history.0.lock().figures.clone();
        figures.points.retain(|point| Some(point.at) > self.after);
        figures.allocation.retain(|point| Some(point.at) > self.after);
        Ok(figures)
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    /// Events a second, by the org's name followed by the topic's.
    pub topic_rates: BTreeMap<String, f64>,
    pub destination_rates: BTreeMap<String, f64>,
    /// Oldest first.
    pub points: VecDeque<Point>,
    pub allocation: VecDeque<AllocationPoint>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub at: Time,
    /// Events a second, from all topics.
    pub received: f64,
    /// Events a second, to all destinations.
    pub delivered: f64,
    /// Of the destination that is furthest behind.
    pub lag_seconds: u64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AllocationPoint {
    pub at: Time,
    /// Each org's deliveries in the rolling 24 hours: Salesforce's figure, or the relay's own if that is more.
    pub used: BTreeMap<String, u64>,
}

/// Clones share it.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Recorder>>);

impl Admin {
    /// Never returns.
    pub async fn keep_history(self) {
        loop {
            // A destination's count jumps to its stored value when the journal is opened.
            if self.leader.borrow().is_some() {
                self.history.0.lock().note(Time::now(), &self.health.status());
            } else {
                self.history.0.lock().readings.clear();
            }
            tokio::time::sleep(EVERY).await;
        }
    }
}

#[derive(Default)]
struct Recorder {
    readings: VecDeque<Reading>,
    figures: Figures,
}

type Counts = BTreeMap<String, u64>;

struct Reading {
    at: Time,
    received: Counts,
    delivered: Counts,
}

impl Recorder {
    fn note(&mut self, at: Time, status: &Status) {
        let received = status.topics.iter().map(|topic| (topic.facts.name(), topic.facts.received)).collect();
        let destinations = status.destinations.iter().map(|destination| &destination.facts);
        let delivered = destinations.clone().map(|facts| (facts.name(), facts.delivered)).collect();
        let (now, figures) = (Reading { at, received, delivered }, &mut self.figures);
        if let Some(then) = self.readings.front() {
            let span = at.since(then.at).max(EVERY);
            figures.topic_rates = rates(&then.received, &now.received, span);
            figures.destination_rates = rates(&then.delivered, &now.delivered, span);
            let point = Point {
                at,
                received: figures.topic_rates.values().sum(),
                delivered: figures.destination_rates.values().sum(),
                lag_seconds: destinations.map(|facts| facts.lag_seconds).max().unwrap_or(0),
            };
            push(&mut figures.points, point, POINTS);
        }
        push(&mut self.readings, now, READINGS);

        if figures.allocation.back().is_none_or(|last| at.since(last.at) >= ALLOCATION_EVERY) {
            let used = status.allocation.iter().map(|report| &report.facts);
            let used =
                used.map(|facts| (facts.name(), facts.used.unwrap_or(0).max(facts.ours.values().sum())));
            let point = AllocationPoint { at, used: used.collect() };
            if !point.used.is_empty() {
                push(&mut figures.allocation, point, ALLOCATION_POINTS);
            }
        }
    }
}

/// A part that is new, or whose count has begun again, has no rate yet.
fn rates(then: &Counts, now: &Counts, span: Duration) -> BTreeMap<String, f64> {
    let rate = |name, count: u64| Some(count.checked_sub(*then.get(name)?)? as f64 / span.as_secs_f64());
    now.iter().filter_map(|(name, &count)| Some((name.clone(), rate(name, count)?))).collect()
}

fn push<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::{DestinationFacts, Health, State};

    #[test]
    fn rates_follow_the_counts_and_old_points_go() {
        let (health, mut recorder) = (Health::default(), Recorder::default());
        let add = |name: &str, delivered| {
            health
                .destinations
                .add(State::Ok, DestinationFacts { name: name.into(), delivered, ..Default::default() })
        };
        let steady = add("steady", 5000);
        let mut note = |step: u32| {
            steady.update(|facts| facts.delivered += 20);
            recorder.note(Time::default() + EVERY * step, &health.status());
        };
        (0..1000).for_each(&mut note);
        let _returned = add("returned", 1_000_000);
        note(1000);
        assert_eq!(recorder.figures.destination_rates, BTreeMap::from([("steady".to_owned(), 10.0)]));
        assert_eq!(recorder.figures.points.len(), POINTS);
        assert!(recorder.figures.points.iter().all(|point| point.delivered == 10.0));
    }
}
