//! Platform and monitoring events.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Cell, Schema, Undecodable, derived_id,
    json::{Empties, Json},
};
use crate::event::{Class, Event, Field, Time, Topic};

/// Where one schema keeps the fields that become attributes.
pub struct Platform {
    class: Arc<Class>,
    /// A monitoring event's `EventIdentifier`, which its stored copy shares.
    identifier: Option<usize>,
    times: Vec<usize>,
    key: Option<usize>,
    /// Empty unless the schema has them all.
    dedupe_by: Vec<usize>,
}

impl Platform {
    pub fn new(topic: &Topic, schema: &Schema, key: Option<&str>, dedupe_by: &[String]) -> Self {
        let dedupe_by: Option<_> = dedupe_by.iter().map(|name| schema.position(name)).collect();
        Self {
            class: Class::platform(topic, &schema.name, &schema.id),
            identifier: schema.position("EventIdentifier"),
            times: ["EventDate", "CreatedDate"].iter().filter_map(|name| schema.position(name)).collect(),
            key: key.and_then(|name| schema.position(name)),
            dedupe_by: dedupe_by.unwrap_or_default(),
        }
    }

    /// `envelope_id` gives the ID of an event that holds none itself.
    pub fn event(
        &self,
        json: &mut Json,
        fields: &[Field],
        row: &[Cell],
        envelope_id: impl FnOnce() -> String,
    ) -> Result<(Event, Option<String>), Undecodable> {
        json.0.clear();
        json.object(fields, row, Empties::Null)?;
        let data = Bytes::copy_from_slice(&json.0);
        let mut text = |position: usize| text_of(json, &fields[position], &row[position]);
        let id = self.identifier.and_then(&mut text).unwrap_or_else(envelope_id);
        let subject = self.key.and_then(&mut text);
        let time = self.times.iter().find_map(|&position| Time::from_millis(row[position].integer()?));
        let event = Event::new(self.class.clone(), id, time.unwrap_or_else(Time::now), data);
        // Events that lack a value are not known to be the same, so they get no key.
        let values: Option<Vec<_>> = self.dedupe_by.iter().map(|&position| text(position)).collect();
        let business_key = values.filter(|values| !values.is_empty()).map(|values| {
            let parts = [&self.class.name].into_iter().chain(&values).map(String::as_bytes);
            derived_id(&parts.collect::<Vec<_>>())
        });
        Ok((Event { subject, ..event }, business_key))
    }
}

/// A value as a key: a whole number has no decimals, and a date is as in `data`.
fn text_of(json: &mut Json, field: &Field, cell: &Cell) -> Option<String> {
    let text = match cell {
        cell if cell.is_empty() => return None,
        Cell::Text(text) => text.as_ref().to_owned(),
        Cell::Number(number) => number.to_string(),
        cell => {
            json.0.clear();
            json.value(field, cell, Empties::Null).ok()?;
            String::from_utf8_lossy(&json.0).trim_matches('"').to_owned()
        }
    };
    Some(text).filter(|text| !text.is_empty())
}
