//! A kept record's values, each as JSON text, so that an update parses only those that it changes.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::names::{Name, Names};
use crate::event::{Members, Result, patch};

#[derive(Serialize, Deserialize)]
pub struct Fields<'a>(#[serde(borrow)] Vec<Field<'a>>);

#[derive(Serialize, Deserialize)]
struct Field<'a> {
    name: Name,
    #[serde(borrow)]
    json: Cow<'a, str>,
}

impl<'a> Fields<'a> {
    pub fn of(members: &'a Members, names: &mut Names) -> Self {
        let fields = members.0.iter().map(|(name, value)| (names.number(name), value.get().into()));
        Self(fields.map(|(name, json)| Field { name, json }).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.0.iter().map(|field| field.name)
    }

    pub fn to_json(&self, names: &Names) -> Result<Vec<u8>> {
        let mut json = Vec::with_capacity(self.0.iter().map(|field| field.json.len() + 32).sum());
        json.push(b'{');
        for field in &self.0 {
            json.push(b'"');
            json.extend_from_slice(names.text(field.name)?.as_bytes());
            json.extend_from_slice(b"\":");
            json.extend_from_slice(field.json.as_bytes());
            json.push(b',');
        }
        json.pop_if(|last| *last == b',');
        json.push(b'}');
        Ok(json)
    }

    /// Applies a merge patch, and returns the one that leads back.
    pub fn update(&mut self, changes: &Members, names: &mut Names) -> serde_json::Result<Vec<u8>> {
        let mut back = Members::default();
        for (text, change) in &changes.0 {
            let name = names.number(text);
            let place = self.0.iter().position(|field| field.name == name);
            let old = place.map(|place| serde_json::from_str(&self.0[place].json)).transpose()?;
            let new = patch::merged(old.as_ref(), &serde_json::from_str(change.get())?);
            if let Some(undo) = patch::step(new.as_ref(), old.as_ref()) {
                back.0.push((text, Cow::Owned(to_raw_value(&undo)?)));
            }
            match (place, new.map(|value| serde_json::to_string(&value)).transpose()?) {
                (Some(place), Some(json)) => self.0[place].json = json.into(),
                (Some(place), None) => drop(self.0.remove(place)),
                (None, Some(json)) => self.0.push(Field { name, json: json.into() }),
                (None, None) => {}
            }
        }
        serde_json::to_vec(&back)
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;
    use crate::event::patch::{Record, tests::random_record};

    #[test]
    fn an_update_gives_the_new_record_and_the_way_back() {
        let (mut random, mut names) = (StdRng::seed_from_u64(2), Names::default());
        for _ in 0..2000 {
            let (old, new) = (random_record(&mut random, true), random_record(&mut random, true));
            let json = [&old, &patch::between(&old, &new)].map(|record| serde_json::to_vec(record).unwrap());
            let [record, changes] = [&json[0], &json[1]].map(|json| serde_json::from_slice(json).unwrap());

            let mut fields = Fields::of(&record, &mut names);
            let back = fields.update(&changes, &mut names).unwrap();
            let parse = |json: Vec<u8>| serde_json::from_slice::<Record>(&json).unwrap();
            assert_eq!(parse(fields.to_json(&names).unwrap()), new);
            assert_eq!(parse(back), patch::between(&new, &old));
        }
    }
}
