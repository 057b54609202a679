//! Reads records from the org again and journals them, wherever the stream has left a hole.
//!
//! Each topic has a [`Reader`] with three loops. `schedule` runs the stored [`job`]s, `repair` drains the
//! journal's queue of single records, and `watch` checks that the user can view a channel's objects.

mod bulk;
mod by_id;
mod check;
mod deletes;
mod job;
mod pass;
mod reader;
mod repair;
mod request;
mod schedule;
mod stored;
mod watch;

use std::sync::Arc;

use tokio::sync::{Semaphore, watch::Receiver};
use tokio_util::sync::CancellationToken;

pub use check::check;
pub use job::{Need, require};
pub use request::{Request, Scope, cancel, is_under_way};

use self::reader::Reader;
use crate::{
    config,
    health::Health,
    intake::Feed,
    journal::Journal,
    salesforce::{PubSub, rest::Rest},
};

/// How many pages of one org's jobs are read at a time, which bounds their memory.
const TURNS: usize = 3;

/// What the resyncs of one org share.
pub struct Resyncs {
    rest: Rest,
    pubsub: PubSub,
    journal: Journal,
    health: Health,
    config: Receiver<Arc<config::Org>>,
    turns: Semaphore,
}

impl Resyncs {
    pub fn new(
        config: Receiver<Arc<config::Org>>,
        pubsub: PubSub,
        journal: Journal,
        health: Health,
    ) -> Arc<Self> {
        let rest = Rest::new(pubsub.session().clone());
        Arc::new(Self { rest, pubsub, journal, health, config, turns: Semaphore::new(TURNS) })
    }

    /// Serves one topic. Stopping is safe at any point, since all progress is stored.
    pub async fn run(self: Arc<Self>, feed: Feed, stop: CancellationToken) {
        stop.run_until_cancelled(self.serve(feed)).await;
    }

    async fn serve(self: Arc<Self>, feed: Feed) {
        let topic = feed.topic().await;
        // An earlier task for this topic may have left commits in the queue.
        if !job::is_custom_event(&topic) && feed.hold().await.is_ok() {
            let reader = Arc::new(Reader::new(self, feed, topic));
            tokio::join!(schedule::run(&reader), repair::run(&reader), watch::run(&reader));
        }
    }

    fn settings(&self) -> config::Resync {
        self.config.borrow().resync
    }

    fn rest(&self) -> Rest {
        self.rest.leaving(self.settings().api_reserve)
    }
}
