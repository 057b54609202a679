//! Takes one job through its stages. Each step commits its progress with its events.

use std::{sync::Arc, time::Duration};

use super::{
    job::{BulkPlace, Cause, Job, Stage, is_change},
    reader::{Patience, Reader, waiting},
};
use crate::{
    event::{Fault, Notice, Time},
    health::{Part, ResyncFacts, State},
    intake::Flow,
    journal::Commit,
    salesforce::{
        Policy, Refusal,
        records::{Object, Selection, entity_of},
    },
};

/// Above so many rows, Bulk API costs fewer calls.
const BULK_FROM: u64 = 10_000;
/// How long a new stream gets to answer. On a quiet topic that takes minutes, and reading starts without it.
const GRACE: Duration = Duration::from_secs(2);
/// The least and the most time that a delete log or a storage object gets before its end is read again.
const SETTLING: [Duration; 2] = [Duration::from_secs(2), Duration::from_hours(1)];

pub struct Pass {
    pub reader: Arc<Reader>,
    pub job: Job,
    pub line: Part<ResyncFacts>,
}

impl Pass {
    /// Returns once the job is done or split. It never gives up.
    pub async fn run(mut self) {
        let mut patience = Patience::default();
        self.line.set(State::Running);
        // A resync is the moment at which a changed permission or filter matters.
        self.reader.forget(self.entity());
        while self.job.stage != Stage::Done {
            match self.step().await {
                Ok(()) => patience = Patience::default(),
                Err(refusal) => {
                    if refusal.policy == Policy::Blocked {
                        self.reader.forget(self.entity());
                    }
                    patience.bear(&self.reader.org, &self.line, refusal).await;
                }
            }
        }
    }

    async fn step(&mut self) -> Result<(), Refusal> {
        match self.job.stage.clone() {
            Stage::New if self.job.entity.is_none() => self.split().await,
            Stage::New if !self.job.ids.is_empty() => self.read_ids().await,
            Stage::New if self.job.cause == Cause::LateEvents => {
                self.read_stored(self.job.changed_since.unwrap_or_default()).await
            }
            Stage::New => self.begin().await,
            Stage::Rows { after } => self.read_rows(&after).await,
            Stage::Bulk(place) if place.is_ready => self.read_bulk(place).await,
            Stage::Bulk(place) => self.poll_bulk(place).await,
            Stage::Deletes { from, to, after } => self.read_deletes(from, to, after).await,
            Stage::Stored { from } => self.read_stored(from).await,
            Stage::Closing => self.close().await,
            Stage::Done | Stage::Abandoned => Ok(()),
        }
    }

    pub fn entity(&self) -> &str {
        self.job.entity.as_deref().unwrap_or_default()
    }

    /// A third of the overlap, which stands for how long the org's transactions take.
    pub fn settling(&self) -> Duration {
        (self.reader.org.settings().overlap / 3).clamp(SETTLING[0], SETTLING[1])
    }

    /// Queues `commit` with the job's new stage. Commits are written in order, so it need not be awaited.
    pub async fn submit(
        &mut self,
        mut commit: Commit,
        stage: Stage,
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        self.job.stage = stage;
        self.job.fills_kept_records &= self.reader.keeps_records();
        self.job.save(&mut commit);
        let reason =
            Fault::new("resync.journal_busy", "The journal is full or slow", "See the journal's own status.");
        let committed = waiting(&self.line, reason, self.reader.org.journal.submit(commit)).await;
        self.line.update(|facts| (facts.read, facts.total) = (self.job.read, self.job.total));
        self.line.set(State::Running);
        async move { Ok(committed.await.map(drop)?) }
    }

    pub async fn save(&mut self, commit: Commit, stage: Stage) -> Result<(), Refusal> {
        self.submit(commit, stage).await.await
    }

    /// Replaces the job with one for each of the topic's members.
    async fn split(&mut self) -> Result<(), Refusal> {
        if self.job.cause == Cause::Undecodable {
            self.reader.moments.turn().await;
        }
        let members = self.reader.org.rest().members(self.reader.feed.config()).await;
        let mut commit = Commit::default();
        let members =
            if is_change(&self.job.topic) { members? } else { self.stored_members(members, &mut commit)? };
        let is_whole = self.job.changed_since.is_none() && self.job.ids.is_empty();
        let fills_kept_records = is_whole && self.reader.keeps_records();
        for member in members {
            Job { entity: Some(entity_of(&member.event)), fills_kept_records, ..self.job.clone() }
                .save(&mut commit);
        }
        self.save(commit, Stage::Done).await
    }

