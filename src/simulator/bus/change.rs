//! Turns a transaction's changes into events on every topic that carries them.

use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexSet;

use super::{
    Announce, MAX_EVENT_BYTES, Stored,
    avro::{self, Body, Header},
    channel::Route,
    diff, new_uuid,
};
use crate::simulator::{
    USER_ID,
    clock::{SECOND, truncate},
    model::{Cell, ChangeType, Entity, Kind, Layout, MODIFIED_DATE, Record, Source},
    state::State,
};

/// After this many changes in a transaction, each updated field counted, the rest overflow.
const OVERFLOW_AFTER: usize = 100_000;
const OVERFLOW_ID: &str = "000000000000000AAA";

/// What happened to one record, or to several alike.
pub struct Change {
    entity: usize,
    change_type: ChangeType,
    ids: Vec<Arc<str>>,
    /// Each record afterwards, for filters and enrichment. Empty when the event has no fields.
    records: Vec<Arc<Record>>,
    body: Body,
}

impl Change {
    pub fn new(
        entity: &Entity,
        change_type: ChangeType,
        before: Option<&Record>,
        after: Arc<Record>,
    ) -> Self {
        let layout = &entity.layout;
        let mut body = match (change_type, before) {
            (ChangeType::Update, Some(before)) => {
                update_body(layout, &before.cells(layout), after.cells(layout))
            }
            (ChangeType::Delete, _) => Body::empty(layout),
            _ => Body { cells: after.cells(layout), ..Body::default() },
        };
        entity.withhold_hidden(&mut body.cells);
        body.changed.retain(|slot| !entity.hides(*slot));
        body.diffed.retain(|slot| !entity.hides(*slot));
        Self { entity: entity.index, change_type, ids: vec![after.id.clone()], records: vec![after], body }
    }

    fn bodiless(entity: &Entity, change_type: ChangeType, ids: Vec<Arc<str>>) -> Self {
        Self {
            entity: entity.index,
            change_type,
            ids,
            records: Vec::new(),
            body: Body::empty(&entity.layout),
        }
    }

    fn merges_with(&self, next: &Self) -> bool {
        !matches!(self.change_type, ChangeType::Create | ChangeType::Undelete)
            && (self.entity, self.change_type) == (next.entity, next.change_type)
            && self.body == next.body
            && !self.ids.contains(&next.ids[0])
    }

    fn is_oversized(&self) -> bool {
        self.body.cells.iter().filter_map(Cell::as_str).map(str::len).sum::<usize>() > MAX_EVENT_BYTES
    }
}

fn update_body(layout: &Layout, before: &[Cell], after: Vec<Cell>) -> Body {
    let mut body = Body::empty(layout);
    for (slot, cell) in after.into_iter().enumerate() {
        if cell == before[slot] && slot != MODIFIED_DATE {
            continue;
        }
        let long = layout.fields.iter().any(|field| field.first_slot == slot && field.kind == Kind::LongText);
        let texts = before[slot].as_str().zip(cell.as_str()).filter(|_| long);
        body.changed.push(slot);
        body.cells[slot] = match texts.and_then(|(old, new)| diff::between(old, new)) {
            Some(diff) => {
                body.diffed.push(slot);
                Cell::text(diff)
            }
            None => cell,
        };
    }
    body
}

impl State {
    pub(super) fn announce(&mut self, changes: Vec<Change>, announce: Announce) {
        let now = self.clock.now();
        let transaction_key = new_uuid();
        for (change, sequence) in self.as_announced(changes, announce).iter().zip(1..) {
            let header = Header {
                record_ids: &change.ids,
                change_type: change.change_type,
                transaction_key: &transaction_key,
                sequence,
                committed: truncate(now, SECOND),
                // Above 2^53, as on newer instances.
                commit_number: now.wrapping_mul(1_000_000) + 1,
            };
            self.route_change(change, &header, announce == Announce::Corrupt);
        }
    }

    /// The events that stand for `changes`: merged, or replaced by gaps, overflows or wildcards.
    fn as_announced(&self, changes: Vec<Change>, announce: Announce) -> Vec<Change> {
        let mut room = match announce {
            Announce::Nothing => return Vec::new(),
            Announce::Overflow | Announce::Wildcard => 0,
            Announce::Events | Announce::Gap | Announce::Corrupt => OVERFLOW_AFTER,
        };
        let mut events: Vec<Change> = Vec::new();
        let mut overflowed = IndexSet::new();
        for mut change in changes {
            if room == 0 {
                overflowed.insert(change.entity);
                continue;
            }
            room = room.saturating_sub(change.body.changed.len().max(1));
            if announce == Announce::Gap || change.is_oversized() {
                change = Change::bodiless(
                    &self.catalogue.entities[change.entity],
                    change.change_type.as_gap(),
                    change.ids,
                );
            }
            match events.last_mut() {
                Some(last) if last.merges_with(&change) => {
                    last.ids.append(&mut change.ids);
                    last.records.append(&mut change.records);
                }
                _ => events.push(change),
            }
        }
        events.extend(overflowed.into_iter().map(|index| {
            let entity = &self.catalogue.entities[index];
            match announce {
                Announce::Wildcard => Change::bodiless(
                    entity,
                    ChangeType::Update,
                    vec![format!("{}*", entity.key_prefix).into()],
                ),
                _ => Change::bodiless(entity, ChangeType::GapOverflow, vec![OVERFLOW_ID.into()]),
            }
        }));
        events
    }

    fn route_change(&mut self, change: &Change, header: &Header, corrupt: bool) {
        let entity = &self.catalogue.entities[change.entity];
        let event = Stored {
            position: self.bus.positions.next(self.clock.now()),
            id: new_uuid(),
            schema_id: entity.layout.schema_id.clone(),
            payload: if corrupt {
                Bytes::from_static(&[0xFF; 16])
            } else {
                avro::encode_change(&entity.layout, header, &change.body)
            },
            entity: Some(change.entity),
        };
        for (topic, channel) in &self.bus.channels {
            let Some(route) = channel.routes.iter().find(|route| route.entity == change.entity) else {
                continue;
            };
            let log = self.bus.topics.entry(topic.clone()).or_default();
            let plain = route.member.filter.is_none() && route.enriched_slots.is_empty();
            if plain || corrupt || change.records.is_empty() {
                log.append(event.clone());
                continue;
            }
            // Split events share their replay ID, event ID and sequence number.
            for payload in change
                .records
                .iter()
                .filter_map(|record| enriched(entity, route, header, &change.body, record))
            {
                log.append(Stored { payload, ..event.clone() });
            }
        }
        self.bus.topics.entry(entity.topic.clone()).or_default().append(event);
    }
}

/// One record's event on a filtered or enriched channel, if it passes the filter.
fn enriched(entity: &Entity, route: &Route, header: &Header, body: &Body, record: &Record) -> Option<Bytes> {
    let layout = &entity.layout;
    let passes = route.passes(&|source| match source {
        Source::Header("changeType") => Cell::text(header.change_type.symbol()),
        Source::Header("entityName") => Cell::text(layout.name.clone()),
        Source::Header("changeOrigin") => Cell::text(avro::CHANGE_ORIGIN),
        Source::Header(_) => Cell::text(USER_ID),
        source => record.read(layout, source),
    });
    passes.then(|| {
        let mut body = body.clone();
        for &slot in &route.enriched_slots {
            if !entity.hides(slot) && !body.changed.contains(&slot) {
                body.cells[slot] = record.cell(layout, slot);
            }
        }
        avro::encode_change(
            layout,
            &Header { record_ids: std::slice::from_ref(&record.id), ..*header },
            &body,
        )
    })
}
