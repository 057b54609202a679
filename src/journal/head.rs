//! The journal's own state, rewritten by every commit.

use serde::{Deserialize, Serialize};

use super::{
    Document, RELAY,
    backup::{Importing, unfinished_import},
    codec::damaged,
    document,
    records::missing_records,
    store::{Batch, Scan, Store, Table},
};
use crate::event::{Fault, Offset, Result, Time};

/// The stored format that this release writes.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub created: Time,
    pub epoch: u64,
    /// The oldest event that is stored, or the next one if there is none.
    pub first: Offset,
    pub last: Offset,
    /// When the last event was journaled. It never goes back, so time and offset sort alike.
    pub recorded: Time,
    pub usage: Usage,
}

impl Document for Head {
    const KIND: &'static str = "head";
}

#[derive(Serialize, Deserialize)]
pub(super) struct Format(u32);

impl Document for Format {
    const KIND: &'static str = "format";
}

impl Format {
    pub(super) fn check(self) -> Result<()> {
        let Self(format) = self;
        if format > FORMAT {
            return Err(Fault::new(
                "journal.newer_format",
                format!("the journal has format {format}, and this release reads up to {FORMAT}"),
                "Run the release that wrote it, or a later one.",
            ));
        }
        Ok(())
    }
}

/// Stored bytes, by what holds them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Events, raw payloads and the delivery log, which are trimmed together.
    pub history: i64,
    pub index: i64,
    pub dead_letters: i64,
    pub records: i64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        (self.history + self.index + self.dead_letters + self.records).max(0).unsigned_abs()
    }
}

impl Head {
    /// `None` if the store is empty. A newer format is refused, and so is half an import.
    fn load(store: &dyn Store) -> Result<Option<Self>> {
        document::read::<Format>(store, RELAY, "")?.map(Format::check).transpose()?;
        if document::read::<Importing>(store, RELAY, "")?.is_some() {
            return Err(unfinished_import());
        }
        let is_empty = |table| store.scan(table, &Scan::all().rows(1)).map(|rows| rows.is_empty());
        match document::read::<Self>(store, RELAY, "")? {
            None if !is_empty(Table::Events)? => Err(damaged("it has events but no head")),
            Some(head) if head.usage.records > 0 && is_empty(Table::Records)? => Err(missing_records()),
            head => Ok(head),
        }
    }

    /// Starts a new epoch, above the stored one even if the clock has gone back.
    pub(super) fn renew(store: &dyn Store) -> Result<Self> {
        let now = Time::now();
        let mut head = Self::load(store)?.unwrap_or(Self {
            created: now,
            epoch: 0,
            first: Offset(1),
            last: Offset(0),
            recorded: now,
            usage: Usage::default(),
        });
        head.epoch = now.millis().unsigned_abs().max(head.epoch + 1);
        let mut batch = Batch::default();
        batch.put(Table::State, document::key::<Format>(RELAY, ""), document::render(&Format(FORMAT)));
        head.save(&mut batch);
        store.commit(batch)?;
        Ok(head)
    }

    pub(super) fn save(&self, batch: &mut Batch) {
        batch.put(Table::State, document::key::<Self>(RELAY, ""), document::render(self));
    }
}
