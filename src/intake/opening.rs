//! What comes before a subscription: the topic, its schema, and where to start.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Intake, Lessons,
    position::{Position, Tracker},
    schemas::Schemas,
    stream::Stream,
    versions::Versions,
};
use crate::{
    config::{self, OnLostPosition, TopicStart},
    event::{Notice, Time, Topic},
    journal::Commit,
    proto::TopicInfo,
    resync::{self, Need},
    salesforce::{
        Policy, PubSub, Refusal,
        decode::{Decoder, Schema},
    },
};

/// A `latest` subscription can miss what is published in its first seconds.
const LATEST_TAKES_HOLD: Duration = Duration::from_secs(30);

impl Intake {
    /// Does all that must be durable before a subscription.
    pub(super) async fn open(&self, lessons: &Lessons) -> Result<Stream<'_>, Refusal> {
        let (config, session) = (self.feed.config(), self.pubsub.session());
        if !config.keep_records {
            self.note_keeping_off().await?;
        }
        let (info, schema) = describe(&self.pubsub, config).await?;
        let name = spelling(&config.name, &info, schema.as_deref());
        let topic = Topic::new(&self.org, &session.token().await?.org_id, &name);

        let _pass = self.pass().await;
        // An earlier stream may have left commits in the queue.
        self.journal.commit(Commit::default()).await?;
        if !config.keep_records {
            // They are about to miss changes, so they must not be patched if keeping is turned on again.
            self.journal.stop_keeping(&self.org, &topic.name).await?;
        }
        let mut stored = self.journal.get::<Position>(&self.org, &topic.key()).await?;
        let mut versions = Versions::load(&self.journal, &topic).await?;
        let (mut commit, now) = (Commit::default(), session.now());
        if let Some(schema) = &schema {
            versions.adopt(&mut commit, schema, now);
            if let Some(fault) = versions.mistaken_field(config) {
                return Err(Policy::Blocked.because(fault));
            }
        }
        if config.keep_records {
            self.note_keeping_on(&mut commit, &topic, now).await?;
        }
        let is_rejected =
            lessons.failure.as_ref().is_some_and(|failure| failure.policy == Policy::LostPosition);
        stored.iter_mut().for_each(|stored| stored.follow_clock(session.now(), Time::now()));
        let (mut position, need) = match stored {
            None => (self.begin(&mut commit, &topic, now), None),
            Some(lost) if lost.has_lapsed(now) || (is_rejected && lost.is_placed()) => {
                self.recover(&mut commit, &topic, &lost, now)
            }
            Some(position) => (position, None),
        };
        position.follow_clock(session.now(), Time::now());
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
        let config = self.feed.config();
        let position = lost.recovery(config, self.config.borrow().resync.overlap, now);
        let is_latest = config.on_lost_position == OnLostPosition::Latest;
        let to = if is_latest { now + LATEST_TAKES_HOLD } else { now };
        let need = Need::LostPosition { from: lost.time.min(now), to };
        // Each `latest` stream that is refused widens the window. One notice should cover them all.
        if is_latest && !lost.is_placed() {
            return (position, Some(need));
        }
        tracing::warn!(from = %lost.time, %to, "{} has lost its position", topic.name);
        self.part.update(|facts| facts.lost_positions += 1);
        resync::require(commit, topic, need);
        (position, None)
    }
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
