//! The org's objects and events, with their records and the user's access to them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Cell, Class, Column, Field, Layout, Record, id};
use crate::simulator::clock::Millis;

pub struct Entity {
    /// Its place in the catalogue.
    pub index: usize,
    pub layout: Arc<Layout>,
    pub key_prefix: String,
    /// Empty for a storage object.
    pub topic: Arc<str>,
    pub allowed: bool,
    hidden_slots: HashSet<usize>,
    pub records: BTreeMap<Arc<str>, Arc<Record>>,
    /// When each record was deleted, for `getDeleted`.
    pub delete_log: BTreeMap<Arc<str>, Millis>,
    /// How many IDs, and how many made-up values, it has issued.
    pub ids_issued: u64,
    pub samples_issued: u64,
}

impl Entity {
    pub fn next_id(&mut self) -> Arc<str> {
        self.ids_issued += 1;
        id::numbered(&self.key_prefix, self.ids_issued).into()
    }

    /// A made-up record, not yet stored.
    pub fn next_sample(&mut self, made: Millis) -> Record {
        self.samples_issued += 1;
        Record::sampled(self.next_id(), made, self.samples_issued, &self.layout)
    }

    pub fn store(&mut self, record: Arc<Record>) {
        match record.deleted {
            Some(time) => self.delete_log.insert(record.id.clone(), time),
            None => self.delete_log.remove(&record.id),
        };
        self.records.insert(record.id.clone(), record);
    }

    pub fn hides(&self, slot: usize) -> bool {
        self.hidden_slots.contains(&slot)
    }

    pub fn withhold_hidden(&self, cells: &mut [Cell]) {
        for slot in &self.hidden_slots {
            if let Some(cell) = cells.get_mut(*slot) {
                *cell = Cell::Null;
            }
        }
    }

    pub fn columns(&self) -> Vec<Column> {
        let visible = |field: &&Field| !self.hides(field.first_slot);
        Column::for_rest(&self.layout, self.layout.fields.iter().filter(visible))
    }

    pub fn live_records(&self) -> BTreeMap<String, Value> {
        let live = self.records.values().filter(|record| record.deleted.is_none());
        live.map(|record| {
            let mut cells = record.cells(&self.layout);
            self.withhold_hidden(&mut cells);
            (record.id.to_string(), self.layout.read(&cells).into())
        })
        .collect()
    }
}

#[derive(Default)]
pub struct Catalogue {
    pub entities: Vec<Entity>,
    /// Every version that there has been, by schema ID.
    pub schemas: HashMap<Arc<str>, Arc<Layout>>,
    /// When the delete log last lost entries.
    pub delete_log_purged: Option<Millis>,
}

impl Catalogue {
    pub fn define(&mut self, name: &str, class: Class, fields: &Value) -> Result<&Entity> {
        ensure!(self.find(name).is_none(), "{name} is already defined");
        let layout = Arc::new(Layout::new(name, class, fields)?);
        let index = self.entities.len();
        let key_prefix = match name {
            "Account" => "001".to_owned(),
            "Contact" => "003".to_owned(),
            "Opportunity" => "006".to_owned(),
            _ => format!("a{}", id::digits(index as u64, 2)),
        };
        let topic = match class {
            Class::Object => format!("/data/{}", layout.event_name()),
            Class::Event | Class::Monitoring => format!("/event/{name}"),
            Class::Storage => String::new(),
        };
        self.schemas.insert(layout.schema_id.clone(), layout.clone());
        self.entities.push(Entity {
            index,
            layout,
            key_prefix,
            topic: topic.into(),
            allowed: true,
            hidden_slots: HashSet::new(),
            records: BTreeMap::new(),
            delete_log: BTreeMap::new(),
            ids_issued: 0,
            samples_issued: 0,
        });
        Ok(&self.entities[index])
    }

    pub fn alter(&mut self, name: &str, fields: &Value) -> Result<String> {
        let index = self.named(name)?.index;
        let layout = Arc::new(self.entities[index].layout.altered(fields)?);
        self.schemas.insert(layout.schema_id.clone(), layout.clone());
        self.entities[index].layout = layout.clone();
        Ok(layout.schema_id.to_string())
    }

    /// By API name, in any letter case, or by topic.
    pub fn find(&self, name: &str) -> Option<&Entity> {
        let called =
            |entity: &&Entity| entity.layout.name.eq_ignore_ascii_case(name) || *entity.topic == *name;
        self.entities.iter().find(called).filter(|_| !name.is_empty())
    }

    pub fn named(&self, name: &str) -> Result<&Entity> {
        self.find(name).with_context(|| format!("the org has no object or event {name}"))
    }

    pub fn object(&self, name: &str) -> Result<&Entity> {
        let entity = self.named(name)?;
        ensure!(entity.layout.class == Class::Object, "{name} is not an object");
        Ok(entity)
    }

    pub fn owner_of(&self, id: &str) -> Result<&Entity> {
        let owner = self.entities.iter().find(|entity| id.starts_with(&entity.key_prefix));
        owner
            .filter(|entity| entity.layout.class == Class::Object)
            .with_context(|| format!("{id} is not a record's ID"))
    }

    pub fn set_access(&mut self, name: &str, allowed: bool) -> Result<()> {
        let (entity, field) =
            name.split_once('.').map_or((name, None), |(entity, field)| (entity, Some(field)));
        let index = self.named(entity)?.index;
        let entity = &mut self.entities[index];
        let Some(field) = field else {
            entity.allowed = allowed;
            return Ok(());
        };
        let slots = entity.layout.field(field)?.slots();
        ensure!(slots.start > super::CREATED_BY, "{name} is a system field");
        if allowed {
            entity.hidden_slots.retain(|slot| !slots.contains(slot));
        } else {
            entity.hidden_slots.extend(slots);
        }
        Ok(())
    }

    pub fn empty_recycle_bin(&mut self) {
        for entity in &mut self.entities {
            entity.records.retain(|_, record| record.deleted.is_none());
        }
    }

    pub fn purge_delete_log(&mut self, now: Millis) {
        self.delete_log_purged = Some(now);
        for entity in &mut self.entities {
            entity.delete_log.clear();
        }
    }
}
