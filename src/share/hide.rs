//! Takes hidden fields out of every place where an event could show them.

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use crate::{
    config::Fields,
    event::{
        Change, Event, Field, Kind, Members,
        patch::{Record, is_within},
    },
};

type TextChange<'a> = Change<Members<'a>, Option<Members<'a>>>;

/// The field lists in force for one topic. A field must pass them all.
#[derive(Debug)]
pub struct Mask<'a>(pub(super) Vec<&'a Fields>);

impl Mask<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is left of a schema.
    pub fn fields(&self, fields: &[Field]) -> Vec<Field> {
        let shown = fields.iter().filter_map(|field| {
            let members =
                field.members.iter().filter(|member| self.shows(&format!("{}.{}", field.name, member.name)));
            let members: Vec<_> = members.cloned().collect();
            let is_shown =
                if field.members.is_empty() { self.shows(&field.name) } else { !members.is_empty() };
            is_shown.then(|| Field { members, ..field.clone() })
        });
        shown.collect()
    }

    pub fn shows(&self, path: &str) -> bool {
        self.0.iter().all(|list| list.shows(path))
    }

    /// Whether the field, or a part of it, is shown.
    pub fn shows_part_of(&self, path: &str) -> bool {
        self.0.iter().all(|list| {
            list.shows(path)
                || matches!(list, Fields::Include(names) if names.iter().any(|name| is_within(name, path)))
        })
    }

    pub(super) fn apply(&self, event: &Event, is_whole_record: bool) -> serde_json::Result<Option<Event>> {
        let json = str::from_utf8(&event.data).map_err(serde::de::Error::custom)?;
        let mut event = event.clone();
        event.data = match event.class.kind {
            Kind::Change { .. } if !is_whole_record => render(&self.change(serde_json::from_str(json)?))?,
            Kind::Change { .. } | Kind::Platform => {
                let mut data: Members = serde_json::from_str(json)?;
                let had_subject = event.class.kind == Kind::Platform && has_subject(&event, &data);
                self.record(&mut data);
                // The event was keyed by a field that has been hidden since.
                if had_subject && !has_subject(&event, &data) {
                    event.subject = None;
                }
                render(&data)?
            }
            Kind::Notice => match self.schema_notice(serde_json::from_str(json)?) {
                Some(data) => render(&data)?,
                None => return Ok(None),
            },
        };
        let excludes =
            |name: &str| self.0.iter().any(|list| matches!(list, Fields::Exclude(_)) && !list.shows(name));
        if ["CreatedDate", "EventDate", "LastModifiedDate"].into_iter().any(excludes) {
            event.time = event.recorded;
        }
        Ok(Some(event))
    }

    fn record(&self, record: &mut Members) {
        // Clearing a whole compound must reach those who see only some of its parts.
        record.retain(|path, value| self.shows(path) || value.get() == "null" && self.shows_part_of(path));
    }

    fn change<'a>(&self, mut change: TextChange<'a>) -> TextChange<'a> {
        let states = [&mut change.record, &mut change.previous].into_iter().flatten().flatten();
        states.chain([&mut change.fields]).for_each(|record| self.record(record));
        change.diffs.retain(|path, _| self.shows(path));
        change.changed.retain(|path| self.shows_part_of(path));
        if let Some(transaction) = &mut change.transaction
            && !(self.shows("LastModifiedById") && self.shows("CreatedById"))
        {
            transaction.user.clear();
        }
        change
    }

    fn schema_notice(&self, mut data: Record) -> Option<Record> {
        let [added, removed, retyped] = ["added", "removed", "retyped"].map(|list| {
            data.get_mut(list).and_then(Value::as_array_mut).is_some_and(|names| {
                names.retain(|name| name.as_str().is_some_and(|name| self.shows_part_of(name)));
                !names.is_empty()
            })
        });
        data.insert("breaking".to_owned(), (removed || retyped).into());
        (added || removed || retyped).then_some(data)
    }
}

fn render(data: &impl Serialize) -> serde_json::Result<Bytes> {
    Ok(serde_json::to_vec(data)?.into_boxed_slice().into())
}

fn has_subject(event: &Event, data: &Members) -> bool {
    event.subject.as_ref().is_some_and(|subject| {
        data.0.iter().any(|(_, value)| match value.get().parse() {
            Ok(Value::String(text)) => text == *subject,
            Ok(Value::Number(number)) => number.as_f64() == subject.parse().ok(),
            Ok(Value::Bool(flag)) => subject.parse() == Ok(flag),
            _ => false,
        })
    })
}
