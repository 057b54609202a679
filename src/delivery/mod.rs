//! The one loop that feeds every destination: select, batch, retry, dead-letter, move the cursor.

mod catch_up;
mod commands;
mod exactly_once;
mod feed;
mod jobs;
mod ledger;
mod outcomes;
mod pace;
mod plan;
mod report;
mod routes;
mod saving;
mod window;
mod withdrawal;
mod worker;

use std::sync::Arc;

pub use commands::{Attempt, Handle};
pub use plan::{Job, Plan};
pub use routes::{Directory, Routes};
pub use withdrawal::withdraw;

use crate::{
    config,
    destination::Destination,
    event::{Result, Topic},
    health::Health,
    journal::{Commit, Journal},
};

/// What every destination's loop needs from the rest of the relay.
#[derive(Clone)]
pub struct Context {
    pub journal: Journal,
    pub health: Health,
    pub build: fn(&str, &config::Destination) -> Result<Arc<dyn Destination>>,
    /// Adds the need for a read of every record of a topic, for one destination.
    pub request_snapshot: fn(&mut Commit, &Topic, &str),
}

/// Everything in the configuration that bears on one destination. A change to it restarts that loop alone.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub name: String,
    pub destination: config::Destination,
    /// The subscribed topics that it takes, each with its org's name.
    pub topics: Vec<(String, config::Topic)>,
    pub audit: bool,
}

impl Route {
    fn subscribes_to(&self, org: &str, topic: &str) -> bool {
        self.topics.iter().any(|(own_org, own)| own_org == org && own.name.eq_ignore_ascii_case(topic))
    }

    fn new(name: &str, destination: &config::Destination, config: &config::Config) -> Self {
        Self {
            name: name.to_owned(),
            destination: destination.clone(),
            topics: config
                .topics_of(&destination.share)
                .map(|(org, topic)| (org.to_owned(), topic.clone()))
                .collect(),
            audit: config.telemetry.audit_deliveries,
        }
    }
}
