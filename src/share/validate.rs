//! Refuses filters that could never do what their author meant.

use super::filter::{Filter, VARIABLES};
use crate::config::{self, Config, Problems, likely_word};

const CHANGE_MEMBERS: [&str; 6] = ["record", "previous", "entity", "id", "changed", "transaction"];
/// CEL's own names for types, as in `type(data.X) == string`.
const TYPE_NAMES: [&str; 9] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];

/// Adds a problem for each filter that is wrong, alone or for a topic that it applies to.
pub fn validate(config: &Config, problems: &mut Problems) {
    for (name, destination) in &config.destinations {
        let share = &destination.share;
        let own = share
            .topics
            .iter()
            .enumerate()
            .map(|(index, topic)| (format!("topics[{index}]."), &topic.filter, Some(&topic.name)));
        for (place, source, only) in [(String::new(), &share.filter, None)].into_iter().chain(own) {
            let topics = config.topics_of(share).map(|(_, topic)| topic);
            let topics: Vec<_> = topics
                .filter(|topic| only.is_none_or(|only| only.eq_ignore_ascii_case(&topic.name)))
                .collect();
            if let Some(Err(reason)) = source.as_deref().map(|source| check(source, &topics)) {
                problems.add(format!("destinations.{name}.{place}filter"), reason);
            }
        }
    }
}

fn check(source: &str, topics: &[&config::Topic]) -> Result<(), String> {
    let filter = Filter::compile(source)?;
    let variables = &filter.reads.members;
    if let Some(name) = variables
        .keys()
        .find(|name| !VARIABLES.contains(&name.as_str()) && !TYPE_NAMES.contains(&name.as_str()))
    {
        return Err(match likely_word(name, VARIABLES) {
            Some(word) => format!("reads `{name}`, which no event has. Did you mean `{word}`?"),
            None => {
                format!("reads `{name}`, which no event has. Put text in quotes, and `data.` before a field")
            }
        });
    }
    if let Some((path, _)) =
        filter.record().iter().flat_map(|record| record.leaves()).find(|(_, leaf)| leaf.is_tested)
    {
        return Err(format!(
            "uses `has` on a record, where an empty field is null. Write `data.record.{path} != null`"
        ));
    }
    let Some(data) = filter.data() else { return Ok(()) };
    // Such a filter can tell topics apart, and read each in its own way.
    let is_guarded = variables.contains_key("type") || variables.contains_key("source");
    let per_topic = "or give each topic its own filter under `topics`";
    for topic in topics {
        let name = &topic.name;
        if !topic.is_change() {
            if filter.reads_record() && !is_guarded {
                return Err(format!(
                    "reads `data.record`, which the events of {name} lack. Read `data.FIELD`, {per_topic}"
                ));
            }
        } else if data.is_whole || data.members.keys().any(|member| member.eq_ignore_ascii_case("fields")) {
            return Err(format!(
                "reads `data.fields` of {name}, and most updates lack the field. Read `data.record`, with `keep_records: true` on the topic"
            ));
        } else if !topic.keep_records && (filter.reads_record() || data.members.contains_key("previous")) {
            return Err(format!("reads whole records, so {name} needs `keep_records: true`"));
        } else if let Some(member) =
            data.members.keys().find(|member| !CHANGE_MEMBERS.contains(&member.as_str()))
            && (!is_guarded || member.eq_ignore_ascii_case("record"))
        {
            return Err(format!(
                "reads `data.{member}`, which the changes of {name} lack. Read `data.record.FIELD`, {per_topic}"
            ));
        }
    }
    Ok(())
}
