//! Changes to records, committed all or nothing.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::change::Change;
use crate::simulator::{
    USER_ID,
    clock::{Millis, SECOND, millis, truncate},
    model::{CREATED_BY, CREATED_DATE, Cell, ChangeType, Class, MODIFIED_BY, MODIFIED_DATE, Record},
    settings::duration,
    state::State,
};

/// How the bus tells of a transaction.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Announce {
    /// Change events. Like updates or deletes in a row merge into one.
    #[default]
    Events,
    /// `GAP_CREATE`, `GAP_UPDATE` and so on, without fields.
    Gap,
    /// One `GAP_OVERFLOW` for each object.
    Overflow,
    /// One event for each object, with an ID such as `001*`.
    Wildcard,
    /// Events whose payloads cannot be decoded.
    Corrupt,
    Nothing,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    Create { object: String, fields: Value },
    Update { id: String, fields: Value },
    Delete { id: String },
    Undelete { id: String },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Transaction {
    changes: Vec<Step>,
    #[serde(default)]
    announce: Announce,
    #[serde(default, with = "duration")]
    stamped_ago: Duration,
}

impl Transaction {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn create(self, object: &str, fields: Value) -> Self {
        self.then(Step::Create { object: object.to_owned(), fields })
    }

    pub fn update(self, id: &str, fields: Value) -> Self {
        self.then(Step::Update { id: id.to_owned(), fields })
    }

    pub fn delete(self, id: &str) -> Self {
        self.then(Step::Delete { id: id.to_owned() })
    }

    pub fn undelete(self, id: &str) -> Self {
        self.then(Step::Undelete { id: id.to_owned() })
    }

    pub fn announce(self, announce: Announce) -> Self {
        Self { announce, ..self }
    }

    /// Makes it a late commit, whose records were stamped this long before they became visible.
    pub fn stamped_ago(self, stamped_ago: Duration) -> Self {
        Self { stamped_ago, ..self }
    }

    fn then(mut self, step: Step) -> Self {
        self.changes.push(step);
        self
    }
}

/// Records as the transaction has left them so far, each with its object.
type Staged = HashMap<Arc<str>, (usize, Arc<Record>)>;

impl State {
    pub fn commit(&mut self, transaction: Transaction) -> Result<Vec<String>> {
        let stamp = truncate(self.clock.now() - millis(transaction.stamped_ago), SECOND);
        let (mut staged, mut changes, mut ids) = (Staged::new(), Vec::new(), Vec::new());
        for step in &transaction.changes {
            let (entity, before) = self.find_target(step, &staged, stamp)?;
            let (change_type, after) = self.take_step(step, entity, &before, stamp)?;
            let after = Arc::new(after);
            ids.push(after.id.to_string());
            changes.push(Change::new(
                &self.catalogue.entities[entity],
                change_type,
                Some(&before),
                after.clone(),
            ));
            staged.insert(after.id.clone(), (entity, after));
        }
        for (entity, record) in staged.into_values() {
            self.catalogue.entities[entity].store(record);
        }
        self.announce(changes, transaction.announce);
        Ok(ids)
    }

    /// The record that `step` works on. For a create, that is a blank one.
    fn find_target(&mut self, step: &Step, staged: &Staged, stamp: Millis) -> Result<(usize, Arc<Record>)> {
        let id = match step {
            Step::Create { object, .. } => {
                let entity = self.catalogue.object(object)?.index;
                let id = self.catalogue.entities[entity].next_id();
                return Ok((entity, Arc::new(Record::new(id, stamp, Vec::new()))));
            }
            Step::Update { id, .. } | Step::Delete { id } | Step::Undelete { id } => id.as_str(),
        };
        let entity = self.catalogue.owner_of(id)?;
        let record = staged.get(id).map(|(_, record)| record).or_else(|| entity.records.get(id));
        let record = record.with_context(|| format!("the org has no record {id}"))?;
        match step {
            Step::Undelete { .. } => ensure!(record.deleted.is_some(), "{id} is not in the Recycle Bin"),
            _ => ensure!(record.deleted.is_none(), "{id} is deleted"),
        }
        Ok((entity.index, record.clone()))
    }

    fn take_step(
        &self,
        step: &Step,
        entity: usize,
        before: &Record,
        stamp: Millis,
    ) -> Result<(ChangeType, Record)> {
        let layout = &self.catalogue.entities[entity].layout;
        let mut cells = before.cells(layout);
        (cells[MODIFIED_DATE], cells[MODIFIED_BY]) = (Cell::Long(stamp), Cell::text(USER_ID));
        let change_type = match step {
            Step::Create { fields, .. } => {
                (cells[CREATED_DATE], cells[CREATED_BY]) = (Cell::Long(stamp), Cell::text(USER_ID));
                layout.write(fields, &mut cells)?;
                ChangeType::Create
            }
            Step::Update { fields, .. } => {
                layout.write(fields, &mut cells)?;
                ChangeType::Update
            }
            Step::Undelete { .. } => ChangeType::Undelete,
            Step::Delete { .. } => {
                let mut after = before.clone();
                after.deleted = Some(stamp);
                if self.settings.deletes_move_stamp {
                    after.stamp = stamp;
                }
                return Ok((ChangeType::Delete, after));
            }
        };
        Ok((change_type, Record::new(before.id.clone(), stamp, cells)))
    }

    /// Publishes made-up events, or creates made-up records in one transaction.
    pub fn generate(&mut self, name: &str, count: usize) -> Result<()> {
        let entity = self.catalogue.named(name)?;
        let index = entity.index;
        if entity.layout.class != Class::Object {
            return self.generate_events(index, count);
        }
        let records = self.store_samples(index, count);
        let entity = &self.catalogue.entities[index];
        let changes =
            records.into_iter().map(|record| Change::new(entity, ChangeType::Create, None, record)).collect();
        self.announce(changes, Announce::Events);
        Ok(())
    }

    pub fn preload(&mut self, object: &str, count: usize) -> Result<()> {
        self.store_samples(self.catalogue.object(object)?.index, count);
        Ok(())
    }

    fn store_samples(&mut self, entity: usize, count: usize) -> Vec<Arc<Record>> {
        let stamp = truncate(self.clock.now(), SECOND);
        let entity = &mut self.catalogue.entities[entity];
        let records: Vec<_> = (0..count).map(|_| Arc::new(entity.next_sample(stamp))).collect();
        records.iter().for_each(|record| entity.store(record.clone()));
        records
    }
}
