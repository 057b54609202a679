//! Retrying, replaying and testing.

use std::{num::NonZeroU32, sync::Arc};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{own, sound_share};
use crate::{
    admin::{
        api::{Done, Replay, RetryDeadLetters},
        operation::{Call, Operation},
    },
    event::{Event, Fault, Notice, Result, Time, Topic},
    journal::Commit,
};

const TESTS_A_MINUTE: NonZeroU32 = NonZeroU32::new(6).expect("it is not zero");

/// Sends the caller's dead letters again. For a change, it sends the record as it is now.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalRetry {
    /// Event IDs. Without any, all.
    #[serde(default)]
    pub ids: Vec<String>,
}

impl Operation for PortalRetry {
    const PATH: &'static str = "/api/portal/dead-letters/retry";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        sound_share(call).await?;
        RetryDeadLetters { destination: own(call), ids: self.ids }.run(call).await
    }
}

/// Sends the caller the events of a span of time again: those that it was entitled to then, and still is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalReplay {
    pub since: Time,
    pub until: Option<Time>,
}

impl Operation for PortalReplay {
    const PATH: &'static str = "/api/portal/replay";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        Replay { destination: own(call), since: self.since, until: self.until }.run(call).await
    }
}

/// Sends the caller a `sfrelay.notice.ping`, in line with its other events.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalTest {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TestSent {
    /// The event's ID.
    pub id: String,
}

/// How many more each partner may send, since each takes room in the journal. Clones share it.
#[derive(Clone)]
pub struct TestEvents(Arc<DefaultKeyedRateLimiter<String>>);

impl Default for TestEvents {
    fn default() -> Self {
        Self(Arc::new(RateLimiter::keyed(Quota::per_minute(TESTS_A_MINUTE))))
    }
}

impl Operation for PortalTest {
    const PATH: &'static str = "/api/portal/test";
    const IS_ACTION: bool = true;
    type Output = TestSent;

    async fn run(self, call: &Call) -> Result<TestSent> {
        let (name, journal) = (own(call), call.leader()?.journal);
        if call.admin.test_events.0.check_key(&name).is_err() {
            let message = format!("you may send {TESTS_A_MINUTE} test events a minute");
            return Err(Fault::new("admin.too_many_requests", message, "Try again in ten seconds."));
        }
        let ping = Event { audience: Some(name), ..Notice::Ping {}.about(&Topic::relay()) };
        let (id, mut commit) = (ping.id.clone(), Commit::default());
        commit.append(ping);
        journal.commit(commit).await?;
        Ok(TestSent { id })
    }
}
