//! Gets the schema that an event names, however long Salesforce takes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::{
    event::backoff,
    health::{Part, TopicFacts},
    salesforce::{PubSub, Refusal, decode::Schema},
};

const LEAST_ATTEMPTS: usize = 5;

/// A schema, or why its events cannot be decoded.
pub type Fetched = Result<Arc<Schema>, String>;

/// The schemas of one stream.
pub struct Schemas {
    pubsub: PubSub,
    topic: String,
    /// How long an ID that Salesforce does not seem to know is asked for.
    patience: Duration,
    fetched: HashMap<String, Fetched>,
}

impl Schemas {
    pub fn new(pubsub: PubSub, topic: &str, patience: Duration) -> Self {
        Self { pubsub, topic: topic.to_owned(), patience, fetched: HashMap::new() }
    }

    pub fn get(&self, id: &str) -> Option<&Fetched> {
        self.fetched.get(id)
    }

    /// Shows on `part` why it waits.
    pub async fn fetch(&mut self, id: &str, part: &Part<TopicFacts>) -> &Fetched {
        let fetched = self.insist(id, part).await;
        self.fetched.entry(id.to_owned()).or_insert(fetched)
    }

    async fn insist(&self, id: &str, part: &Part<TopicFacts>) -> Fetched {
        if id.is_empty() {
            return Err("the event names no schema".to_owned());
        }
        let mut waits = backoff(Duration::from_millis(100), Duration::from_mins(5));
        let mut unknown_since = None;
        let mut attempts = 0;
        loop {
            let refusal = match self.pubsub.schema(id).await {
                Ok(schema) => return Ok(schema),
                Err(refusal) if refusal.is_schema_unusable() => return Err(refusal.fault.message),
                Err(refusal) => refusal,
            };
            attempts += 1;
            if refusal.is_schema_unavailable() && self.serves_others(id).await.unwrap_or(false) {
                let since = unknown_since.get_or_insert_with(Instant::now);
                if attempts >= LEAST_ATTEMPTS && since.elapsed() >= self.patience {
                    return Err("Salesforce does not serve its schema".to_owned());
                }
            } else {
                unknown_since = None;
            }
            let wait = refusal.policy.wait(waits.next().unwrap_or_default());
            part.trouble(refusal.policy.state(), refusal.fault);
            self.pubsub.session().pause(wait).await;
        }
    }

    /// Tells an unknown ID from an outage, during which no event may be given up.
    async fn serves_others(&self, id: &str) -> Result<bool, Refusal> {
        let current = self.pubsub.topic(&self.topic).await?.schema_id;
        let known = self.fetched.iter().find(|(_, fetched)| fetched.is_ok()).map(|(id, _)| id);
        match Some(&current).filter(|current| !current.is_empty()).or(known) {
            Some(other) => Ok(other != id && self.pubsub.schema_json(other).await.is_ok()),
            None => Ok(true),
        }
    }
}
