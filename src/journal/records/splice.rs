//! Edits a change's JSON without building a tree of the whole record.

use std::borrow::Cow;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::event::patch::{self, Record};

/// The parts of a change's data that keeping needs.
#[derive(Deserialize)]
pub struct Parts<'a> {
    #[serde(borrow)]
    pub fields: &'a RawValue,
    #[serde(borrow)]
    changed: Vec<Cow<'a, str>>,
}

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

/// Applies an update to a record. Returns the new record, and the patch that leads back.
pub fn update(record: &[u8], parts: &Parts) -> serde_json::Result<(Vec<u8>, Vec<u8>)> {
    // Enriched values are read at delivery, so they may belong to a later state.
    let mut changes: Record = serde_json::from_str(parts.fields.get())?;
    patch::retain(&mut changes, &|path| parts.changed.iter().any(|changed| patch::is_within(path, changed)));

    let untouched: IndexMap<&str, &RawValue> = serde_json::from_slice(record)?;
    let touched = changes.keys().filter_map(|name| Some((name, untouched.get(name.as_str())?)));
    let before = touched.map(|(name, old)| Ok((name.clone(), serde_json::from_str(old.get())?)));
    let before = before.collect::<serde_json::Result<Record>>()?;
    let mut after = before.clone();
    patch::apply(&mut after, &changes);

    let new_values = after.values().map(to_raw_value).collect::<Result<Vec<_>, _>>()?;
    let mut fields = untouched;
    fields.extend(after.keys().map(String::as_str).zip(new_values.iter().map(Box::as_ref)));
    for cleared in before.keys().filter(|name| !after.contains_key(*name)) {
        fields.shift_remove(cleared.as_str());
    }
    let mut json = Vec::with_capacity(record.len() + parts.fields.get().len());
    serde_json::to_writer(&mut json, &fields)?;
    Ok((json, serde_json::to_vec(&patch::between(&after, &before))?))
}
