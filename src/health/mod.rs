//! Each part's state and problem. Status, logs, metrics and console all read from here, so they agree.

mod facts;
mod part;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use facts::*;
pub use part::{Part, Parts, Problem, Report, State};

/// The board on which every running part reports. Clones share it.
#[derive(Clone, Default)]
pub struct Health {
    pub topics: Parts<TopicFacts>,
    pub destinations: Parts<DestinationFacts>,
    pub resyncs: Parts<ResyncFacts>,
    pub allocations: Parts<AllocationFacts>,
    pub journal: Parts<JournalFacts>,
    pub components: Parts<ComponentFacts>,
}

/// What `sfrelay status` shows.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    pub topics: Vec<Report<TopicFacts>>,
    pub destinations: Vec<Report<DestinationFacts>>,
    pub resyncs: Vec<Report<ResyncFacts>>,
    pub allocation: Vec<Report<AllocationFacts>>,
    pub journal: Option<Report<JournalFacts>>,
    pub components: Vec<Report<ComponentFacts>>,
}

impl Health {
    pub fn status(&self) -> Status {
        Status {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            topics: self.topics.reports(),
            destinations: self.destinations.reports(),
            resyncs: self.resyncs.reports(),
            allocation: self.allocations.reports(),
            journal: self.journal.reports().pop(),
            components: self.components.reports(),
        }
    }
}

impl Status {
    /// Every part, without the facts that are particular to its kind.
    pub fn parts(&self) -> Vec<Summary<'_>> {
        fn summaries<T: Facts>(reports: &[Report<T>]) -> impl Iterator<Item = Summary<'_>> {
            reports.iter().map(|report| Summary {
                kind: T::KIND,
                name: report.facts.name(),
                state: report.state,
                problem: report.problem.as_ref(),
            })
        }
        summaries(&self.topics)
            .chain(summaries(&self.destinations))
            .chain(summaries(&self.resyncs))
            .chain(summaries(&self.allocation))
            .chain(summaries(self.journal.as_slice()))
            .chain(summaries(&self.components))
            .collect()
    }
}

pub struct Summary<'a> {
    pub kind: &'static str,
    pub name: String,
    pub state: State,
    pub problem: Option<&'a Problem>,
}
