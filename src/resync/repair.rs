//! Drains the journal's queue of single records: gaps, diffs, overtaken rows and unknown kept records.

use std::{collections::HashSet, time::Duration};

use indexmap::IndexMap;

use super::{
    job::{Cause, Job},
    reader::{Pace, Patience, Reader},
};
use crate::{
    event::Time,
    health::{Part, ResyncFacts, State},
    journal::{Commit, Read, Reread},
    salesforce::{
        Policy, Refusal,
        records::{Object, Page, Selection},
    },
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
        let mut commit = match self.read(reader).await.inspect_err(|_| reader.forget(&self.entity)) {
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
        let page =
            reader.read_ids(&object, &self.records.keys().map(String::as_str).collect::<Vec<_>>()).await?;
        let (mut commit, read) = (Commit::default(), reader.read_since(head));
        for event in page.events {
            if let Some(Reread { audience, overtaken, .. }) =
                event.subject.as_ref().and_then(|id| self.records.get(id))
            {
                commit.append(reader.entry(event, audience, Some(Read { overtaken: *overtaken, ..read })));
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
        for Reread { id, audience, .. } in self.records.values() {
            let job = jobs.entry(audience).or_insert_with(|| Job {
                entity: Some(self.entity.clone()),
                to: audience.clone(),
                deleted_since: Some(now),
                until: now,
                ..Job::new(&reader.topic, Cause::Repair)
            });
            job.ids.insert(id.clone());
        }
        let mut commit = Commit::default();
        jobs.values().for_each(|job| job.save(&mut commit));
        commit
    }
}

impl Reader {
    /// Those of at most [`Object::MAX_IDS`] records that exist or are known to be deleted.
    pub async fn read_ids(&self, object: &Object, ids: &[&str]) -> Result<Page, Refusal> {
        let mut all = Page { next: (!ids.is_empty()).then(String::new), ..Page::default() };
        while let Some(after) = all.next.take() {
            let page = object.page(Selection::Ids(ids), &after).await?;
            all.events.extend(page.events);
            all.moved.extend(page.moved);
            all.next = page.next.filter(|_| all.events.len() + all.moved.len() < ids.len());
        }
        let found: HashSet<_> = all.events.iter().filter_map(|event| event.subject.as_deref()).collect();
        let mut absent: HashSet<_> = ids.iter().copied().filter(|id| !found.contains(id)).collect();
        // Absence is not deletion: only the log can tell. Behind a filter, not even that.
        let (mut from, now) = (Time::default(), self.org.rest.now());
        while !absent.is_empty() && !object.is_filtered() && object.can_be_deleted() && from < now {
            let Some(log) = object.delete_log(from, now).await? else { break };
            for (id, time) in log.records.iter().filter(|(id, _)| absent.remove(id.as_str())) {
                all.events.push(object.deleted_event(id, *time)?);
            }
            from = log.to;
        }
        Ok(all)
    }
}
