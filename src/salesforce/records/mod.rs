//! Reads what the org holds now, as events that look like streamed ones.

mod filter;
mod object;
mod shape;
mod storage;

use std::{fmt::Display, sync::Arc};

use serde_json::Value;

pub use object::{Object, Page, Selection};
pub use storage::Storage;

use self::shape::Shape;
use super::{
    Policy, PubSub, Refusal,
    decode::{Cell, Schema},
    rest::{Described, Rest, Row},
};
use crate::event::Fault;

/// The object whose changes `event` tells of: `Foo__ChangeEvent` gives `Foo__c`. Other events give themselves.
pub fn entity_of(event: &str) -> String {
    match event.to_ascii_lowercase().strip_suffix("changeevent").map(|stem| &event[..stem.len()]) {
        Some(stem) if stem.ends_with("__") => format!("{stem}c"),
        stem => stem.unwrap_or(event).to_owned(),
    }
}

/// The ID of the present schema of the topic of one event, if the user may subscribe to it.
pub async fn visible_schema_id(pubsub: &PubSub, topic: &str) -> Result<String, Refusal> {
    let info = pubsub.topic(topic).await?;
    if info.can_subscribe {
        return Ok(info.schema_id);
    }
    Err(Policy::Blocked.because(Fault::new(
        "resync.not_viewable",
        format!("The user may not subscribe to {topic}, so a channel leaves its events out in silence"),
        "Give the user View All Records on the object: View All Users for User, View All Data for Task and Event.",
    )))
}

/// An object's rows, and the schema that they are to take.
struct Table {
    rest: Rest,
    schema: Arc<Schema>,
    described: Described,
    shape: Shape,
}

impl Table {
    /// `own_columns` picks the columns that come before the event's fields.
    async fn load(
        rest: Rest,
        pubsub: &PubSub,
        event_topic: &str,
        object: &str,
        own_columns: impl FnOnce(&Described) -> Vec<&'static str>,
    ) -> Result<Self, Refusal> {
        let schema = pubsub.schema(&visible_schema_id(pubsub, event_topic).await?).await?;
        let described = rest.describe(object).await?;
        if !described.queryable {
            return Err(Policy::Blocked.because(Fault::new(
                "resync.not_queryable",
                format!("Salesforce does not let this user query {object}"),
                "Give the user Read on it. If it cannot be queried at all, drop the resync with `sfrelay resync --cancel`.",
            )));
        }
        let shape = Shape::new(&schema.fields, &described, &own_columns(&described));
        Ok(Self { rest, schema, described, shape })
    }

    fn columns(&self) -> Vec<&str> {
        self.shape.columns.iter().map(String::as_str).collect()
    }

    /// A row from the REST API as Bulk API would write it.
    fn texts(&self, mut row: Row) -> Vec<String> {
        let texts = self.shape.columns.iter().map(|column| match row.get_mut(column).map(Value::take) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
        });
        texts.collect()
    }

    fn cells<'a>(&self, value: impl Fn(usize) -> &'a str) -> Result<Vec<Cell<'a>>, Refusal> {
        let cells = self.shape.cells(&self.schema.fields, value);
        cells.map_err(|column| {
            self.misfit(format_args!("{column} does not have the type that its events have"))
        })
    }

    fn misfit(&self, reason: impl Display) -> Refusal {
        Policy::Blocked.because(Fault::new(
            "resync.unreadable_row",
            format!("A row of {} cannot be made an event: {reason}", self.described.name),
            "This passes if the field's type is just being changed. Otherwise hide the field from the user, and \
             report it as a fault in sfrelay.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_object_of_a_change_event() {
        assert_eq!(entity_of("AccountChangeEvent"), "Account");
        assert_eq!(entity_of("ns__Foo__changeevent"), "ns__Foo__c");
        assert_eq!(entity_of("LoginEventStream"), "LoginEventStream");
    }
}
