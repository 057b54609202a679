//! What other parts can see of a topic's intake, and how they can hold it.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use crate::{
    config,
    event::{Result, Topic},
    journal::{Commit, Journal},
};

/// How far the journal is behind a topic's stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// There is no replay ID to resume from, and the stream has not answered yet.
    Unplaced,
    /// There is a position, but the stream is closed or has not answered yet.
    Quiet,
    /// The stream is answering with a backlog.
    Behind,
    CaughtUp,
}

/// One configured topic. Clones share it.
#[derive(Clone)]
pub struct Feed(Arc<Shared>);

struct Shared {
    config: config::Topic,
    journal: Journal,
    topic: watch::Sender<Option<Topic>>,
    flow: watch::Sender<Flow>,
    gate: Arc<Mutex<()>>,
}

impl Feed {
    pub fn new(config: config::Topic, journal: Journal) -> Self {
        let (topic, flow) = (watch::Sender::new(None), watch::Sender::new(Flow::Unplaced));
        Self(Arc::new(Shared { config, journal, topic, flow, gate: Arc::default() }))
    }

    pub fn config(&self) -> &config::Topic {
        &self.0.config
    }

    /// Waits until Salesforce has confirmed the topic, in the org that the journal knows.
    pub async fn topic(&self) -> Topic {
        let mut topic = self.0.topic.subscribe();
        let known = topic.wait_for(Option::is_some).await.expect("we hold the sender");
        known.clone().expect("it was waited for")
    }

    pub fn flow(&self) -> watch::Receiver<Flow> {
        self.0.flow.subscribe()
    }

    /// Returns once all that intake has submitted is durable. It submits no more until the guard is dropped.
    pub async fn hold(&self) -> Result<OwnedMutexGuard<()>> {
        let guard = self.pass().await;
        self.0.journal.commit(Commit::default()).await?;
        Ok(guard)
    }

    pub(super) fn journal(&self) -> &Journal {
        &self.0.journal
    }

    pub(super) async fn pass(&self) -> OwnedMutexGuard<()> {
        self.0.gate.clone().lock_owned().await
    }

    pub(super) fn confirm(&self, topic: &Topic) {
        self.0.topic.send_replace(Some(topic.clone()));
    }

    pub(super) fn set_flow(&self, flow: Flow) {
        self.0.flow.send_if_modified(|present| std::mem::replace(present, flow) != flow);
    }
}
