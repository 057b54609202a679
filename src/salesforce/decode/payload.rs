//! Reads Avro's binary encoding into cells that borrow their text.
//!
//! apache-avro's readers copy every string, and cost as much as the rest of intake together.

use apache_avro::{
    Schema as Avro,
    schema::{DecimalSchema, InnerDecimalSchema, UuidSchema},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::Cell;

/// Why a payload cannot be read. It quotes nothing of it.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Flaw {
    #[error("the payload ends too soon")]
    Short,
    #[error("the payload holds text that is not UTF-8")]
    NotUtf8,
    #[error("the payload does not match its schema")]
    Mismatch,
}

/// The bytes that are still to be read.
pub struct Payload<'a>(pub &'a [u8]);

impl<'a> Payload<'a> {
    pub fn cells<'s>(
        &mut self,
        schemas: impl ExactSizeIterator<Item = &'s Avro>,
    ) -> Result<Vec<Cell<'a>>, Flaw> {
        let mut cells = Vec::with_capacity(schemas.len());
        for schema in schemas {
            cells.push(self.cell(schema)?);
        }
        Ok(cells)
    }

    #[inline(always)]
    fn cell(&mut self, schema: &Avro) -> Result<Cell<'a>, Flaw> {
        let schema = match schema {
            Avro::Union(union) => self.choice(union.variants())?,
            plain => plain,
        };
        Ok(match schema {
            Avro::Null => Cell::Empty,
            Avro::String | Avro::Uuid(UuidSchema::String) => {
                Cell::Text(str::from_utf8(self.sized()?).map_err(|_| Flaw::NotUtf8)?.into())
            }
            Avro::Boolean => Cell::Boolean(match self.array()? {
                [0] => false,
                [1] => true,
                _ => return Err(Flaw::Mismatch),
            }),
            Avro::Int | Avro::Date | Avro::TimeMillis => {
                Cell::Integer(i32::try_from(self.long()?).map_err(|_| Flaw::Mismatch)?.into())
            }
            Avro::Long
            | Avro::TimeMicros
            | Avro::TimestampMillis
            | Avro::TimestampMicros
            | Avro::TimestampNanos
            | Avro::LocalTimestampMillis
            | Avro::LocalTimestampMicros
            | Avro::LocalTimestampNanos => Cell::Integer(self.long()?),
            Avro::Float => Cell::Number(f32::from_le_bytes(self.array()?).into()),
            Avro::Double => Cell::Number(f64::from_le_bytes(self.array()?)),
            Avro::Record(record) => {
                Cell::Compound(self.cells(record.fields.iter().map(|field| &field.schema))?)
            }
            Avro::Array(array) => Cell::List(self.list(&array.items)?),
            Avro::Enum(symbols) => Cell::Text(self.choice(&symbols.symbols)?.clone().into()),
            Avro::Fixed(fixed)
            | Avro::Duration(fixed)
            | Avro::Uuid(UuidSchema::Fixed(fixed))
            | Avro::Decimal(DecimalSchema { inner: InnerDecimalSchema::Fixed(fixed), .. }) => {
                base64(self.take(fixed.size)?)
            }
            Avro::Bytes | Avro::BigDecimal | Avro::Decimal(_) | Avro::Uuid(UuidSchema::Bytes) => {
                base64(self.sized()?)
            }
            // No compiled schema has these here.
            Avro::Union(_) | Avro::Map(_) | Avro::Ref { .. } => return Err(Flaw::Mismatch),
        })
    }

    /// Counts come from the payload, so nothing is reserved on their word. Every item takes a byte.
    fn list(&mut self, item: &Avro) -> Result<Vec<Cell<'a>>, Flaw> {
        let mut items = Vec::new();
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(items),
                // The block's size in bytes follows.
                ..0 => _ = self.long()?,
                1.. => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(self.cell(item)?);
            }
        }
    }

    fn choice<'s, T>(&mut self, among: &'s [T]) -> Result<&'s T, Flaw> {
        among.get(self.natural()?).ok_or(Flaw::Mismatch)
    }

    fn sized(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.natural()?;
        self.take(length)
    }

    fn natural(&mut self) -> Result<usize, Flaw> {
        usize::try_from(self.long()?).map_err(|_| Flaw::Mismatch)
    }

    /// Seven bits a byte, lowest first, with the sign in the lowest bit.
    fn long(&mut self) -> Result<i64, Flaw> {
        let mut zigzag = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        Err(Flaw::Mismatch)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Flaw::Short)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Flaw> {
        self.0.split_off(..length).ok_or(Flaw::Short)
    }
}

fn base64(bytes: &[u8]) -> Cell<'static> {
    Cell::Text(BASE64_STANDARD.encode(bytes).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn integers(bytes: &[u8]) -> Result<Vec<Option<i64>>, Flaw> {
        Ok(Payload(bytes).list(&Avro::Long)?.iter().map(Cell::integer).collect())
    }

    #[test]
    fn reads_a_list_in_blocks_of_either_kind() {
        assert_eq!(integers(&[2, 1, 3, 6, 0x80, 1, 4, 0]).unwrap(), [Some(-1), Some(64), Some(2)]);
    }

    #[test]
    fn reads_the_largest_numbers_and_refuses_longer_ones() {
        let list = |first: u8, more: usize| integers(&[&[2, first][..], &vec![0xff; more], &[1, 0]].concat());
        assert_eq!(list(0xfe, 8).unwrap(), [Some(i64::MAX)]);
        assert_eq!(list(0xff, 8).unwrap(), [Some(i64::MIN)]);
        assert!(matches!(list(0xff, 9), Err(Flaw::Mismatch)));
    }

    #[test]
    fn a_huge_count_ends_with_the_payload() {
        assert!(matches!(integers(&[0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f, 2]), Err(Flaw::Short)));
    }
}
