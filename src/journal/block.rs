//! A run of events, stored as one compressed row under its last offset and its time.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::codec::{self, Key, damaged};
use crate::event::{Class, Event, Offset, ReplayId, Result, Sequence, Time};

/// A block ends once its events weigh this much, so that reading one event stays cheap.
const MAX_WEIGHT: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Block<'a> {
    first: Sequence,
    recorded: Time,
    classes: Vec<Arc<Class>>,
    #[serde(borrow)]
    events: Vec<Stored<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    class: usize,
    id: &'a str,
    subject: Option<&'a str>,
    time: Time,
    replay_id: Option<Bytes>,
    data: Bytes,
    audience: Option<&'a str>,
    erased: bool,
}

pub fn key(last: Offset, recorded: Time) -> Bytes {
    key_from(last).number(recorded.millis().cast_unsigned()).into()
}

/// Sorts just before the key of the block that holds `offset`.
pub fn key_from(offset: Offset) -> Key {
    Key::default().number(offset.0)
}

/// A block's last offset and its time.
pub fn parse_key(key: &[u8]) -> Result<(Offset, Time)> {
    let [last, millis] = codec::last_numbers(key)?;
    let recorded =
        Time::from_millis(millis.cast_signed()).ok_or_else(|| damaged("a block has no valid time"))?;
    Ok((Offset(last), recorded))
}

/// Cuts the events of one commit into blocks.
pub fn split(events: &[Arc<Event>]) -> impl Iterator<Item = &[Arc<Event>]> {
    let mut weight = 0;
    events.split_inclusive(move |event| {
        weight += event.weight();
        let is_full = weight >= MAX_WEIGHT;
        if is_full {
            weight = 0;
        }
        is_full
    })
}

/// Packs consecutive events from one commit. There must be at least one.
pub fn pack(events: &[Arc<Event>]) -> Bytes {
    let mut classes: Vec<Arc<Class>> = Vec::new();
    let stored = events.iter().map(|event| {
        let known = classes.iter().position(|class| Arc::ptr_eq(class, &event.class));
        let class =
            known.or_else(|| classes.iter().position(|class| *class == event.class)).unwrap_or_else(|| {
                classes.push(event.class.clone());
                classes.len() - 1
            });
        Stored {
            class,
            id: &event.id,
            subject: event.subject.as_deref(),
            time: event.time,
            replay_id: event.replay_id.as_ref().map(|replay_id| replay_id.0.clone()),
            data: event.data.clone(),
            audience: event.audience.as_deref(),
            erased: event.erased,
        }
    });
    let stored = stored.collect();
    codec::pack(&Block { first: events[0].sequence, recorded: events[0].recorded, classes, events: stored })
}

pub fn unpack(packed: &[u8]) -> Result<Vec<Arc<Event>>> {
    let bytes = codec::decompress(packed)?;
    let Block { first, recorded, classes, events } = codec::decode(&bytes)?;
    if events.is_empty() || first.offset.0 > u64::MAX / 2 {
        return Err(damaged("a block has no valid range"));
    }
    let events = events.into_iter().zip(first.offset.0..).map(|(stored, offset)| {
        Ok(Arc::new(Event {
            class: classes.get(stored.class).ok_or_else(|| damaged("an event has no class"))?.clone(),
            id: stored.id.to_owned(),
            subject: stored.subject.map(str::to_owned),
            time: stored.time,
            replay_id: stored.replay_id.map(ReplayId),
            data: stored.data,
            audience: stored.audience.map(str::to_owned),
            sequence: Sequence { offset: Offset(offset), ..first },
            recorded,
            erased: stored.erased,
        }))
    });
    events.collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::event::{Notice, Topic};

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        let events = [Arc::new(Notice::Ping {}.about(&Topic::relay()))];
        let packed = pack(&events);
        assert_eq!(unpack(&packed).unwrap(), events);

        let mut random = StdRng::seed_from_u64(7);
        let plain = codec::decompress(&packed).unwrap();
        for _ in 0..5000 {
            let mut flipped = packed.to_vec();
            flipped[random.random_range(0..packed.len())] ^= random.random_range(1..=u8::MAX);
            assert_eq!(unpack(&flipped).unwrap_err().code, "journal.damaged");

            // Damage under a valid checksum, as an import file could bring.
            let mut altered = plain.clone();
            altered[random.random_range(0..plain.len())] = random.random();
            let mut forged = lz4_flex::block::compress_prepend_size(&altered);
            forged.extend(xxhash_rust::xxh3::xxh3_64(&forged).to_le_bytes());
            assert!(
                unpack(&forged)
                    .map_or_else(|fault| fault.code == "journal.damaged", |events| events.len() == 1)
            );
        }
    }
}
