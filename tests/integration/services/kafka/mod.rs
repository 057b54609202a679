//! Against a real broker.

mod adapter;
mod relay;
mod secured;
mod transactions;

use std::{env, sync::Arc};

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication},
    client::DefaultClientContext,
};
use sfrelay::destination::Destination;

use crate::support::{
    PATIENCE,
    adapter::adapter,
    kafka::{Record, read_topic, wait_for_transactions},
    until,
};

/// One test's own topics.
struct Topics {
    brokers: String,
    prefix: String,
}

impl Topics {
    fn new() -> Self {
        let brokers = env::var("SFRELAY_TEST_KAFKA").expect("SFRELAY_TEST_KAFKA");
        Self { brokers, prefix: format!("t{}", uuid::Uuid::new_v4().simple()) }
    }

    /// A destination's `kafka` settings, as YAML.
    fn settings(&self, more: &str) -> String {
        self.settings_for(&self.brokers, more)
    }

    fn settings_for(&self, brokers: &str, more: &str) -> String {
        format!("{{brokers: '{brokers}', topic: '{}.{{name}}', {more}}}", self.prefix)
    }

    fn exactly_once(&self, writer: &str) -> String {
        let (id, topic) = (self.full(writer), self.full("checkpoints"));
        format!("exactly_once: true, transactional_id: {id}, checkpoint_topic: {topic}")
    }

    fn adapter(&self, more: &str) -> Arc<dyn Destination> {
        adapter("kafka", &self.settings(more))
    }

    fn read(&self, name: &str) -> Vec<Record> {
        wait_for_transactions(&self.brokers, &self.full(name));
        read_topic(&self.brokers, &self.full(name))
    }

    fn ids(&self, name: &str) -> Vec<String> {
        self.read(name).iter().map(|record| record.event()["id"].as_str().unwrap().to_owned()).collect()
    }

    async fn create(&self, name: &str, (key, value): (&str, &str)) {
        let name = self.full(name);
        let topic = NewTopic::new(&name, 1, TopicReplication::Fixed(1)).set(key, value);
        let admin = self.admin();
        admin.create_topics([&topic], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
        // The controller answers before the broker has taken the topic up.
        until("the broker serves the topic", || admin.inner().fetch_watermarks(&name, 0, PATIENCE).ok());
    }

    async fn cleanup_policy(&self, name: &str) -> String {
        let name = self.full(name);
        let found =
            self.admin().describe_configs([&ResourceSpecifier::Topic(&name)], &AdminOptions::new()).await;
        found.unwrap().remove(0).unwrap().get("cleanup.policy").unwrap().value.clone().unwrap()
    }

    fn full(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        ClientConfig::new().set("bootstrap.servers", &self.brokers).create().unwrap()
    }
}
