//! The stage that backfills monitoring events from their storage objects.

use std::time::Duration;

use super::{
    job::{Cause, Job, Stage},
    pass::Pass,
};
use crate::{
    event::Time,
    journal::{Commit, Entry},
    salesforce::{Policy, Refusal, decode::Decoder, records::Storage, rest::Member},
};

/// How long Salesforce stores most of these events.
const STORED_FOR: Duration = Duration::from_hours(24 * 183);
/// How long an event may take to reach its storage object. Salesforce names no bound.
const STORED_WITHIN: Duration = Duration::from_hours(24);
const SLICE: Duration = Duration::from_hours(6);
const SHORTEST_SLICE: Duration = Duration::from_secs(30);

impl Pass {
    /// The members of an event topic that can be backfilled. The loss of the others goes into `commit`.
    pub fn stored_members(
        &self,
        members: Result<Vec<Member>, Refusal>,
        commit: &mut Commit,
    ) -> Result<Vec<Member>, Refusal> {
        let members = match members {
            // Most such channels carry custom events, whose loss must not wait on a permission.
            Err(Refusal { policy: Policy::Blocked, fault }) if !self.job.cause.is_asked_for() => {
                self.job
                    .announce_loss(commit, &format!("The channel's members are unknown. {}", fault.message));
                return Ok(Vec::new());
            }
            members => members?,
        };
        // A storage object can be searched only by time, so a filter cannot be applied to it.
        let can_be_read =
            |member: &Member| member.filter.is_none() && Storage::object_of(&member.event).is_some();
        let (stored, lost): (Vec<_>, Vec<_>) = members.into_iter().partition(can_be_read);
        if !lost.is_empty() {
            let names = lost.iter().map(|member| member.event.as_str()).collect::<Vec<_>>().join(", ");
            self.job.announce_loss(commit, &format!("These events are not stored, or are filtered: {names}"));
        }
        Ok(stored)
    }

    pub async fn plan_stored(&self, job: &Job) -> Result<Stage, Refusal> {
        self.storage().await?;
        Ok(Stage::Stored {
            from: job.changed_since.unwrap_or_else(|| self.reader.org.rest.now() - STORED_FOR),
        })
    }

    /// Reads slice after slice. One that is read twice does no harm, as the journal drops repeats.
    pub async fn read_stored(&mut self, mut from: Time) -> Result<(), Refusal> {
        let (storage, mut slice) = (self.storage().await?, SLICE);
        let (now, is_late) = (self.reader.org.rest.now(), self.job.cause.is_late());
        let end = if is_late { self.job.until } else { now + Duration::from_secs(2) };
        while from < end {
            let (to, read) = (end.min(from + slice), self.job.read);
            match self.read_slice(&storage, from, to).await {
                Ok(()) if self.job.read == read => (from, slice) = (to, slice * 2),
                Ok(()) => (from, slice) = (to, SLICE.min(slice * 2)),
                // A shorter slice gets by with no cursor, and within the time allowed for a query.
                Err(Refusal { policy: Policy::Retry | Policy::LogIn, .. })
                    if to.since(from) > SHORTEST_SLICE =>
                {
                    slice = to.since(from) / 4;
                }
                Err(refusal) => return Err(refusal),
            }
        }
        let mut commit = Commit::default();
        if self.job.read == 0 && self.job.unwatched_since.is_none() && !is_late {
            let reason = format!(
                "Salesforce has stored no {}. Either none happened, or storage is off",
                self.entity()
            );
            self.job.announce_loss(&mut commit, &reason);
        }
        if let Some(next) = self.late_events(end, now.since(end)) {
            next.save(&mut commit);
        }
        self.save(commit, Stage::Closing).await
    }

    /// The next look at the events before `end`, which this one read when they were `age` old.
    /// The waits grow, so that a day takes four.
    fn late_events(&self, end: Time, age: Duration) -> Option<Job> {
        let from = match self.job.cause {
            Cause::LostPosition => self.job.changed_since?.max(self.job.until - STORED_WITHIN),
            Cause::LateEvents if age < STORED_WITHIN => self.job.changed_since?,
            _ => return None,
        };
        let wait = (age * 7).min(STORED_WITHIN.saturating_sub(age)).max(self.settling());
        Some(Job {
            created: Time::now() + wait,
            entity: self.job.entity.clone(),
            until: end,
            ..Job::new(&self.job.topic, Cause::LateEvents).since(from)
        })
    }

    async fn read_slice(&mut self, storage: &Storage, from: Time, to: Time) -> Result<(), Refusal> {
        let (reader, config) = (self.reader.clone(), self.reader.feed.config());
        let _turn = reader.org.turns.acquire().await;
        let mut decoder = Decoder::new(reader.topic.clone(), config.key.clone(), config.dedupe_by.clone());
        let mut cursor = None;
        loop {
            let (events, next) = storage.page(&mut decoder, (from, to), cursor.as_deref()).await?;
            let mut commit = Commit::default();
            self.job.read += events.len() as u64;
            for (event, alias) in events {
                commit.append(Entry { alias, ..event.into() });
            }
            self.save(commit, Stage::Stored { from: if next.is_some() { from } else { to } }).await?;
            cursor = next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn storage(&self) -> Result<Storage, Refusal> {
        let object = Storage::object_of(self.entity()).expect("a job is made only for a stored event");
        let storage =
            Storage::load(self.reader.org.rest(), &self.reader.org.pubsub, self.entity(), &object).await?;
        self.reader.store_version(storage.schema()).await?;
        Ok(storage)
    }
}
