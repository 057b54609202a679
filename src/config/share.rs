//! Which events and fields a destination may see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    reader::{Setting, Table},
    schema::or_name,
};
use crate::event::patch::is_within;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// The orgs that it takes. Without any, all.
    #[schemars(with = "Option<Vec<String>>")]
    pub orgs: Vec<String>,
    /// The topics that it takes. Without any, all; a webhook must name them.
    #[schemars(with = "Option<Vec<TopicShare>>")]
    pub topics: Vec<TopicShare>,
    /// The CloudEvents types that it takes, with `*` as a wildcard. Without any, all.
    #[schemars(with = "Option<Vec<String>>")]
    pub types: Vec<String>,
    /// A CEL expression over the CloudEvent.
    pub filter: Option<String>,
    pub fields: Option<Fields>,
}

/// A topic that a destination takes, with limits of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, transform = or_name)]
pub struct TopicShare {
    pub name: String,
    /// A CEL expression over the CloudEvent.
    pub filter: Option<String>,
    pub fields: Option<Fields>,
}

/// Field names in any letter case, dotted for the parts of a compound field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fields {
    /// Shows only these.
    Include(Vec<String>),
    /// Shows all but these.
    Exclude(Vec<String>),
}

impl Share {
    pub fn takes_org(&self, org: &str) -> bool {
        self.orgs.is_empty() || self.orgs.iter().any(|name| name == org)
    }

    /// Stands for `{org}` in the name of a ping's Kafka topic, since a ping has no org.
    pub fn ping_org(&self) -> &str {
        self.orgs.first().map_or("sfrelay", String::as_str)
    }

    pub fn takes_topic(&self, topic: &str) -> bool {
        self.topics.is_empty() || self.topic(topic).is_some()
    }

    /// The entry of `topics` with that name, in any letter case.
    pub fn topic(&self, name: &str) -> Option<&TopicShare> {
        self.topics.iter().find(|topic| topic.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn read(destination: &Table) -> Self {
        let texts = |key| -> Vec<_> {
            limit(destination, key).filled_list().iter().map(|item| item.text().unwrap_or_default()).collect()
        };
        let topics = limit(destination, "topics").filled_list();
        Self {
            orgs: texts("orgs"),
            topics: topics.iter().map(|topic| topic.table_or("name", TopicShare::read)).collect(),
            types: texts("types"),
            filter: limit(destination, "filter").text(),
            fields: Fields::read(&limit(destination, "fields")),
        }
    }
}

impl TopicShare {
    fn read(topic: &Table) -> Self {
        Self {
            name: topic.require("name").topic_name().unwrap_or_default(),
            filter: limit(topic, "filter").text(),
            fields: Fields::read(&limit(topic, "fields")),
        }
    }
}

impl Fields {
    /// Whether the field with the dotted name `path` may be seen.
    pub fn shows(&self, path: &str) -> bool {
        match self {
            Self::Include(names) => names.iter().any(|name| is_within(path, name)),
            Self::Exclude(names) => !names.iter().any(|name| is_within(path, name)),
        }
    }

    fn read(fields: &Setting) -> Option<Self> {
        fields.optional_table(|fields| {
            let (kind, names) = fields.one_of(&["include", "exclude"])?;
            let names = names.required().list().iter().filter_map(Setting::field_name).collect();
            Some(if kind == "include" { Self::Include(names) } else { Self::Exclude(names) })
        })?
    }
}

/// A limit left blank, as by a template that lacked a value, must not mean "everything".
fn limit<'a>(table: &Table<'a>, key: &'static str) -> Setting<'a> {
    let setting = table.get(key);
    if setting.is_blank() {
        setting.problem("has no value. Give it one, or remove it to set no limit");
    }
    setting
}
