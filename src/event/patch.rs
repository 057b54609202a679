//! JSON Merge Patch (RFC 7396) over records, which hold neither nulls nor empty compounds.

use serde_json::{Map, Value};

pub type Record = Map<String, Value>;

pub fn apply(record: &mut Record, patch: &Record) {
    for (name, change) in patch {
        match merged(record.get(name), change) {
            Some(value) => record.insert(name.clone(), value),
            None => record.shift_remove(name),
        };
    }
}

/// One field's value after its part of a patch.
pub fn merged(old: Option<&Value>, change: &Value) -> Option<Value> {
    match change {
        Value::Object(members) => {
            let mut compound = old.and_then(Value::as_object).cloned().unwrap_or_default();
            apply(&mut compound, members);
            (!compound.is_empty()).then_some(Value::Object(compound))
        }
        Value::Null => None,
        value => Some(value.clone()),
    }
}

/// The patch that turns `from` into `to`.
pub fn between(from: &Record, to: &Record) -> Record {
    let names = to.keys().chain(from.keys().filter(|name| !to.contains_key(*name)));
    names.filter_map(|name| Some((name.clone(), step(from.get(name), to.get(name))?))).collect()
}

/// One field's part of that patch, if it has one.
pub fn step(from: Option<&Value>, to: Option<&Value>) -> Option<Value> {
    match (from, to) {
        _ if from == to => None,
        (Some(Value::Object(from)), Some(Value::Object(to))) => Some(Value::Object(between(from, to))),
        _ => Some(to.cloned().unwrap_or(Value::Null)),
    }
}

/// Whether the dotted name `path` is `field` or one of its members, in any letter case.
pub fn is_within(path: &str, field: &str) -> bool {
    path.split_at_checked(field.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(field) && (rest.is_empty() || rest.starts_with('.'))
    })
}

#[cfg(test)]
pub mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    pub fn random_record(random: &mut StdRng, nested: bool) -> Record {
        let fields = ["a", "b", "c"].into_iter().filter_map(|name| {
            let value = match random.random_range(0..4) {
                0 => return None,
                1 if nested => Value::Object(Some(random_record(random, false)).filter(|r| !r.is_empty())?),
                _ => random.random_range(0..3).into(),
            };
            Some((name.to_owned(), value))
        });
        fields.collect()
    }

    #[test]
    fn the_patch_between_two_records_turns_one_into_the_other() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let (mut from, to) = (random_record(&mut random, true), random_record(&mut random, true));
            let patch = between(&from, &to);
            apply(&mut from, &patch);
            assert_eq!(from, to);
        }
    }

    #[test]
    fn a_member_is_within_its_compound() {
        assert!(is_within("BillingAddress.City", "billingaddress"));
        assert!(!is_within("BillingAddress2", "BillingAddress"));
        assert!(!is_within("BillingAddress", "BillingAddress.City"));
    }
}
