//! Reads records by ID, and finds out what it means when one is absent.

use std::collections::{HashMap, HashSet};

use super::reader::Reader;
use crate::{
    event::{Event, Time},
    salesforce::{
        Refusal,
        records::{Object, Page, Selection},
    },
};

impl Reader {
    /// Takes at most [`Object::MAX_IDS`] IDs, each with whether Salesforce has said that it was deleted.
    /// Returns their rows, and `deleted` events for those that are purged, which no change can overtake.
    pub async fn read_ids(
        &self,
        object: &Object,
        wanted: &[(&str, bool)],
    ) -> Result<(Page, Vec<Event>), Refusal> {
        let ids: Vec<_> = wanted.iter().map(|(id, _)| *id).collect();
        let mut all = Page { next: (!ids.is_empty()).then(String::new), ..Page::default() };
        while let Some(after) = all.next.take() {
            let page = object.page(Selection::Ids(&ids), &after).await?;
            all.events.extend(page.events);
            all.moved.extend(page.moved);
            all.next = page.next.filter(|_| all.events.len() + all.moved.len() < ids.len());
        }
        let rows = all.events.iter().filter_map(|event| event.subject.as_deref());
        let found: HashSet<_> = rows.chain(all.moved.iter().map(String::as_str)).collect();
        let absent = |was_deleted| {
            wanted
                .iter()
                .filter(|id| id.1 == was_deleted && !found.contains(id.0))
                .map(|id| id.0)
                .collect::<Vec<_>>()
        };
        let mut purged = self.purged(object, &absent(true)).await?;
        // Absence alone is not deletion, but the log can tell. Behind a filter, not even that.
        if !object.is_filtered() && object.can_be_deleted() {
            purged.extend(self.logged(object, absent(false).into_iter().collect()).await?);
        }
        Ok((all, purged))
    }

    /// Behind a filter, an absent record may be one that does not match.
    async fn purged(&self, object: &Object, ids: &[&str]) -> Result<Vec<Event>, Refusal> {
        let is_unsure = object.is_filtered() && !ids.is_empty();
        let existing = if is_unsure { object.stamps(ids).await? } else { HashMap::new() };
        let gone = ids.iter().filter(|id| !existing.contains_key(**id));
        gone.map(|id| object.deleted_event(id, self.org.rest.now())).collect()
    }

    async fn logged(&self, object: &Object, mut ids: HashSet<&str>) -> Result<Vec<Event>, Refusal> {
        let (mut from, now, mut events) = (Time::default(), self.org.rest.now(), Vec::new());
        while !ids.is_empty() && from < now {
            let Some(log) = object.delete_log(from, now).await? else { break };
            for (id, time) in log.records.iter().filter(|(id, _)| ids.remove(id.as_str())) {
                events.push(object.deleted_event(id, *time)?);
            }
            from = log.to;
        }
        Ok(events)
    }
}
