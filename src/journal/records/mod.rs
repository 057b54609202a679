//! Each record's latest state, for topics with `keep_records`.

mod keeper;
mod splice;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(super) use keeper::Keeper;

use super::{
    Commit, Document, Journal,
    codec::{self, Key},
    store::{Scan, Table},
};
use crate::event::{Action, Class, Event, Kind, Offset, Result, Time, Topic, topic_key};

/// News about all of a topic's kept records.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeping {
    Doubt,
    Trust,
    Complete,
}

/// How far a topic's kept records can be relied on. It exists while the topic keeps records.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Ledger {
    /// Rows written before this are left from an earlier time of keeping, and count as absent.
    from: Offset,
    /// Rows that were last whole before this may have missed changes.
    doubted_before: Option<Offset>,
    complete: bool,
}

impl Document for Ledger {
    const KIND: &'static str = "kept-records";
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KeptRecord {
    pub id: String,
    entity: String,
    name: String,
    dataschema: Option<String>,
    /// The last state that an event showed, as JSON. It stays while the record is in doubt.
    fields: Bytes,
    time: Time,
    written: Offset,
    /// Where the journal was when the state was last known whole.
    whole_at: Offset,
    /// When it was read from the org. A streamed change from before then may already be in it.
    read_at: Option<Time>,
    in_doubt: bool,
}

impl KeptRecord {
    /// A `synced` event that repeats this state.
    pub fn to_event(&self, topic: &Topic) -> Event {
        let class = Class {
            topic: topic.clone(),
            kind: Kind::Platform,
            name: self.name.clone(),
            event_type: String::new(),
            dataschema: self.dataschema.clone(),
        };
        let class = class.of_change(&self.entity, Action::Synced);
        let data = splice::restated(&self.entity, &self.id, &self.fields);
        Event { subject: Some(self.id.clone()), ..Event::new(class, Event::fresh_id(), self.time, data) }
    }
}

pub(super) fn records_of_org(org: &str) -> Key {
    Key::default().text(org)
}

fn records_of(org: &str, topic: &str) -> Key {
    records_of_org(org).text(&topic_key(topic))
}

pub(super) fn record_key(topic: &Topic, id: &str) -> Bytes {
    records_of(&topic.org, &topic.name).tail(id)
}

impl Journal {
    /// Whether every record of the topic is kept.
    pub async fn has_all_records(&self, topic: &Topic) -> Result<bool> {
        Ok(self.get::<Ledger>(&topic.org, &topic.key()).await?.is_some_and(|ledger| ledger.complete))
    }

    /// A page of the topic's kept records whose IDs follow `after`. It is empty only at the end.
    pub async fn kept_records(&self, topic: &Topic, after: &str) -> Result<Vec<KeptRecord>> {
        let scan = Scan::prefix(records_of(&topic.org, &topic.name)).after(&record_key(topic, after));
        self.blocking(move |shared| {
            shared.store.scan(Table::Records, &scan)?.iter().map(|row| codec::decode(&row.1)).collect()
        })
        .await
    }

    pub async fn kept_record(&self, topic: &Topic, id: &str) -> Result<Option<KeptRecord>> {
        let key = record_key(topic, id);
        self.blocking(move |shared| {
            shared.store.get(Table::Records, &key)?.map(|row| codec::decode(&row)).transpose()
        })
        .await
    }

    /// Stops relying on the topic's kept records at once, and deletes a page of them.
    /// Returns whether there may be more.
    pub async fn stop_keeping(&self, org: &str, topic: &str) -> Result<bool> {
        if self.get::<Ledger>(org, &topic_key(topic)).await?.is_some() {
            let mut commit = Commit::default();
            commit.delete::<Ledger>(org, &topic_key(topic));
            self.commit(commit).await?;
        }
        self.drop_records(records_of(org, topic)).await
    }

    /// Deletes a page of records, and returns whether there may be more.
    pub(super) async fn drop_records(&self, prefix: Key) -> Result<bool> {
        let rows = self.blocking(|shared| shared.store.scan(Table::Records, &Scan::prefix(prefix))).await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let dropped_records = rows.into_iter().map(|(key, _)| key).collect();
        self.commit(Commit { dropped_records, ..Commit::default() }).await?;
        Ok(true)
    }
}
