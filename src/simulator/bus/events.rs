//! Platform and monitoring events.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::Value;

use super::{Log, Stored, avro, new_uuid};
use crate::simulator::{
    USER_ID,
    model::{CREATED_BY, CREATED_DATE, Cell, Class, Entity, Layout, Record, Source},
    state::State,
};

impl State {
    pub fn define(&mut self, name: &str, class: Class, fields: &Value) -> Result<()> {
        let topic = self.catalogue.define(name, class, fields)?.topic.clone();
        if class != Class::Storage {
            self.bus.topics.insert(topic, Log::default());
        }
        Ok(())
    }

    pub fn retained(&mut self, topic: &str) -> Result<&mut Log> {
        self.bus.log(topic, self.clock.now()).with_context(|| format!("the org has no topic {topic}"))
    }

    fn event_type(&self, topic: &str) -> Result<&Entity> {
        let entity = self.catalogue.named(topic)?;
        ensure!(
            matches!(entity.layout.class, Class::Event | Class::Monitoring),
            "{topic} is not a platform event"
        );
        Ok(entity)
    }

    pub fn publish(&mut self, topic: &str, schema_id: Option<&str>, fields: &Value) -> Result<String> {
        let entity = self.event_type(topic)?;
        let layout = match schema_id {
            None => entity.layout.clone(),
            Some(id) => {
                let version =
                    self.catalogue.schemas.get(id).filter(|layout| layout.name == entity.layout.name);
                version.with_context(|| format!("{topic} never had the schema {id}"))?.clone()
            }
        };
        let mut fields = fields.clone();
        let chosen = fields.as_object_mut().and_then(|fields| fields.remove("EventUuid"));
        let id = chosen.as_ref().and_then(Value::as_str).map_or_else(new_uuid, Arc::from);
        let mut cells = vec![Cell::Null; layout.width()];
        layout.write(&fields, &mut cells)?;
        self.raise_event(entity.index, &layout, id.clone(), cells)?;
        Ok(id.to_string())
    }

    pub(super) fn generate_events(&mut self, entity: usize, count: usize) -> Result<()> {
        let layout = self.catalogue.entities[entity].layout.clone();
        self.event_type(&layout.name)?;
        (0..count).try_for_each(|_| {
            let cells = self.catalogue.entities[entity].next_sample(self.clock.now()).cells(&layout);
            self.raise_event(entity, &layout, new_uuid(), cells)
        })
    }

    fn raise_event(
        &mut self,
        entity: usize,
        layout: &Layout,
        id: Arc<str>,
        mut cells: Vec<Cell>,
    ) -> Result<()> {
        let now = self.clock.now();
        let mut defaults = vec![(CREATED_DATE, Cell::Long(now)), (CREATED_BY, Cell::text(USER_ID))];
        if layout.class == Class::Monitoring {
            defaults.push((layout.field("EventDate")?.first_slot, Cell::Long(now)));
            defaults.push((layout.field("EventIdentifier")?.first_slot, Cell::text(new_uuid().to_string())));
        }
        for (slot, default) in defaults {
            if cells[slot].is_null() {
                cells[slot] = default;
            }
        }
        if let Some(storage) = layout.name.strip_suffix("Stream").and_then(|name| self.catalogue.find(name)) {
            let index = storage.index;
            let storage = &mut self.catalogue.entities[index];
            let copy = Record::new(storage.next_id(), now, cells.clone());
            storage.store(Arc::new(copy));
        }
        let payload = avro::encode_event(layout, &cells);
        self.route_event(entity, id, layout.schema_id.clone(), payload, &cells);
        Ok(())
    }

    /// Takes an event from the Publish call, which does not check payloads. Returns its position.
    pub fn accept_published(&mut self, entity: usize, layout: &Layout, id: Arc<str>, payload: Bytes) -> u64 {
        let cells = avro::decode_event(layout, &payload).unwrap_or_default();
        self.route_event(entity, id, layout.schema_id.clone(), payload, &cells)
    }

    fn route_event(
        &mut self,
        entity: usize,
        id: Arc<str>,
        schema_id: Arc<str>,
        payload: Bytes,
        cells: &[Cell],
    ) -> u64 {
        let position = self.bus.positions.next(self.clock.now());
        let event = Stored { position, id, schema_id, payload, entity: Some(entity) };
        let read = |source| match source {
            Source::Slot(slot) => cells.get(slot).cloned().unwrap_or_default(),
            _ => Cell::Null,
        };
        let channels = self.bus.channels.iter().filter(|(_, channel)| {
            channel.routes.iter().any(|route| route.entity == entity && route.passes(&read))
        });
        for topic in channels.map(|(topic, _)| topic).chain([&self.catalogue.entities[entity].topic]) {
            self.bus.topics.entry(topic.clone()).or_default().append(event.clone());
        }
        position
    }

    pub fn publish_raw(&mut self, topic: &str, schema_id: &str, payload: Bytes) -> Result<String> {
        let (id, position) = (new_uuid(), self.bus.positions.next(self.clock.now()));
        self.retained(topic)?.append(Stored {
            position,
            id: id.clone(),
            schema_id: schema_id.into(),
            payload,
            entity: None,
        });
        Ok(id.to_string())
    }

    pub fn republish(&mut self, topic: &str, event_id: &str) -> Result<()> {
        let position = self.bus.positions.next(self.clock.now());
        let log = self.retained(topic)?;
        let found = log.events.iter().rev().find(|event| *event.id == *event_id);
        let original = found.with_context(|| format!("{topic} does not retain {event_id}"))?.clone();
        log.append(Stored { position, ..original });
        Ok(())
    }

    /// Retained events as JSON. One that does not fit its schema has only its `EventUuid`.
    pub fn events(&mut self, topic: &str) -> Result<Vec<Value>> {
        ensure!(topic.starts_with("/event/"), "{topic} is not a platform event");
        let events = self.retained(topic)?.events.clone();
        let read = |event: Stored| {
            let layout =
                self.catalogue.schemas.get(&event.schema_id).filter(|layout| layout.class != Class::Object);
            let fields =
                layout.and_then(|layout| Some(layout.read(&avro::decode_event(layout, &event.payload)?)));
            let mut fields = fields.unwrap_or_default();
            fields.insert("EventUuid".to_owned(), (*event.id).into());
            fields.into()
        };
        Ok(events.into_iter().map(read).collect())
    }
}
