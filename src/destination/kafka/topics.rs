//! Finds each event's topic, and makes sure that it exists and suits the event.

use std::{collections::HashMap, rc::Rc};

use futures::executor::block_on;
use rdkafka::{
    admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
};

use super::{
    Wanted,
    cluster::{Cluster, Listener, PATIENCE},
    producer::Producer,
};
use crate::{
    config::Records,
    destination::Obstacle,
    event::{Class, Fault, Kind},
};

/// Topics that are known to be fit, by org and then by event name.
#[derive(Default)]
pub struct Routes(HashMap<String, HashMap<String, Rc<str>>>);

/// What a topic's `cleanup.policy` must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Cleanup {
    Any,
    /// Compaction would keep only each record's last patch.
    NeverCompact,
    /// Created compacted, though an existing topic may do as it likes.
    PreferCompact,
    /// Age must not remove a key's last value.
    OnlyCompact,
}

impl Routes {
    pub fn topic(
        &mut self,
        cluster: &Cluster,
        producer: &Producer,
        class: &Class,
        wanted: Wanted,
    ) -> Result<Rc<str>, Obstacle> {
        let org = if class.topic.org.is_empty() { &cluster.ping_org } else { &class.topic.org };
        if let Some(topic) = self.0.get(org).and_then(|topics| topics.get(&class.name)) {
            return Ok(topic.clone());
        }
        let cleanup = match (&class.kind, cluster.settings.records) {
            (Kind::Change { .. }, Records::Changes) => Cleanup::NeverCompact,
            (Kind::Change { .. }, Records::Whole) => Cleanup::PreferCompact,
            (Kind::Platform | Kind::Notice, _) => Cleanup::Any,
        };
        let topic = Rc::<str>::from(cluster.settings.topic_for(org, &class.name));
        prepare(cluster, producer, &topic, cleanup, wanted)?;
        self.0.entry(org.clone()).or_default().insert(class.name.clone(), topic.clone());
        Ok(topic)
    }
}

pub fn prepare(
    cluster: &Cluster,
    producer: &Producer,
    topic: &str,
    cleanup: Cleanup,
    wanted: Wanted,
) -> Result<(), Obstacle> {
    let look = |timeout| {
        let metadata = producer.client().fetch_metadata(Some(topic), timeout)?;
        match metadata.topics().first().and_then(|topic| topic.error()) {
            Some(error) => Err(KafkaError::MetadataFetch(error.into())),
            None => Ok(()),
        }
    };
    let exists = cluster.insist(wanted, |timeout| match look(timeout) {
        Err(KafkaError::MetadataFetch(Code::UnknownTopicOrPartition)) => Ok(false),
        seen => seen.map(|()| true),
    })?;
    if !exists {
        let is_ours = create(cluster, topic, cleanup)?;
        // Brokers hear of a new topic a moment later.
        cluster.insist(wanted, look)?;
        if is_ours {
            return Ok(());
        }
    }
    check_cleanup(cluster, topic, cleanup)
}

/// Returns whether it was we who created it.
fn create(cluster: &Cluster, topic: &str, cleanup: Cleanup) -> Result<bool, Obstacle> {
    let is_compacted = matches!(cleanup, Cleanup::PreferCompact | Cleanup::OnlyCompact);
    let policy = if is_compacted { "compact" } else { "delete" };
    let missing = |why: &str| {
        let remedy = format!("Create it with cleanup.policy={policy}, or let the relay create topics.");
        Obstacle::Misconfigured(Fault::new(
            "kafka.no_topic",
            format!("the topic `{topic}` does not exist, and {why}"),
            remedy,
        ))
    };
    let settings = &cluster.settings;
    if !settings.create_topics {
        return Err(missing("`create_topics` is off"));
    }
    let admin = admin(cluster)?;
    let or_default = |number: Option<u32>| number.map_or(-1, u32::cast_signed);
    let partitions = if cleanup == Cleanup::OnlyCompact { 1 } else { or_default(settings.partitions) };
    let replicas = TopicReplication::Fixed(or_default(settings.replication_factor));
    let new = NewTopic::new(topic, partitions, replicas).set("cleanup.policy", policy);
    let results = answer(cluster, admin.create_topics([&new], &options()))?;
    match results.into_iter().next() {
        Some(Ok(_)) => {
            tracing::info!(topic, cleanup = policy, "created a Kafka topic");
            Ok(true)
        }
        None | Some(Err((_, Code::TopicAlreadyExists))) => Ok(false),
        Some(Err((
            _,
            code @ (Code::RequestTimedOut | Code::NotController | Code::ThrottlingQuotaExceeded),
        ))) => Err(cluster.explain(&KafkaError::AdminOp(code))),
        Some(Err((_, code))) => Err(missing(&format!("Kafka would not create it: {code}"))),
    }
}

fn check_cleanup(cluster: &Cluster, topic: &str, cleanup: Cleanup) -> Result<(), Obstacle> {
    if matches!(cleanup, Cleanup::Any | Cleanup::PreferCompact) {
        return Ok(());
    }
    let Some(policy) = cleanup_policy(cluster, topic)? else {
        tracing::warn!(
            topic,
            "cannot read the Kafka topic's cleanup.policy, so cannot tell whether it is compacted"
        );
        return Ok(());
    };
    let fault = match cleanup {
        Cleanup::NeverCompact if policy.contains("compact") => Fault::new(
            "kafka.compacted",
            format!(
                "the topic `{topic}` is compacted, and would keep only each record's last partial update"
            ),
            "Set `records: whole`, with `keep_records` on the Salesforce topic, or use a topic with cleanup.policy=delete.",
        ),
        Cleanup::OnlyCompact if policy.contains("delete") => Fault::new(
            "kafka.checkpoint_topic",
            format!("the topic `{topic}` has cleanup.policy={policy}, so its checkpoints would expire"),
            "Set its cleanup.policy to compact, or name another `checkpoint_topic`.",
        ),
        _ => return Ok(()),
    };
    Err(Obstacle::Misconfigured(fault))
}

/// `None` without the permission to see it.
fn cleanup_policy(cluster: &Cluster, topic: &str) -> Result<Option<String>, Obstacle> {
    let admin = admin(cluster)?;
    let resources = answer(cluster, admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options()))?;
    Ok(resources.iter().flatten().find_map(|resource| resource.get("cleanup.policy")?.value.clone()))
}

fn admin(cluster: &Cluster) -> Result<AdminClient<Listener>, Obstacle> {
    let admin = cluster.client_config(&[]).create_with_context(cluster.listener());
    let admin: AdminClient<_> = admin.map_err(|error| cluster.explain(&error))?;
    cluster.log_in(admin.inner())?;
    Ok(admin)
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

fn answer<T>(cluster: &Cluster, request: impl Future<Output = KafkaResult<T>>) -> Result<T, Obstacle> {
    block_on(request).map_err(|error| cluster.explain(&error))
}
