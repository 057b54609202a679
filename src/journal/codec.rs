//! How rows become bytes. Whatever passes through here is part of the stored format.

use std::fmt::Display;

use bytes::Bytes;
use postcard::ser_flavors::Size;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

use crate::event::{Fault, Result};

/// Far above any row that we write. It keeps a damaged length from claiming all memory.
const MAX_UNPACKED_BYTES: usize = 256 << 20;

pub fn damaged(what: impl Display) -> Fault {
    Fault::new(
        "journal.damaged",
        format!("the journal is damaged: {what}"),
        "Restore a backup with `sfrelay journal import`, or start on an empty journal with `start: {since: TIME}`.",
    )
}

/// Measures first, since a buffer that grows leaves a trail of freed memory behind it.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let size = postcard::serialize_with_flavor(value, Size::default()).expect("our own types serialize");
    let mut bytes = vec![0; size];
    postcard::to_slice(value, &mut bytes).expect("it was measured");
    bytes
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(damaged)
}

/// Encodes and compresses, and adds a checksum.
pub fn pack(value: &impl Serialize) -> Bytes {
    let mut packed = lz4_flex::block::compress_prepend_size(&encode(value));
    packed.extend_from_slice(&xxh3_64(&packed).to_le_bytes());
    packed.into()
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    decode(&decompress(packed)?)
}

pub fn decompress(packed: &[u8]) -> Result<Vec<u8>> {
    let (compressed, _) = packed
        .split_last_chunk()
        .filter(|(compressed, checksum)| xxh3_64(compressed).to_le_bytes() == **checksum)
        .ok_or_else(|| damaged("a row does not match its checksum"))?;
    let (size, compressed) = lz4_flex::block::uncompressed_size(compressed).map_err(damaged)?;
    if size > MAX_UNPACKED_BYTES {
        return Err(damaged(format_args!("a row claims to hold {size} bytes")));
    }
    lz4_flex::block::decompress(compressed, size).map_err(damaged)
}

/// Builds keys that sort by their parts.
#[derive(Default, Clone)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn text(mut self, text: &str) -> Self {
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(0);
        self
    }

    /// The last part, left open so that it can be a prefix.
    pub fn tail(&self, text: &str) -> Bytes {
        [&self.0, text.as_bytes()].concat().into()
    }

    pub fn number(mut self, number: u64) -> Self {
        self.0.extend_from_slice(&number.to_be_bytes());
        self
    }
}

impl From<Key> for Bytes {
    fn from(key: Key) -> Self {
        key.0.into()
    }
}

/// The numbers that end a key.
pub fn last_numbers<const N: usize>(key: &[u8]) -> Result<[u64; N]> {
    let start = key.len().checked_sub(8 * N).ok_or_else(|| damaged("a key is too short"))?;
    let (numbers, _) = key[start..].as_chunks();
    Ok(std::array::from_fn(|index| u64::from_be_bytes(numbers[index])))
}
