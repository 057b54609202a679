//! Dropping what is kept for a destination or an org.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Done;
use crate::{
    admin::{
        Order,
        names::not_found,
        operation::{Call, Operation, bad_request, not_leading},
    },
    event::Result,
};

/// Drops a removed destination's backlog, dead letters and log, or an org's positions and kept records.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forget {
    pub destination: Option<String>,
    pub org: Option<String>,
}

impl Operation for Forget {
    const PATH: &'static str = "/api/forget";
    const IS_ACTION: bool = true;
    type Output = Done;

    async fn run(self, call: &Call) -> Result<Done> {
        let (config, (reply, answer)) = (call.config(), oneshot::channel());
        let (order, done, unknown) = match (self.destination, self.org) {
            (Some(name), None) if config.destinations.contains_key(&name) => {
                return Err(bad_request(
                    format!("`{name}` is still in the configuration"),
                    "Remove it from there first.",
                ));
            }
            (Some(name), None) => {
                let (done, unknown) = (
                    format!("Forgot {name}."),
                    not_found("removed destination", &name, call.removed_names()),
                );
                (Order::ForgetDestination(name, reply), done, unknown)
            }
            (None, Some(name)) if !name.is_empty() => {
                let done =
                    format!("Forgot the positions of {name}. Its topics begin again as their `start` says.");
                let stored = call.leader()?.journal.topics().await?.into_iter().map(|topic| topic.org);
                let unknown = not_found(
                    "org",
                    &name,
                    stored.chain(config.orgs.keys().cloned()).filter(|org| !org.is_empty()),
                );
                (Order::ForgetOrg(name, reply), done, unknown)
            }
            _ => {
                return Err(bad_request(
                    "nothing, or too much, is named",
                    "Give either `destination` or `org`.",
                ));
            }
        };
        call.leader()?.orders.send(order).await.ok();
        answer.await.map_err(|_| not_leading())??.then(|| done.into()).ok_or(unknown)
    }
}
