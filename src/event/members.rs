//! A JSON object whose values stay text, for work that would spend most of its time building a tree.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::{RawValue, to_raw_value};

/// Names are borrowed, since Avro allows none that JSON would escape.
#[derive(Clone, Default)]
pub struct Members<'a>(pub Vec<(&'a str, Cow<'a, RawValue>)>);

impl Members<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the fields, and the parts of compounds, that pass `keep` by dotted name and value.
    /// A compound that this empties is dropped.
    pub fn retain(&mut self, keep: impl Fn(&str, &RawValue) -> bool) {
        self.0.retain_mut(|(name, value)| {
            let is_compound = value.get().starts_with('{') && value.get() != "{}";
            let compound = is_compound.then(|| serde_json::from_str(value.get()));
            let Some(compound) = compound else { return keep(name, value) };
            // What cannot be judged is not kept.
            let mut parts: Members = compound.unwrap_or_default();
            parts.0.retain(|(part, value)| keep(&[name, ".", part].concat(), value));
            let has_parts = !parts.is_empty();
            *value = Cow::Owned(to_raw_value(&parts).expect("JSON text serializes"));
            has_parts
        });
    }
}

impl Serialize for Members<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object)
    }
}

struct Object;

impl<'de> Visitor<'de> for Object {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((name, value)) = map.next_entry()? {
            members.push((name, Cow::Borrowed(value)));
        }
        Ok(Members(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_values_as_they_were_written_and_drops_emptied_compounds() {
        let json = r#"{"A":1.50,"B":{"X":"\"","Y":2},"C":{"Y":3},"D":{},"E":["{\""],"Y":null}"#;
        let mut members: Members = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&members).unwrap(), json);
        members.retain(|path, _| !path.ends_with('Y'));
        assert_eq!(
            serde_json::to_string(&members).unwrap(),
            r#"{"A":1.50,"B":{"X":"\""},"D":{},"E":["{\""]}"#
        );
    }
}
