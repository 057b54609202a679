//! Cells as JSON. Streamed and re-read records both pass through here, so they look alike.

use std::{fmt::Display, io::Write};

use serde::Serialize;

use super::{Cell, Undecodable};
use crate::event::{Field, FieldType, Time};

const DAY_MILLIS: i64 = 86_400_000;

/// What becomes of an empty field.
#[derive(Clone, Copy, PartialEq)]
pub enum Empties {
    Null,
    Omitted,
}

/// A buffer that is used again for each event.
#[derive(Default)]
pub struct Json(pub Vec<u8>);

impl Json {
    /// Text that needs no escaping.
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// A value whose text needs no escaping, as a string.
    pub fn quoted(&mut self, value: impl Display) -> &mut Self {
        write!(self.0, "\"{value}\"").expect("a vector takes any bytes");
        self
    }

    pub fn plain(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("a vector takes any bytes");
        self
    }

    /// Ends an object or a list whose every item was followed by a comma.
    pub fn close(&mut self, bracket: &str) -> &mut Self {
        self.0.pop_if(|last| *last == b',');
        self.raw(bracket)
    }

    pub fn object(&mut self, fields: &[Field], cells: &[Cell], empties: Empties) -> Result<(), Undecodable> {
        self.raw("{");
        for (field, cell) in fields.iter().zip(cells) {
            if empties == Empties::Null || !cell.is_empty() {
                // Avro allows only letters, digits and underscores in a name.
                self.raw("\"").raw(&field.name).raw("\":").value(field, cell, empties)?;
                self.raw(",");
            }
        }
        self.close("}");
        Ok(())
    }

    pub fn value(&mut self, field: &Field, cell: &Cell, empties: Empties) -> Result<(), Undecodable> {
        match cell {
            Cell::Empty | Cell::Cleared => _ = self.raw("null"),
            Cell::Boolean(boolean) => _ = self.plain(boolean),
            Cell::Number(number) => _ = self.plain(number),
            Cell::Text(text) => _ = self.plain(text),
            Cell::Integer(integer) => self.integer(field, *integer)?,
            Cell::Compound(members) => self.object(&field.members, members, empties)?,
            Cell::List(items) => {
                self.raw("[");
                for item in items {
                    self.value(field, item, empties)?;
                    self.raw(",");
                }
                self.close("]");
            }
        }
        Ok(())
    }

    /// A date and a time of day are each a part of `"2026-03-04T10:15:30.000Z"`.
    fn integer(&mut self, field: &Field, integer: i64) -> Result<(), Undecodable> {
        let (in_range, unwanted) = match field.field_type {
            FieldType::DateTime => (true, 0..0),
            FieldType::Date => (true, 11..25),
            FieldType::Time => ((0..DAY_MILLIS).contains(&integer), 1..12),
            _ => {
                self.plain(&integer);
                return Ok(());
            }
        };
        let time = Time::from_millis(integer).filter(|_| in_range);
        let time = time.ok_or_else(|| Undecodable::new(format!("{} is out of range", field.name)))?;
        let start = self.0.len();
        self.quoted(time).0.drain(start + unwanted.start..start + unwanted.end);
        Ok(())
    }
}
