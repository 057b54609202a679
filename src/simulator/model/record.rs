//! A record at one moment.

use std::sync::Arc;

use super::{Cell, Layout, Source};
use crate::simulator::clock::Millis;

#[derive(Clone)]
pub struct Record {
    pub id: Arc<str>,
    /// `SystemModstamp`.
    pub stamp: Millis,
    /// When it went to the Recycle Bin.
    pub deleted: Option<Millis>,
    values: Values,
}

#[derive(Clone)]
enum Values {
    Given(Vec<Cell>),
    Sampled { serial: u64, width: usize, made: Millis },
}

impl Record {
    pub fn new(id: Arc<str>, stamp: Millis, cells: Vec<Cell>) -> Self {
        Self { id, stamp, deleted: None, values: Values::Given(cells) }
    }

    pub fn sampled(id: Arc<str>, made: Millis, serial: u64, layout: &Layout) -> Self {
        let values = Values::Sampled { serial, width: layout.width(), made };
        Self { id, stamp: made, deleted: None, values }
    }

    pub fn cell(&self, layout: &Layout, slot: usize) -> Cell {
        match self.values {
            Values::Given(ref cells) => cells.get(slot).cloned().unwrap_or_default(),
            Values::Sampled { serial, width, made } if slot < width => {
                layout.samples[slot].value(serial, slot, made)
            }
            Values::Sampled { .. } => Cell::Null,
        }
    }

    pub fn cells(&self, layout: &Layout) -> Vec<Cell> {
        (0..layout.width()).map(|slot| self.cell(layout, slot)).collect()
    }

    pub fn read(&self, layout: &Layout, source: Source) -> Cell {
        match source {
            Source::Id => Cell::text(self.id.to_string()),
            Source::IsDeleted => Cell::Bool(self.deleted.is_some()),
            Source::Stamp => Cell::Long(self.stamp),
            Source::Slot(slot) => self.cell(layout, slot),
            Source::IsPerson { last_name } => Cell::Bool(!self.cell(layout, last_name).is_null()),
            Source::FullName { last_name, business } => {
                let cells = [Some(last_name - 1), Some(last_name), business]
                    .map(|slot| Some(self.cell(layout, slot?)));
                let words: Vec<&str> = cells.iter().flatten().filter_map(Cell::as_str).collect();
                if words.is_empty() { Cell::Null } else { Cell::text(words.join(" ")) }
            }
            Source::PhotoUrl => Cell::text(format!("/services/images/photo/{}", self.id)),
            Source::Compound { .. } | Source::Header(_) => Cell::Null,
        }
    }
}
