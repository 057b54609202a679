//! One bridge's topics on the real broker.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use futures::executor::block_on;
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    message::{BorrowedMessage, Headers},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::service;

const PATIENCE: Duration = Duration::from_secs(30);

/// They have one partition each, as the broker's default is, and are deleted when dropped.
pub struct Topics {
    pub brokers: String,
    pub names: Vec<String>,
    prefix: String,
    admin: AdminClient<DefaultClientContext>,
    watcher: BaseConsumer,
}

impl Topics {
    /// One for each Salesforce topic.
    pub fn create(sources: &[impl AsRef<str>]) -> Result<Self> {
        let brokers = service("SFRELAY_TEST_KAFKA")?;
        let prefix = format!("bench-{:08x}", rand::random::<u32>());
        let name = |source: &str| format!("{prefix}.{}", source.rsplit('/').next().unwrap_or_default());
        let names: Vec<_> = sources.iter().map(|source| name(source.as_ref())).collect();
        let admin: AdminClient<_> = client(&brokers).create()?;
        let new: Vec<_> =
            names.iter().map(|name| NewTopic::new(name, 1, TopicReplication::Fixed(1))).collect();
        for created in block_on(admin.create_topics(&new, &AdminOptions::new()))? {
            created.map_err(|(name, code)| anyhow!("cannot create {name}: {code}"))?;
        }
        let topics = Self { watcher: client(&brokers).create()?, brokers, names, prefix, admin };
        // The broker takes up new partitions a moment later.
        for _ in 0..300 {
            if topics.count().is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(topics)
    }

    /// The relay's `destinations`, with one called `kafka`.
    pub fn destinations(&self) -> Value {
        json!({"kafka": {"kafka": {"brokers": [self.brokers], "topic": format!("{}.{{name}}", self.prefix)}}})
    }

    /// The sum of the broker's end offsets.
    pub fn count(&self) -> Result<usize> {
        let ends = self.watcher.offsets_for_times(self.all_at(Offset::End)?, PATIENCE)?;
        let end = |partition: &rdkafka::topic_partition_list::TopicPartitionListElem| match partition.offset()
        {
            Offset::Offset(end) => Ok(end as usize),
            _ => Err(anyhow!("{} has no offset: {:?}", partition.topic(), partition.error())),
        };
        ends.elements().iter().map(end).sum()
    }

    /// From the beginning, and of committed records only.
    pub fn consumer(&self) -> Result<BaseConsumer> {
        let mut settings = client(&self.brokers);
        let consumer: BaseConsumer =
            settings.set("group.id", &self.prefix).set("fetch.queue.backoff.ms", "5").create()?;
        consumer.assign(&self.all_at(Offset::Beginning)?)?;
        Ok(consumer)
    }

    /// Fails unless the topics hold `count` distinct events, each with JSON as its value.
    pub fn read_back(&self, count: usize, mut visit: impl FnMut(&BorrowedMessage)) -> Result<()> {
        let (consumer, mut ids) = (self.consumer()?, HashSet::with_capacity(count));
        while ids.len() < count {
            let missing = || format!("Kafka has {} of {count} events", ids.len());
            let record = next_record(&consumer).with_context(missing)?;
            let id = record
                .headers()
                .and_then(|headers| headers.iter().find(|header| header.key == "ce_id")?.value);
            let value = record.payload().unwrap_or_default();
            ensure!(serde_json::from_slice::<IgnoredAny>(value).is_ok(), "a record's value is not JSON");
            if ids.insert(xxh3_64(id.context("a record has no ce_id")?)) {
                visit(&record);
            }
        }
        Ok(())
    }

    fn all_at(&self, offset: Offset) -> Result<TopicPartitionList> {
        let mut partitions = TopicPartitionList::new();
        self.names.iter().try_for_each(|name| partitions.add_partition_offset(name, 0, offset))?;
        Ok(partitions)
    }
}

impl Drop for Topics {
    fn drop(&mut self) {
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        block_on(self.admin.delete_topics(&names, &AdminOptions::new())).ok();
    }
}

pub fn next_record(consumer: &BaseConsumer) -> Result<BorrowedMessage<'_>> {
    let began = Instant::now();
    // A poll also ends, with nothing, at the client's own events.
    while began.elapsed() < PATIENCE {
        if let Some(record) = consumer.poll(PATIENCE) {
            return Ok(record?);
        }
    }
    Err(anyhow!("no record came for {PATIENCE:?}"))
}

fn client(brokers: &str) -> ClientConfig {
    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", brokers);
    settings
}
