//! The bitmaps with which a change's header names fields.
//!
//! `0x0A` is one big-endian number of any width, whose bit *i* is field *i*, the header being 0.
//! `4-0x02` does the same for the members of field 4.

use std::fmt;

use indexmap::IndexSet;

use super::{Cell, Undecodable};
use crate::event::Field;

/// A field, or a member of one, by position among the fields that follow the header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub field: usize,
    pub member: Option<usize>,
}

impl Place {
    /// Such as `BillingAddress.City`.
    pub fn name(self, fields: &[Field]) -> impl fmt::Display {
        let field = &fields[self.field];
        fmt::from_fn(move |f| {
            f.write_str(&field.name)?;
            self.member.map_or(Ok(()), |member| write!(f, ".{}", field.members[member].name))
        })
    }

    /// Makes room for a member whose compound was sent as null. `None` if plain text is there.
    pub fn cell<'a, 'p>(self, fields: &[Field], row: &'a mut [Cell<'p>]) -> Option<&'a mut Cell<'p>> {
        let cell = &mut row[self.field];
        let Some(member) = self.member else { return Some(cell) };
        if matches!(cell, Cell::Empty) {
            *cell = Cell::Compound(vec![Cell::Empty; fields[self.field].members.len()]);
        }
        match cell {
            Cell::Compound(members) => members.get_mut(member),
            _ => None,
        }
    }
}

/// The places that `bitmaps` name, entry by entry and lowest bit first.
pub fn expand(bitmaps: &[Cell], fields: &[Field]) -> Result<IndexSet<Place>, Undecodable> {
    let malformed = || Undecodable::new("a bitmap of fields is malformed");
    let beyond = || Undecodable::new("a bitmap names a field that the schema lacks");
    let mut places = IndexSet::new();
    for bitmap in bitmaps {
        let bitmap = bitmap.text().ok_or_else(malformed)?;
        let (parent, number) = match bitmap.split_once('-') {
            Some((parent, number)) => (Some(parent.parse::<usize>().map_err(|_| malformed())?), number),
            None => (None, bitmap),
        };
        for (index, digit) in number.strip_prefix("0x").ok_or_else(malformed)?.chars().rev().enumerate() {
            let digit = digit.to_digit(16).ok_or_else(malformed)?;
            for bit in (0..4).filter(|bit| digit >> bit & 1 == 1).map(|bit| index * 4 + bit) {
                let (position, member) = parent.map_or((bit, None), |parent| (parent, Some(bit)));
                let Some(field) = position.checked_sub(1) else { continue };
                let members = fields.get(field).ok_or_else(beyond)?.members.len();
                if member.is_some_and(|member| member >= members) {
                    return Err(beyond());
                }
                places.insert(Place { field, member });
            }
        }
    }
    Ok(places)
}
