//! Starting, following and cancelling a resync.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Done;
use crate::{
    admin::{
        names::{find_topic, not_found},
        operation::{Call, Operation, bad_request},
    },
    event::{Fault, Result, Topic, topic_key},
    health::{Report, ResyncFacts},
    resync::{self, Request, Scope},
};

/// Reads a topic's records from the org again, and journals them. It goes on across restarts.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resync {
    pub org: String,
    pub topic: String,
    pub scope: Scope,
    /// The one destination that it is for, if not for all.
    pub to: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ResyncStarted {
    pub id: String,
}

impl Operation for Resync {
    const PATH: &'static str = "/api/resync";
    const IS_ACTION: bool = true;
    type Output = ResyncStarted;

    async fn run(self, call: &Call) -> Result<ResyncStarted> {
        let (config, topic) = (call.config(), topic(call, &self.org, &self.topic).await?);
        if let Some(to) = &self.to {
            let destination = config.destinations.get(to);
            let share =
                &destination.ok_or_else(|| not_found("destination", to, config.destinations.keys()))?.share;
            if !share.takes_org(&topic.org) || !share.takes_topic(&topic.name) {
                return Err(bad_request(
                    format!("{to} does not take {}", topic.name),
                    "Add the topic to its `topics`.",
                ));
            }
        }
        let request = Request::new(&topic, self.scope, self.to)?;
        Ok(ResyncStarted { id: request.store(&call.leader()?.journal).await? })
    }
}

/// Tells how far a resync has come.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetResync {
    pub org: String,
    pub topic: String,
    pub id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ResyncProgress {
    pub id: String,
    /// It is complete, or was cancelled.
    pub ended: bool,
    /// One for each object that is still to be read.
    pub parts: Vec<Report<ResyncFacts>>,
}

impl Operation for GetResync {
    const PATH: &'static str = "/api/resync/progress";
    type Output = ResyncProgress;

    async fn run(self, call: &Call) -> Result<ResyncProgress> {
        let topic = topic(call, &self.org, &self.topic).await?;
        let ended = !resync::is_under_way(&call.leader()?.journal, &topic, &self.id).await?;
        let mut parts = call.admin.health.resyncs.reports();
        parts.retain(|part| !ended && part.facts.id == self.id);
        Ok(ResyncProgress { id: self.id, ended, parts })
    }
}

/// Drops a resync. If it was recovering missed changes, consumers get a loss notice.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelResync {
    pub org: String,
    pub topic: String,
    pub id: String,
}

impl Operation for CancelResync {
    const PATH: &'static str = "/api/resync/cancel";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        let (topic, journal) = (topic(call, &self.org, &self.topic).await?, call.leader()?.journal);
        if !resync::is_under_way(&journal, &topic, &self.id).await? {
            return Err(not_found("resync of this topic", &self.id, [""; 0]));
        }
        resync::cancel(&journal, &topic, &self.id).await?;
        Ok(format!("Cancelled resync {}.", self.id).into())
    }
}

async fn topic(call: &Call, org: &str, name: &str) -> Result<Topic> {
    let config = call.config();
    let settings = config.orgs.get(org).ok_or_else(|| not_found("org", org, config.orgs.keys()))?;
    let name = find_topic(name, settings.topics.iter().map(|topic| &topic.name))?;
    let topics = call.leader()?.journal.topics().await?;
    topics.into_iter().find(|topic| topic.org == org && topic.key() == topic_key(name)).ok_or_else(|| {
        Fault::new(
            "admin.unavailable",
            format!("{name} has never been reached"),
            "`sfrelay status` says why.",
        )
    })
}
