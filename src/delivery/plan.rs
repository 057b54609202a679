//! What a destination has yet to do besides its live events, and what it was entitled to when.

use std::{collections::VecDeque, fmt};

use serde::{Deserialize, Serialize};

use crate::{config, event::Offset, journal::Document};

/// It is stored in the relay's scope under the destination's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Each share that has been in force, oldest first, with the offset after which it applied.
    pub(super) shares: Vec<(Offset, config::Share)>,
    /// Earlier shares whose records the destination may still hold.
    pub(super) formers: Vec<config::Share>,
    /// Once the cursor is here, it holds none of those any more.
    pub(super) formers_until: Option<Offset>,
    /// Worked off in order.
    pub(super) jobs: VecDeque<Job>,
}

impl Document for Plan {
    const KIND: &'static str = "plan";
}

impl Plan {
    /// The share under which the event at `offset` had its turn, if it had one.
    pub fn share_at(&self, offset: Offset) -> Option<&config::Share> {
        self.shares.iter().rev().find(|(after, _)| *after < offset).map(|(_, share)| share)
    }
}

/// Sends events again, beside the live ones and at least once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// What is left of it: the events after this offset.
    pub after: Offset,
    pub through: Offset,
    /// A partner asked, so it gets only what it was entitled to then, and nothing that was withheld.
    pub by_partner: bool,
    /// Retries dead letters, rather than replaying the journal.
    pub dead_letters: bool,
    /// Only these, in order.
    pub only: Option<Vec<Offset>>,
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.dead_letters {
            write!(f, "retrying dead letters")
        } else {
            write!(f, "replaying, with {} events to look at", self.through.since(self.after))
        }
    }
}
