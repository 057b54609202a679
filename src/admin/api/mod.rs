//! The operations.

mod check;
mod contracts;
mod dead_letters;
mod destinations;
mod erase;
mod forget;
mod resync;
mod status;
mod tail;
pub(super) mod trace;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use check::CheckOrg;
pub use contracts::{GetAsyncApi, ListSchemas};
pub use dead_letters::{DeadLetterPage, DiscardDeadLetters, ListDeadLetters, RetryDeadLetters};
pub use destinations::{Pause, Replay, Resume};
pub use erase::Erase;
pub use forget::Forget;
pub use resync::{CancelResync, GetResync, Resync, ResyncProgress};
pub use status::{GetOpenApi, GetStatus};
pub use tail::Tail;
pub use trace::{Leg, Trace};

use super::{history::GetHistory, operation::Operations, portal};
use crate::event::Event;

pub(super) fn operations() -> Operations {
    let operations = Operations::new()
        .with::<GetStatus>()
        .with::<Tail>()
        .with::<Trace>()
        .with::<Pause>()
        .with::<Resume>()
        .with::<Replay>()
        .with::<ListDeadLetters>()
        .with::<RetryDeadLetters>()
        .with::<DiscardDeadLetters>()
        .with::<Resync>()
        .with::<GetResync>()
        .with::<CancelResync>()
        .with::<Forget>()
        .with::<Erase>()
        .with::<CheckOrg>()
        .with_backup()
        .with::<GetHistory>()
        .with::<ListSchemas>()
        .with::<GetAsyncApi>()
        .with::<GetOpenApi>();
    portal::add_operations(operations)
}

/// What an action did, as a sentence.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub message: String,
}

impl From<String> for Done {
    fn from(message: String) -> Self {
        Self { message }
    }
}

/// A structured CloudEvent.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CloudEvent(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] pub Box<RawValue>);

impl From<&Event> for CloudEvent {
    fn from(event: &Event) -> Self {
        Self(serde_json::from_slice(&event.structured()).expect("an event is JSON"))
    }
}

/// `1 event`, `2 events`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_openapi_document_is_current() {
        let document = format!("{:#}\n", super::operations().openapi());
        expect_test::expect_file!["../../../docs/openapi.json"].assert_eq(&document);
    }
}
