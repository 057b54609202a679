//! Tries an org's login and topics without subscribing, so that it spends no deliveries.

mod finding;
mod topic;

use futures::{StreamExt, stream};
use indexmap::IndexMap;

pub use finding::{Finding, Verdict};

use crate::{
    allocation, config,
    event::{Fault, topic_key},
    receipts,
    salesforce::{PubSub, rest::Rest},
};

const TOPICS_AT_ONCE: usize = 8;

/// What to check in one org.
pub struct OrgCheck<'a> {
    pub name: &'a str,
    pub topics: &'a [config::Topic],
    pub receipt_topics: &'a [String],
    pub pubsub: &'a PubSub,
}

impl OrgCheck<'_> {
    pub async fn run(&self) -> Vec<Finding> {
        let subject = format!("org {}", self.name);
        let token = match self.pubsub.session().token().await {
            Ok(token) => token,
            Err(refusal) => return vec![Finding::failed(subject, refusal.fault)],
        };
        let rest = Rest::new(self.pubsub.session().clone());
        let mut findings =
            vec![Finding::ok(subject, format!("Logged in to {} as {}", token.org_id, token.user_id))];
        let topics: Vec<_> = self.topics.iter().map(|topic| self.topic(&rest, topic)).collect();
        findings.extend(stream::iter(topics).buffered(TOPICS_AT_ONCE).concat().await);
        findings.extend(self.overlaps(&rest).await);
        for topic in self.receipt_topics {
            let published = receipts::publisher(self.pubsub, topic).await;
            let outcome = published.map(|_| format!("Can publish {topic}")).map_err(|refusal| refusal.fault);
            findings.push(Finding::of(format!("receipts to {}", self.name), outcome));
        }
        findings.push(self.allocation(&rest).await);
        findings
    }

    /// Each topic is charged for itself, and consumers get the event from both.
    async fn overlaps(&self, rest: &Rest) -> Vec<Finding> {
        let mut carriers = IndexMap::<String, (String, Vec<&str>)>::new();
        for topic in self.topics {
            // A channel that cannot be read has a finding of its own.
            for member in rest.members(topic).await.unwrap_or_default() {
                carriers
                    .entry(topic_key(&member.event))
                    .or_insert((member.event, Vec::new()))
                    .1
                    .push(&topic.name);
            }
        }
        let shared = carriers.into_values().filter(|(_, topics)| topics.len() > 1);
        let findings = shared.map(|(event, topics)| {
            let fault = Fault::new(
                "check.same_events",
                format!(
                    "{} carry {event}, so each event is charged and delivered more than once",
                    topics.join(" and ")
                ),
                "Subscribe to one of them, unless their filters never match the same event.",
            );
            Finding::warning(format!("org {}", self.name), fault)
        });
        findings.collect()
    }

    async fn allocation(&self, rest: &Rest) -> Finding {
        let subject = format!("allocation of {}", self.name);
        match rest.limits().await.map(|limits| limits.get(allocation::DELIVERIES_LIMIT).copied()) {
            Ok(Some(limit)) => {
                let left =
                    format!("{} of {} event deliveries are left for 24 hours", limit.remaining, limit.max);
                match limit.remaining > 0 {
                    true => Finding::ok(subject, left),
                    false => Finding::warning(subject, allocation::spent(left)),
                }
            }
            Ok(None) => Finding::ok(subject, "The org reports no limit on event deliveries"),
            Err(refusal) => Finding::warning(subject, allocation::unknown(&refusal.fault)),
        }
    }
}
