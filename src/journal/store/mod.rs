//! The storage seam: ordered tables of bytes, an atomic batch, and a lease that fences writers.
//!
//! Every call blocks. The journal makes them from its writer's thread or from blocking tasks.

mod embedded;
mod memtables;
pub mod postgres;
mod tally;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use embedded::Embedded;

use crate::event::{Fault, Result};

pub type Row = (Bytes, Bytes);

pub trait Store: Send + Sync {
    /// One answer for each key, in order.
    fn get_many(&self, table: Table, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>>;

    fn scan(&self, table: Table, scan: &Scan) -> Result<Vec<Row>>;

    /// Writes all of the batch or none, durably, and only while this process holds the lease.
    fn commit(&self, batch: Batch) -> Result<()>;

    /// Visits every row of these tables as they were at one moment.
    fn snapshot(&self, tables: &[Table], visit: &mut dyn FnMut(Table, Row) -> Result<()>) -> Result<()>;

    /// Fails once another process may have taken over. It does no I/O, so async code may call it.
    fn check_lease(&self) -> Result<()>;

    /// Gives up the lease, so that a standby need not wait for it to run out.
    fn release(&self) {}

    /// Set if opening showed that commits which had been confirmed are gone.
    fn rolled_back(&self) -> Option<Fault> {
        None
    }

    fn get(&self, table: Table, key: &Bytes) -> Result<Option<Bytes>> {
        Ok(self.get_many(table, std::slice::from_ref(key))?.pop().flatten())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Table {
    /// JSON documents: the head, positions, cursors, queues.
    State,
    /// Documents that stay out of exports.
    Secrets,
    Events,
    /// Payloads that could not be decoded.
    Raw,
    /// Index entries that are not yet in a sealed segment.
    Keys,
    Index,
    Deliveries,
    DeadLetters,
    Records,
}

impl Table {
    pub const ALL: [Self; 9] = [
        Self::State,
        Self::Secrets,
        Self::Events,
        Self::Raw,
        Self::Keys,
        Self::Index,
        Self::Deliveries,
        Self::DeadLetters,
        Self::Records,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Secrets => "secrets",
            Self::Events => "events",
            Self::Raw => "raw",
            Self::Keys => "keys",
            Self::Index => "index",
            Self::Deliveries => "deliveries",
            Self::DeadLetters => "dead_letters",
            Self::Records => "records",
        }
    }
}

/// The rows from `start` up to but not including `end`, in bytewise order.
#[derive(Debug, Clone)]
pub struct Scan {
    pub start: Bytes,
    pub end: Option<Bytes>,
    pub reverse: bool,
    pub max_rows: usize,
    /// The scan stops after the row that takes the values' total to this.
    pub max_bytes: usize,
}

impl Scan {
    /// The first page of the rows whose keys start with `prefix`.
    pub fn prefix(prefix: impl Into<Bytes>) -> Self {
        let start = prefix.into();
        let end = start.iter().rposition(|&byte| byte < u8::MAX).map(|last| {
            let mut end = start[..=last].to_vec();
            end[last] += 1;
            end.into()
        });
        Self { start, end, reverse: false, max_rows: 1000, max_bytes: 2 << 20 }
    }

    pub fn all() -> Self {
        Self::prefix(Bytes::new())
    }

    pub fn from(self, start: impl Into<Bytes>) -> Self {
        Self { start: start.into(), ..self }
    }

    pub fn after(self, key: &[u8]) -> Self {
        self.from([key, &[0]].concat())
    }

    pub fn before(self, end: impl Into<Bytes>) -> Self {
        Self { end: Some(end.into()), ..self }
    }

    pub fn rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    pub fn reversed(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Every row in the range, read a page at a time.
    pub fn walk(self, store: &dyn Store, table: Table) -> impl Iterator<Item = Result<Row>> {
        let mut next = Some(self);
        let pages = std::iter::from_fn(move || {
            let scan = next.take()?;
            let page = match store.scan(table, &scan) {
                Ok(page) => page,
                Err(fault) => return Some(vec![Err(fault)]),
            };
            let (last, _) = page.last()?;
            next = Some(if scan.reverse { scan.before(last.clone()) } else { scan.after(last) });
            Some(page.into_iter().map(Ok).collect())
        });
        pages.flatten()
    }
}

/// The final value of each row that a commit touches. `None` deletes it.
#[derive(Default)]
pub struct Batch(pub BTreeMap<(Table, Bytes), Option<Bytes>>);

impl Batch {
    pub fn put(&mut self, table: Table, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.0.insert((table, key.into()), Some(value.into()));
    }

    pub fn delete(&mut self, table: Table, key: impl Into<Bytes>) {
        self.0.insert((table, key.into()), None);
    }

    /// Reads rows as they will be once this batch is committed.
    pub fn get_many(&self, store: &dyn Store, table: Table, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let stored = keys.iter().zip(store.get_many(table, keys)?);
        Ok(stored.map(|(key, value)| self.0.get(&(table, key.clone())).cloned().unwrap_or(value)).collect())
    }

    pub fn get(&self, store: &dyn Store, table: Table, key: Bytes) -> Result<Option<Bytes>> {
        match self.0.get(&(table, key.clone())) {
            Some(value) => Ok(value.clone()),
            None => store.get(table, &key),
        }
    }
}
