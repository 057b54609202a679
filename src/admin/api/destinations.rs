//! Pausing, resuming and replaying.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, count};
use crate::{
    admin::{
        access::Caller,
        operation::{Call, Operation, bad_request},
    },
    delivery::Job,
    event::{Result, Time},
};

/// Stops sending to a destination, also across restarts. Its events wait in the journal.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub destination: String,
}

impl Operation for Pause {
    const PATH: &'static str = "/api/pause";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        call.destination(&self.destination)?.pause().await?;
        Ok(format!("Paused {}. Its events wait in the journal.", self.destination).into())
    }
}

/// Ends a pause, or makes a waiting destination try again now.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub destination: String,
}

impl Operation for Resume {
    const PATH: &'static str = "/api/resume";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        call.destination(&self.destination)?.resume().await?;
        Ok(format!("Resumed {}.", self.destination).into())
    }
}

/// Sends a destination the events that were journaled in a span of time again. It spends no deliveries.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub destination: String,
    pub since: Time,
    pub until: Option<Time>,
}

impl Operation for Replay {
    const PATH: &'static str = "/api/replay";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        let (handle, journal) = (call.destination(&self.destination)?, call.leader()?.journal);
        if self.until.is_some_and(|until| until <= self.since) {
            return Err(bad_request("`until` is not after `since`", "Give the earlier time as `since`."));
        }
        let after = journal.offset_before(self.since).await?;
        let through = match self.until {
            Some(until) => journal.offset_before(until).await?,
            None => journal.head().last,
        };
        let by_partner = matches!(call.caller, Caller::Partner(_));
        handle.start(Job { after, through, by_partner, dead_letters: false, only: None }).await?;

        // How busy the others are is not a partner's business.
        let scope = if by_partner { "the events".to_owned() } else { count(through.since(after), "event") };
        let mut message = format!("Replaying {}'s share of {scope} since {}.", self.destination, self.since);
        if let Some(oldest) =
            journal.oldest_time().await?.filter(|&oldest| oldest > self.since && journal.head().first.0 > 1)
        {
            message += &format!(" The journal reaches back only to {oldest}.");
        }
        Ok(message.into())
    }
}
