//! The cursor that is committed with each transaction, in a compacted topic.

use std::time::{Duration, Instant};

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
};

use super::{
    Wanted,
    cluster::{Cluster, Listener, PATIENCE},
    producer::Producer,
    record::Record,
};
use crate::{destination::Obstacle, event::Fault};

/// Fixed, so that adding partitions to the topic loses no checkpoint.
const PARTITION: i32 = 0;

pub fn record<'a>(cluster: &'a Cluster, checkpoint: &'a [u8]) -> Record<'a> {
    Record {
        topic: &cluster.settings.checkpoint_topic,
        partition: Some(PARTITION),
        key: &cluster.transactional_id,
        value: Some(checkpoint.into()),
        headers: None,
    }
}

/// The last one committed. `producer` has already fenced the earlier writers.
pub fn read(cluster: &Cluster, producer: &Producer, wanted: Wanted) -> Result<Option<Vec<u8>>, Obstacle> {
    let topic = &cluster.settings.checkpoint_topic;
    let (first, end) =
        cluster.insist(wanted, |timeout| producer.client().fetch_watermarks(topic, PARTITION, timeout))?;
    if first == end {
        return Ok(None);
    }
    let consumer = consumer(cluster).map_err(|error| cluster.explain(&error))?;
    cluster.log_in(consumer.client())?;
    await_stable(cluster, &consumer, end, wanted)?;
    // Ours is nearly always among the last few, and the topic may be long between compactions.
    let mut window = 256_i64;
    loop {
        let start = first.max(end.saturating_sub(window));
        let found = last_from(cluster, &consumer, start, wanted).map_err(|error| cluster.explain(&error))?;
        if found.is_some() || start == first {
            return Ok(found.flatten());
        }
        window = window.saturating_mul(16);
    }
}

fn consumer(cluster: &Cluster) -> KafkaResult<BaseConsumer<Listener>> {
    // librdkafka wants a group's name, though the group is never joined.
    let mut config = cluster.client_config(&[("group.id", &cluster.transactional_id)]);
    config
        .set("isolation.level", "read_committed")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "earliest")
        .set("fetch.wait.max.ms", "20")
        .set("queued.max.messages.kbytes", "4096")
        .create_with_context(cluster.listener())
}

/// Another destination's open transaction hides all that was committed after it began.
fn await_stable(
    cluster: &Cluster,
    consumer: &BaseConsumer<Listener>,
    end: i64,
    wanted: Wanted,
) -> Result<(), Obstacle> {
    let (topic, started) = (&cluster.settings.checkpoint_topic, Instant::now());
    while started.elapsed() < PATIENCE && wanted() {
        let (_, stable) =
            cluster.insist(wanted, |timeout| consumer.fetch_watermarks(topic, PARTITION, timeout))?;
        if stable >= end {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Err(Obstacle::Down(Fault::new(
        "kafka.open_transaction",
        format!("another producer has left a transaction open on `{topic}`"),
        "The broker ends it when it times out, usually within a minute.",
    )))
}

/// The last value under our key. The inner `None` is a tombstone, by which an operator resets it.
fn last_from(
    cluster: &Cluster,
    consumer: &BaseConsumer<Listener>,
    start: i64,
    wanted: Wanted,
) -> KafkaResult<Option<Option<Vec<u8>>>> {
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(&cluster.settings.checkpoint_topic, PARTITION, Offset::Offset(start))?;
    consumer.assign(&partitions)?;
    let (mut found, mut heard) = (None, Instant::now());
    while heard.elapsed() < PATIENCE && wanted() {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => {
                heard = Instant::now();
                if message.key() == Some(cluster.transactional_id.as_bytes()) {
                    found = Some(message.payload().map(<[u8]>::to_vec));
                }
            }
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(found),
            Some(Err(error @ KafkaError::MessageConsumption(Code::TopicAuthorizationFailed))) => {
                return Err(error);
            }
            Some(Err(_)) | None => {}
        }
    }
    Err(KafkaError::MessageConsumption(Code::OperationTimedOut))
}
