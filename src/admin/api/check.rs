//! Checks an org with the relay's own login.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::{
    admin::{
        Operation, Order,
        names::not_found,
        operation::{Call, bad_request, not_leading},
    },
    check::{Finding, OrgCheck},
    config::{self, Config},
    event::Result,
    receipts,
    salesforce::lineage,
};

/// Tries an org's login and topics, and spends no deliveries. A rotating refresh token must have one user,
/// so `sfrelay check` asks the running relay.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CheckOrg {
    org: String,
    /// A fingerprint of the `sfdx_url` that the caller takes the relay to use.
    lineage: Option<String>,
    topics: Vec<CheckedTopic>,
    #[serde(default)]
    receipt_topics: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct CheckedTopic {
    name: String,
    key: Option<String>,
    #[serde(default)]
    dedupe_by: Vec<String>,
}

impl CheckOrg {
    /// `config` need not be the one that the relay runs on.
    pub fn of(config: &Config, name: &str) -> Self {
        let org = &config.orgs[name];
        let topics = org.topics.iter().cloned();
        let topics =
            topics.map(|config::Topic { name, key, dedupe_by, .. }| CheckedTopic { name, key, dedupe_by });
        Self {
            org: name.to_owned(),
            lineage: lineage(&org.auth),
            topics: topics.collect(),
            receipt_topics: receipts::topics(config, name),
        }
    }
}

impl Operation for CheckOrg {
    const PATH: &'static str = "/api/check";
    const IS_ACTION: bool = true;
    type Output = Vec<Finding>;

    async fn run(self, call: &Call) -> Result<Vec<Finding>> {
        let config = call.config();
        let unknown = || not_found("org", &self.org, config.orgs.keys());
        let running = lineage(&config.orgs.get(&self.org).ok_or_else(unknown)?.auth);
        if self.lineage.is_some() && self.lineage != running {
            return Err(bad_request(
                format!("the running relay logs in to `{}` with other credentials", self.org),
                "Check again once it has reloaded, or stop it first.",
            ));
        }
        let (reply, answer) = oneshot::channel();
        call.leader()?.orders.send(Order::LendClient(self.org.clone(), reply)).await.ok();
        let pubsub = answer.await.map_err(|_| not_leading())?.ok_or_else(unknown)?;
        let topics = self.topics.into_iter().map(|CheckedTopic { name, key, dedupe_by }| {
            Ok(config::Topic { key, dedupe_by, ..config::Topic::named(&with_prefix(&name)?) })
        });
        let topics = &topics.collect::<Result<Vec<_>>>()?;
        let receipt_topics =
            &self.receipt_topics.iter().map(|name| with_prefix(name)).collect::<Result<Vec<_>>>()?;
        Ok(OrgCheck { name: &self.org, topics, receipt_topics, pubsub: &pubsub }.run().await)
    }
}

fn with_prefix(topic: &str) -> Result<String> {
    config::parse_topic_name(topic)
        .map_err(|cause| bad_request(format!("`{topic}` cannot be checked"), cause))
}
