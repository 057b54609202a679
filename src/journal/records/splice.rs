//! Writes a record's states into a change's JSON, without building a tree of it.

use bytes::Bytes;

use crate::event::patch;

/// A change's data with `record` and `previous` added.
pub fn with_states(data: &[u8], record: &[u8], previous: &[u8]) -> Bytes {
    let open = &data[..data.len() - 1];
    [open, br#","record":"#, record, br#","previous":"#, previous, b"}"].concat().into()
}

/// The data of a `synced` event that changes nothing.
pub fn restated(entity: &str, id: &str, fields: &[u8]) -> Bytes {
    let names = serde_json::json!({"entity": entity, "id": id}).to_string();
    let open = &names.as_bytes()[..names.len() - 1];
    with_states(
        &[open, br#","fields":"#, fields, br#","changed":[],"transaction":null}"#].concat(),
        fields,
        b"{}",
    )
}

/// The patch from `new` back to `old`.
pub fn reverting(old: &[u8], new: &[u8]) -> serde_json::Result<Vec<u8>> {
    if old == new {
        return Ok(b"{}".to_vec());
    }
    serde_json::to_vec(&patch::between(&serde_json::from_slice(new)?, &serde_json::from_slice(old)?))
}
