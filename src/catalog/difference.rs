//! How one version of a schema differs from another.

use indexmap::IndexMap;

use crate::event::{Field, Notice};

/// Dotted field names. A renamed field is one removed and one added.
#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub retyped: Vec<String>,
}

impl Difference {
    /// The order of fields means nothing to consumers. Their letter case does, since JSON keeps it.
    pub fn between(old: &[Field], new: &[Field]) -> Self {
        let [old, new] = [old, new].map(|fields| IndexMap::<_, _>::from_iter(Field::paths(fields)));
        let mut difference = Self::default();
        for (path, new_type) in &new {
            match old.get(path) {
                None => difference.added.push(path.clone()),
                Some(old_type) if old_type != new_type => difference.retyped.push(path.clone()),
                Some(_) => {}
            }
        }
        difference.removed = old.into_keys().filter(|path| !new.contains_key(path)).collect();
        difference
    }

    /// Whether a consumer written for the old version may fail on the new one.
    pub fn is_breaking(&self) -> bool {
        !self.removed.is_empty() || !self.retyped.is_empty()
    }

    /// `None` if consumers can see no difference.
    pub fn into_notice(self, name: &str, schema_id: &str) -> Option<Notice> {
        let breaking = self.is_breaking();
        let Self { added, removed, retyped } = self;
        let (name, schema_id) = (name.to_owned(), schema_id.to_owned());
        (breaking || !added.is_empty()).then_some(Notice::Schema {
            name,
            schema_id,
            added,
            removed,
            retyped,
            breaking,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::FieldType::{self, *};

    fn field(name: &str, field_type: FieldType) -> Field {
        Field { name: name.to_owned(), field_type, members: Vec::new() }
    }

    fn address(members: &[&str]) -> Field {
        Field {
            members: members.iter().map(|name| field(name, Text)).collect(),
            ..field("Address", Compound)
        }
    }

    #[test]
    fn an_added_field_or_member_is_safe() {
        let old = [field("A", Text), address(&["City"])];
        let difference =
            Difference::between(&old, &[address(&["Zip", "City"]), field("B", Date), field("A", Text)]);
        assert_eq!(difference.added, ["Address.Zip", "B"]);
        assert!(!difference.is_breaking());
    }

    #[test]
    fn a_removed_renamed_or_retyped_field_is_breaking() {
        let old = [field("Amount", Date)];
        for new in [vec![], vec![field("amount", Date)], vec![field("Amount", DateTime)]] {
            assert!(Difference::between(&old, &new).is_breaking(), "{new:?}");
        }
    }

    #[test]
    fn moved_fields_are_no_news() {
        let (a, b) = (field("A", Text), field("B", Number));
        assert!(Difference::between(&[a.clone(), b.clone()], &[b, a]).into_notice("E__e", "id").is_none());
    }
}