    async fn begin(&mut self) -> Result<(), Refusal> {
        let mut flow = self.reader.feed.flow();
        let answered = flow.wait_for(|flow| matches!(flow, Flow::Behind | Flow::CaughtUp));
        tokio::time::timeout(GRACE, answered).await.ok();
        self.reader.let_stream_catch_up(&self.line).await;
        let is_unwatched = *flow.borrow() == Flow::Unplaced;

        let mut job = self.job.clone();
        if job.cause != Cause::Request || job.is_announced {
            let overlap = self.reader.org.settings().overlap;
            [&mut job.changed_since, &mut job.deleted_since]
                .into_iter()
                .flatten()
                .for_each(|time| *time = *time - overlap);
        }
        let stage =
            if is_change(&job.topic) { self.plan(&mut job).await? } else { self.plan_stored(&job).await? };
        job.unwatched_since = is_unwatched.then(|| self.reader.org.rest.now());
        let mut commit = Commit::default();
        if !std::mem::replace(&mut job.is_announced, true) {
            job.announce(
                &mut commit,
                Notice::ResyncStarted { entity: self.entity().to_owned(), cause: job.cause.to_string() },
            );
        }
        self.job = job;
        self.save(commit, stage).await
    }

    async fn plan(&self, job: &mut Job) -> Result<Stage, Refusal> {
        let (object, head) = self.reader.object(self.entity()).await?;
        let count = object.count(window(job)).await?;
        job.total = count.map(|count| job.read + count);
        if count.is_none_or(|count| count > BULK_FROM)
            && let Some(job) = self.reader.org.rest().start_bulk(&object.bulk_query(window(job))).await?
        {
            let started = Time::now();
            return Ok(Stage::Bulk(BulkPlace {
                job,
                head,
                started,
                is_ready: false,
                locator: None,
                done: 0,
            }));
        }
        Ok(Stage::Rows { after: String::new() })
    }

    async fn read_rows(&mut self, after: &str) -> Result<(), Refusal> {
        let reader = self.reader.clone();
        reader.let_stream_catch_up(&self.line).await;
        let _turn = reader.org.turns.acquire().await;
        let (object, head) = reader.object(self.entity()).await?;
        let page = object.page(window(&self.job), after).await?;
        let mut commit = Commit::default();
        let next = reader.add_page(&mut commit, &mut self.job, page, head);
        self.save(commit, next.map_or_else(|| self.after_rows(), |after| Stage::Rows { after })).await
    }

    pub fn after_rows(&self) -> Stage {
        self.job.deleted_since.map_or(Stage::Closing, |from| Stage::Deletes {
            from,
            to: None,
            after: String::new(),
        })
    }

    async fn read_ids(&mut self) -> Result<(), Refusal> {
        let reader = self.reader.clone();
        reader.let_stream_catch_up(&self.line).await;
        let (object, head) = reader.object(self.entity()).await?;
        let ids = self.job.ids.iter().filter(|(id, _)| object.could_have(id)).take(Object::MAX_IDS);
        let ids: Vec<_> = ids.map(|(id, was_deleted)| (id.as_str(), *was_deleted)).collect();
        let (page, purged) = reader.read_ids(&object, &ids).await?;
        let last = ids.last().map(|&(id, _)| id.to_owned());
        self.job.ids.retain(|id, _| object.could_have(id) && Some(id) > last.as_ref());
        let mut commit = Commit::default();
        for event in purged {
            commit.append(reader.entry(event, &self.job.to, None));
        }
        reader.add_page(&mut commit, &mut self.job, page, head);
        self.save(commit, if self.job.ids.is_empty() { Stage::Done } else { Stage::New }).await
    }

    /// A stream that has not answered may miss changes, so what changed meanwhile is read once it has.
    async fn close(&mut self) -> Result<(), Refusal> {
        let Some(since) = self.job.unwatched_since else {
            return self.save(Commit::default(), Stage::Done).await;
        };
        let reason = Fault::new(
            "resync.stream_unanswered",
            "The records are read, and a last pass waits for the stream's first answer",
            "On a quiet topic that takes about two minutes. If it lasts longer, see the topic's own status.",
        );
        let mut flow = self.reader.feed.flow();
        waiting(&self.line, reason, flow.wait_for(|flow| *flow != Flow::Unplaced)).await.ok();
        self.job = Job { until: self.reader.org.rest.now(), ..self.job.clone().since(since) };
        self.save(Commit::default(), Stage::New).await
    }
}

pub fn window(job: &Job) -> Selection<'static> {
    Selection::Window { changed: job.changed_since, deleted: job.deleted_since }
}
