//! Each record's latest state, for topics with `keep_records`.

mod fields;
mod keeper;
mod names;
mod row;
mod splice;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub(super) use self::{keeper::Keeper, names::Names, row::KeptRecord};
use super::{
    Commit, Document, Journal, Shared,
    codec::{self, Key},
    store::{Scan, Table},
};
use crate::event::{Event, Fault, Offset, Result, Topic, topic_key};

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

pub(super) fn missing_records() -> Fault {
    codec::damaged("kept records are missing")
}

pub(super) fn records_of_org(org: &str) -> Key {
    Key::default().text(org)
}

/// The topic stands as a hash, since the engine holds many of these keys in memory.
fn records_of(org: &str, topic: &str) -> Key {
    records_of_org(org).number(xxh3_64(topic_key(topic).as_bytes()))
}

pub(super) fn record_key(topic: &Topic, id: &str) -> Bytes {
    records_of(&topic.org, &topic.name).tail(id)
}

impl Journal {
    /// Whether every record of the topic is kept.
    pub async fn has_all_records(&self, topic: &Topic) -> Result<bool> {
        Ok(self.get::<Ledger>(&topic.org, &topic.key()).await?.is_some_and(|ledger| ledger.complete))
    }

    /// A page of the topic's kept records whose IDs follow `after`, each as a `synced` event.
    /// It is empty only at the end.
    pub async fn kept_records(&self, topic: &Topic, after: &str) -> Result<Vec<Event>> {
        let prefix = Bytes::from(records_of(&topic.org, &topic.name));
        let (scan, topic) = (Scan::prefix(prefix.clone()).after(&record_key(topic, after)), topic.clone());
        self.blocking(move |shared| {
            let rows = shared.store.scan(Table::Records, &scan)?;
            let id = |key: &Bytes| String::from_utf8_lossy(&key[prefix.len()..]).into_owned();
            rows.iter().map(|(key, row)| shared.restate(&topic, &id(key), row)).collect()
        })
        .await
    }

    /// The record's kept state, as a `synced` event.
    pub async fn kept_record(&self, topic: &Topic, id: &str) -> Result<Option<Event>> {
        let (topic, id) = (topic.clone(), id.to_owned());
        self.blocking(move |shared| {
            let row = shared.store.get(Table::Records, &record_key(&topic, &id))?;
            row.map(|row| shared.restate(&topic, &id, &row)).transpose()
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

impl Shared {
    fn restate(&self, topic: &Topic, id: &str, row: &[u8]) -> Result<Event> {
        codec::decode::<KeptRecord>(row)?.to_event(topic, id, &self.names.read())
    }
}
