//! Compares the field names in a share with the schemas, since a misspelt one can leak.

use super::{Share, filter::Filter};
use crate::{
    config::{Fields, likely_word},
    event::{Fault, Field},
    journal::SchemaVersion,
};

#[derive(Debug, PartialEq)]
pub enum Finding {
    /// Nothing may be sent.
    Blocks(Fault),
    Warns(Fault),
}

impl Share {
    pub fn names_fields(&self) -> bool {
        self.limits().any(|(_, fields, filter)| fields.is_some() || filter.is_some_and(Filter::reads_record))
    }

    /// The gravest thing wrong with its names, given every schema that has been seen.
    pub fn check_names(&self, versions: &[SchemaVersion]) -> Option<Finding> {
        let mut warning = None;
        for (topic, fields, filter) in self.limits() {
            let versions = versions.iter().filter(|version| {
                self.takes(&version.topic)
                    && topic.is_none_or(|topic| topic.eq_ignore_ascii_case(&version.topic.name))
            });
            let known: Vec<_> =
                versions.flat_map(|version| Field::paths(&version.fields)).map(|(path, _)| path).collect();
            let unknown = |names: &[String], code, role| {
                let name = names.iter().find(|name| {
                    !known.is_empty() && !known.iter().any(|path| path.eq_ignore_ascii_case(name))
                })?;
                let remedy = match likely_word(name, known.iter().map(String::as_str)) {
                    Some(word) => format!("Did you mean `{word}`?"),
                    None => {
                        "Correct or remove it. The part of a compound field is written `BillingAddress.City`."
                            .to_owned()
                    }
                };
                Some(Fault::new(
                    code,
                    format!("{role} `{name}`, which none of the destination's schemas has ever had"),
                    remedy,
                ))
            };
            let read: Vec<_> = filter
                .and_then(Filter::record)
                .iter()
                .flat_map(|record| record.leaves())
                .map(|(path, _)| path)
                .collect();
            let mut blocker = unknown(&read, "share.unknown_field", "the filter reads");
            match fields {
                Some(Fields::Exclude(names)) => {
                    blocker = blocker.or_else(|| unknown(names, "share.unknown_field", "`fields` excludes"))
                }
                Some(Fields::Include(names)) => {
                    warning = warning.or_else(|| unknown(names, "share.unused_field", "`fields` includes"))
                }
                None => {}
            }
            if let Some(fault) = blocker {
                return Some(Finding::Blocks(fault));
            }
        }
        warning.map(Finding::Warns)
    }

    /// The limits for all topics, then each topic's own.
    fn limits(&self) -> impl Iterator<Item = (Option<&str>, Option<&Fields>, Option<&Filter>)> {
        let own = self.settings.topics.iter().zip(&self.topic_filters);
        let own =
            own.map(|(topic, filter)| (Some(topic.name.as_str()), topic.fields.as_ref(), filter.as_ref()));
        [(None, self.settings.fields.as_ref(), self.filter.as_ref())].into_iter().chain(own)
    }
}
