//! One kept record, as it is stored.

use serde::{Deserialize, Serialize};

use super::{
    fields::Fields,
    names::{Name, Names},
    splice,
};
use crate::event::{Action, Class, Event, Kind, Offset, Result, Time, Topic};

#[derive(Serialize, Deserialize)]
pub struct KeptRecord<'a> {
    pub(super) entity: Name,
    /// The change event's own name.
    pub(super) event: Name,
    pub(super) dataschema: Option<Name>,
    /// The last state that an event showed. It stays while the record is in doubt.
    #[serde(borrow)]
    pub(super) fields: Fields<'a>,
    pub(super) time: Time,
    pub(super) written: Offset,
    /// Where the journal was when the state was last known whole.
    pub(super) whole_at: Offset,
    /// When it was read from the org. A streamed change from before then may already be in it.
    pub(super) read_at: Option<Time>,
    pub(super) in_doubt: bool,
}

impl KeptRecord<'_> {
    /// Fails if it holds a number that is no name's.
    pub fn check(&self, names: &Names) -> Result<()> {
        let own = [self.entity, self.event].into_iter().chain(self.dataschema);
        own.chain(self.fields.names()).try_for_each(|name| names.text(name).map(drop))
    }

    /// A `synced` event that repeats this state.
    pub fn to_event(&self, topic: &Topic, id: &str, names: &Names) -> Result<Event> {
        let class = Class {
            topic: topic.clone(),
            kind: Kind::Platform,
            name: names.text(self.event)?.to_owned(),
            event_type: String::new(),
            dataschema: self.dataschema.map(|name| names.text(name)).transpose()?.map(str::to_owned),
        };
        let entity = names.text(self.entity)?;
        let data = splice::restated(entity, id, &self.fields.to_json(names)?);
        let event = Event::new(class.of_change(entity, Action::Synced), Event::fresh_id(), self.time, data);
        Ok(Event { subject: Some(id.to_owned()), ..event })
    }
}
