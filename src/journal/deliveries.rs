//! Where each destination has got to, and what it answered.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Commit, Document, Journal, RELAY,
    codec::{self, Key},
    store::{Scan, Table},
};
use crate::event::{Answer, Offset, Result, Time};

/// No row of the log crosses a multiple of this, which bounds the search for one event.
const STRETCH: u64 = 1024;

/// A destination's place. It is stored in the relay's scope under the destination's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Every event up to here is settled.
    pub through: Offset,
    /// No later than when the next event was journaled.
    pub time: Time,
    /// The last event that is settled. Some before it may not be.
    pub furthest: Offset,
    /// Where it began.
    pub start: Offset,
    /// The runs that a full journal dropped, each after its first offset and through its second.
    pub shed: Vec<(Offset, Offset)>,
    pub delivered: u64,
    pub paused: bool,
}

impl Cursor {
    pub fn at(start: Offset, time: Time) -> Self {
        Self { through: start, start, time, ..Self::default() }
    }
}

impl Document for Cursor {
    const KIND: &'static str = "cursor";
}

/// How one event was settled for one destination. Events that were not selected have none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub offset: Offset,
    pub at: Time,
    pub attempts: u32,
    /// It was sent by a replay or a retry, not in its turn.
    pub again: bool,
    pub fate: Fate,
}

/// The journal stores variants by position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Delivered(Answer),
    /// With the fault's code.
    DeadLettered(String),
    Withheld,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivered(answer) => write!(f, "delivered: {answer}"),
            Self::DeadLettered(code) => write!(f, "dead-lettered: {code}"),
            Self::Withheld => write!(f, "withheld"),
        }
    }
}

/// Return receipts that wait to be published. They queue in the org's scope, oldest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipts {
    pub destination: String,
    /// The platform event to publish them as.
    pub topic: String,
    pub receipts: Vec<Receipt>,
}

impl Document for Receipts {
    const KIND: &'static str = "receipts";
}

impl Receipts {
    /// What the names in one destination's queue start with.
    pub fn prefix(destination: &str) -> String {
        format!("{destination} ")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// A UUID of its own, the same on every attempt to publish it.
    pub id: String,
    pub event_id: String,
    pub event_type: String,
    pub event_topic: String,
    pub subject: Option<String>,
    pub delivery: Delivery,
}

pub(super) fn log_of(destination: &str) -> Key {
    Key::default().text(destination)
}

impl Commit {
    pub fn log_deliveries(&mut self, destination: &str, mut deliveries: Vec<Delivery>) -> &mut Self {
        deliveries.sort_by_key(|delivery| delivery.offset);
        for row in deliveries.chunk_by(|a, b| a.offset.0 / STRETCH == b.offset.0 / STRETCH) {
            // A replay can end a row at the same offset as an earlier one.
            let key = log_of(destination).number(row[row.len() - 1].offset.0).number(rand::random());
            let packed = codec::pack(&row);
            self.growth += packed.len() as i64;
            self.rows.put(Table::Deliveries, key, packed);
        }
        self
    }
}

impl Journal {
    /// The cursor of every destination that has run and is not forgotten, by name.
    pub async fn cursors(&self) -> Result<Vec<(String, Cursor)>> {
        self.list(RELAY, "").await
    }

    /// Each time that one of these events was settled for the destination, oldest first.
    pub async fn deliveries_of(&self, destination: &str, offsets: &[Offset]) -> Result<Vec<Delivery>> {
        let (log, mut offsets) = (log_of(destination), offsets.to_vec());
        offsets.sort_unstable();
        self.blocking(move |shared| {
            let mut found = Vec::new();
            for wanted in offsets.chunk_by(|a, b| a.0 / STRETCH == b.0 / STRETCH) {
                let end = log.clone().number((wanted[0].0 / STRETCH + 1) * STRETCH);
                let scan = Scan::all().from(log.clone().number(wanted[0].0)).before(end);
                for row in scan.walk(&*shared.store, Table::Deliveries) {
                    let deliveries: Vec<Delivery> = codec::unpack(&row?.1)?;
                    found.extend(
                        deliveries
                            .into_iter()
                            .filter(|delivery| wanted.binary_search(&delivery.offset).is_ok()),
                    );
                }
            }
            found.sort_by_key(|delivery| delivery.at);
            Ok(found)
        })
        .await
    }

    /// How the destination's newest events were settled, newest first.
    pub async fn last_deliveries(&self, destination: &str, limit: usize) -> Result<Vec<Delivery>> {
        let scan = Scan::prefix(log_of(destination)).reversed().rows(limit);
        self.blocking(move |shared| {
            let mut found = Vec::new();
            for (_, packed) in shared.store.scan(Table::Deliveries, &scan)? {
                found.extend(codec::unpack::<Vec<Delivery>>(&packed)?.into_iter().rev());
                if found.len() >= limit {
                    break;
                }
            }
            found.truncate(limit);
            Ok(found)
        })
        .await
    }
}
