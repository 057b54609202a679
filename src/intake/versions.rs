//! Stores each schema that a topic shows, and announces each change once.
//!
//! Events do not say which of two schemas is the newer: a backlog holds old ones, and so do the events of
//! a publisher that has cached one. So GetTopic decides, except on a channel, which has no one schema.

use std::time::Duration;

use crate::{
    catalog::Difference,
    config::{self, likely_word},
    event::{Fault, Field, Result, Time, Topic},
    journal::{Commit, Journal, SchemaVersion},
    salesforce::decode::Schema,
};

const MOMENT: Duration = Duration::from_millis(1);

/// A topic's stored versions. For each event name, the current one has the latest `first_seen`.
pub struct Versions {
    topic: Topic,
    known: Vec<SchemaVersion>,
}

impl Versions {
    pub async fn load(journal: &Journal, topic: &Topic) -> Result<Self> {
        let stored = journal.list::<SchemaVersion>(&topic.org, &format!("{} ", topic.key())).await?;
        Ok(Self { topic: topic.clone(), known: stored.into_iter().map(|(_, version)| version).collect() })
    }

    /// Takes in the versions that a resync has stored.
    pub async fn refresh(&mut self, journal: &Journal) -> Result<()> {
        let mut stored = Self::load(journal, &self.topic).await?.known;
        stored.retain(|version| self.known.iter().all(|known| known.schema_id != version.schema_id));
        self.known.append(&mut stored);
        Ok(())
    }

    pub fn is_known(&self, schema: &Schema) -> bool {
        self.known.iter().any(|version| version.schema_id == schema.id)
    }

    pub fn is_current(&self, schema: &Schema) -> bool {
        self.current(schema).is_some_and(|current| current.schema_id == schema.id)
    }

    /// Makes `schema` the current version, with a notice if consumers can tell the difference.
    pub fn adopt(&mut self, commit: &mut Commit, schema: &Schema, mut now: Time) {
        if self.is_current(schema) {
            return;
        }
        if let Some(current) = self.current(schema) {
            let difference = Difference::between(&current.fields, &schema.fields);
            if difference.is_breaking() {
                tracing::warn!(?difference, "{} has changed in a way that can break consumers", schema.name);
            }
            if let Some(notice) = difference.into_notice(&schema.name, &schema.id) {
                commit.append(notice.about(&self.topic));
            }
            now = now.max(current.first_seen + MOMENT);
        }
        self.store(commit, schema, now);
    }

    /// Keeps `schema` as a version before the current one.
    pub fn remember(&mut self, commit: &mut Commit, schema: &Schema, now: Time) {
        if !self.is_known(schema) {
            self.store(
                commit,
                schema,
                self.current(schema).map_or(now, |current| current.first_seen - MOMENT),
            );
        }
    }

    /// What is wrong with `key` and `dedupe_by` in the current versions.
    pub fn missing_field(&self, config: &config::Topic) -> Option<Fault> {
        let is_current = |version: &&SchemaVersion| {
            !self
                .known
                .iter()
                .any(|other| other.name == version.name && other.first_seen > version.first_seen)
        };
        self.known
            .iter()
            .filter(is_current)
            .find_map(|version| missing_field(config, &version.name, &version.fields))
    }

    /// A name that no version has ever had is a mistake, where one that has gone is a change in the org.
    pub fn mistaken_field(&self, config: &config::Topic) -> Option<Fault> {
        let faults = self.known.iter().map(|version| missing_field(config, &version.name, &version.fields));
        faults.collect::<Option<Vec<_>>>().and_then(|_| self.missing_field(config))
    }

    fn current(&self, schema: &Schema) -> Option<&SchemaVersion> {
        self.known
            .iter()
            .filter(|version| version.name == schema.name)
            .max_by_key(|version| version.first_seen)
    }

    fn store(&mut self, commit: &mut Commit, schema: &Schema, first_seen: Time) {
        let version = SchemaVersion {
            topic: self.topic.clone(),
            name: schema.name.clone(),
            schema_id: schema.id.clone(),
            first_seen,
            fields: schema.fields.clone(),
        };
        commit.put(&self.topic.org, &version.document_name(), &version);
        self.known.retain(|known| known.schema_id != schema.id);
        self.known.push(version);
    }
}

/// The first name in `key` or `dedupe_by` that the event lacks.
pub fn missing_field(config: &config::Topic, event: &str, fields: &[Field]) -> Option<Fault> {
    let names = || fields.iter().map(|field| field.name.as_str());
    let key = config.key.iter().map(|name| ("key", name));
    let mut wanted = key.chain(config.dedupe_by.iter().map(|name| ("dedupe_by", name)));
    let (setting, name) = wanted.find(|(_, name)| !names().any(|field| field.eq_ignore_ascii_case(name)))?;
    let remedy = match likely_word(name, names()) {
        Some(likely) => format!("Did you mean {likely}? Correct or remove `{setting}`."),
        None => format!("Correct or remove `{setting}`."),
    };
    Some(Fault::new(
        "intake.unknown_field",
        format!("`{setting}` names {name}, which {event} does not have"),
        remedy,
    ))
}
