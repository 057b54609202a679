//! Rolling counts of what the relay has spent, which survive restarts.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    event::{Result, Time},
    journal::{Commit, Document, Journal},
};

pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);
/// Counts are kept for slices of this length.
pub const SLICE: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spent {
    Deliveries { topic: String },
    Receipts { destination: String },
}

#[derive(Serialize, Deserialize)]
struct Tally {
    spent: Spent,
    /// The end of its slice.
    until: Time,
    count: u64,
}

impl Document for Tally {
    const KIND: &'static str = "tally";
}

/// One org's counts for the last 24 hours, by Salesforce's clock.
pub struct Meter {
    org: String,
    counts: Mutex<BTreeMap<(Time, Spent), u64>>,
}

impl Meter {
    pub(super) async fn load(journal: &Journal, org: &str) -> Result<Self> {
        let tallies = journal.list::<Tally>(org, "").await?.into_iter();
        let counts = tallies.map(|(_, tally)| ((tally.until, tally.spent), tally.count)).collect();
        Ok(Self { org: org.to_owned(), counts: Mutex::new(counts) })
    }

    /// Counts at once, and durably with `commit`.
    pub fn add(&self, commit: &mut Commit, spent: Spent, count: usize, now: Time) {
        let name = |(until, spent): &(Time, Spent)| match spent {
            Spent::Deliveries { topic } => format!("{until} deliveries {topic}"),
            Spent::Receipts { destination } => format!("{until} receipts {destination}"),
        };
        let mut counts = self.counts.lock();
        while let Some(expired) = counts.first_entry().filter(|first| first.key().0 + DAY <= now) {
            commit.delete::<Tally>(&self.org, &name(&expired.remove_entry().0));
        }
        let into_slice = now.millis().unsigned_abs() % SLICE.as_millis() as u64;
        let key = (now - Duration::from_millis(into_slice) + SLICE, spent);
        let total = counts.entry(key.clone()).or_default();
        *total += count as u64;
        commit.put(&self.org, &name(&key), &Tally { count: *total, until: key.0, spent: key.1.clone() });
    }

    /// Each count whose slice ends after `time`, with that end, oldest first.
    pub(super) fn since(&self, time: Time) -> Vec<(Time, Spent, u64)> {
        let counts = self.counts.lock();
        let recent = counts.iter().filter(|((until, _), _)| *until > time);
        recent.map(|((until, spent), count)| (*until, spent.clone(), *count)).collect()
    }

    pub(super) fn total(&self, since: Time, is_wanted: impl Fn(&Spent) -> bool) -> u64 {
        self.since(since).iter().filter(|(_, spent, _)| is_wanted(spent)).map(|(.., count)| count).sum()
    }
}
