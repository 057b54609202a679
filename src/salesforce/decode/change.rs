//! One change event, as one event for each of its records.

use std::{mem, sync::Arc};

use indexmap::IndexSet;

use super::{
    Cell, Decoded, Decoder, Schema, Undecodable, bitmap, derived_id,
    header::{Header, Layout},
    json::{Empties, Json},
};
use crate::event::{Action, Class, Event, Field, ReplayId, Time};

/// A merged change repeats its body for each record. Past this, the records are read instead.
const MAX_SPLIT_BYTES: usize = 64 << 20;
/// Bounds the cache when corrupt payloads name ever new objects.
const MAX_CLASSES: usize = 64;

impl Decoder {
    pub(super) fn change(
        &mut self,
        schema: &Schema,
        layout: &Layout,
        cells: &mut [Cell],
        replay_id: &ReplayId,
    ) -> Result<Decoded, Undecodable> {
        let (header, row) = cells.split_first_mut().expect("a change's schema has a header");
        let header = layout.read(header)?;
        if !header.names_records() {
            let (entity, time) = (header.entity.to_owned(), header.time);
            return Ok(Decoded::Unnamed { entity, time, overflow: header.is_overflow() });
        }
        let mut action = header.action();
        let mut has_diffs = write_body(&mut self.json, &header, action, &schema.fields, row)?;
        if self.json.0.len() * header.ids().len() > MAX_SPLIT_BYTES {
            action = Action::Gap;
            has_diffs = write_body(&mut self.json, &header, action, &schema.fields, row)?;
        }
        let class = self.change_class(schema, header.entity, action);
        let events = header.ids().map(|id| {
            let event_id = derived_id(&[
                self.scope.as_bytes(),
                header.transaction_key.as_bytes(),
                &header.sequence.to_be_bytes(),
                header.change_type.as_bytes(),
                header.entity.as_bytes(),
                id.as_bytes(),
            ]);
            Event {
                subject: Some(id.to_owned()),
                replay_id: Some(replay_id.clone()),
                ..Event::new(class.clone(), event_id, header.time, data(header.entity, id, &self.json))
            }
        });
        Ok(Decoded::Changes {
            events: events.collect(),
            incomplete: has_diffs || action == Action::Gap,
            was_deleted: header.change_type == "GAP_DELETE",
        })
    }

    /// A record that was read from the org: `synced` with one cell for each field, or else `deleted`.
    pub fn reread(
        &mut self,
        schema: &Schema,
        entity: &str,
        id: &str,
        time: Time,
        row: Option<&[Cell]>,
    ) -> Result<Event, Undecodable> {
        self.json.0.clear();
        self.json.object(&schema.fields, row.unwrap_or_default(), Empties::Omitted)?;
        self.json.raw(r#","changed":[],"transaction":null}"#);
        let class =
            self.change_class(schema, entity, if row.is_some() { Action::Synced } else { Action::Deleted });
        let event = Event::new(class, Event::fresh_id(), time, data(entity, id, &self.json));
        Ok(Event { subject: Some(id.to_owned()), ..event })
    }

    fn change_class(&mut self, schema: &Schema, entity: &str, action: Action) -> Arc<Class> {
        let known = &self.prepared(schema).changes;
        if let Some((.., class)) = known.iter().find(|known| known.1 == action && known.0 == entity) {
            return class.clone();
        }
        let class = Class::change(&self.topic, &schema.name, &schema.id, entity, action);
        let known = &mut self.prepared(schema).changes;
        known.truncate(MAX_CLASSES);
        known.push((entity.to_owned(), action, class.clone()));
        class
    }
}

/// In one allocation of the exact size. `entity` and `id` are known to need no escaping.
fn data(entity: &str, id: &str, body: &Json) -> Vec<u8> {
    [br#"{"entity":""#, entity.as_bytes(), br#"","id":""#, id.as_bytes(), br#"","fields":"#, &body.0].concat()
}

/// Writes what all the records share, from the value of `fields` on. Returns whether it has diffs.
fn write_body(
    json: &mut Json,
    header: &Header,
    action: Action,
    fields: &[Field],
    row: &mut [Cell],
) -> Result<bool, Undecodable> {
    let (mut changed, mut diffs) = (IndexSet::new(), Vec::new());
    if action == Action::Updated {
        changed = bitmap::expand(header.changed, fields)?;
        changed.extend(bitmap::expand(header.nulled, fields)?.into_iter().inspect(|place| {
            if let Some(cell) = place.cell(fields, row).filter(|cell| cell.is_empty()) {
                *cell = Cell::Cleared;
            }
        }));
        for place in &changed {
            if let Some(cell @ Cell::Number(_)) = place.cell(fields, row).filter(|cell| cell.is_empty()) {
                *cell = Cell::Cleared;
            }
        }
    }
    if action != Action::Gap {
        for place in bitmap::expand(header.diffs, fields)? {
            if let Some(Cell::Text(diff)) =
                place.cell(fields, row).filter(|c| c.text().is_some()).map(mem::take)
            {
                changed.insert(place);
                diffs.push((place, diff));
            }
        }
    }

    json.0.clear();
    json.object(fields, if action == Action::Gap { &[] } else { row }, Empties::Omitted)?;
    json.raw(r#","changed":["#);
    for place in &changed {
        json.quoted(place.name(fields)).raw(",");
    }
    json.close("]");
    if !diffs.is_empty() {
        json.raw(r#","diffs":{"#);
        for (place, diff) in &diffs {
            json.quoted(place.name(fields)).raw(":").plain(diff).raw(",");
        }
        json.close("}");
    }
    json.raw(r#","transaction":{"key":"#).plain(header.transaction_key);
    json.raw(r#","sequence":"#).plain(&header.sequence);
    // It passes 2^53, which is more than JavaScript's numbers hold.
    json.raw(r#","commit_number":""#).plain(&header.commit_number);
    json.raw(r#"","user":"#).plain(header.user);
    json.raw(r#","origin":"#).plain(header.origin).raw("}}");
    Ok(!diffs.is_empty())
}
