//! Small pieces of state, stored as JSON so that they can gain fields.
//!
//! Each part defines its own and writes them in the same commit as the events that they describe.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use super::{
    Journal,
    codec::{Key, damaged},
    store::{Scan, Store, Table},
};
use crate::event::{Field, Result, Time, Topic};

/// The scope of documents that belong to no org. Any other scope is an org's name.
pub const RELAY: &str = "";

pub trait Document: Serialize + DeserializeOwned + Send + 'static {
    /// Part of the stored format.
    const KIND: &'static str;
    /// Left out of exports, and kept when its org is forgotten.
    const SECRET: bool = false;
}

pub(super) type SchemaCache = Option<([watch::Receiver<()>; 2], Arc<[SchemaVersion]>)>;

pub(super) fn table<T: Document>() -> Table {
    if T::SECRET { Table::Secrets } else { Table::State }
}

pub(super) fn key<T: Document>(scope: &str, name: &str) -> Bytes {
    Key::default().text(scope).text(T::KIND).tail(name)
}

pub(super) fn render<T: Document>(document: &T) -> Bytes {
    serde_json::to_vec(document).expect("documents serialize").into()
}

pub(super) fn parse<T: Document>(json: &[u8]) -> Result<T> {
    // serde's own message could quote a secret.
    serde_json::from_slice(json).map_err(|_| damaged(format_args!("a `{}` document is unreadable", T::KIND)))
}

pub(super) fn read<T: Document>(store: &dyn Store, scope: &str, name: &str) -> Result<Option<T>> {
    store.get(table::<T>(), &key::<T>(scope, name))?.map(|json| parse(&json)).transpose()
}

impl Journal {
    pub async fn get<T: Document>(&self, scope: &str, name: &str) -> Result<Option<T>> {
        let (scope, name) = (scope.to_owned(), name.to_owned());
        self.blocking(move |shared| read(&*shared.store, &scope, &name)).await
    }

    /// The documents whose names start with `prefix`, with those names, in order.
    pub async fn list<T: Document>(&self, scope: &str, prefix: &str) -> Result<Vec<(String, T)>> {
        self.list_first(scope, prefix, usize::MAX).await
    }

    pub async fn list_first<T: Document>(
        &self,
        scope: &str,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<(String, T)>> {
        let name_start = key::<T>(scope, "").len();
        let scan = Scan::prefix(key::<T>(scope, prefix)).rows(limit.min(2000));
        self.blocking(move |shared| {
            let documents = scan.walk(&*shared.store, table::<T>()).take(limit).map(|row| {
                let (key, json) = row?;
                Ok((String::from_utf8_lossy(&key[name_start..]).into_owned(), parse(&json)?))
            });
            documents.collect()
        })
        .await
    }

    /// Wakes after each commit that writes or deletes a `T`.
    pub fn changes<T: Document>(&self) -> watch::Receiver<()> {
        self.shared.watchers.lock().entry(T::KIND).or_default().subscribe()
    }

    /// Every version of every schema, of every org that has had an event.
    pub async fn schemas(&self) -> Result<Arc<[SchemaVersion]>> {
        // A thousand destinations may ask at once, so they share one reading.
        let mut cache = self.shared.schemas.lock().await;
        if let Some((changes, versions)) = &*cache
            && changes.iter().all(|changes| !changes.has_changed().unwrap_or(true))
        {
            return Ok(versions.clone());
        }
        let changes = [self.changes::<SchemaVersion>(), self.changes::<Topic>()];
        let mut versions = Vec::new();
        for org in BTreeSet::from_iter(self.topics().await?.into_iter().map(|topic| topic.org)) {
            versions
                .extend(self.list::<SchemaVersion>(&org, "").await?.into_iter().map(|(_, version)| version));
        }
        Ok(cache.insert((changes, versions.into())).1.clone())
    }

    /// Every topic that has had an event.
    pub async fn topics(&self) -> Result<Vec<Topic>> {
        Ok(self.list::<Topic>(RELAY, "").await?.into_iter().map(|(_, topic)| topic).collect())
    }
}

impl Document for Topic {
    const KIND: &'static str = "topic";
}

/// A record that must be read from the org again. They queue in the org's scope, oldest first, under
/// names that start with [`Reread::prefix`]. One record may be in the queue many times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reread {
    pub topic: Topic,
    pub entity: String,
    pub id: String,
    pub audience: Option<String>,
    /// How many reads of it a newer change has overtaken.
    pub overtaken: u32,
    /// Salesforce has said that it was deleted, so that is what its absence means.
    #[serde(default)]
    pub was_deleted: bool,
}

impl Document for Reread {
    const KIND: &'static str = "reread";
}

impl Reread {
    pub fn prefix(topic: &Topic) -> String {
        format!("{} ", topic.key())
    }
}

/// One version of an event's schema on one topic. It is kept in the org's scope for good.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SchemaVersion {
    pub topic: Topic,
    /// `Order__e` or `AccountChangeEvent`.
    pub name: String,
    pub schema_id: String,
    pub first_seen: Time,
    /// Without a change event's header.
    pub fields: Vec<Field>,
}

impl Document for SchemaVersion {
    const KIND: &'static str = "schema";
}

impl SchemaVersion {
    pub fn document_name(&self) -> String {
        format!("{} {}", self.topic.key(), self.schema_id)
    }
}
