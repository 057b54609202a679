//! What a destination's loop says about itself.

use std::time::Duration;

use tokio::time::Instant;

use super::worker::Worker;
use crate::{
    event::{Fault, Time},
    health::State,
    share::Finding,
};

/// A send counts as a stall after the first of these if the adapter knows why, or else after the second.
const EXPLAINED_STALL: Duration = Duration::from_secs(1);
const STALL: Duration = Duration::from_secs(10);

impl Worker {
    fn condition(&self) -> (State, Option<Fault>) {
        let failure = || self.window.slots().find_map(|slot| slot.failure.as_ref());
        let (state, fault) = match (&self.finding, &self.unreadable, &self.pace.trouble) {
            _ if self.cursor.paused => return (State::Paused, None),
            (Some(Finding::Blocks(fault)), ..) | (_, Some((fault, _)), _) => (State::Blocked, fault.clone()),
            (.., Some(trouble)) => trouble.clone(),
            (finding, ..) => {
                match (failure().map(|failure| failure.cause.clone()).or_else(|| self.stall()), finding) {
                    (Some(fault), _) => (State::Retrying, fault),
                    (None, Some(Finding::Warns(fault))) => (State::Ok, fault.clone()),
                    (None, _) => return (State::Ok, None),
                }
            }
        };
        (state, Some(fault))
    }

    fn stall(&self) -> Option<Fault> {
        let waited =
            self.sent_at.values().min().map(Instant::elapsed).filter(|&waited| waited >= EXPLAINED_STALL)?;
        self.adapter.trouble().or_else(|| {
            let message = format!("it has not answered for {} s", waited.as_secs());
            let remedy = "Check that the destination is up and has capacity. Its events wait in the journal.";
            (waited >= STALL).then(|| Fault::new("delivery.stalled", message, remedy))
        })
    }

    pub fn report(&self) {
        let (state, fault) = self.condition();
        self.part.report(state, fault);
        let unsaved = self.ledger.settled() + self.saving.as_ref().map_or(0, |(_, settled)| *settled);
        let unread = self.backlog.estimate(self.read, &self.context.journal.head());
        let waiting = self.window.slots().len() as u64 + unread;
        let jobs = self.plan.jobs.iter().map(ToString::to_string);
        let is_catching_up = !self.catch_up.is_empty() || !self.plan.formers.is_empty();
        self.part.update(|facts| {
            facts.pending = waiting + unsaved;
            facts.lag_seconds = if waiting > 0 { Time::now().since(self.cursor.time).as_secs() } else { 0 };
            facts.failed_attempts = self.failed_attempts;
            facts.shed = self.cursor.shed.iter().map(|(after, through)| through.since(*after)).sum();
            facts.jobs =
                jobs.chain(is_catching_up.then(|| "bringing its records up to date".to_owned())).collect();
            if self.saving.is_none() {
                facts.delivered = self.saved.0.delivered;
                facts.dead_letters = self.context.journal.dead_letter_count(&self.route.name);
            }
        });
    }
}
