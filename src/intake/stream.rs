//! Turns one stream's responses into commits.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};
use tokio::{sync::mpsc, time::Instant};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    Flow, Intake,
    position::{Position, Tracker},
    pump::{Arrival, Response},
    schemas::Schemas,
    versions::Versions,
};
use crate::{
    allocation::{Meter, Spent},
    event::{Fault, Notice, ReplayId, Result, Time, Topic},
    health::State,
    journal::{Commit, Committed, Entry},
    proto::{ConsumerEvent, ProducerEvent},
    resync::{self, Need},
    salesforce::decode::{Decoded, Decoder, Schema},
};

/// Small responses that are waiting share a commit, up to this many events.
const COMMIT_EVENTS: usize = 100;
/// An event this young shows that the stream has no backlog.
const FRESH: Duration = Duration::from_mins(1);
/// How often an outdated schema makes us ask whether it has become the current one again.
const SCHEMA_RECHECK: Duration = Duration::from_secs(10);

/// Work that the journal has queued, and what holds once it is durable.
pub struct Queued {
    pub committed: BoxFuture<'static, Result<Committed>>,
    pub received: u64,
    pub position: Position,
    pub flow: Flow,
}

pub struct Stream<'a> {
    pub intake: &'a Intake,
    pub meter: &'a Meter,
    pub topic: Topic,
    pub decoder: Decoder,
    pub schemas: Schemas,
    pub versions: Versions,
    pub tracker: Tracker,
    /// What to store with the first response, which shows that the stream is open.
    pub need: Option<Need>,
    /// Whether only a response proves that the stream works.
    pub is_suspect: bool,
    /// A problem that does not stop the stream.
    pub warning: Option<Fault>,
    pub schema_checked: Instant,
}

