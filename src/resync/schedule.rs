//! Starts, merges, finishes and cancels a topic's stored jobs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tracing::Instrument;

use super::{
    job::{Job, Stage},
    pass::Pass,
    reader::Reader,
    request::Cancellation,
};
use crate::{
    event::{Notice, Result, Time},
    health::{Part, ResyncFacts, State},
    journal::Commit,
};

/// Jobs in one lane run in turn: two reads of one object would keep overtaking each other.
type Lane = Option<String>;

struct Schedule<'a> {
    reader: &'a Arc<Reader>,
    passes: JoinSet<Lane>,
    /// The name of the job that each lane is running.
    running: HashMap<Lane, String>,
    lines: HashMap<String, Part<ResyncFacts>>,
}

pub async fn run(reader: &Arc<Reader>) {
    let journal = &reader.org.journal;
    let (mut jobs, mut cancellations) = (journal.changes::<Job>(), journal.changes::<Cancellation>());
    let mut schedule =
        Schedule { reader, passes: JoinSet::new(), running: HashMap::new(), lines: HashMap::new() };
    loop {
        let next_due = schedule.review().await.unwrap_or_else(|fault| {
            tracing::error!(
                topic = reader.topic.name,
                code = fault.code,
                "Resyncs cannot be scheduled: {fault}"
            );
            Duration::from_secs(30)
        });
        tokio::select! {
            _ = jobs.changed() => {}
            _ = cancellations.changed() => {}
            () = tokio::time::sleep(next_due) => {}
            Some(lane) = schedule.passes.join_next() => {
                schedule.running.remove(&lane.expect("a pass does not panic"));
            }
        }
    }
}

impl Schedule<'_> {
    /// Returns how long it may be until the next review.
    async fn review(&mut self) -> Result<Duration> {
        self.cancel().await?;
        let mut jobs = self.jobs().await?;
        let is_idle = |job: &Job| !self.running.values().any(|name| *name == job.name());
        if let Some(done) = jobs.iter().find(|job| job.stage == Stage::Done && is_idle(job)) {
            self.finish(done).await?;
            return Ok(Duration::ZERO);
        }

        let (mut idle, mut commit, count) = (Vec::<Job>::new(), Commit::default(), jobs.len());
        for job in jobs.extract_if(.., |job| is_idle(job)) {
            match idle.iter_mut().position(|earlier| earlier.absorb(&job)) {
                Some(earlier) => {
                    idle[earlier].save(&mut commit);
                    job.delete(&mut commit);
                }
                None => idle.push(job),
            }
        }
        if jobs.len() + idle.len() < count {
            self.reader.org.journal.commit(commit).await?;
        }

        let now = Time::now();
        idle.retain(|job| job.stage != Stage::Abandoned);
        let later = idle.extract_if(.., |job| job.cause.is_late() && job.created > now);
        let next_due = later.map(|job| job.created.since(now)).min().unwrap_or(Duration::from_hours(1));
        let lines = jobs.iter().chain(&idle).map(|job| {
            let line = self.lines.remove(&job.name());
            (
                job.name(),
                line.unwrap_or_else(|| self.reader.org.health.resyncs.add(State::Waiting, job.facts())),
            )
        });
        self.lines = lines.collect();
        idle.into_iter().for_each(|job| self.start(job));
        Ok(next_due)
    }

    /// Those that have begun come first, then the oldest.
    async fn jobs(&self) -> Result<Vec<Job>> {
        let topic = &self.reader.topic;
        let jobs = self.reader.org.journal.list::<Job>(&topic.org, &Job::prefix(topic)).await?;
        let mut jobs: Vec<_> = jobs.into_iter().map(|(_, job)| job).collect();
        jobs.sort_by_key(|job| (!job.is_announced, job.created));
        Ok(jobs)
    }

    fn start(&mut self, job: Job) {
        let lane = job.entity.as_ref().map(|entity| entity.to_ascii_lowercase());
        if !self.running.contains_key(&lane) {
            self.running.insert(lane.clone(), job.name());
            let pass = Pass { reader: self.reader.clone(), line: self.lines[&job.name()].clone(), job };
            self.passes.spawn(
                async move {
                    pass.run().await;
                    lane
                }
                .in_current_span(),
            );
        }
    }

    async fn finish(&self, job: &Job) -> Result<()> {
        // Otherwise intake could store a new doubt between our looking and our trusting.
        let _hold = if job.cause.casts_doubt() || job.fills_kept_records {
            Some(self.reader.feed.hold().await?)
        } else {
            None
        };
        let mut others = self.jobs().await?;
        others.retain(|other| other.name() != job.name());
        let mut commit = Commit::default();
        job.delete(&mut commit);
        if job.is_announced {
            let (entity, cause) = (job.entity.clone().unwrap_or_default(), job.cause.to_string());
            tracing::info!(topic = job.topic.name, entity, cause, records = job.read, "A resync is complete");
            job.announce(&mut commit, Notice::ResyncCompleted { entity, cause, records: job.read });
        }
        let is_filled = job.fills_kept_records
            && !others.iter().any(|other| other.id == job.id && other.entity.is_some());
        if is_filled {
            commit.records_complete(&job.topic);
            others
                .extract_if(.., |other| other.stage == Stage::Abandoned)
                .for_each(|healed| healed.delete(&mut commit));
        }
        let is_in_doubt = others.iter().any(|other| other.cause.casts_doubt());
        if (is_filled || job.cause.casts_doubt()) && !is_in_doubt && self.reader.keeps_records() {
            commit.trust_records(&job.topic);
        }
        self.reader.org.journal.commit(commit).await.map(drop)
    }

    async fn cancel(&mut self) -> Result<()> {
        let (journal, topic) = (&self.reader.org.journal, &self.reader.topic);
        let cancellations = journal.list::<Cancellation>(&topic.org, &Job::prefix(topic)).await?;
        if cancellations.is_empty() {
            return Ok(());
        }
        // The other jobs go on from what they have stored, once all of that is written.
        self.passes.shutdown().await;
        self.running.clear();
        journal.commit(Commit::default()).await?;
        let mut commit = Commit::default();
        for (name, Cancellation { id }) in cancellations {
            commit.delete::<Cancellation>(&topic.org, &name);
            for job in
                self.jobs().await?.into_iter().filter(|job| job.id == id && job.stage != Stage::Abandoned)
            {
                job.announce_loss(&mut commit, "An operator cancelled the resync");
                if job.cause.casts_doubt() && self.reader.keeps_records() {
                    Job { stage: Stage::Abandoned, ..job }.save(&mut commit);
                } else {
                    job.delete(&mut commit);
                }
            }
        }
        journal.commit(commit).await.map(drop)
    }
}
