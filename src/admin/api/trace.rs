//! "Did they get it?"

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CloudEvent;
use crate::{
    admin::{
        Leader,
        operation::{Call, Operation},
    },
    event::{Answer, Event, Fault, Result, Time, full_record_id},
    journal::{Cursor, Delivery, Fate},
    share::{Share, View},
};

const MOST_EVENTS: usize = 100;
const DESTINATIONS_AT_ONCE: usize = 4;

/// An event's or a record's history: when each event arrived, and what each destination answered.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    /// An event ID, or a record ID of 15 or 18 characters.
    pub id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// Oldest first.
    pub events: Vec<TracedEvent>,
    /// Older events were left out.
    pub truncated: bool,
    /// When the oldest event in the journal arrived.
    pub journal_from: Option<Time>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TracedEvent {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub org: String,
    pub topic: String,
    pub arrived: Time,
    pub erased: bool,
    pub event: CloudEvent,
    /// The bytes that could not be decoded, in base64.
    pub raw_payload: Option<String>,
    pub destinations: Vec<Leg>,
}

/// What became of one event at one destination.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Leg {
    pub name: String,
    pub state: LegState,
    /// Of the latest settlement, or so far while it is pending.
    pub attempts: u32,
    /// Why a pending event's last attempt failed.
    pub problem: Option<Fault>,
    /// Oldest first. A replay or a retry adds one.
    pub settlements: Vec<Settlement>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LegState {
    Delivered,
    Pending,
    NotSelected,
    DeadLettered,
    /// The filter could not judge it.
    Withheld,
    /// A full journal dropped it.
    Shed,
    /// It arrived before the destination was added.
    BeforeStart,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Settlement {
    pub at: Time,
    pub attempts: u32,
    /// By a replay or a retry.
    pub again: bool,
    pub state: LegState,
    pub answer: Option<Answer>,
    /// The outcome in words.
    pub summary: String,
}

impl From<&Delivery> for Settlement {
    fn from(&Delivery { at, attempts, again, ref fate, .. }: &Delivery) -> Self {
        let (state, answer) = match fate {
            Fate::Delivered(answer) => (LegState::Delivered, Some(answer.clone())),
            Fate::DeadLettered(_) => (LegState::DeadLettered, None),
            Fate::Withheld => (LegState::Withheld, None),
        };
        Self { at, attempts, again, state, answer, summary: fate.to_string() }
    }
}

/// The spellings under which the journal may know an ID.
pub fn names(id: &str) -> Vec<String> {
    let id = id.trim();
    let uuid = uuid::Uuid::try_parse(id).ok().map(|uuid| uuid.to_string());
    [id.to_owned()]
        .into_iter()
        .chain(uuid.or_else(|| full_record_id(id)).filter(|other| other != id))
        .collect()
}

impl Operation for Trace {
    const PATH: &'static str = "/api/trace";
    type Output = History;

    async fn run(self, call: &Call) -> Result<History> {
        let leader = call.leader()?;
        let journal = &leader.journal;
        let mut found = Vec::new();
        for name in names(&self.id) {
            found.extend(journal.find(&name, MOST_EVENTS + 1).await?);
        }
        let truncated = found.drain(..found.len().saturating_sub(MOST_EVENTS)).count() > 0;

        let mut events = Vec::new();
        for event in &found {
            let raw = if event.is_notice() { journal.raw_payload(event.offset()).await? } else { None };
            events.push(TracedEvent {
                id: event.id.clone(),
                event_type: event.class.event_type.clone(),
                org: event.class.topic.org.clone(),
                topic: event.class.topic.name.clone(),
                arrived: event.recorded,
                erased: event.erased,
                event: (&**event).into(),
                raw_payload: raw.map(|raw| BASE64_STANDARD.encode(raw)),
                destinations: Vec::new(),
            });
        }
        let cursors = if found.is_empty() { Vec::new() } else { journal.cursors().await? };
        let mut legs = stream::iter(cursors)
            .map(|(name, cursor)| legs(&leader, name, cursor, &found))
            .buffered(DESTINATIONS_AT_ONCE);
        while let Some(legs) = legs.try_next().await? {
            events.iter_mut().zip(legs).for_each(|(event, leg)| event.destinations.push(leg));
        }
        Ok(History { events, truncated, journal_from: journal.oldest_time().await? })
    }
}

/// One leg for each event.
pub async fn legs(leader: &Leader, name: String, cursor: Cursor, events: &[Arc<Event>]) -> Result<Vec<Leg>> {
    let offsets: Vec<_> = events.iter().map(|event| event.offset()).collect();
    let unsettled: Vec<_> = offsets.iter().copied().filter(|&offset| offset > cursor.through).collect();
    let (share, attempts) = match leader.destinations.get(&name).filter(|_| !unsettled.is_empty()) {
        Some(handle) => (
            Some(Share::of(&name, &handle.route.destination)?),
            handle.inspect(unsettled).await.unwrap_or_default(),
        ),
        None => (None, Vec::new()),
    };
    let deliveries = leader.journal.deliveries_of(&name, &offsets).await?;

    let legs = events.iter().map(|event| {
        let offset = event.offset();
        let settlements: Vec<Settlement> =
            deliveries.iter().filter(|delivery| delivery.offset == offset).map(Into::into).collect();
        let attempt =
            attempts.iter().find(|attempt| attempt.offset == offset).filter(|_| settlements.is_empty());
        let outcome = settlements
            .iter()
            .rfind(|settlement| settlement.state == LegState::Delivered)
            .or(settlements.last());
        let state = match outcome {
            Some(settlement) => settlement.state,
            None if attempt.is_some() => LegState::Pending,
            None if offset <= cursor.start => LegState::BeforeStart,
            None if cursor.shed.iter().any(|&(after, through)| after < offset && offset <= through) => {
                LegState::Shed
            }
            None if offset > cursor.through
                && share.as_ref().is_none_or(|share| share.view(event) != View::Nothing) =>
            {
                LegState::Pending
            }
            None => LegState::NotSelected,
        };
        let attempts = outcome
            .map(|settlement| settlement.attempts)
            .or(attempt.map(|attempt| attempt.attempts))
            .unwrap_or(0);
        Leg {
            name: name.clone(),
            state,
            attempts,
            problem: attempt.and_then(|attempt| attempt.cause.clone()),
            settlements,
        }
    });
    Ok(legs.collect())
}