impl Stream<'_> {
    /// Runs until the pump has ended and all that it passed on is queued.
    pub async fn run(
        &mut self,
        mut arrivals: mpsc::UnboundedReceiver<Arrival>,
        queued: mpsc::UnboundedSender<Queued>,
    ) {
        while let Some(first) = arrivals.recv().await {
            let (mut commit, mut shares, mut received, mut flow) = (Commit::default(), Vec::new(), 0, None);
            self.tracker.position.follow_clock(self.intake.pubsub.session().now(), Time::now());
            let mut next = Some(first);
            while let Some(arrival) = next {
                match arrival {
                    Arrival::Accepted => {}
                    Arrival::Lull => flow = Some(Flow::CaughtUp),
                    Arrival::Response(Response { body, received: now, share }) => {
                        self.is_suspect = false;
                        received += body.events.len();
                        shares.push(share);
                        flow = Some(match body.events.is_empty() {
                            true => self.keepalive(ReplayId(body.latest_replay_id), now),
                            false => self.events(&mut commit, body.events, now).await,
                        });
                    }
                }
                next = (received < COMMIT_EVENTS).then(|| arrivals.try_recv().ok()).flatten();
            }
            if let Some(flow) = flow {
                let committed = match shares.is_empty() {
                    true => std::future::ready(Ok(Committed::default())).boxed(),
                    false => self.submit(commit).await,
                };
                let position = self.tracker.position.clone();
                queued.send(Queued { committed, received: received as u64, position, flow }).ok();
            }
            if !self.is_suspect {
                self.intake.part.report(State::Streaming, self.warning.clone());
            }
        }
    }

    fn keepalive(&mut self, replay_id: ReplayId, now: Time) -> Flow {
        self.tracker.keepalive(replay_id, now);
        Flow::CaughtUp
    }

    async fn events(&mut self, commit: &mut Commit, events: Vec<ConsumerEvent>, now: Time) -> Flow {
        self.meter.add(commit, Spent::Deliveries { topic: self.topic.name.clone() }, events.len(), now);
        let mut newest = None;
        let mut reviewed = None;
        for ConsumerEvent { event, replay_id } in events {
            // A copy, or each event in memory would hold on to its whole response.
            let (event, replay_id) = (event.unwrap_or_default(), ReplayId(replay_id.to_vec().into()));
            let fetched = match self.schemas.get(&event.schema_id) {
                Some(fetched) => fetched.clone(),
                None => self.schemas.fetch(&event.schema_id, &self.intake.part).await.clone(),
            };
            if let Ok(schema) = &fetched
                && reviewed.as_ref() != Some(&schema.id)
            {
                self.review(commit, schema, now).await;
                reviewed = Some(schema.id.clone());
            }
            let decoded = fetched.and_then(|schema| {
                self.decoder.decode(&schema, &event, &replay_id).map_err(|e| e.to_string())
            });
            newest = decoded.as_ref().ok().map(Decoded::time);
            let causes_resync = matches!(decoded, Ok(Decoded::Unnamed { .. }) | Err(_))
                && self.intake.feed.config().is_change();
            if self.tracker.event(&replay_id, newest, now)
                && (!causes_resync || self.tracker.position.note_cause(identity(&event, &replay_id)))
            {
                match decoded {
                    Ok(decoded) => self.add(commit, decoded),
                    Err(reason) => self.add_undecodable(commit, event, &replay_id, reason),
                }
            }
        }
        if newest.is_some_and(|time| now.since(time) < FRESH) { Flow::CaughtUp } else { Flow::Behind }
    }

    /// Stores the version that an event uses, ahead of the event.
    async fn review(&mut self, commit: &mut Commit, schema: &Schema, now: Time) {
        if !self.versions.is_known(schema) {
            // If the journal has failed, the commit will say so.
            self.versions.refresh(&self.intake.journal).await.ok();
        }
        if self.versions.is_current(schema) {
            return;
        }
        let (config, is_new) = (self.intake.feed.config(), !self.versions.is_known(schema));
        if config.is_channel() {
            if is_new {
                self.versions.adopt(commit, schema, now);
            }
        } else if is_new || self.schema_checked.elapsed() >= SCHEMA_RECHECK {
            self.schema_checked = Instant::now();
            // If this fails, the next such event or the next stream asks again.
            if let Ok((_, Some(current))) = super::describe(&self.intake.pubsub, config).await {
                self.versions.adopt(commit, &current, now);
            }
            self.versions.remember(commit, schema, now);
        }
        self.warning = self.versions.missing_field(config);
    }

    fn add(&self, commit: &mut Commit, decoded: Decoded) {
        match decoded {
            Decoded::Event { event, business_key } => {
                commit.append(Entry { alias: business_key, ..event.into() });
            }
            Decoded::Changes { events, incomplete, was_deleted } => {
                let keep = self.intake.feed.config().keep_records;
                for event in events {
                    commit.append(Entry { incomplete, was_deleted, keep, ..event.into() });
                }
            }
            Decoded::Unnamed { entity, time, overflow } => {
                resync::require(commit, &self.topic, Need::Entity { entity, at: time, overflow });
            }
        }
    }

    fn add_undecodable(
        &self,
        commit: &mut Commit,
        event: ProducerEvent,
        replay_id: &ReplayId,
        reason: String,
    ) {
        let ProducerEvent { id, schema_id, payload } = event;
        // A replay ID alone is not unique.
        let event_id = if id.is_empty() { format!("{replay_id}-{:x}", xxh3_64(&payload)) } else { id };
        tracing::warn!(event_id, schema_id, "An event cannot be decoded, and is kept raw: {reason}");
        self.intake.part.update(|facts| facts.undecodable += 1);
        // So that a repeat is announced once, and `trace` finds the notice by the event's ID.
        let alias = Some(event_id.clone());
        let mut notice = Notice::Undecodable { event_id, schema_id, reason }.about(&self.topic);
        notice.replay_id = Some(replay_id.clone());
        // A copy, since the payload is a slice of its whole response.
        commit.append(Entry { alias, raw: Some(payload.to_vec().into()), ..notice.into() });
        if self.intake.feed.config().is_change() {
            resync::require(commit, &self.topic, Need::Moment { at: self.tracker.position.time });
        }
    }

    async fn submit(&mut self, mut commit: Commit) -> BoxFuture<'static, Result<Committed>> {
        if let Some(need) = self.need.take() {
            resync::require(&mut commit, &self.topic, need);
            self.intake.part.update(|facts| facts.lost_positions += 1);
        }
        commit.put(&self.topic.org, &self.topic.key(), &self.tracker.position);
        let _pass = self.intake.pass().await;
        self.intake.submit(commit).await
    }
}

/// The same on every delivery of an event. Siblings can share an ID, and a change can lack one.
fn identity(event: &ProducerEvent, replay_id: &ReplayId) -> u64 {
    let id = if event.id.is_empty() { &replay_id.0[..] } else { event.id.as_bytes() };
    xxh3_64_with_seed(&event.payload, xxh3_64(id))
}
