//! The one writer. It groups waiting commits into one synced batch, and only then shows their events.

use std::{collections::HashSet, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::{
    Commit, Committed, Document, Entry, Head, RELAY, Reread, Shared, block, document,
    index::{Index, IndexKey, Role},
    records::Keeper,
    store::{Batch, Table},
};
use crate::event::{Event, Offset, Result, Sequence, Time, Topic};

pub struct Request {
    pub commit: Commit,
    pub reply: oneshot::Sender<Committed>,
    /// Its room in the queue.
    pub permit: OwnedSemaphorePermit,
}

pub struct Writer {
    shared: Arc<Shared>,
    head: Head,
    known_topics: HashSet<Topic>,
    /// Numbers the re-read queue within this epoch.
    rereads: u64,
    batch: Batch,
    events: Vec<Arc<Event>>,
    kinds: Vec<&'static str>,
}

impl Writer {
    pub fn new(shared: Arc<Shared>) -> Self {
        let head = *shared.head.borrow();
        let (known_topics, batch, events, kinds) = Default::default();
        Self { shared, head, known_topics, rereads: 0, batch, events, kinds }
    }

    /// Runs until every handle is gone or a write fails. What is in memory may then be ahead of the
    /// disk, so the journal must be opened again.
    pub fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut group = Vec::new();
        while requests.blocking_recv_many(&mut group, usize::MAX) > 0 {
            let (commits, waiters): (Vec<_>, Vec<_>) =
                group.drain(..).map(|request| (request.commit, (request.reply, request.permit))).unzip();
            match self.write(commits) {
                Ok(results) => {
                    for ((reply, _permit), committed) in waiters.into_iter().zip(results) {
                        // A caller that has stopped waiting still wanted the write.
                        reply.send(committed).ok();
                    }
                }
                Err(fault) => {
                    self.shared.failure.send_replace(Some(fault));
                    return;
                }
            }
        }
    }

    fn write(&mut self, commits: Vec<Commit>) -> Result<Vec<Committed>> {
        let shared = self.shared.clone();
        let now = Time::now().max(self.head.recorded);
        let is_trim = commits.iter().any(|commit| commit.first.is_some());
        let mut index = shared.index.lock();
        let results =
            commits.into_iter().map(|commit| self.stage(commit, &mut index, now)).collect::<Result<_>>()?;

        for events in block::split(&self.events) {
            let packed = block::pack(events);
            self.head.usage.history += packed.len() as i64;
            self.head.recorded = now;
            self.batch.put(Table::Events, block::key(events[events.len() - 1].offset(), now), packed);
        }
        index.save(&mut self.batch, self.head.last, now);
        if is_trim {
            index.expire(&mut self.batch, self.head.first, now);
            // Readers must know of a trim before they can meet its hole.
            shared.head.send_modify(|head| head.first = self.head.first);
        }
        self.head.usage.index = index.bytes().cast_signed();
        self.head.save(&mut self.batch);
        shared.store.commit(std::mem::take(&mut self.batch))?;
        drop(index);

        let has_events = !self.events.is_empty();
        shared.recent.write().extend(std::mem::take(&mut self.events));
        // Watchers of documents hear first, so that a reader knows of a schema before its events.
        let watchers = shared.watchers.lock();
        self.kinds
            .drain(..)
            .filter_map(|kind| watchers.get(kind))
            .for_each(|watcher| watcher.send_replace(()));
        shared.head.send_if_modified(|head| {
            *head = self.head;
            has_events || is_trim
        });
        shared.review_space();
        Ok(results)
    }

    fn stage(&mut self, mut commit: Commit, index: &mut Index, now: Time) -> Result<Committed> {
        let shared = self.shared.clone();
        let store = &*shared.store;
        let mut names = shared.names.write();
        let mut keeper = Keeper::load(store, &mut names, &self.batch, &commit, self.head.last)?;
        let mut committed = Committed::default();

        for mut entry in std::mem::take(&mut commit.entries) {
            let keys = Keys::of(&entry);
            if let (Some(read), Some(record)) = (entry.read, keys.record) {
                if index.has_after(store, record, read.since)? {
                    commit.rereads.extend(reread(&entry, read.overtaken + 1));
                    committed.overtaken += 1;
                    continue;
                }
            } else if keys.is_repeat(index, &shared)? {
                committed.duplicates += 1;
                continue;
            }
            let is_in_doubt = entry.keep && !keeper.apply(&mut entry, self.head.last.next())?;
            if entry.incomplete || is_in_doubt {
                commit.rereads.extend(reread(&entry, 0));
            }
            self.append(entry, &keys, index, now);
            committed.appended += 1;
        }
        for restate in &commit.restated {
            if let Some(entry) = keeper.restate(restate)?.map(Entry::from) {
                let keys = Keys::of(&entry);
                self.append(entry, &keys, index, now);
                committed.appended += 1;
            }
        }
        self.head.usage.records += keeper.save(&mut self.batch, &commit, self.head.last);
        self.head.usage.dead_letters +=
            shared.dead_letters.stage(store, &mut self.batch, commit.dead_letters)?;
        self.head.usage.history += commit.growth;
        self.head.first = self.head.first.max(commit.first.unwrap_or_default());
        self.batch.0.extend(commit.rows.0);
        self.kinds.append(&mut commit.kinds);
        for reread in commit.rereads {
            self.rereads += 1;
            let name =
                format!("{}{:016x}{:016x}", Reread::prefix(&reread.topic), self.head.epoch, self.rereads);
            self.put(&reread.topic.org, &name, &reread);
        }
        Ok(Committed { head: self.head.last, ..committed })
    }

    fn append(&mut self, Entry { mut event, raw, .. }: Entry, keys: &Keys, index: &mut Index, now: Time) {
        let offset = self.head.last.next();
        self.head.last = offset;
        event.sequence = Sequence { epoch: self.head.epoch, offset };
        event.recorded = now;
        [Some(keys.id), keys.alias, keys.record]
            .into_iter()
            .flatten()
            .for_each(|key| index.insert(key, offset));
        if let Some(raw) = raw {
            self.head.usage.history += raw.len() as i64;
            self.batch.put(Table::Raw, block::key_from(offset), raw);
        }
        let topic = &event.class.topic;
        let is_like_the_last = self.events.last().is_some_and(|last| Arc::ptr_eq(&last.class, &event.class));
        if !is_like_the_last && !topic.org.is_empty() && !self.known_topics.contains(topic) {
            self.put(RELAY, &format!("{}{}", topic.org, topic.key()), topic);
            self.known_topics.insert(topic.clone());
        }
        self.events.push(Arc::new(event));
    }

    fn put<T: Document>(&mut self, scope: &str, name: &str, document: &T) {
        self.batch.put(document::table::<T>(), document::key::<T>(scope, name), document::render(document));
        self.kinds.push(T::KIND);
    }
}

/// The names under which an event is indexed.
struct Keys {
    id: IndexKey,
    alias: Option<IndexKey>,
    record: Option<IndexKey>,
}

impl Keys {
    fn of(Entry { event, alias, .. }: &Entry) -> Self {
        let source = &event.class.topic.source;
        Self {
            id: IndexKey::new(Role::Id, source, &event.id),
            alias: alias.as_ref().map(|alias| IndexKey::new(Role::Alias, source, alias)),
            record: event.record().map(|record| IndexKey::new(Role::Record, source, record.id)),
        }
    }

    fn is_repeat(&self, index: &Index, shared: &Shared) -> Result<bool> {
        let is_known = |key| index.has_after(&*shared.store, key, Offset(0));
        Ok(is_known(self.id)? || self.alias.map_or(Ok(false), is_known)?)
    }
}

fn reread(Entry { event, was_deleted, .. }: &Entry, overtaken: u32) -> Option<Reread> {
    let record = event.record()?;
    Some(Reread {
        topic: event.class.topic.clone(),
        entity: record.entity.to_owned(),
        id: record.id.to_owned(),
        audience: event.audience.clone(),
        overtaken,
        was_deleted: *was_deleted,
    })
}
