//! Moves one topic's events from Salesforce into the journal.
//!
//! Three stages overlap: [`pump`] reads the stream and grants credit, [`stream`] decodes, and the journal's
//! writer commits. This file opens streams, and decides what follows when one ends.

mod feed;
mod position;
mod pump;
mod schemas;
mod stream;
mod versions;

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
pub use versions::missing_field;

use self::{
    position::{Position, Tracker},
    pump::{FULL_WINDOW, Pump},
    schemas::Schemas,
    stream::{Queued, Stream},
    versions::Versions,
};
use crate::{
    allocation::Allocation,
    config::{self, OnLostPosition, TopicStart},
    event::{Fault, Notice, Result, Time, Topic, backoff, topic_key},
    health::{Health, Part, State, TopicFacts},
    journal::{Commit, Journal},
    proto::TopicInfo,
    resync::{self, Need},
    salesforce::{
        Policy, PubSub, Refusal,
        decode::{Decoder, Schema},
    },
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
        let fresh_waits = || backoff(Duration::from_millis(100), Duration::from_mins(5));
        let mut waits = fresh_waits();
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
                waits = fresh_waits();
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
            }
            lessons.failure = ended.err();
            let wait = policy.wait(waits.next().unwrap_or_default());
            stop.run_until_cancelled(self.pubsub.session().pause(wait)).await;
        }
    }

    /// Does all that must be durable before a subscription.
    async fn open(&self, lessons: &Lessons) -> Result<Stream<'_>, Refusal> {
        let (config, session) = (self.feed.config(), self.pubsub.session());
        let (info, schema) = describe(&self.pubsub, config).await?;
        let name = spelling(&config.name, &info, schema.as_deref());
        let topic = Topic::new(&self.org, &session.token().await?.org_id, &name);

        // An earlier stream may have left commits in the queue.
        let _hold = self.feed.hold().await?;
        let stored = self.journal.get::<Position>(&self.org, &topic.key()).await?;
        let mut versions = Versions::load(&self.journal, &topic).await?;
        let (mut commit, now) = (Commit::default(), session.now());
        if let Some(schema) = &schema {
            versions.adopt(&mut commit, schema, now);
            if let Some(fault) = versions.mistaken_field(config) {
                return Err(Policy::Blocked.because(fault));
            }
        }
        let is_rejected =
            lessons.failure.as_ref().is_some_and(|failure| failure.policy == Policy::LostPosition);
        let (position, need) = match stored {
            None => (self.begin(&mut commit, &topic, now), None),
            Some(lost) if lost.has_lapsed(now) || (is_rejected && lost.is_placed()) => {
                self.recover(&mut commit, &topic, &lost, now)
            }
            Some(position) => (position, None),
        };
        self.feed.set_flow(position.resting_flow());
        if need.is_none() {
            commit.put(&self.org, &topic.key(), &position);
            *self.stored.lock() = Some(position.clone());
        }
        self.journal.commit(commit).await?;
        self.feed.confirm(&topic);

        let (meter, patience) = (self.allocation.meter().await?, self.config.borrow().silence_timeout);
        Ok(Stream {
            intake: self,
            meter,
            decoder: Decoder::new(topic.clone(), config.key.clone(), config.dedupe_by.clone()),
            schemas: Schemas::new(self.pubsub.clone(), &config.name, patience),
            tracker: Tracker::new(position),
            is_suspect: lessons.failure.as_ref().is_some_and(Refusal::is_silence),
            warning: versions.missing_field(config),
            schema_checked: Instant::now(),
            topic,
            versions,
            need,
        })
    }

    fn begin(&self, commit: &mut Commit, topic: &Topic, now: Time) -> Position {
        let start = self.feed.config().start;
        let position = Position::first(start, now);
        commit.append(Notice::Started { from: position.time }.about(topic));
        match start {
            TopicStart::Latest | TopicStart::Earliest => {}
            TopicStart::Snapshot => resync::require(commit, topic, Need::Snapshot { to: None }),
            TopicStart::Since(_) => resync::require(commit, topic, Need::Since(position.time)),
        }
        position
    }

    /// Also returns the need, if it is to be stored only when the new stream answers.
    fn recover(
        &self,
        commit: &mut Commit,
        topic: &Topic,
        lost: &Position,
        now: Time,
    ) -> (Position, Option<Need>) {
        let choice = self.feed.config().on_lost_position;
        let position = lost.recovery(choice, self.config.borrow().resync.overlap, now);
        let need = Need::LostPosition { from: lost.time, to: now };
        // Each `latest` stream that is refused widens the window. One notice should cover them all.
        if choice == OnLostPosition::Latest && !lost.is_placed() {
            return (position, Some(need));
        }
        tracing::warn!(from = %lost.time, to = %now, "{} has lost its position", topic.name);
        self.part.update(|facts| facts.lost_positions += 1);
        resync::require(commit, topic, need);
        (position, None)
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

/// The topic, with its current schema if it has one that can be used. Spends no deliveries.
pub async fn describe(
    pubsub: &PubSub,
    topic: &config::Topic,
) -> Result<(TopicInfo, Option<Arc<Schema>>), Refusal> {
    let info = pubsub.topic(&topic.name).await?;
    if topic.is_channel() || info.schema_id.is_empty() {
        return Ok((info, None));
    }
    match pubsub.schema(&info.schema_id).await {
        Ok(schema) => Ok((info, Some(schema))),
        Err(refusal) if refusal.is_schema_unusable() => Ok((info, None)),
        Err(refusal) => Err(refusal),
    }
}

/// The topic's name as Salesforce spells it.
fn spelling(configured: &str, info: &TopicInfo, schema: Option<&Schema>) -> String {
    let folder = configured.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut spellings =
        schema.map(|schema| format!("{folder}/{}", schema.name)).into_iter().chain([info.topic_name.clone()]);
    spellings.find(|name| name.eq_ignore_ascii_case(configured)).unwrap_or_else(|| configured.to_owned())
}
