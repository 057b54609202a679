//! Finds events by ID and changes by record, to drop repeats and to trace.
//!
//! Random keys in a storage engine are compacted again and again, and cost a round trip each in
//! PostgreSQL. So new entries collect in memory, backed by one row for each commit, and are then sealed
//! into a segment that is never rewritten: hash buckets on disk, and a Bloom filter in memory.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    bloom::{Bloom, Probe},
    codec::{self, Key, damaged},
    store::{Batch, Scan, Store, Table},
};
use crate::event::{Fault, Offset, Result, Time};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long a repeat is still recognised after its event has been trimmed.
const DEDUPE_WINDOW: Duration = DAY.saturating_mul(7);
/// Just under what fills a hash table of 2^18 slots. Tests seal early to cover both halves.
const SEGMENT_ENTRIES: usize = if cfg!(test) { 500 } else { 220_000 };
const BUCKET_ENTRIES: usize = 128;
const ENTRY_BYTES: usize = 24;

/// What a name stands for. The journal stores these numbers.
#[derive(Clone, Copy)]
pub enum Role {
    Id = 1,
    Alias = 2,
    Record = 3,
}

/// 128 bits of hash. The first half is of the name alone, so that a trace needs no topic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IndexKey {
    name: u64,
    scoped: u64,
}

impl IndexKey {
    pub fn new(role: Role, source: &str, name: &str) -> Self {
        let scope = xxh3_64_with_seed(source.as_bytes(), role as u64);
        Self { name: xxh3_64(name.as_bytes()), scoped: xxh3_64_with_seed(name.as_bytes(), scope) }
    }
}

type IndexEntry = (IndexKey, Offset);

#[derive(Serialize, Deserialize)]
struct Segment {
    /// Its newest entry's offset, which is also its name.
    last: Offset,
    sealed: Time,
    entries: u64,
    buckets: u64,
    bloom: Bloom,
}

impl Segment {
    fn summary_key(&self) -> Bytes {
        summaries().number(self.last.0).into()
    }

    fn bucket_key(&self, name: u64) -> Bytes {
        Key::default().text("bucket").number(self.last.0).number(name % self.buckets.max(1)).into()
    }
}

/// The newest first.
fn that_may_hold(segments: &[Segment], name: u64) -> impl Iterator<Item = &Segment> {
    let probe = Probe::new(name);
    segments.iter().rev().filter(move |segment| segment.bloom.may_hold(&probe))
}

fn summaries() -> Key {
    Key::default().text("segment")
}

#[derive(Default)]
pub struct Index {
    segments: Vec<Segment>,
    newest: HashMap<IndexKey, Offset, foldhash::fast::RandomState>,
    /// Earlier entries of keys that are in `newest`.
    superseded: Vec<IndexEntry>,
    /// Entries that the commit under way has added.
    unsaved: Vec<u8>,
    /// The rows that back the unsealed entries, by last offset and time.
    rows: Vec<(Offset, Time)>,
}

impl Index {
    pub fn load(store: &dyn Store) -> Result<Self> {
        let segments = Scan::prefix(summaries()).walk(store, Table::Index).map(|row| codec::unpack(&row?.1));
        let mut index = Self { segments: segments.collect::<Result<_>>()?, ..Self::default() };
        for row in Scan::all().walk(store, Table::Keys) {
            let (key, value) = row?;
            index.rows.push(super::block::parse_key(&key)?);
            parse_entries(&value)?.for_each(|entry| index.remember(entry));
        }
        Ok(index)
    }

