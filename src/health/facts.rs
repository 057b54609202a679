//! The figures that each kind of part reports.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Offset, Time};

pub trait Facts: Clone {
    const KIND: &'static str;

    /// Tells this part from the others of its kind.
    fn name(&self) -> String;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TopicFacts {
    pub org: String,
    pub topic: String,
    /// Events from Salesforce since the topic was started, repeats included.
    pub received: u64,
    pub duplicates: u64,
    pub undecodable: u64,
    pub lost_positions: u64,
    /// The age of the stored position. Salesforce forgets it at 72 hours.
    pub position_age_seconds: Option<u64>,
}

impl Facts for TopicFacts {
    const KIND: &'static str = "topic";

    fn name(&self) -> String {
        format!("{}{}", self.org, self.topic)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DestinationFacts {
    pub name: String,
    /// `kafka`, `eventbridge`, `webhook` or `stdout`.
    pub kind: String,
    pub owner: Option<String>,
    /// The topics that it takes, each as its org's name followed by the topic's.
    pub topics: Vec<String>,
    /// Events that wait. While it catches up, this includes some that it will not select.
    pub pending: u64,
    /// How long the oldest of them has waited.
    pub lag_seconds: u64,
    /// Events from Salesforce that it has confirmed. Notices are not counted.
    pub delivered: u64,
    pub failed_attempts: u64,
    pub dead_letters: u64,
    /// Events that a full journal dropped before it took them.
    pub shed: u64,
    /// Replays, retries and snapshots that are under way.
    pub jobs: Vec<String>,
}

impl Facts for DestinationFacts {
    const KIND: &'static str = "destination";

    fn name(&self) -> String {
        self.name.clone()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ResyncFacts {
    pub id: String,
    pub org: String,
    pub topic: String,
    /// The object being read.
    pub entity: Option<String>,
    pub cause: String,
    /// The one destination that it is for, if not for all.
    pub to: Option<String>,
    pub read: u64,
    pub total: Option<u64>,
}

impl Facts for ResyncFacts {
    const KIND: &'static str = "resync";

    fn name(&self) -> String {
        format!("{}{} {} {}", self.org, self.topic, self.entity.as_deref().unwrap_or("*"), self.cause)
    }
}

/// An org's event deliveries in the rolling 24 hours.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AllocationFacts {
    pub org: String,
    /// The relay's own deliveries, by topic.
    pub ours: BTreeMap<String, u64>,
    /// The deliveries that the destinations would have added by subscribing for themselves.
    pub saved: u64,
    /// The whole org's use, as Salesforce reports it.
    pub used: Option<u64>,
    pub limit: Option<u64>,
    /// When the allocation will be spent at the present rate, if ever.
    pub runs_out: Option<Time>,
}

impl Facts for AllocationFacts {
    const KIND: &'static str = "allocation";

    fn name(&self) -> String {
        self.org.clone()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct JournalFacts {
    /// `embedded` or `postgres`.
    pub engine: String,
    /// Whether the replica that answers has it open. If not, the figures are its last, if any.
    pub leading: bool,
    /// How often that replica has opened it.
    pub terms: u64,
    /// On PostgreSQL, the replica that holds the lease.
    pub leader: Option<String>,
    /// When it was first made. A change reveals a lost volume.
    pub created: Option<Time>,
    pub head: Offset,
    pub events: u64,
    pub bytes: u64,
    pub max_bytes: u64,
}

impl Facts for JournalFacts {
    const KIND: &'static str = "journal";

    fn name(&self) -> String {
        self.engine.clone()
    }
}

/// A part with nothing to report but its state, such as the configuration file.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ComponentFacts {
    pub name: String,
}

impl Facts for ComponentFacts {
    const KIND: &'static str = "component";

    fn name(&self) -> String {
        self.name.clone()
    }
}
