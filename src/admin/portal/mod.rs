//! What a partner can see and do with its own token. No operation here takes a destination's name.

mod actions;
mod deliveries;
mod faults;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use actions::TestEvents;
pub use faults::refusal;

use super::{
    access::Caller,
    api::GetAsyncApi,
    operation::{Call, Operation, Operations, not_leading},
};
use crate::{
    event::{Fault, Result, Time},
    health::{Report, State},
    share::{Finding, Share},
};

pub const PREFIX: &str = "/api/portal/";

pub(super) fn add_operations(operations: Operations) -> Operations {
    operations
        .with::<PortalStatus>()
        .with::<deliveries::PortalDeliveries>()
        .with::<deliveries::PortalDeadLetters>()
        .with::<PortalContract>()
        .with::<actions::PortalRetry>()
        .with::<actions::PortalReplay>()
        .with::<actions::PortalTest>()
}

/// The caller's destination.
fn own(call: &Call) -> String {
    match &call.caller {
        Caller::Partner(name) => name.clone(),
        Caller::Operator(_) => unreachable!("only a partner's call gets to the portal"),
    }
}

/// Refuses while the share names a field that does not exist: a misspelt `exclude` would hide nothing.
async fn sound_share(call: &Call) -> Result<Share> {
    let name = own(call);
    let share = Share::of(&name, &call.destination(&name)?.route.destination)?;
    match share.check_names(&call.leader()?.journal.schemas().await?) {
        Some(Finding::Blocks(fault)) => Err(fault),
        _ => Ok(share),
    }
}

/// The state of the caller's destination.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalStatus {}

/// It has no count of what is pending or dead-lettered, since those include other partners' events.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PartnerStatus {
    pub name: String,
    pub kind: String,
    /// Where its events are sent.
    pub target: String,
    pub topics: Vec<String>,
    pub state: State,
    pub problem: Option<Fault>,
    pub problem_since: Option<Time>,
    pub delivered: u64,
    /// A replay or a retry is under way.
    pub resending: bool,
}

impl Operation for PortalStatus {
    const PATH: &'static str = "/api/portal/status";
    type Output = PartnerStatus;

    async fn run(self, call: &Call) -> Result<PartnerStatus> {
        let route = call.destination(&own(call))?.route;
        let report =
            call.admin.health.destinations.reports().into_iter().find(|line| line.facts.name == route.name);
        let Report { facts, state, problem } = report.ok_or_else(not_leading)?;
        let problem = problem.filter(|_| state != State::Ok);
        Ok(PartnerStatus {
            name: facts.name,
            kind: facts.kind,
            target: route.destination.adapter.target(),
            topics: route.topics.iter().map(|(_, topic)| topic.name.clone()).collect(),
            state,
            problem_since: problem.as_ref().map(|problem| problem.since),
            problem: problem.map(|problem| faults::cause(&problem.fault)),
            delivered: facts.delivered,
            resending: !facts.jobs.is_empty(),
        })
    }
}

/// The AsyncAPI 3 document of the caller's share.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalContract {}

impl Operation for PortalContract {
    const PATH: &'static str = "/api/portal/asyncapi";
    type Output = Value;

    async fn run(self, call: &Call) -> Result<Value> {
        sound_share(call).await?;
        GetAsyncApi { destination: Some(own(call)) }.run(call).await
    }
}
