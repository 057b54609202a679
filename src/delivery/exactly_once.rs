//! Keeps an exactly-once destination's checkpoint and the journal in step.

use serde::{Deserialize, Serialize};

use super::{
    window::{Lane, Ticket},
    worker::Worker,
};
use crate::{
    destination::Outcome,
    event::{Fault, Offset, Result, Sequence, Time},
    health::State,
};

/// The last live event that the destination has, and the journal that it came from.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    journal: Time,
    sequence: Sequence,
}

impl Checkpoint {
    pub fn to_bytes(self) -> Vec<u8> {
        serde_json::to_vec(&self).expect("a checkpoint serializes")
    }
}

#[derive(Default)]
pub struct Fence {
    /// `None` while what the destination has is unknown.
    committed: Option<Sequence>,
    /// What the commit under way would make it.
    offered: Sequence,
    is_foreign: bool,
    accepts_foreign: bool,
}

impl Fence {
    pub fn needs_recovery(&self) -> bool {
        self.committed.is_none()
    }

    pub fn committed(&self) -> Offset {
        self.committed.unwrap_or_default().offset
    }

    /// The operator accepts repeats, if a foreign checkpoint is what holds the destination up.
    pub fn overrule(&mut self) {
        self.accepts_foreign = self.is_foreign;
    }

    pub fn note(&mut self, outcomes: &[Outcome]) {
        if outcomes.iter().all(|outcome| matches!(outcome, Outcome::Delivered(_))) {
            *self = Self { committed: Some(self.offered), ..Self::default() };
        } else if !outcomes
            .iter()
            .all(|outcome| matches!(outcome, Outcome::Rejected { .. } | Outcome::Unsent))
        {
            self.committed = None;
        }
    }
}

impl Worker {
    pub fn checkpoint_after(&mut self, tickets: &[Ticket]) -> Option<Checkpoint> {
        let fence = self.fence.as_mut()?;
        let last_live = tickets.iter().rev().find_map(|&ticket| {
            let slot = self.window.get(ticket);
            (slot.lane == Lane::Live).then_some(slot.original.sequence)
        });
        fence.offered = last_live.or(fence.committed).unwrap_or_default();
        Some(Checkpoint { journal: self.context.journal.head().created, sequence: fence.offered })
    }

    pub async fn recovered(&mut self, stored: Result<Option<Vec<u8>>, Outcome>) -> Result<()> {
        let ours = match stored {
            Ok(Some(bytes)) => self.in_our_history(&bytes).await?,
            Ok(None) => Some(Sequence::default()),
            Err(outcome) => {
                self.hold_for(outcome);
                return Ok(());
            }
        };
        let fence = self.fence.as_mut().expect("only a fence recovers");
        fence.is_foreign = ours.is_none();
        fence.committed = ours.or(fence.accepts_foreign.then(Sequence::default));
        if fence.needs_recovery() {
            let message = "its exactly-once checkpoint is not from this journal's history: the journal was restored \
                           or replaced, or another relay uses the same destination name";
            let remedy = format!(
                "Restore a newer journal, or accept that some events arrive again, under their old IDs, with `sfrelay resume {}`.",
                self.route.name
            );
            self.pace.hold(State::Blocked, Fault::new("delivery.foreign_checkpoint", message, remedy), None);
            return Ok(());
        }
        self.settle_committed();
        // With events waiting, only a commit shows that the trouble is over.
        if self.window.slots().len() == 0 {
            self.pace.succeed();
        }
        Ok(())
    }

    async fn in_our_history(&self, checkpoint: &[u8]) -> Result<Option<Sequence>> {
        let (journal, head) = (&self.context.journal, self.context.journal.head());
        let Some(Checkpoint { sequence, .. }) = serde_json::from_slice::<Checkpoint>(checkpoint)
            .ok()
            .filter(|checkpoint| checkpoint.journal == head.created)
        else {
            return Ok(None);
        };
        let next = journal.read_after(sequence.offset.previous(), 1).await?.pop();
        let is_ours = match next {
            Some(next) if next.offset() == sequence.offset => next.sequence == sequence,
            _ => sequence.offset < journal.head().first,
        };
        Ok(is_ours.then_some(sequence))
    }
}
