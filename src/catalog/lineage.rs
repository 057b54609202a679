//! Each event's versions, how each differs from the one before, and whom that affects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Catalog, Difference,
    message::{Records, classes},
};
use crate::{
    config::Config,
    event::{Field, Result, Time},
    journal::SchemaVersion,
    share::Share,
};

/// One event on one topic.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lineage {
    pub org: String,
    pub topic: String,
    pub name: String,
    /// Of the current version.
    pub fields: Vec<Field>,
    /// Newest first.
    pub versions: Vec<Version>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub schema_id: String,
    pub first_seen: Time,
    pub class: ChangeClass,
    /// Dotted field names. A renamed field is one removed and one added.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub retyped: Vec<String>,
    /// The destinations whose present share shows the change.
    pub affects: Vec<Affected>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeClass {
    First,
    /// Consumers can see no difference.
    Same,
    Safe,
    Breaking,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Affected {
    pub destination: String,
    pub owner: Option<String>,
    /// As this destination sees it: losing a field that is hidden from it breaks nothing.
    pub class: ChangeClass,
}

impl ChangeClass {
    fn of(difference: &Difference) -> Self {
        match difference.is_breaking() {
            true => Self::Breaking,
            false if difference.added.is_empty() => Self::Same,
            false => Self::Safe,
        }
    }
}

pub fn lineages(catalog: &Catalog, config: &Config) -> Result<Vec<Lineage>> {
    let shares = config.destinations.iter().map(|(name, destination)| Share::of(name, destination));
    let shares = shares.collect::<Result<Vec<_>>>()?;
    let describe = |before: Option<&SchemaVersion>, version: &SchemaVersion| {
        let difference = before.map(|before| Difference::between(&before.fields, &version.fields));
        let class = difference.as_ref().map_or(ChangeClass::First, ChangeClass::of);
        let (difference, classes) = (difference.unwrap_or_default(), classes(version, Records::Changes));
        let affects = config.destinations.iter().zip(&shares).filter_map(|((name, destination), share)| {
            let takes = share.takes(&version.topic)
                && classes.iter().any(|class| share.takes_type(&class.event_type));
            let class = ChangeClass::of(&as_seen(&difference, share, &version.topic.name));
            (takes && class != ChangeClass::Same).then(|| Affected {
                destination: name.clone(),
                owner: destination.owner.clone(),
                class,
            })
        });
        let (affects, Difference { added, removed, retyped }) = (affects.collect(), difference);
        let (schema_id, first_seen) = (version.schema_id.clone(), version.first_seen);
        Version { schema_id, first_seen, class, added, removed, retyped, affects }
    };
    let lineages = catalog.topics.iter().flat_map(|topic| catalog.events_of(topic)).map(|versions| {
        let current = versions[versions.len() - 1];
        let steps = (0..versions.len()).rev();
        Lineage {
            org: current.topic.org.clone(),
            topic: current.topic.name.clone(),
            name: current.name.clone(),
            fields: current.fields.clone(),
            versions: steps
                .map(|index| describe(versions[..index].last().copied(), versions[index]))
                .collect(),
        }
    });
    Ok(lineages.collect())
}

fn as_seen(difference: &Difference, share: &Share, topic: &str) -> Difference {
    let mask = share.mask(topic);
    let shown = |paths: &[String]| paths.iter().filter(|path| mask.shows_part_of(path)).cloned().collect();
    let Difference { added, removed, retyped } = difference;
    Difference { added: shown(added), removed: shown(removed), retyped: shown(retyped) }
}
