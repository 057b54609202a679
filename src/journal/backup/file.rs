//! The backup's format: a first line, then frames, each a length and a checksummed value. The last
//! frame holds a hash of all the others, so none can be dropped, moved or swapped unnoticed.

use std::{
    fmt::Display,
    io::{self, Read, Write},
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    event::{Fault, Result},
    journal::{
        codec,
        store::{Row, Table},
    },
};

pub const FIRST_LINE: &[u8] = b"sfrelay journal backup 1\n";
/// What a row costs in memory beyond its bytes.
pub const ROW_OVERHEAD: usize = 128;
const FRAME_BYTES: usize = 1 << 20;
/// A frame ends with the row that fills it, and no row comes near this.
const MAX_FRAME_BYTES: u32 = 256 << 20;

#[derive(Serialize, Deserialize)]
enum Frame<'a> {
    /// Rows, encoded one after another.
    Rows(&'a [u8]),
    End {
        hash: u64,
    },
}

pub struct Writer<W> {
    output: W,
    rows: Vec<u8>,
    hash: Xxh3,
}

impl<W: Write> Writer<W> {
    pub fn new(mut output: W) -> Result<Self> {
        output.write_all(FIRST_LINE).map_err(unwritable)?;
        Ok(Self { output, rows: Vec::new(), hash: Xxh3::new() })
    }

    pub fn add(&mut self, table: Table, row: Row) -> Result<()> {
        self.rows.append(&mut codec::encode(&(table, row)));
        if self.rows.len() >= FRAME_BYTES { self.write_rows() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_rows()?;
        self.write(&Frame::End { hash: self.hash.digest() })?;
        self.output.flush().map_err(unwritable)
    }

    fn write_rows(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        self.write(&Frame::Rows(&rows))
    }

    fn write(&mut self, frame: &Frame) -> Result<()> {
        let packed = codec::pack(frame);
        self.hash.update(&packed);
        let length = u32::try_from(packed.len()).expect("a frame is far below 4 GiB");
        self.output
            .write_all(&length.to_be_bytes())
            .and_then(|()| self.output.write_all(&packed))
            .map_err(unwritable)
    }
}

pub fn read(input: &mut dyn Read, visit: &mut dyn FnMut(Table, Row) -> Result<()>) -> Result<()> {
    if take(input, FIRST_LINE.len() as u32)? != FIRST_LINE {
        return Err(Fault::new(
            "backup.unknown",
            "the file is not a backup that this release can read",
            "Give a file from `sfrelay journal export`, not compressed, and copied without a terminal in between.",
        ));
    }
    let mut hash = Xxh3::new();
    loop {
        let length = u32::from_be_bytes(take(input, 4)?.try_into().map_err(|_| damaged("it is cut off"))?);
        if length > MAX_FRAME_BYTES {
            return Err(damaged(format_args!("a part claims to hold {length} bytes")));
        }
        let packed = take(input, length)?;
        if packed.len() < length as usize {
            return Err(damaged("it is cut off"));
        }
        let frame = codec::decompress(&packed).map_err(|_| damaged("a part does not match its checksum"))?;
        match postcard::from_bytes(&frame).map_err(damaged)? {
            Frame::Rows(mut rows) => {
                while !rows.is_empty() {
                    let ((table, row), rest) = postcard::take_from_bytes(rows).map_err(damaged)?;
                    visit(table, row)?;
                    rows = rest;
                }
            }
            Frame::End { hash: expected } if expected != hash.digest() => {
                return Err(damaged("parts of it are missing or out of place"));
            }
            Frame::End { .. } if !take(input, 1)?.is_empty() => {
                return Err(damaged("it goes on after its end"));
            }
            Frame::End { .. } => return Ok(()),
        }
        hash.update(&packed);
    }
}

/// Up to `length` bytes. Memory grows with what arrives, not with what is claimed.
fn take(input: &mut dyn Read, length: u32) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(length.into()).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn damaged(cause: impl Display) -> Fault {
    Fault::new(
        "backup.damaged",
        format!("the backup is damaged: {cause}"),
        "Copy or export it again, or use an earlier one.",
    )
}

pub fn unreadable(error: io::Error) -> Fault {
    Fault::new("backup.io", format!("cannot read the backup: {error}"), "Check its source, and try again.")
}

fn unwritable(error: io::Error) -> Fault {
    Fault::new(
        "backup.io",
        format!("cannot write the backup: {error}"),
        "Check the free space, and try again.",
    )
}
