//! Thin adapters: each encodes, sends, and says what became of every event.
//!
//! Batching, concurrency, order across batches, backoff and dead letters belong to `delivery`.

mod aws;
mod eventbridge;
mod kafka;
mod oauth;
mod stdout;
mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

pub use eventbridge::EventBridge;
pub use stdout::Stdout;

use crate::{
    config::{self, Adapter},
    event::{Answer, Event, Fault, Result},
};

/// The adapter for a destination. It connects to nothing until it is used.
pub fn build(name: &str, settings: &config::Destination) -> Result<Arc<dyn Destination>> {
    Ok(match &settings.adapter {
        Adapter::Kafka(kafka) => Arc::new(kafka::Kafka::new(name, kafka, &settings.share)?),
        Adapter::EventBridge(eventbridge) => Arc::new(EventBridge::new(eventbridge, None)),
        Adapter::Webhook(webhook) => Arc::new(webhook::Webhook::new(webhook)?),
        Adapter::Stdout => Arc::new(Stdout::new(std::io::stdout())),
    })
}

#[async_trait]
pub trait Destination: Send + Sync {
    fn limits(&self) -> Limits;

    /// Tries the connection and the settings without sending an event. Returns what it found.
    async fn check(&self) -> Result<String>;

    /// Sends a batch, and answers for each event in order. The future may be dropped at any time.
    ///
    /// An adapter that keeps order lets no event land unless those before it with the same key have
    /// landed or are rejected.
    async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome>;

    /// Why a send is taking so long, if the adapter knows.
    fn trouble(&self) -> Option<Fault> {
        None
    }

    /// Its exactly-once side, if it has one. Then only pings go through `send`.
    fn transactional(&self) -> Option<&dyn Transactional> {
        None
    }
}

#[async_trait]
pub trait Transactional: Send + Sync {
    /// Fences every earlier writer, and returns the checkpoint that was last committed.
    async fn recover(&self) -> Result<Option<Vec<u8>>, Outcome>;

    /// Commits all events and the checkpoint, or nothing.
    ///
    /// If any outcome is not `Delivered`, none is, and the blameless events are `Unsent`. After anything
    /// but rejections, the commit's fate is unknown until `recover` has been called again.
    async fn commit(&self, events: &[Arc<Event>], checkpoint: &[u8]) -> Vec<Outcome>;
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub batch_events: usize,
    /// Of `data`. A single event above this is still offered, alone.
    pub batch_bytes: usize,
    /// Batches under way at once.
    pub concurrency: usize,
    /// Whether events with the same key must arrive in order.
    pub ordered: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Delivered(Answer),
    /// Held back because of another event in the batch. It does not count as an attempt.
    Unsent,
    /// The destination is down or throttling, so the event is not to blame.
    Retry {
        after: Option<Duration>,
        cause: Fault,
    },
    /// The destination or the event may be to blame. `reply` is shown with a dead letter, and never logged.
    Failed {
        cause: Fault,
        reply: Option<String>,
    },
    /// This event can never fit.
    Rejected {
        cause: Fault,
        reply: Option<String>,
    },
    /// The destination is misconfigured.
    Blocked(Fault),
}

impl Outcome {
    /// What went wrong, if anything did.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Delivered(_) | Self::Unsent => None,
            Self::Retry { cause, .. }
            | Self::Failed { cause, .. }
            | Self::Rejected { cause, .. }
            | Self::Blocked(cause) => Some(cause),
        }
    }

    fn retry(cause: Fault) -> Self {
        Self::Retry { after: None, cause }
    }

    /// Whether later events with the same key may follow.
    fn is_settled(&self) -> bool {
        matches!(self, Self::Delivered(_) | Self::Rejected { .. })
    }
}

/// Why nothing can be sent just now, whatever the event.
#[derive(Debug, Clone)]
enum Obstacle {
    /// It may pass by itself.
    Down(Fault),
    Misconfigured(Fault),
}

impl From<Obstacle> for Outcome {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Down(cause) => Self::retry(cause),
            Obstacle::Misconfigured(cause) => Self::Blocked(cause),
        }
    }
}

impl Obstacle {
    fn fault(self) -> Fault {
        let (Self::Down(cause) | Self::Misconfigured(cause)) = self;
        cause
    }
}

/// Stands in for an adapter that could not be built, so that its events wait and its state says why.
pub fn unusable(fault: Fault) -> Arc<dyn Destination> {
    struct Unusable(Fault);

    #[async_trait]
    impl Destination for Unusable {
        fn limits(&self) -> Limits {
            Limits { batch_events: 1, batch_bytes: 0, concurrency: 1, ordered: true }
        }

        async fn check(&self) -> Result<String> {
            Err(self.0.clone())
        }

        async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome> {
            vec![Outcome::Blocked(self.0.clone()); events.len()]
        }
    }

    Arc::new(Unusable(fault))
}
