//! Keeps an org's allocation on the health board, and warns before it is spent.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::{
    Allocation, Gauge, Meter, READ_EVERY, Reading, Spent,
    forecast::Outlook,
    meter::{DAY, HOUR},
};
use crate::{
    event::{Backoff, Fault, Time},
    health::{AllocationFacts, Health, State},
};

const REMEDY: &str = "Move the org's other subscribers behind the relay, drop or filter topics, or buy more \
                          deliveries. While the allocation is spent the relay waits, and Salesforce keeps events \
                          for 72 hours.";
const WARN_AT_PERCENT: u64 = 80;
const WARN_AHEAD: Duration = Duration::from_hours(6);
const REVIEW_EVERY: Duration = Duration::from_secs(1);
/// The least time between two readings.
const READ_SOONEST: Duration = Duration::from_secs(5);

impl Allocation {
    /// Runs until it is dropped.
    pub async fn report(self, health: Health) {
        let org = &self.0.org;
        let part =
            health.allocations.add(State::Ok, AllocationFacts { org: org.clone(), ..Default::default() });
        let meter = match self.meter().await {
            Ok(meter) => meter,
            Err(fault) => {
                part.trouble(State::Blocked, fault);
                return std::future::pending().await;
            }
        };
        let (mut max_age, mut retries) = (READ_EVERY, Backoff::new(READ_SOONEST, READ_EVERY));
        let mut others = Others::default();
        let mut last_read = None;
        loop {
            let reading = self.reading(meter, max_age).await;
            let now = self.0.rest.now();
            if last_read.replace(reading.at) != Some(reading.at) {
                others.note(&reading);
                max_age = match reading.failure {
                    Some(_) => retries.next_wait(),
                    None => {
                        retries.reset();
                        READ_EVERY
                    }
                };
            }
            let outlook = reading.deliveries.map(|gauge| outlook(meter, gauge, others.growth(), now));
            if let (Some(gauge), Some(outlook), None) = (reading.deliveries, &outlook, &reading.failure)
                && is_outdated(gauge, outlook.used)
            {
                max_age = READ_SOONEST;
            }
            let ours = deliveries_by_topic(meter, now);
            let facts = AllocationFacts {
                org: org.clone(),
                saved: saved(org, &ours, &health),
                ours,
                used: outlook.as_ref().map(|outlook| outlook.used),
                limit: outlook.as_ref().map(|outlook| outlook.limit),
                runs_out: outlook.and_then(|outlook| outlook.runs_out(now)),
            };
            let (state, fault) = judge(&facts, &reading, now).unzip();
            part.update(|shown| *shown = facts);
            part.report(state.unwrap_or(State::Ok), fault);
            tokio::time::sleep(REVIEW_EVERY).await;
        }
    }
}

/// The other subscribers' part in the last hour's readings.
#[derive(Default)]
struct Others(VecDeque<(Time, u64)>);

impl Others {
    fn note(&mut self, reading: &Reading) {
        self.0.retain(|(at, _)| reading.at.since(*at) <= HOUR);
        self.0.extend(reading.deliveries.map(|gauge| (reading.at, gauge.others())));
    }

    fn growth(&self) -> u64 {
        self.0.front().zip(self.0.back()).map_or(0, |(first, last)| last.1.saturating_sub(first.1))
    }
}

fn outlook(meter: &Meter, gauge: Gauge, others_growth: u64, now: Time) -> Outlook {
    let charged = meter.since(now - DAY).into_iter().filter(|(_, spent, _)| spent.is_charged_delivery());
    let ours: Vec<_> = charged.map(|(until, _, count)| (until, count)).collect();
    let used = gauge.used_with(ours.iter().map(|(_, count)| count).sum());
    Outlook { used, limit: gauge.limit, ours, others_growth }
}

/// Whether so much has arrived since the reading, or so little should have, that it is worth a new one.
fn is_outdated(gauge: Gauge, used: u64) -> bool {
    let arrived = used.saturating_sub(gauge.used_with(gauge.ours));
    arrived > gauge.limit / 10 || (arrived > 0 && used > gauge.limit && gauge.used <= gauge.limit)
}

fn deliveries_by_topic(meter: &Meter, now: Time) -> BTreeMap<String, u64> {
    let mut ours = BTreeMap::new();
    for (_, spent, count) in meter.since(now - DAY) {
        if let Spent::Deliveries { topic } = spent {
            *ours.entry(topic).or_default() += count;
        }
    }
    ours
}

/// Each destination beyond the first would have been another subscriber.
fn saved(org: &str, ours: &BTreeMap<String, u64>, health: &Health) -> u64 {
    let mut destinations = health.destinations.reports();
    destinations.retain(|destination| destination.state != State::Removed);
    let charged =
        ours.iter().filter(|(topic, _)| Spent::Deliveries { topic: topic.to_string() }.is_charged_delivery());
    let savings = charged.map(|(topic, count)| {
        let name = format!("{org}{topic}");
        let takers = destinations
            .iter()
            .filter(|taker| taker.facts.topics.iter().any(|t| t.eq_ignore_ascii_case(&name)));
        count * takers.skip(1).count() as u64
    });
    savings.sum()
}

fn judge(facts: &AllocationFacts, reading: &Reading, now: Time) -> Option<(State, Fault)> {
    if let (Some(used), Some(limit)) = (facts.used, facts.limit) {
        let usage = format!("The org has used {used} of its {limit} event deliveries for 24 hours");
        if used >= limit {
            return Some((State::Waiting, spent(usage)));
        }
        let is_near = u128::from(used) * 100 >= u128::from(limit) * u128::from(WARN_AT_PERCENT);
        if is_near || facts.runs_out.is_some_and(|time| time <= now + WARN_AHEAD) {
            let forecast = facts.runs_out.map(|time| format!(", and at this rate runs out at {time}"));
            return Some((
                State::Ok,
                Fault::new("allocation.low", usage + &forecast.unwrap_or_default(), REMEDY),
            ));
        }
    }
    let refusal = reading.failure.as_ref()?;
    Some((refusal.policy.state(), unknown(&refusal.fault)))
}

pub fn spent(usage: String) -> Fault {
    Fault::new("allocation.spent", usage, REMEDY)
}

pub fn unknown(cause: &Fault) -> Fault {
    let message = format!("The org's limits cannot be read, so a warning may not come: {}", cause.message);
    Fault::new("allocation.unknown", message, cause.remedy.clone())
}
