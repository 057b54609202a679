//! Reads a Kafka topic as a consumer would.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::{BorrowedMessage, Headers},
};
use serde_json::{Map, Value};

use super::{PATIENCE, until};

#[derive(Debug, Clone)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub key: String,
    pub headers: BTreeMap<String, String>,
    pub value: Option<Vec<u8>>,
}

/// Waits until what the topic holds now is committed or aborted. A commit is confirmed a moment before it shows.
pub fn wait_for_transactions(brokers: &str, topic: &str) {
    let [all, settled] = ["read_uncommitted", "read_committed"].map(|level| -> BaseConsumer {
        ClientConfig::new().set("bootstrap.servers", brokers).set("isolation.level", level).create().unwrap()
    });
    for partition in partitions_of(&all, topic) {
        let end = |client: &BaseConsumer| Some(client.fetch_watermarks(topic, partition, PATIENCE).ok()?.1);
        let written = until("the partition has a leader", || end(&all));
        until("its transactions have ended", || end(&settled).filter(|&end| end >= written));
    }
}

fn partitions_of(client: &BaseConsumer, topic: &str) -> HashSet<i32> {
    let metadata = client.fetch_metadata(None, PATIENCE).unwrap();
    let found = metadata.topics().iter().filter(|found| found.name() == topic);
    found.flat_map(|found| found.partitions()).map(|partition| partition.id()).collect()
}

/// All that a `read_committed` consumer sees in a topic now. A missing topic is empty.
pub fn read_topic(brokers: &str, topic: &str) -> Vec<Record> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "tests")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("isolation.level", "read_committed")
        .set("fetch.wait.max.ms", "10")
        .set("fetch.queue.backoff.ms", "10")
        .create()
        .unwrap();
    let mut unread = partitions_of(&consumer, topic);
    let mut partitions = TopicPartitionList::new();
    for &partition in &unread {
        partitions.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
    }
    consumer.assign(&partitions).unwrap();
    let (mut records, started) = (Vec::new(), Instant::now());
    while !unread.is_empty() {
        assert!(started.elapsed() < PATIENCE, "{topic} was not read to its end");
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => records.push(Record::new(&message)),
            Some(Err(KafkaError::PartitionEOF(partition))) => drop(unread.remove(&partition)),
            Some(Err(_)) | None => {}
        }
    }
    records
}

impl Record {
    fn new(message: &BorrowedMessage) -> Self {
        let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().to_vec()).unwrap();
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: message.partition(),
            offset: message.offset(),
            key: text(message.key()),
            headers: headers.map(|header| (header.key.to_owned(), text(header.value))).collect(),
            value: message.payload().map(<[u8]>::to_vec),
        }
    }

    /// The structured form of its CloudEvent, from either mode of the binding.
    pub fn event(&self) -> Value {
        let value = self.value.as_ref().map(|value| serde_json::from_slice(value).unwrap());
        let content_type = self.headers.get("content-type");
        if content_type.is_some_and(|content_type| content_type.starts_with("application/cloudevents")) {
            return value.unwrap();
        }
        let attributes =
            self.headers.iter().filter_map(|(name, value)| Some((name.strip_prefix("ce_")?, value)));
        let attributes = attributes.chain(content_type.map(|content_type| ("datacontenttype", content_type)));
        let mut event: Map<_, _> =
            attributes.map(|(name, value)| (name.to_owned(), value.as_str().into())).collect();
        event.extend(value.map(|data| ("data".to_owned(), data)));
        event.into()
    }
}