    /// Whether the key stands for an event after `offset`.
    pub fn has_after(&self, store: &dyn Store, key: IndexKey, offset: Offset) -> Result<bool> {
        if let Some(&newest) = self.newest.get(&key) {
            return Ok(newest > offset);
        }
        let later = &self.segments[self.segments.partition_point(|segment| segment.last <= offset)..];
        for segment in that_may_hold(later, key.name) {
            let bucket = read_bucket(store, &segment.bucket_key(key.name))?;
            if parse_entries(&bucket)?.any(|entry| entry.0 == key && entry.1 > offset) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Every offset that `name` may stand for, in any role and topic, in order.
    pub fn find(&self, store: &dyn Store, name: &str) -> Result<Vec<Offset>> {
        let name = xxh3_64(name.as_bytes());
        let mut found: Vec<_> = self.unsealed().filter(|(key, _)| key.name == name).collect();
        for segment in that_may_hold(&self.segments, name) {
            let bucket = read_bucket(store, &segment.bucket_key(name))?;
            found.extend(parse_entries(&bucket)?.filter(|(key, _)| key.name == name));
        }
        let mut offsets: Vec<_> = found.into_iter().map(|(_, offset)| offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        Ok(offsets)
    }

    pub fn insert(&mut self, key: IndexKey, offset: Offset) {
        write_entry(&mut self.unsaved, (key, offset));
        self.remember((key, offset));
    }

    /// Adds the new entries to the batch, and seals the segment when it is full or a day old.
    pub fn save(&mut self, batch: &mut Batch, head: Offset, now: Time) {
        if self.unsaved.is_empty() {
            return;
        }
        batch.put(Table::Keys, super::block::key(head, now), std::mem::take(&mut self.unsaved));
        self.rows.push((head, now));
        if self.unsealed_count() >= SEGMENT_ENTRIES || now.since(self.rows[0].1) >= DAY {
            self.seal(batch, head, now);
        }
    }

    /// Drops the segments that neither dedupe nor a trace of a stored event can need.
    pub fn expire(&mut self, batch: &mut Batch, first: Offset, now: Time) {
        let expired =
            |segment: &mut Segment| segment.last < first && now.since(segment.sealed) > DEDUPE_WINDOW;
        for segment in self.segments.extract_if(.., expired) {
            batch.delete(Table::Index, segment.summary_key());
            (0..segment.buckets).for_each(|bucket| batch.delete(Table::Index, segment.bucket_key(bucket)));
        }
    }

    pub fn bytes(&self) -> u64 {
        let sealed: u64 = self.segments.iter().map(|segment| segment.entries).sum();
        (sealed + self.unsealed_count() as u64) * ENTRY_BYTES as u64
    }

    fn remember(&mut self, (key, offset): IndexEntry) {
        if let Some(earlier) = self.newest.insert(key, offset) {
            self.superseded.push((key, earlier));
        }
    }

    fn unsealed(&self) -> impl Iterator<Item = IndexEntry> {
        self.newest.iter().map(|(&key, &offset)| (key, offset)).chain(self.superseded.iter().copied())
    }

    fn unsealed_count(&self) -> usize {
        self.newest.len() + self.superseded.len()
    }

    fn seal(&mut self, batch: &mut Batch, head: Offset, now: Time) {
        // With room for all but the fullest, since growing would double them.
        let bucket = |_| Vec::with_capacity(BUCKET_ENTRIES * ENTRY_BYTES * 7 / 6);
        let mut buckets: Vec<_> = (0..self.unsealed_count().div_ceil(BUCKET_ENTRIES)).map(bucket).collect();
        let segment = Segment {
            last: head,
            sealed: now,
            entries: self.unsealed_count() as u64,
            buckets: buckets.len() as u64,
            bloom: Bloom::of(self.newest.keys().map(|key| key.name)),
        };
        for entry in self.unsealed() {
            write_entry(&mut buckets[(entry.0.name % segment.buckets) as usize], entry);
        }
        for (bucket, entries) in (0..).zip(buckets) {
            batch.put(Table::Index, segment.bucket_key(bucket), entries.into_boxed_slice());
        }
        batch.put(Table::Index, segment.summary_key(), codec::pack(&segment));
        for (last, time) in self.rows.drain(..) {
            batch.delete(Table::Keys, super::block::key(last, time));
        }
        // Their memory goes back now, when the engine needs as much for its copy of the buckets.
        (self.newest, self.superseded) = Default::default();
        self.segments.push(segment);
    }
}

/// Checks the index's rows in the order of their keys, in which buckets come before their segments.
#[derive(Default)]
pub struct Audit {
    buckets: HashSet<Bytes>,
}

impl Audit {
    pub fn check(&mut self, table: Table, key: &Bytes, value: &[u8]) -> Result<()> {
        if table == Table::Keys {
            super::block::parse_key(key)?;
        } else if key.starts_with(&Bytes::from(summaries())) {
            let segment: Segment = codec::unpack(value)?;
            let is_whole =
                (0..segment.buckets.max(1)).all(|bucket| self.buckets.remove(&segment.bucket_key(bucket)));
            return if is_whole { Ok(()) } else { Err(missing_part()) };
        } else {
            self.buckets.insert(Bytes::copy_from_slice(key));
        }
        parse_entries(value).map(drop)
    }

    pub fn finish(self) -> Result<()> {
        if self.buckets.is_empty() { Ok(()) } else { Err(missing_part()) }
    }
}

fn missing_part() -> Fault {
    damaged("a part of the index is missing")
}

fn read_bucket(store: &dyn Store, key: &Bytes) -> Result<Bytes> {
    store.get(Table::Index, key)?.ok_or_else(missing_part)
}

fn write_entry(bytes: &mut Vec<u8>, (key, offset): IndexEntry) {
    bytes.extend_from_slice([key.name, key.scoped, offset.0].map(u64::to_le_bytes).as_flattened());
}

fn parse_entries(bytes: &[u8]) -> Result<impl Iterator<Item = IndexEntry>> {
    if !bytes.len().is_multiple_of(ENTRY_BYTES) {
        return Err(damaged("a part of the index is cut short"));
    }
    Ok(bytes.as_chunks().0.as_chunks().0.iter().map(|numbers: &[[u8; 8]; 3]| {
        let [name, scoped, offset] = numbers.map(u64::from_le_bytes);
        (IndexKey { name, scoped }, Offset(offset))
    }))
}
