//! Reading events back: by offset, by time and by ID.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Head, Journal, Shared, block,
    codec::damaged,
    store::{Scan, Table},
};
use crate::event::{Event, Fault, Offset, Result, Time};

const PAGE_WEIGHT: usize = 1 << 20;

impl Journal {
    /// The next page of up to `most` events after `offset`, or from the first that is stored if that is later.
    /// It is empty only at the head.
    pub async fn read_after(&self, offset: Offset, most: usize) -> Result<Vec<Arc<Event>>> {
        let head = self.head();
        let from = offset.next().max(head.first);
        if from > head.last {
            return Ok(Vec::new());
        }
        if let Some(events) = self.shared.recent.read().from(from) {
            return Ok(page(events.take(most).take_while(|event| event.offset() <= head.last)));
        }
        self.blocking(move |shared| shared.read_stored(from, most)).await
    }

    /// The offset after which every event was journaled at `time` or later.
    pub async fn offset_before(&self, time: Time) -> Result<Offset> {
        let head = self.head();
        self.blocking(move |shared| {
            let (mut low, mut high) = (head.first.previous(), head.last);
            while low < high {
                let middle = Offset(low.0.midpoint(high.0)).next();
                let Some((key, _)) = shared.block_at(middle)? else { break };
                match block::parse_key(&key)? {
                    (last, recorded) if recorded < time => low = last,
                    _ => high = middle.previous(),
                }
            }
            Ok(low)
        })
        .await
    }

    /// The stored events that have this ID, concern this record, or tell that it was undecodable.
    /// Past `limit`, the oldest are left out.
    pub async fn find(&self, name: &str, limit: usize) -> Result<Vec<Arc<Event>>> {
        let name = name.to_owned();
        self.blocking(move |shared| {
            let offsets = shared.offsets_of(&name)?;
            let (mut found, mut events) = (Vec::new(), Vec::<Arc<Event>>::new());
            for &offset in &offsets[offsets.len().saturating_sub(limit)..] {
                if events.last().is_none_or(|last| last.offset() < offset) {
                    let Some((_, packed)) = shared.block_at(offset)? else { break };
                    events = block::unpack(&packed)?;
                }
                found.extend(events.iter().find(|event| event.offset() == offset).cloned());
            }
            Ok(found)
        })
        .await
    }

    /// The payload that the `undecodable` notice at `offset` is about.
    pub async fn raw_payload(&self, offset: Offset) -> Result<Option<Bytes>> {
        self.blocking(move |shared| shared.store.get(Table::Raw, &block::key_from(offset).into())).await
    }
}

impl Shared {
    pub(super) fn offsets_of(&self, name: &str) -> Result<Vec<Offset>> {
        let mut offsets = self.index.lock().find(&*self.store, name)?;
        let first = self.head.borrow().first;
        offsets.retain(|&offset| offset >= first);
        Ok(offsets)
    }

    /// The row of the block that holds `offset`, or of the first one after it.
    pub(super) fn block_at(&self, offset: Offset) -> Result<Option<(Bytes, Bytes)>> {
        Ok(self.store.scan(Table::Events, &Scan::all().from(block::key_from(offset)).rows(1))?.pop())
    }

    fn read_stored(&self, from: Offset, most: usize) -> Result<Vec<Arc<Event>>> {
        let scan = Scan { max_bytes: PAGE_WEIGHT / 8, ..Scan::all().from(block::key_from(from)).rows(most) };
        let last = self.head.borrow().last;
        let blocks = self.store.scan(Table::Events, &scan)?;
        let head = Head { last, ..*self.head.borrow() };
        // Only a trim may explain a hole, and only at the start.
        let mut expected = from.max(head.first);
        let mut events = Vec::new();
        let mut weight = 0;
        for (_, packed) in blocks {
            for event in block::unpack(&packed)? {
                if event.offset() > expected && events.len() < most && expected <= head.last {
                    return Err(missing(expected));
                }
                if event.offset() == expected && expected <= head.last && events.len() < most {
                    expected = expected.next();
                    weight += event.weight();
                    events.push(event);
                }
            }
            if weight >= PAGE_WEIGHT || events.len() == most {
                break;
            }
        }
        match events.is_empty() && expected <= head.last {
            true if head.first > from => self.read_stored(head.first, most),
            true => Err(missing(expected)),
            false => Ok(events),
        }
    }
}

pub(super) fn missing(offset: Offset) -> Fault {
    damaged(format_args!("the event at offset {offset} is missing"))
}

fn page(events: impl Iterator<Item = Arc<Event>>) -> Vec<Arc<Event>> {
    let mut weight = 0;
    let has_room = |event: &Arc<Event>| {
        let had_room = weight < PAGE_WEIGHT;
        weight += event.weight();
        had_room
    };
    events.take_while(has_room).collect()
}
