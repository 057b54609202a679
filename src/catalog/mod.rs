//! What schemas promise to consumers. Nothing here does I/O.

mod asyncapi;
mod difference;
mod example;
mod json_schema;
mod lineage;
mod message;

pub use asyncapi::{contract_of_destination, contract_of_relay};
pub use difference::Difference;
pub use lineage::{Lineage, lineages};

use crate::{event::Topic, journal::SchemaVersion};

/// What the journal knows of the orgs.
pub struct Catalog<'a> {
    pub topics: &'a [Topic],
    pub versions: &'a [SchemaVersion],
}

impl Catalog<'_> {
    /// For each event on the topic, its versions, oldest first.
    fn events_of(&self, topic: &Topic) -> Vec<Vec<&SchemaVersion>> {
        let is_of_topic = |version: &&SchemaVersion| {
            version.topic.org == topic.org && version.topic.name.eq_ignore_ascii_case(&topic.name)
        };
        let mut versions: Vec<_> = self.versions.iter().filter(is_of_topic).collect();
        versions.sort_by_key(|version| (&version.name, version.first_seen));
        versions.chunk_by(|a, b| a.name == b.name).map(<[_]>::to_vec).collect()
    }
}
