//! Drains the journal's queue of single records: gaps, diffs, overtaken rows and unknown kept records.

use std::time::Duration;

use indexmap::IndexMap;

use super::{
    job::{Cause, Job},
    reader::{Pace, Patience, Reader},
};
use crate::{
    health::{Part, ResyncFacts, State},
    journal::{Commit, Read, Reread},
    salesforce::{Policy, Refusal, records::Object},
};

/// Lets the records of one transaction gather.
const LINGER: Duration = Duration::from_millis(100);
/// How much of the queue is looked through for one batch.
const LOOKAHEAD: usize = 2000;
/// A record that has outrun so many reads is read while intake is held.
const RESTLESS_AFTER: u32 = 2;

pub async fn run(reader: &Reader) {
    let mut changes = reader.org.journal.changes::<Reread>();
    // A steady trickle of gaps thus costs at most 17,280 calls a day.
    let pace = Pace::new(100, Duration::from_secs(5));
    let (mut line, mut patience) = (None, Patience::default());
    loop {
        changes.mark_unchanged();
        let batch = Batch::next(reader).await;
        if matches!(batch, Ok(None)) {
            line = None;
            changes.changed().await.ok();
            tokio::time::sleep(LINGER).await;
            continue;
        }
        let line = line.get_or_insert_with(|| {
            let facts = ResyncFacts {
                id: Cause::Repair.to_string(),
                ..Job::new(&reader.topic, Cause::Repair).facts()
            };
            reader.org.health.resyncs.add(State::Running, facts)
        });
        let outcome = async {
            let Some(batch) = batch? else { return Ok(()) };
            let is_full = batch.records.len() == Object::MAX_IDS;
            batch.repair(reader, line).await?;
            line.set(State::Running);
            if !is_full {
                pace.turn().await;
            }
            Ok(())
        };
        match outcome.await {
            Ok(()) => patience = Patience::default(),
            Err(refusal) => patience.bear(&reader.org, line, refusal).await,
        }
    }
}

/// Records of one object, and the entries of the queue that ask for them.
struct Batch {
    entity: String,
    records: IndexMap<String, Reread>,
    names: Vec<String>,
}

impl Batch {
    async fn next(reader: &Reader) -> Result<Option<Self>, Refusal> {
        let (journal, topic) = (&reader.org.journal, &reader.topic);
        let queue = journal.list_first::<Reread>(&topic.org, &Reread::prefix(topic), LOOKAHEAD).await?;
        let Some(entity) = queue.first().map(|(_, first)| first.entity.clone()) else { return Ok(None) };
        let (mut records, mut names) = (IndexMap::<_, Reread>::new(), Vec::new());
        for (name, reread) in queue.into_iter().filter(|(_, reread)| reread.entity == entity) {
            if let Some(known) = records.get_mut(&reread.id) {
                known.overtaken = known.overtaken.max(reread.overtaken);
                known.was_deleted |= reread.was_deleted;
                known.audience.take_if(|audience| Some(&*audience) != reread.audience.as_ref());
            } else if records.len() < Object::MAX_IDS {
                records.insert(reread.id.clone(), reread);
            } else {
                continue;
            }
            names.push(name);
        }
        Ok(Some(Self { entity, records, names }))
    }

    async fn repair(&self, reader: &Reader, line: &Part<ResyncFacts>) -> Result<(), Refusal> {
        line.update(|facts| facts.entity = Some(self.entity.clone()));
        reader.let_stream_catch_up(line).await;
        let is_restless = self.records.values().any(|record| record.overtaken >= RESTLESS_AFTER);
        let hold = if is_restless { Some(reader.feed.hold().await?) } else { None };
        let mut commit = match self.read(reader).await {
            Err(Refusal { policy: Policy::Blocked, .. }) => self.set_aside(reader),
            commit => commit?,
        };
        for name in &self.names {
            commit.delete::<Reread>(&reader.topic.org, name);
        }
        let committed = reader.org.journal.submit(commit).await;
        drop(hold);
        let appended = committed.await?.appended;
        line.update(|facts| facts.read += appended);
        Ok(())
    }

    async fn read(&self, reader: &Reader) -> Result<Commit, Refusal> {
        let (object, head) = reader.object(&self.entity).await?;
        let ids: Vec<_> =
            self.records.values().map(|record| (record.id.as_str(), record.was_deleted)).collect();
        let (page, purged) = reader.read_ids(&object, &ids).await?;
        let (mut commit, read) = (Commit::default(), reader.read_since(head));
        let events = page.events.into_iter().map(|event| (event, Some(read)));
        for (event, read) in events.chain(purged.into_iter().map(|event| (event, None))) {
            if let Some(record) = event.subject.as_ref().and_then(|id| self.records.get(id)) {
                let read = read.map(|read| Read { overtaken: record.overtaken, ..read });
                commit.append(reader.entry(event, &record.audience, read));
            }
        }
        for record in page.moved.iter().filter_map(|id| self.records.get(id)) {
            commit.reread(record.clone());
        }
        Ok(commit)
    }

    /// Makes jobs of them, which show what blocks them and leave the queue to the channel's other objects.
    fn set_aside(&self, reader: &Reader) -> Commit {
        let (mut jobs, now) = (IndexMap::new(), reader.org.rest.now());
        for Reread { id, audience, was_deleted, .. } in self.records.values() {
            let job = jobs.entry(audience).or_insert_with(|| Job {
                entity: Some(self.entity.clone()),
                to: audience.clone(),
                deleted_since: Some(now),
                until: now,
                ..Job::new(&reader.topic, Cause::Repair)
            });
            job.ids.insert(id.clone(), *was_deleted);
        }
        let mut commit = Commit::default();
        jobs.values().for_each(|job| job.save(&mut commit));
        commit
    }
}
