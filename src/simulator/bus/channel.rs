//! Channels: topics that carry several objects or events, filtered and enriched.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::simulator::{
    model::{Cell, Class, Column, Entity, Source},
    soql::{self, Condition},
    state::State,
};

pub const STANDARD_CHANNEL: &str = "/data/ChangeEvents";

/// An object or event on a channel.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub(in crate::simulator) name: String,
    pub(in crate::simulator) filter: Option<String>,
    #[serde(default)]
    pub(in crate::simulator) enrich: Vec<String>,
}

impl Member {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), filter: None, enrich: Vec::new() }
    }

    /// Such as `Industry = 'Energy'`. Its fields are enriched too. Gap events pass unfiltered.
    pub fn filter(self, expression: &str) -> Self {
        Self { filter: Some(expression.to_owned()), ..self }
    }

    /// Adds these fields to updates and deletes, which splits merged events.
    pub fn enrich<'a>(self, fields: impl IntoIterator<Item = &'a str>) -> Self {
        Self { enrich: fields.into_iter().map(str::to_owned).collect(), ..self }
    }
}

pub struct Channel {
    /// Tells its rows in the Tooling API from those of other channels.
    pub number: u64,
    pub routes: Vec<Route>,
}

/// A member, resolved against the catalogue.
pub struct Route {
    pub member: Member,
    pub entity: usize,
    pub enriched_slots: Vec<usize>,
    condition: Option<Condition>,
}

impl Route {
    fn new(member: Member, entity: &Entity) -> Result<Self> {
        let parse = |text| soql::parse_filter(text, &Column::for_filter(&entity.layout));
        let condition = member.filter.as_deref().map(parse).transpose().context("the filter")?;
        let mut enriched_slots = condition.as_ref().map(Condition::slots).unwrap_or_default();
        for name in &member.enrich {
            enriched_slots.extend(entity.layout.field(name)?.slots());
        }
        Ok(Self { member, entity: entity.index, enriched_slots, condition })
    }

    pub fn passes(&self, read: &dyn Fn(Source) -> Cell) -> bool {
        self.condition.as_ref().is_none_or(|condition| condition.holds(read))
    }
}

impl State {
    pub fn define_channel(&mut self, topic: &str, members: Vec<Member>) -> Result<()> {
        let changes = topic.starts_with("/data/");
        let custom = (changes || topic.starts_with("/event/")) && topic.ends_with("__chn");
        ensure!(
            custom || topic == STANDARD_CHANNEL,
            "a channel is /data/Name__chn, /event/Name__chn or {STANDARD_CHANNEL}"
        );
        let route = |member: Member| {
            let entity = self.catalogue.named(&member.name)?;
            let fits = match entity.layout.class {
                Class::Object => changes,
                Class::Event | Class::Monitoring => !changes,
                Class::Storage => false,
            };
            ensure!(fits, "{topic} cannot carry {}", member.name);
            Route::new(member, entity)
        };
        let routes = members.into_iter().map(route).collect::<Result<_>>()?;
        let highest = self.bus.channels.values().map(|channel| channel.number).max();
        let number = self.bus.channels.get(topic).map_or(highest.unwrap_or(0) + 1, |channel| channel.number);
        let topic: Arc<str> = topic.into();
        self.bus.topics.entry(topic.clone()).or_default();
        self.bus.channels.insert(topic, Channel { number, routes });
        Ok(())
    }
}
