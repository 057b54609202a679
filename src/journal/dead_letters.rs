//! Events that a destination could not take. Each holds its own copy, so it outlives retention.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    Commit, Document, Journal, RELAY, block,
    codec::{self, Key},
    document,
    store::{Batch, Scan, Store, Table},
};
use crate::event::{Event, Fault, Offset, Result, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    /// As journaled. The destination's share is applied whenever it is sent or shown.
    #[serde(with = "as_block")]
    pub event: Arc<Event>,
    pub at: Time,
    pub attempts: u32,
    pub fault: Fault,
    /// The destination's last reply.
    pub reply: Option<String>,
    /// The filter could not judge it, so it may be someone else's.
    pub withheld: bool,
}

mod as_block {
    use serde::{Deserializer, Serializer, de::Error};

    use super::*;

    pub fn serialize<S: Serializer>(event: &Arc<Event>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&block::pack(std::slice::from_ref(event)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Event>, D::Error> {
        Ok(block::unpack(&Bytes::deserialize(deserializer)?).map_err(D::Error::custom)?.swap_remove(0))
    }
}

pub(super) fn letters_of(destination: &str) -> Key {
    Key::default().text(destination)
}

impl Commit {
    pub fn put_dead_letter(&mut self, destination: &str, letter: DeadLetter) -> &mut Self {
        self.dead_letters.push((destination.to_owned(), letter.event.offset(), Some(letter)));
        self
    }

    pub fn delete_dead_letter(&mut self, destination: &str, offset: Offset) -> &mut Self {
        self.dead_letters.push((destination.to_owned(), offset, None));
        self
    }
}

impl Journal {
    /// A page of the destination's dead letters after `offset`, in order. It is empty only at the end.
    pub async fn dead_letters(
        &self,
        destination: &str,
        offset: Offset,
        limit: usize,
    ) -> Result<Vec<DeadLetter>> {
        let scan = Scan::prefix(letters_of(destination))
            .from(letters_of(destination).number(offset.0.saturating_add(1)));
        self.blocking(move |shared| {
            let rows = shared.store.scan(Table::DeadLetters, &scan.rows(limit))?;
            rows.iter().map(|(_, value)| codec::decode(value)).collect()
        })
        .await
    }

    pub fn dead_letter_count(&self, destination: &str) -> u64 {
        self.shared.dead_letters.0.lock().0.get(destination).copied().unwrap_or(0)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Counts(BTreeMap<String, u64>);

impl Document for Counts {
    const KIND: &'static str = "dead-letter-counts";
}

/// How many each destination has. Only the writer changes it.
pub(super) struct DeadLetterCounts(Mutex<Counts>);

impl DeadLetterCounts {
    pub fn load(store: &dyn Store) -> Result<Self> {
        let stored = store.get(Table::State, &document::key::<Counts>(RELAY, ""))?;
        Ok(Self(Mutex::new(stored.map_or(Ok(Counts::default()), |json| document::parse(&json))?)))
    }

    /// Adds the changes to the batch, and returns how many bytes they add.
    pub fn stage(
        &self,
        store: &dyn Store,
        batch: &mut Batch,
        changes: Vec<(String, Offset, Option<DeadLetter>)>,
    ) -> Result<i64> {
        if changes.is_empty() {
            return Ok(0);
        }
        let changes: BTreeMap<Bytes, _> = changes
            .into_iter()
            .map(|(destination, offset, letter)| {
                (letters_of(&destination).number(offset.0).into(), (destination, letter))
            })
            .collect();
        let before =
            batch.get_many(store, Table::DeadLetters, &changes.keys().cloned().collect::<Vec<_>>())?;
        let mut counts = self.0.lock();
        let mut growth = 0;
        for ((key, (destination, letter)), old) in changes.into_iter().zip(before) {
            let new = letter.map(|letter| Bytes::from(codec::encode(&letter)));
            let count = counts.0.entry(destination).or_default();
            *count = (*count + u64::from(new.is_some())).saturating_sub(old.is_some().into());
            growth += new.as_ref().map_or(0, Bytes::len) as i64 - old.as_ref().map_or(0, Bytes::len) as i64;
            batch.0.insert((Table::DeadLetters, key), new);
        }
        counts.0.retain(|_, count| *count > 0);
        batch.put(Table::State, document::key::<Counts>(RELAY, ""), document::render(&*counts));
        Ok(growth)
    }
}
