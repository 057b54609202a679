//! What one destination may see of an event or a schema. Delivery, portal and AsyncAPI all ask here.

mod filter;
mod hide;
mod names;
mod notice;
#[cfg(test)]
mod tests;
mod validate;

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};
use wildmatch::WildMatchPattern;

pub use names::Finding;
pub use validate::validate;

use self::filter::Filter;
use crate::{
    config::{self, Fields},
    event::{Action, Change, Event, Fault, Notice, Outline, RecordRef, Result, Topic, patch},
};

pub struct Share {
    destination: String,
    settings: config::Share,
    /// Each record alone, and tombstones, in place of changes.
    whole_records: bool,
    types: Vec<WildMatchPattern<'*', '?'>>,
    filter: Option<Filter>,
    /// One for each of `settings.topics`.
    topic_filters: Vec<Option<Filter>>,
    /// Earlier shares whose records the destination may still hold.
    formers: Vec<Share>,
}

#[derive(Debug, PartialEq)]
pub enum View {
    Nothing,
    Send(Arc<Event>),
    /// The filter could not judge it, so it may be someone else's.
    Withheld(Fault),
}

impl View {
    pub fn event(self) -> Option<Arc<Event>> {
        match self {
            Self::Send(event) => Some(event),
            _ => None,
        }
    }
}

impl Share {
    /// The audience of an event for all destinations that skip a change without its whole record.
    pub const RECORD_HOLDERS: &str = "*records";

    pub fn of(name: &str, destination: &config::Destination) -> Result<Self> {
        Self::new(name, &destination.share, destination.wants_whole_records())
    }

    /// Every event as it is journaled.
    pub fn everything() -> Self {
        Self::new("", &config::Share::default(), false).expect("it has no filter")
    }

    pub fn new(destination: &str, settings: &config::Share, whole_records: bool) -> Result<Self> {
        let compile = |source: &Option<String>| {
            let filter = source.as_deref().map(Filter::compile).transpose();
            filter.map_err(|reason| {
                Fault::new("share.bad_filter", format!("the filter {reason}"), "Correct the filter.")
            })
        };
        Ok(Self {
            destination: destination.to_owned(),
            settings: settings.clone(),
            whole_records,
            types: settings
                .types
                .iter()
                .map(|pattern| WildMatchPattern::new_case_insensitive(pattern))
                .collect(),
            filter: compile(&settings.filter)?,
            topic_filters: settings
                .topics
                .iter()
                .map(|topic| compile(&topic.filter))
                .collect::<Result<_>>()?,
            formers: Vec::new(),
        })
    }

    /// The same destination's share under other settings.
    pub fn under(&self, settings: &config::Share) -> Result<Self> {
        Self::new(&self.destination, settings, self.whole_records)
    }

    /// While the destination is being brought from these shares to this one, a record that they judge
    /// differently is sent whole, or removed, at its next event.
    pub fn changing_from(&self, formers: &[config::Share]) -> Result<Self> {
        let formers = formers.iter().map(|settings| self.under(settings)).collect::<Result<_>>()?;
        Ok(Self { formers, ..self.under(&self.settings)? })
    }

    pub fn takes(&self, topic: &Topic) -> bool {
        self.settings.takes_org(&topic.org) && self.settings.takes_topic(&topic.name)
    }

