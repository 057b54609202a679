//! What goes to disk together.

use bytes::Bytes;

use super::{DeadLetter, Document, Reread, document, records::Keeping, store::Batch};
use crate::event::{Event, Offset, Time, Topic};

/// An event on its way in.
pub struct Entry {
    pub event: Event,
    /// A second identity. The event is a repeat if the topic has seen either this or its ID.
    pub alias: Option<String>,
    /// Set when it was read from the org rather than streamed.
    pub read: Option<Read>,
    /// Its record must be read again, as after a gap or a diff.
    pub incomplete: bool,
    /// It is the gap of a delete. See [`Reread::was_deleted`].
    pub was_deleted: bool,
    /// Its topic keeps records.
    pub keep: bool,
    /// The payload that an `undecodable` notice is about.
    pub raw: Option<Bytes>,
}

impl From<Event> for Entry {
    fn from(event: Event) -> Self {
        Self { event, alias: None, read: None, incomplete: false, was_deleted: false, keep: false, raw: None }
    }
}

/// When a row was read. If a change to its record has been journaled since, the row may be the older of
/// the two, so it is dropped and the record is queued as a [`Reread`].
#[derive(Debug, Clone, Copy)]
pub struct Read {
    /// The journal's head before the query was sent.
    pub since: Offset,
    /// Salesforce's clock once the query had been answered.
    pub answered: Time,
    /// The [`Reread::overtaken`] that led to this read, or 0.
    pub overtaken: u32,
}

/// Events and state that reach the disk together or not at all.
#[derive(Default)]
pub struct Commit {
    pub(super) entries: Vec<Entry>,
    pub(super) rows: Batch,
    pub(super) kinds: Vec<&'static str>,
    pub(super) rereads: Vec<Reread>,
    pub(super) keeping: Vec<(Topic, Keeping)>,
    pub(super) restated: Vec<Restate>,
    pub(super) dropped_records: Vec<Bytes>,
    pub(super) dead_letters: Vec<(String, Offset, Option<DeadLetter>)>,
    /// What `rows` adds to the size of the journal's history.
    pub(super) growth: i64,
    /// The new first offset, after a trim.
    pub(super) first: Option<Offset>,
}

pub(super) struct Restate {
    pub topic: Topic,
    pub id: String,
    pub audience: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Committed {
    pub appended: u64,
    pub duplicates: u64,
    /// Rows that a newer change overtook.
    pub overtaken: u64,
    pub head: Offset,
}

impl Commit {
    pub fn append(&mut self, entry: impl Into<Entry>) -> &mut Self {
        self.entries.push(entry.into());
        self
    }

    pub fn put<T: Document>(&mut self, scope: &str, name: &str, document: &T) -> &mut Self {
        self.rows.put(document::table::<T>(), document::key::<T>(scope, name), document::render(document));
        self.kinds.push(T::KIND);
        self
    }

    pub fn delete<T: Document>(&mut self, scope: &str, name: &str) -> &mut Self {
        self.rows.delete(document::table::<T>(), document::key::<T>(scope, name));
        self.kinds.push(T::KIND);
        self
    }

    pub fn reread(&mut self, reread: Reread) -> &mut Self {
        self.rereads.push(reread);
        self
    }

    /// Changes may have been missed, so no kept record of the topic is patched until it has been read again.
    pub fn doubt_records(&mut self, topic: &Topic) -> &mut Self {
        self.keeping.push((topic.clone(), Keeping::Doubt));
        self
    }

    /// Everything that was missed has been read again.
    pub fn trust_records(&mut self, topic: &Topic) -> &mut Self {
        self.keeping.push((topic.clone(), Keeping::Trust));
        self
    }

    /// Every record of the topic has been read, so snapshots can be served from those that are kept.
    pub fn records_complete(&mut self, topic: &Topic) -> &mut Self {
        self.keeping.push((topic.clone(), Keeping::Complete));
        self
    }

    /// Appends a `synced` event for one destination, from the record as it is kept at that moment.
    pub fn restate(&mut self, topic: &Topic, id: &str, audience: &str) -> &mut Self {
        self.restated.push(Restate {
            topic: topic.clone(),
            id: id.to_owned(),
            audience: audience.to_owned(),
        });
        self
    }

    /// Whether it must wait while the journal is full. Cursors, notices and an erasure's removals never do.
    pub(super) fn needs_space(&self) -> bool {
        let has_data = |event: &Event| !event.is_notice() && !event.is_removal();
        !self.restated.is_empty()
            || self.entries.iter().any(|entry| entry.raw.is_some() || has_data(&entry.event))
    }

    pub(super) fn weight(&self) -> usize {
        let entries =
            self.entries.iter().map(|entry| entry.event.weight() + entry.raw.as_ref().map_or(0, Bytes::len));
        entries.sum::<usize>() + 1024 * (1 + self.restated.len())
    }
}
