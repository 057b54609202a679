//! The `data` of a change event.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{Members, patch::is_within};

/// What happened to a record. The journal stores variants by position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Created,
    Updated,
    Deleted,
    Undeleted,
    Synced,
    Gap,
    Removed,
}

impl Action {
    /// Whether `fields` is the whole record.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Created | Self::Undeleted | Self::Synced)
    }

    /// Whether the consumer is left without the record.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Deleted | Self::Removed)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
            Self::Undeleted => "undeleted",
            Self::Synced => "synced",
            Self::Gap => "gap",
            Self::Removed => "removed",
        })
    }
}

/// A change's `data`, for the few parts that look inside it. Its records are trees unless stated.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "Fields: Deserialize<'de>, State: Deserialize<'de>"))]
pub struct Change<Fields = Map<String, Value>, State = Value> {
    pub entity: String,
    pub id: String,
    pub fields: Fields,
    pub changed: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub diffs: Map<String, Value>,
    pub transaction: Option<Transaction>,
    /// The record afterwards, or `null` if it is gone. Absent unless it is kept and not in doubt.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub record: Option<State>,
    /// The merge patch from `record` back to the state before, or `null` if none was known.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub previous: Option<State>,
}

/// The parts of a change's `data` that say what it sets.
#[derive(Deserialize)]
pub struct Outline<'a> {
    #[serde(borrow)]
    pub fields: Members<'a>,
    changed: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn of(data: &'a [u8]) -> serde_json::Result<Self> {
        // Checking the text once is cheaper than checking each name and value.
        serde_json::from_str(str::from_utf8(data).map_err(serde::de::Error::custom)?)
    }

    /// An update's fields without the enriched ones. Salesforce reads those at delivery, so they may
    /// belong to a later state, in which the record is someone else's.
    pub fn changed_fields(mut self) -> Members<'a> {
        self.fields.retain(|path, _| self.changed.iter().any(|changed| is_within(path, changed)));
        self.fields
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub key: String,
    pub sequence: i64,
    pub commit_number: String,
    pub user: String,
    pub origin: String,
}

/// Tells `null` from absent.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Change {
    /// A change that names a record and says nothing more of it.
    pub fn bare(entity: &str, id: &str) -> Self {
        Self { entity: entity.to_owned(), id: id.to_owned(), ..Self::default() }
    }

    pub fn to_data(&self) -> Bytes {
        serde_json::to_vec(self).expect("JSON values serialize").into_boxed_slice().into()
    }
}

/// The 18-character form of a record ID, or `None` if `text` is no record ID.
pub fn full_record_id(text: &str) -> Option<String> {
    const SUFFIXES: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return None;
    }
    match text.len() {
        18 => Some(text.to_owned()),
        15 => {
            let suffix = text.as_bytes().chunks(5).map(|group| {
                let capitals = group
                    .iter()
                    .rev()
                    .fold(0, |bits, byte| bits << 1 | usize::from(byte.is_ascii_uppercase()));
                char::from(SUFFIXES[capitals])
            });
            Some(text.chars().chain(suffix).collect())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extends_a_short_record_id() {
        assert_eq!(full_record_id("001Ab00000XyZ12").unwrap(), "001Ab00000XyZ12IAF");
        assert_eq!(full_record_id("001Ab00000XyZ12IAF").unwrap(), "001Ab00000XyZ12IAF");
        assert_eq!(full_record_id("001' OR Id != '"), None);
    }
}
