//! What each answer of a destination leads to.

use tokio::time::Instant;

use super::{
    pace,
    window::{Failure, Ticket},
    worker::Worker,
};
use crate::{
    destination::Outcome,
    event::{Fault, Time},
    health::State,
    journal::DeadLetter,
};

/// So many failures without a success look like an outage, and so many rejections like a wrong setting.
const FAILURES_OF_AN_OUTAGE: usize = 10;
const LONGEST_RUN_OF_REJECTIONS: usize = 50;

impl Worker {
    pub fn settle(&mut self, tickets: Vec<Ticket>, outcomes: Vec<Outcome>) {
        assert_eq!(tickets.len(), outcomes.len(), "an adapter answers for each event");
        let now = Time::now();
        let is_delivered = |outcome: &Outcome| matches!(outcome, Outcome::Delivered(_));
        let is_up = outcomes.iter().any(is_delivered);
        if is_up {
            self.revive();
        }
        if let Some(fence) = &mut self.fence {
            fence.note(&outcomes);
        }
        for (ticket, outcome) in tickets.into_iter().zip(outcomes) {
            let slot = self.window.get(ticket);
            slot.is_sending = false;
            slot.attempts += u32::from(outcome != Outcome::Unsent);
            self.failed_attempts += u64::from(!is_delivered(&outcome) && outcome != Outcome::Unsent);
            match outcome {
                Outcome::Delivered(answer) => {
                    self.rejections_in_a_row = 0;
                    self.ledger.deliver(&self.route, self.window.remove(ticket), answer, now);
                }
                _ if slot.is_erased => drop(self.window.remove(ticket)),
                Outcome::Rejected { cause, reply }
                    if is_up || self.rejections_in_a_row < LONGEST_RUN_OF_REJECTIONS =>
                {
                    self.rejections_in_a_row += 1;
                    self.pace.succeed();
                    self.give_up(ticket, cause, reply);
                }
                Outcome::Rejected { cause, .. } => {
                    let message = format!(
                        "it has rejected {LONGEST_RUN_OF_REJECTIONS} events in a row: {}",
                        cause.message
                    );
                    let remedy = format!(
                        "Mend the destination, then retry its dead letters. If the events are at fault, \
                         `sfrelay resume {}` lets as many more become dead letters.",
                        self.route.name
                    );
                    let fault = Fault::new("delivery.rejecting", message, remedy);
                    self.rest(ticket, fault.clone());
                    self.pace.hold(State::Blocked, fault, None);
                }
                Outcome::Failed { cause, reply }
                    if slot.failure.as_ref().is_some_and(|failure| failure.is_on_trial) =>
                {
                    self.give_up(ticket, cause, reply);
                }
                Outcome::Failed { cause, .. } => {
                    let since = self.rest(ticket, cause.clone());
                    self.wants_ping |= since.elapsed() >= self.route.destination.give_up_after;
                    self.failures_in_a_row += 1;
                    if self.failures_in_a_row >= FAILURES_OF_AN_OUTAGE {
                        self.pace.hold(State::Retrying, cause, None);
                    }
                }
                outcome => self.hold_for(outcome),
            }
        }
    }

    pub fn pinged(&mut self, outcome: Outcome) {
        if !matches!(outcome, Outcome::Delivered(_)) {
            return self.hold_for(outcome);
        }
        self.revive();
        (self.wants_ping, self.has_trials) = (false, true);
        let (now, patience) = (Instant::now(), self.route.destination.give_up_after);
        let idle = self.window.slots_mut().filter(|slot| !slot.is_sending);
        for failure in
            idle.filter_map(|slot| slot.failure.as_mut()).filter(|failure| failure.since + patience <= now)
        {
            (failure.is_on_trial, failure.rests_until) = (true, now);
        }
    }

    /// For an answer that is about the destination rather than about an event.
    pub fn hold_for(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Delivered(_) | Outcome::Unsent => return,
            Outcome::Retry { after, cause } => self.pace.hold(State::Retrying, cause, after),
            Outcome::Failed { cause, .. } | Outcome::Rejected { cause, .. } => {
                self.pace.hold(State::Retrying, cause, None)
            }
            Outcome::Blocked(cause) => self.pace.hold(State::Blocked, cause, None),
        }
        // The destination is down after all, so no event is to blame.
        if std::mem::take(&mut self.has_trials) {
            self.window
                .slots_mut()
                .filter_map(|slot| slot.failure.as_mut())
                .for_each(|failure| failure.is_on_trial = false);
        }
    }

    /// The destination works. If it was down, what failed meanwhile need rest no longer.
    pub fn revive(&mut self) {
        if self.pace.trouble.is_some() {
            let now = Instant::now();
            self.window
                .slots_mut()
                .filter_map(|slot| slot.failure.as_mut())
                .for_each(|failure| failure.rests_until = now);
        }
        self.pace.succeed();
        self.failures_in_a_row = 0;
    }

    /// Returns since when the event has been failing.
    fn rest(&mut self, ticket: Ticket, cause: Fault) -> Instant {
        let (now, slot) = (Instant::now(), self.window.get(ticket));
        let since = slot.failure.as_ref().map_or(now, |failure| failure.since);
        let overdue = since + self.route.destination.give_up_after;
        let rests_until = now + pace::rest(slot.attempts - 1);
        let rests_until = if overdue > now { rests_until.min(overdue) } else { rests_until };
        slot.failure = Some(Box::new(Failure { cause, since, rests_until, is_on_trial: false }));
        since
    }

    fn give_up(&mut self, ticket: Ticket, fault: Fault, reply: Option<String>) {
        let slot = self.window.remove(ticket);
        let letter = DeadLetter {
            event: slot.original,
            at: Time::now(),
            attempts: slot.attempts,
            fault,
            reply,
            withheld: false,
        };
        self.ledger.dead_letter(&self.route, slot.lane, letter);
    }
}
