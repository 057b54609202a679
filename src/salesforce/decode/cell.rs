//! A record's values by position, as Avro stores them.
//!
//! apache-avro's `Value` copies every field's name and boxes every union, which costs more than
//! the rest of decoding together. A row of cells holds the values alone.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::{Deserialize, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Default)]
pub enum Cell {
    #[default]
    Empty,
    /// Emptied by this change, which a merge patch has to say.
    Cleared,
    Boolean(bool),
    /// Also dates and times, as milliseconds.
    Integer(i64),
    Number(f64),
    Text(String),
    Compound(Vec<Cell>),
    List(Vec<Cell>),
}

impl Cell {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            _ => None,
        }
    }

    /// Whether there is nothing to say of it. JSON has no NaN or infinity, so they count as empty.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Number(number) => !number.is_finite(),
            Self::Compound(members) => members.iter().all(Self::is_empty),
            _ => false,
        }
    }
}

impl<'de> Deserialize<'de> for Cell {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CellVisitor)
    }
}

struct CellVisitor;

impl<'de> Visitor<'de> for CellVisitor {
    type Value = Cell;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an Avro value")
    }

    fn visit_unit<E: Error>(self) -> Result<Cell, E> {
        Ok(Cell::Empty)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Cell, E> {
        Ok(Cell::Boolean(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Cell, E> {
        Ok(Cell::Integer(value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Cell, E> {
        Ok(Cell::Number(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Cell, E> {
        Ok(Cell::Text(value.to_owned()))
    }

    fn visit_string<E: Error>(self, value: String) -> Result<Cell, E> {
        Ok(Cell::Text(value))
    }

    fn visit_bytes<E: Error>(self, value: &[u8]) -> Result<Cell, E> {
        Ok(Cell::Text(BASE64_STANDARD.encode(value)))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, symbols: A) -> Result<Cell, A::Error> {
        Ok(symbols.variant()?.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Cell, A::Error> {
        // The length comes from the payload, so nothing is reserved on its word.
        let mut cells = Vec::new();
        while let Some(cell) = items.next_element()? {
            cells.push(cell);
        }
        Ok(Cell::List(cells))
    }

    /// Always a record, whose length comes from the schema. The names are not asked for.
    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Cell, A::Error> {
        let count = fields.size_hint().unwrap_or_default();
        let mut cells = Vec::with_capacity(count);
        for _ in 0..count {
            cells.push(fields.next_value()?);
        }
        Ok(Cell::Compound(cells))
    }
}
