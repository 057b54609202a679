//! What all destinations have in common.

use std::time::Duration;

use schemars::JsonSchema;

use super::{
    EventBridge, Kafka, Records, Secret, Share, Webhook,
    reader::{Setting, Table},
};

/// Somewhere to send events.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Destination {
    #[schemars(flatten)]
    pub adapter: Adapter,
    #[schemars(flatten)]
    pub share: Share,
    /// Where a new destination begins.
    #[schemars(default)]
    pub start: DestinationStart,
    /// How long one event may fail, while the destination is up, before it becomes a dead letter.
    #[schemars(with = "Option<String>", extend("default" = "15m"))]
    pub give_up_after: Duration,
    /// What becomes of its backlog when the journal is full.
    #[schemars(default)]
    pub when_full: WhenFull,
    /// Who answers for it, such as a team or an address.
    pub owner: Option<String>,
    /// Publishes a platform event to the org for each delivery and dead letter.
    #[schemars(default, schema_with = "super::schema::receipts")]
    pub receipts: Option<Receipts>,
    /// Opens the partner portal, for this destination alone.
    pub portal_token: Option<Secret>,
}

#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum Adapter {
    Kafka(Kafka),
    EventBridge(EventBridge),
    Webhook(Webhook),
    /// One structured CloudEvent a line.
    #[schemars(with = "super::schema::NoSettings")]
    Stdout,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum DestinationStart {
    /// Only what is journaled from now on.
    #[default]
    Head,
    /// All that the journal holds.
    Earliest,
    /// Every record as it is now, then the changes.
    Snapshot,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum WhenFull {
    /// Keeps the backlog, and makes intake wait.
    #[default]
    Wait,
    /// Drops the backlog, with a loss notice, and keeps the rest flowing.
    Shed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receipts {
    /// The platform event to publish.
    pub topic: String,
}

impl Destination {
    /// Whether it gets each record alone, and tombstones, in place of changes.
    pub fn wants_whole_records(&self) -> bool {
        matches!(&self.adapter, Adapter::Kafka(kafka) if kafka.records == Records::Whole)
    }

    /// `among` is how many destinations there are.
    pub(super) fn read(destination: &Table, among: usize) -> Self {
        use DestinationStart::{Earliest, Head, Snapshot};
        let starts = [("head", Head), ("earliest", Earliest), ("snapshot", Snapshot)];
        let when_full = [("wait", WhenFull::Wait), ("shed", WhenFull::Shed)];
        Self {
            adapter: Adapter::read(destination, among),
            share: Share::read(destination),
            start: destination.get("start").choice(&starts).unwrap_or_default(),
            give_up_after: destination.get("give_up_after").duration().unwrap_or(Duration::from_mins(15)),
            when_full: destination.get("when_full").choice(&when_full).unwrap_or_default(),
            owner: destination.get("owner").text(),
            receipts: Receipts::read(&destination.get("receipts")),
            portal_token: destination.get("portal_token").secret(),
        }
    }
}

impl Adapter {
    /// Its key in the configuration.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Kafka(_) => "kafka",
            Self::EventBridge(_) => "eventbridge",
            Self::Webhook(_) => "webhook",
            Self::Stdout => "stdout",
        }
    }

    /// Where it sends, without any secret.
    pub fn target(&self) -> String {
        match self {
            Self::Kafka(kafka) => format!("{} on {}", kafka.topic, kafka.brokers.join(", ")),
            Self::EventBridge(eventbridge) => eventbridge.bus.clone(),
            Self::Webhook(webhook) => webhook.url.to_string(),
            Self::Stdout => "standard output".to_owned(),
        }
    }

    fn read(destination: &Table, among: usize) -> Self {
        match destination.one_of(&["kafka", "eventbridge", "webhook", "stdout"]) {
            Some(("kafka", setting)) => Self::Kafka(setting.table(Kafka::read)),
            Some(("eventbridge", setting)) => Self::EventBridge(setting.table(EventBridge::read)),
            Some(("webhook", setting)) => {
                Self::Webhook(setting.table(|webhook| Webhook::read(webhook, among)))
            }
            Some((_, setting)) => setting.table(|_| Self::Stdout),
            None => Self::Stdout,
        }
    }
}

impl Receipts {
    pub const DEFAULT_TOPIC: &str = "/event/Sfrelay_Receipt__e";

    fn read(receipts: &Setting) -> Option<Self> {
        let topic = if receipts.is_table() {
            receipts.table(|receipts| receipts.get("topic").topic_name())
        } else {
            receipts.flag()?.then_some(None)?
        };
        let topic = topic.unwrap_or_else(|| Self::DEFAULT_TOPIC.to_owned());
        if !topic.to_ascii_lowercase().ends_with("__e") {
            receipts.problem(format!("`{topic}` is not a custom platform event, whose name ends in __e"));
        }
        Some(Self { topic })
    }
}
