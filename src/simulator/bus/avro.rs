//! Avro payloads, written without the library that the relay reads them with.

use std::sync::Arc;

use bytes::{Buf, Bytes};

use crate::simulator::{
    USER_ID,
    clock::Millis,
    model::{CREATED_BY, Cell, ChangeType, Field, Layout},
};

pub const CHANGE_ORIGIN: &str = "com/salesforce/api/rest/66.0";

#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub record_ids: &'a [Arc<str>],
    pub change_type: ChangeType,
    pub transaction_key: &'a str,
    pub sequence: usize,
    pub committed: Millis,
    pub commit_number: i64,
}

/// A change event's fields. `changed` and `diffed` are slots, in order.
#[derive(Clone, Default, PartialEq)]
pub struct Body {
    pub cells: Vec<Cell>,
    pub changed: Vec<usize>,
    pub diffed: Vec<usize>,
}

impl Body {
    pub fn empty(layout: &Layout) -> Self {
        Self { cells: vec![Cell::Null; layout.width()], ..Self::default() }
    }
}

pub fn encode_event(layout: &Layout, cells: &[Cell]) -> Bytes {
    let mut out = Writer(Vec::with_capacity(128));
    for field in &layout.fields {
        match field.first_slot {
            slot @ ..=CREATED_BY => out.value(&cells[slot]),
            slot => out.nullable(&cells[slot]),
        }
    }
    out.finish()
}

pub fn encode_change(layout: &Layout, header: &Header, body: &Body) -> Bytes {
    let nulled: Vec<usize> =
        body.changed.iter().copied().filter(|slot| body.cells[*slot].is_null()).collect();
    let mut out = Writer(Vec::with_capacity(1_024));
    out.string(&layout.name);
    out.strings(header.record_ids);
    out.long(header.change_type as i64);
    out.string(CHANGE_ORIGIN);
    out.string(header.transaction_key);
    out.long(header.sequence as i64);
    out.long(header.committed);
    out.long(header.commit_number);
    out.string(USER_ID);
    for slots in [&nulled, &body.diffed, &body.changed] {
        out.strings(&bitmaps(layout, slots));
    }
    for field in &layout.fields {
        out.field(field, &body.cells);
    }
    out.finish()
}

/// The bitmap of top-level fields, where the header is bit 0, then one for each compound field.
fn bitmaps(layout: &Layout, slots: &[usize]) -> Vec<String> {
    if slots.is_empty() {
        return Vec::new();
    }
    let listed = |slot: usize| slots.binary_search(&slot).is_ok();
    let placed = || (1..).zip(&layout.fields);
    let top = hex_bitmap(
        placed().filter(|(_, field)| field.scalar_slot().is_some_and(listed)).map(|(place, _)| place),
    );
    let nested = placed().filter_map(|(place, field)| {
        let parts = field.part_slots().filter(|slot| listed(*slot)).map(|slot| slot - field.first_slot);
        Some(format!("{place}-{}", hex_bitmap(parts)?))
    });
    top.into_iter().chain(nested).collect()
}

fn hex_bitmap(bits: impl Iterator<Item = usize>) -> Option<String> {
    let mut bytes: Vec<u8> = Vec::new();
    for bit in bits {
        bytes.resize(bytes.len().max(bit / 8 + 1), 0);
        bytes[bit / 8] |= 1 << (bit % 8);
    }
    bytes.reverse();
    (!bytes.is_empty()).then(|| format!("0x{}", hex::encode_upper(bytes)))
}

struct Writer(Vec<u8>);

impl Writer {
    fn long(&mut self, value: i64) {
        prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, &mut self.0);
    }

    fn string(&mut self, text: &str) {
        self.long(text.len() as i64);
        self.0.extend_from_slice(text.as_bytes());
    }

    fn strings(&mut self, items: &[impl AsRef<str>]) {
        if !items.is_empty() {
            self.long(items.len() as i64);
            items.iter().for_each(|item| self.string(item.as_ref()));
        }
        self.long(0);
    }

    fn value(&mut self, cell: &Cell) {
        match cell {
            Cell::Null => {}
            Cell::Text(text) => self.string(text),
            Cell::Bool(value) => self.0.push(u8::from(*value)),
            Cell::Number(number) => self.0.extend_from_slice(&number.to_le_bytes()),
            Cell::Long(number) => self.long(*number),
        }
    }

    fn nullable(&mut self, cell: &Cell) {
        self.long(i64::from(!cell.is_null()));
        self.value(cell);
    }

    fn field(&mut self, field: &Field, cells: &[Cell]) {
        if field.has_parts_in(cells) {
            self.long(if field.scalar_slot().is_some() { 2 } else { 1 });
            cells[field.part_slots()].iter().for_each(|cell| self.nullable(cell));
        } else {
            self.nullable(field.scalar_slot().map_or(&Cell::Null, |slot| &cells[slot]));
        }
    }

    fn finish(self) -> Bytes {
        self.0.into_boxed_slice().into()
    }
}

/// Reads a platform event that a client published. `None` if it does not fit the schema.
pub fn decode_event(layout: &Layout, mut payload: &[u8]) -> Option<Vec<Cell>> {
    let input = &mut payload;
    let mut cells = vec![Cell::Null; layout.width()];
    for field in &layout.fields {
        if field.first_slot > CREATED_BY && read_long(input)? == 0 {
            continue;
        }
        cells[field.first_slot] = match field.kind.names().avro {
            "string" => {
                let length = usize::try_from(read_long(input)?).ok()?;
                Cell::text(str::from_utf8(input.split_off(..length)?).ok()?.to_owned())
            }
            "boolean" => Cell::Bool(input.try_get_u8().ok()? != 0),
            "double" => Cell::Number(input.try_get_f64_le().ok()?),
            _ => Cell::Long(read_long(input)?),
        };
    }
    input.is_empty().then_some(cells)
}

fn read_long(input: &mut &[u8]) -> Option<i64> {
    let zigzag = prost::encoding::decode_varint(input).ok()?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}
