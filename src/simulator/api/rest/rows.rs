//! What a query read: its records as they were at that moment, and how REST shows them.

use std::{cmp::Ordering, sync::Arc};

use serde_json::{Map, Value, json};

use super::Failure;
use crate::simulator::{
    clock::{DAY, Millis},
    model::{Cell, Class, Column, Entity, Kind, Layout, Record, Source},
    soql::{self, Query, Select},
    state::State,
};

/// How long a deleted record stays in the Recycle Bin, and in the delete log.
pub const DELETES_KEPT: Millis = 15 * DAY;

pub struct Rows {
    pub layout: Arc<Layout>,
    /// Empty for `COUNT()`.
    pub columns: Vec<Column>,
    pub records: Vec<Arc<Record>>,
}

/// An object that the user may query.
pub fn queryable<'a>(state: &'a State, name: &str) -> Result<&'a Entity, Failure> {
    let entity = state
        .catalogue
        .find(name)
        .filter(|entity| entity.allowed)
        .ok_or_else(|| Failure::unknown_type(name))?;
    match entity.layout.class {
        Class::Object | Class::Storage => Ok(entity),
        _ => Err(Failure::bad(
            "INVALID_TYPE_FOR_OPERATION",
            format!("entity type {name} does not support query"),
        )),
    }
}

pub fn check_complexity(state: &State, fields: usize) -> Result<(), Failure> {
    if fields > state.settings.max_selected_fields {
        return Err(Failure::bad("QUERY_TOO_COMPLICATED", "The query selects too many fields"));
    }
    Ok(())
}

impl Rows {
    pub fn query(state: &State, text: &str, with_deleted: bool) -> Result<Self, Failure> {
        let select = Select::parse(text)?;
        let entity = queryable(state, &select.object)?;
        let query = select.resolve(&entity.columns())?;
        check_complexity(state, query.columns.len())?;
        let emptied = state.clock.now() - DELETES_KEPT;
        let visible =
            |record: &&Arc<Record>| record.deleted.is_none_or(|time| with_deleted && time > emptied);
        if entity.layout.class == Class::Storage {
            check_big_object(&query)?;
            return Ok(Self::select(&entity.layout, entity.records.values().rev(), query));
        }
        Ok(Self::select(&entity.layout, entity.records.values().filter(visible), query))
    }

    pub fn select<'a>(
        layout: &Arc<Layout>,
        records: impl Iterator<Item = &'a Arc<Record>>,
        query: Query,
    ) -> Self {
        let wanted = |record: &&Arc<Record>| {
            query
                .condition
                .as_ref()
                .is_none_or(|condition| condition.holds(&|source| record.read(layout, source)))
        };
        let keys = |record: &Record| -> Vec<Cell> {
            query.order.iter().map(|(column, _)| record.read(layout, column.source)).collect()
        };
        let mut keyed: Vec<_> = records.filter(wanted).map(|record| (keys(record), record)).collect();
        keyed.sort_by(|(left, _), (right, _)| {
            let each =
                query.order.iter().zip(left.iter().zip(right)).map(|((column, descends), (left, right))| {
                    let ordering = soql::compare(column.kind, left, right);
                    if *descends { ordering.reverse() } else { ordering }
                });
            each.fold(Ordering::Equal, Ordering::then)
        });
        let window =
            keyed.into_iter().skip(query.offset.unwrap_or(0)).take(query.limit.unwrap_or(usize::MAX));
        let records = window.map(|(_, record)| record.clone()).collect();
        Self { layout: layout.clone(), columns: query.columns, records }
    }

    pub fn to_json(&self, record: &Record, base: &str) -> Value {
        let name = &self.layout.name;
        let mut row = Map::with_capacity(self.columns.len() + 1);
        row.insert(
            "attributes".to_owned(),
            json!({"type": name, "url": format!("{base}/sobjects/{name}/{}", record.id)}),
        );
        for column in &self.columns {
            let value = match column.source {
                Source::Compound { first_slot } => self.compound(record, column.kind, first_slot),
                source => rest_value(&record.read(&self.layout, source), column.kind),
            };
            row.insert(column.name.clone(), value);
        }
        row.into()
    }

    /// An address or location, with camel-case keys.
    fn compound(&self, record: &Record, kind: Kind, first_slot: usize) -> Value {
        let parts = (first_slot..).zip(kind.parts()).map(|(slot, (name, kind))| {
            (name[..1].to_lowercase() + &name[1..], record.cell(&self.layout, slot).to_json(*kind))
        });
        let parts: Map<_, _> = parts.collect();
        if parts.values().all(Value::is_null) { Value::Null } else { parts.into() }
    }
}

/// REST writes a datetime's offset as `+0000`, which is not RFC 3339.
pub fn rest_value(cell: &Cell, kind: Kind) -> Value {
    match (cell, kind) {
        (Cell::Long(_), Kind::DateTime) => cell.render(kind).replace('Z', "+0000").into(),
        _ => cell.to_json(kind),
    }
}

/// Big objects can be read only along their index.
fn check_big_object(query: &Query) -> Result<(), Failure> {
    let indexed = query.condition.as_ref().is_none_or(|condition| {
        let on_index = |column: &&Column| matches!(column.name.as_str(), "EventDate" | "EventIdentifier");
        condition.only_narrows() && condition.columns().iter().all(on_index)
    });
    let sorted = query.order.iter().all(|(column, descends)| column.name == "EventDate" && *descends);
    if indexed && sorted && !query.columns.is_empty() {
        return Ok(());
    }
    let message = "A big object is filtered by EventDate and EventIdentifier, sorted by EventDate DESC, and not counted";
    Err(Failure::bad("BIG_OBJECT_UNSUPPORTED_OPERATION", message))
}
