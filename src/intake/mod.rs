//! Moves one topic's events from Salesforce into the journal.
//!
//! Three stages overlap: [`pump`] reads the stream and grants credit, [`stream`] decodes, and the journal's
//! writer commits. This file runs them, and decides what follows when a stream ends.

mod feed;
mod keeping;
mod opening;
mod position;
mod pump;
mod schemas;
mod stream;
mod versions;
mod waits;

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    select,
    sync::{mpsc, watch},
    time::{Instant, sleep},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use feed::{Feed, Flow};
pub use opening::describe;
pub use versions::{Versions, missing_field};

use self::{
    position::Position,
    pump::{FULL_WINDOW, Pump},
    stream::{Queued, Stream},
};
use crate::{
    allocation::Allocation,
    config,
    event::{Backoff, Fault, Result, topic_key},
    health::{Health, Part, State, TopicFacts},
    journal::Journal,
    salesforce::{Policy, PubSub, Refusal},
};

/// How long events that have arrived may take to reach the journal once intake is told to stop.
const DRAIN: Duration = Duration::from_secs(2);
/// A stream that lasted this long was healthy, so the next failure starts with a short wait.
const HEALTHY_AFTER: Duration = Duration::from_mins(1);

pub struct Intake {
    org: String,
    config: watch::Receiver<Arc<config::Org>>,
    pubsub: PubSub,
    allocation: Allocation,
    feed: Feed,
    journal: Journal,
    part: Part<TopicFacts>,
    /// The position as it is on disk.
    stored: Mutex<Option<Position>>,
}

/// What one attempt learns for the next.
struct Lessons {
    window: usize,
    failure: Option<Refusal>,
}

impl Intake {
    pub fn new(
        org: &str,
        config: watch::Receiver<Arc<config::Org>>,
        pubsub: PubSub,
        allocation: Allocation,
        feed: Feed,
        health: &Health,
    ) -> Self {
        let facts =
            TopicFacts { org: org.to_owned(), topic: feed.config().name.clone(), ..TopicFacts::default() };
        let part = health.topics.add(State::Connecting, facts);
        let journal = feed.journal().clone();
        Self {
            org: org.to_owned(),
            config,
            pubsub,
            allocation,
            journal,
            feed,
            part,
            stored: Mutex::default(),
        }
    }

    pub async fn run(self, stop: CancellationToken) {
        let deadline = async {
            stop.cancelled().await;
            sleep(DRAIN).await;
        };
        select! {
            () = self.keep_streaming(&stop) => {}
            () = self.keep_showing_position_age() => {}
            () = deadline => {}
        }
    }

    async fn keep_streaming(&self, stop: &CancellationToken) {
        let mut waits = Backoff::new(Duration::from_millis(100), Duration::from_mins(5));
        let mut lessons = Lessons { window: FULL_WINDOW, failure: None };
        while let Some(opened) = stop.run_until_cancelled(self.open(&lessons)).await {
            let (began, before) = (Instant::now(), self.stored.lock().clone());
            let mut ended = match opened {
                Ok(stream) => self.follow(stream, &lessons, stop).await,
                Err(refusal) => Err(refusal),
            };
            let after = self.stored.lock().clone();
            self.feed.set_flow(after.as_ref().map_or(Flow::Unplaced, Position::resting_flow));
            if after != before || began.elapsed() >= HEALTHY_AFTER {
                waits.reset();
            } else {
                ended = ended.and(Err(ended_at_once()));
            }
            let policy = ended.as_ref().err().map_or(Policy::Retry, |refusal| refusal.policy);
            match &ended {
                _ if stop.is_cancelled() => return,
                Ok(()) => self.part.set(State::Connecting),
                Err(refusal) => self.part.trouble(policy.state(), refusal.fault.clone()),
            }
            if policy == Policy::AskForLess {
                lessons.window = lessons.window.div_ceil(2);
            } else if began.elapsed() >= HEALTHY_AFTER {
                lessons.window = FULL_WINDOW;
            }
            lessons.failure = ended.err();
            let wait = policy.wait(waits.next_wait());
            stop.run_until_cancelled(self.pubsub.session().pause(wait)).await;
        }
    }

    /// Returns when the stream has ended and all that it brought is durable.
    async fn follow(
        &self,
        mut stream: Stream<'_>,
        lessons: &Lessons,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let (start, window) = (stream.tracker.position.start(), lessons.window);
        let subscription = self.pubsub.subscribe(&self.feed.config().name, start, window).await?;
        let (arrivals, arrived) = mpsc::unbounded_channel();
        let pump = Pump {
            subscription,
            session: self.pubsub.session().clone(),
            window,
            silence_timeout: self.config.borrow().silence_timeout,
            accept_after: Duration::from_secs(if lessons.failure.is_some() { 5 } else { 1 }),
            arrivals,
        };
        let pump = AbortOnDropHandle::new(tokio::spawn(pump.run(stop.clone())));
        let (queued, queue) = mpsc::unbounded_channel();
        tokio::try_join!(stream.run(arrived, queued).map(Ok), self.confirm(queue))?;
        pump.await.expect("the pump neither panics nor is aborted")
    }

    async fn confirm(&self, mut queue: mpsc::UnboundedReceiver<Queued>) -> Result<()> {
        while let Some(Queued { committed, received, position, flow }) = queue.recv().await {
            let duplicates = committed.await?.duplicates;
            self.part.update(|facts| {
                facts.received += received;
                facts.duplicates += duplicates;
            });
            *self.stored.lock() = Some(position);
            self.show_position_age();
            self.feed.set_flow(flow);
        }
        Ok(())
    }

    /// The age matters most while Salesforce cannot be reached, so this does not wait for a stream.
    async fn keep_showing_position_age(&self) {
        let key = topic_key(&self.feed.config().name);
        if let Ok(Some(position)) = self.journal.get(&self.org, &key).await {
            self.stored.lock().get_or_insert(position);
        }
        loop {
            self.show_position_age();
            sleep(Duration::from_secs(1)).await;
        }
    }

    fn show_position_age(&self) {
        let time = self.stored.lock().as_ref().filter(|stored| stored.is_placed()).map(|stored| stored.time);
        let age = time.map(|time| self.pubsub.session().now().since(time).as_secs());
        self.part.update(|facts| facts.position_age_seconds = age);
    }
}

fn ended_at_once() -> Refusal {
    Policy::Retry.because(Fault::new(
        "intake.stream_ended",
        "The stream ended soon after it was opened, without an error or anything new",
        "The relay subscribes again. If this lasts, look for a proxy that cuts long-lived connections.",
    ))
}
