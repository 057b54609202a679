//! Takes out of a notice what it tells of events beyond the share.

use std::sync::Arc;

use super::{Share, unreadable};
use crate::{
    event::{Action, Class, Event, Notice, Result, Topic, patch::Record},
    salesforce::records::entity_of,
};

impl Share {
    /// `None` if nothing of it is left to tell.
    pub(super) fn limit_notice(&self, notice: Arc<Event>) -> Result<Option<Arc<Event>>> {
        let Class { topic, event_type, .. } = &*notice.class;
        if self.types.is_empty()
            && self.filters(&topic.name).next().is_none()
            && self.mask(&topic.name).is_empty()
        {
            return Ok(Some(notice));
        }
        let mut data: Record = serde_json::from_slice(&notice.data).map_err(unreadable)?;
        data.retain(|name, _| name != Notice::COUNT);
        if event_type == Notice::UNDECODABLE_TYPE {
            // The decoder's own words can name any field.
            data.insert("reason".to_owned(), "the event could not be decoded".into());
        }
        if event_type == Notice::SCHEMA_TYPE && !self.takes_type(event_type) {
            let name = data.get("name").and_then(|name| name.as_str());
            if !name.is_some_and(|name| self.takes_event(topic, name)) {
                return Ok(None);
            }
        }
        let data = serde_json::to_vec(&data).expect("JSON values serialize").into();
        Ok(Some(Arc::new(Event { data, ..(*notice).clone() })))
    }

    /// Whether it takes any type of the event with this API name.
    fn takes_event(&self, topic: &Topic, name: &str) -> bool {
        use Action::*;
        let class = Class::platform(topic, name, "");
        if !topic.key().starts_with("/data/") {
            return self.takes_type(&class.event_type);
        }
        [Created, Updated, Deleted, Undeleted, Synced, Gap, Removed]
            .into_iter()
            .any(|action| self.takes_type(&class.of_change(&entity_of(name), action).event_type))
    }
}