    pub fn takes_type(&self, event_type: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|pattern| pattern.matches(event_type))
    }

    /// Whether records enter and leave the share as their values change.
    pub fn follows_records(&self, topic: &str) -> bool {
        self.filters(topic).any(Filter::reads_record)
    }

    /// As [`Self::follows_records`], under this share or one that it is changing from.
    pub fn follows(&self, topic: &Topic) -> bool {
        self.formers_on(topic).chain([self]).any(|share| share.follows_records(&topic.name))
    }

    /// Whether the two could select different records of the topic, or show different fields of them.
    pub fn differs_on(&self, other: &Self, topic: &str) -> bool {
        let has_other_filters = !self.filters(topic).eq(other.filters(topic));
        let is_table = self.whole_records || self.follows_records(topic) || other.follows_records(topic);
        is_table && (has_other_filters || !self.field_lists(topic).eq(other.field_lists(topic)))
    }

    pub fn view(&self, event: &Arc<Event>) -> View {
        let topic = &event.class.topic;
        let is_for_us = match event.audience.as_deref() {
            None => self.takes(topic),
            Some(Self::RECORD_HOLDERS) => self.takes(topic) && (self.whole_records || self.follows(topic)),
            Some(audience) => audience == self.destination && (topic.org.is_empty() || self.takes(topic)),
        };
        // An erased deletion has no data left, and consumers still need it.
        if !is_for_us || event.erased && !event.record().is_some_and(|record| record.action.is_final()) {
            return View::Nothing;
        }
        self.judge(event).map_or_else(View::Withheld, |event| event.map_or(View::Nothing, View::Send))
    }

    /// What a partner may have again: no more than it was entitled to `then`, and still is.
    pub fn view_again(&self, then: &Self, event: &Arc<Event>) -> View {
        match (then.view(event), self.view(event)) {
            (View::Send(past), View::Send(present)) if past.class == present.class => {
                // The state before may have been in only one of the two shares.
                let lacks_previous =
                    parse_change(&past).is_ok_and(|change| change.previous == Some(Value::Null));
                let shown = if lacks_previous { self.hide(past) } else { then.hide(present) };
                shown.map_or_else(View::Withheld, |event| event.map_or(View::Nothing, View::Send))
            }
            _ => View::Nothing,
        }
    }

    fn judge(&self, event: &Arc<Event>) -> Result<Option<Arc<Event>>> {
        if event.is_notice() {
            return self.hide(event.clone());
        }
        let selected = match event.record() {
            // The journal holds one only for a destination that had the record when it was erased.
            _ if event.is_removal() => Some(event.clone()),
            Some(record) if self.follows(&event.class.topic) => self.follow(event, record)?,
            _ if self.takes_type(&event.class.event_type) && self.passes(event, None)? => Some(event.clone()),
            _ => None,
        };
        let Some(event) = selected.filter(|event| self.takes_type(&event.class.event_type)) else {
            return Ok(None);
        };
        match event.record() {
            Some(record) if self.whole_records => {
                let change: Change<IgnoredAny, &RawValue> =
                    serde_json::from_slice(&event.data).map_err(unreadable)?;
                let data = match change.record {
                    _ if record.action.is_final() => Vec::new(),
                    Some(state) => state.get().as_bytes().to_vec(),
                    None => return Ok(None),
                };
                self.hide(Arc::new(Event { data: data.into(), ..(*event).clone() }))
            }
            _ => self.hide(event),
        }
    }

    /// Judges the record before and after. The destination holds it exactly while the filters pass.
    fn follow(&self, event: &Arc<Event>, record: RecordRef) -> Result<Option<Arc<Event>>> {
        let mut change = parse_change(event)?;
        // In doubt: a `synced` event follows.
        let (Some(after), Some(previous)) = (&change.record, &change.previous) else { return Ok(None) };
        let before = previous.as_object().map(|previous| {
            let mut before = after.as_object().cloned().unwrap_or_default();
            patch::apply(&mut before, previous);
            Value::Object(before)
        });
        let held_under = |share: &Self| {
            before.as_ref().is_some_and(|before| share.passes(event, Some(before)) == Ok(true))
        };
        let held: Vec<_> = self.formers_on(&event.class.topic).chain([self]).map(held_under).collect();
        let hides_otherwise = |former: &Self| {
            !self.field_lists(&event.class.topic.name).eq(former.field_lists(&event.class.topic.name))
        };
        let may_hold = held.contains(&true);
        let holds = !held.contains(&false) && !self.formers_on(&event.class.topic).any(hides_otherwise);
        let is_wanted = match after {
            Value::Null => false,
            _ => self
                .passes(event, Some(after))
                .or_else(|fault| if may_hold { Ok(false) } else { Err(fault) })?,
        };

        let action = match (is_wanted, holds) {
            (false, _) if !may_hold => return Ok(None),
            // A deletion holds the last state, which an earlier share gives no right to.
            (false, _) if record.action.is_final() && held_under(self) => return Ok(Some(event.clone())),
            (false, _) => {
                change = Change::bare(record.entity, record.id);
                Action::Removed
            }
            (true, true) => {
                if record.action == Action::Updated {
                    let changed = Outline::of(&event.data).map_err(unreadable)?.changed_fields();
                    change.fields.clear();
                    for (name, value) in changed.0 {
                        change.fields.insert(name.into(), value.get().parse().map_err(unreadable)?);
                    }
                }
                record.action
            }
            (true, false) if record.action.is_whole() => {
                change.previous = Some(Value::Null);
                record.action
            }
            (true, false) => {
                let fields = after.as_object().cloned().unwrap_or_default();
                let (record, previous) = (Some(after.clone()), Some(Value::Null));
                change = Change { fields, record, previous, ..Change::bare(&change.entity, &change.id) };
                Action::Synced
            }
        };
        let class = if action == record.action {
            event.class.clone()
        } else {
            event.class.of_change(record.entity, action)
        };
        Ok(Some(Arc::new(Event { class, data: change.to_data(), ..(**event).clone() })))
    }

    fn passes(&self, event: &Event, record: Option<&Value>) -> Result<bool> {
        // A clear no from one filter stands even if the other cannot judge.
        let verdicts: Vec<_> =
            self.filters(&event.class.topic.name).map(|filter| filter.judge(event, record)).collect();
        if verdicts.contains(&Ok(false)) {
            Ok(false)
        } else {
            verdicts.into_iter().find(Result::is_err).unwrap_or(Ok(true))
        }
    }

    fn formers_on(&self, topic: &Topic) -> impl Iterator<Item = &Self> {
        self.formers.iter().filter(|former| former.takes(topic))
    }

    fn filters(&self, topic: &str) -> impl Iterator<Item = &Filter> + use<'_> {
        let own = self.settings.topics.iter().position(|share| share.name.eq_ignore_ascii_case(topic));
        self.filter.iter().chain(own.and_then(|index| self.topic_filters[index].as_ref()))
    }

    fn field_lists(&self, topic: &str) -> impl Iterator<Item = &Fields> + Clone + use<'_> {
        self.settings.fields.iter().chain(self.settings.topic(topic).and_then(|share| share.fields.as_ref()))
    }

    /// `None` if nothing of it is left to tell.
    fn hide(&self, event: Arc<Event>) -> Result<Option<Arc<Event>>> {
        let limited = if event.is_notice() { self.limit_notice(event)? } else { Some(event) };
        let Some(event) = limited else { return Ok(None) };
        let mask = self.mask(&event.class.topic.name);
        if mask.is_empty()
            || event.data.is_empty()
            || event.is_notice() && event.class.event_type != Notice::SCHEMA_TYPE
        {
            return Ok(Some(event));
        }
        Ok(mask.apply(&event, self.whole_records).map_err(unreadable)?.map(Arc::new))
    }

    /// Which of the topic's fields it may see.
    pub fn mask(&self, topic: &str) -> hide::Mask<'_> {
        hide::Mask(self.field_lists(topic).collect())
    }
}

fn parse_change(event: &Event) -> Result<Change> {
    serde_json::from_slice(&event.data).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Fault {
    let message = format!("the event's data cannot be read ({:?})", error.classify());
    Fault::new("share.unreadable", message, "Run `sfrelay journal verify`.")
}
