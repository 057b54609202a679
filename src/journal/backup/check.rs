//! Tells whether rows, given in the order of a snapshot, make a whole journal.

use bytes::Bytes;
use serde::{Serialize, de::IgnoredAny};

use super::{Importing, Progress, unfinished_import};
use crate::{
    event::{Fault, Offset, Result, Time},
    journal::{
        DeadLetter, Delivery, Head, RELAY, block,
        codec::{self, damaged},
        document,
        head::Format,
        index,
        read::missing,
        records::{KeptRecord, Names, missing_records},
        store::{Row, Table},
    },
};

/// Far above any key that we write, and below what either engine can store.
const MAX_KEY_BYTES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// When the journal was first made.
    pub created: Time,
    pub head: Offset,
    pub events: u64,
    pub dead_letters: u64,
    pub kept_records: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Checker {
    previous: Option<(Table, Bytes)>,
    head: Option<Head>,
    index: index::Audit,
    names: Names,
    events: u64,
    dead_letters: u64,
    kept_records: u64,
    record_bytes: i64,
    bytes: u64,
}

impl Checker {
    pub fn check(&mut self, table: Table, (key, value): &Row) -> Result<()> {
        let place = Some((table, key.clone()));
        if place <= self.previous || key.is_empty() || key.len() > MAX_KEY_BYTES {
            return Err(damaged(format_args!("a key of its {} is not valid", table.name())));
        }
        self.previous = place;
        self.bytes += value.len() as u64;
        match table {
            Table::State => self.check_document(key, value),
            Table::Secrets => Err(damaged("it holds secrets, which no backup does")),
            Table::Events => self.check_block(key, value),
            Table::Raw => Ok(()),
            Table::Keys | Table::Index => self.index.check(table, key, value),
            Table::Deliveries => codec::unpack::<Vec<Delivery>>(value).map(drop),
            Table::DeadLetters => codec::decode::<DeadLetter>(value).map(|_| self.dead_letters += 1),
            Table::Records => {
                self.kept_records += 1;
                self.record_bytes += value.len() as i64;
                codec::decode::<KeptRecord>(value)?.check(&self.names)
            }
        }
    }

    pub fn report(&self, progress: Progress) {
        progress(self.bytes, self.head.map_or(0, |head| head.usage.total()).max(self.bytes));
    }

    pub fn finish(self) -> Result<Summary> {
        if self.previous.is_none() {
            let remedy = "Check the journal's settings. A relay makes its journal when it first starts.";
            return Err(Fault::new("backup.empty", "the journal is empty", remedy));
        }
        let (head, next) = self.expected()?;
        if next != head.last.next() {
            return Err(missing(next));
        }
        if self.record_bytes < head.usage.records {
            return Err(missing_records());
        }
        self.index.finish()?;
        let Self { events, dead_letters, kept_records, bytes, .. } = self;
        Ok(Summary { created: head.created, head: head.last, events, dead_letters, kept_records, bytes })
    }

    /// The head, and the offset of the next event.
    fn expected(&self) -> Result<(Head, Offset)> {
        let head = self.head.ok_or_else(|| damaged("it has no head"))?;
        Ok((head, Offset(head.first.0 + self.events)))
    }

    fn check_document(&mut self, key: &Bytes, json: &[u8]) -> Result<()> {
        if *key == document::key::<Importing>(RELAY, "") {
            return Err(unfinished_import());
        } else if *key == document::key::<Format>(RELAY, "") {
            document::parse::<Format>(json)?.check()?;
        } else if *key == document::key::<Names>(RELAY, "") {
            self.names = document::parse(json)?;
        } else if *key == document::key::<Head>(RELAY, "") {
            let head: Head = document::parse(json)?;
            let usage = [head.usage.history, head.usage.index, head.usage.dead_letters, head.usage.records];
            let numbers =
                [head.first.0, head.last.0, head.epoch].into_iter().chain(usage.map(i64::unsigned_abs));
            if head.first.0 == 0 || numbers.max() > Some(1 << 60) {
                return Err(damaged("its head is out of range"));
            }
            self.head = Some(head);
        }
        serde_json::from_slice::<IgnoredAny>(json).map(drop).map_err(|_| damaged("a document is unreadable"))
    }

    fn check_block(&mut self, key: &[u8], packed: &[u8]) -> Result<()> {
        let (_, next) = self.expected()?;
        let events = block::unpack(packed)?;
        let last = &events[events.len() - 1];
        if events[0].offset() != next {
            return Err(missing(next));
        }
        if *key != block::key(last.offset(), last.recorded) {
            return Err(damaged(format_args!("the events from offset {next} are stored out of place")));
        }
        self.events += events.len() as u64;
        Ok(())
    }
}
