//! How one part reports on itself.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Facts;
use crate::event::{Fault, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Connecting,
    Streaming,
    Running,
    Ok,
    /// Held up by something that passes by itself.
    Waiting,
    Retrying,
    /// Held up until a person acts.
    Blocked,
    Paused,
    Removed,
    /// Another replica leads.
    Standby,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    #[serde(flatten)]
    pub fault: Fault,
    /// When the part was last free of problems.
    pub since: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Report")]
pub struct Report<T> {
    #[serde(flatten)]
    pub facts: T,
    pub state: State,
    pub problem: Option<Problem>,
}

/// A part's line on the board. The line goes when the last clone is dropped.
#[derive(Clone)]
pub struct Part<T>(Arc<Mutex<Report<T>>>);

impl<T: Facts> Part<T> {
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.lock().facts);
    }

    /// All is well.
    pub fn set(&self, state: State) {
        self.report(state, None);
    }

    /// Something is wrong. Only news is logged, so this may be called on every retry.
    pub fn trouble(&self, state: State, fault: Fault) {
        self.report(state, Some(fault));
    }

    pub fn report(&self, state: State, fault: Option<Fault>) {
        let mut report = self.0.lock();
        let before = report.problem.take();
        let is_news = report.state != state
            || before.as_ref().map(|p| &p.fault.code) != fault.as_ref().map(|f| &f.code);
        if is_news {
            let (kind, name) = (T::KIND, report.facts.name());
            match &fault {
                Some(Fault { code, message, remedy }) => {
                    tracing::warn!(kind, name, %state, code, remedy, "{message}")
                }
                None => tracing::info!(kind, name, %state, "{kind} {name} is {state}"),
            }
        }
        report.state = state;
        report.problem =
            fault.map(|fault| Problem { fault, since: before.map_or_else(Time::now, |p| p.since) });
    }

    pub fn state(&self) -> State {
        self.0.lock().state
    }

    pub fn read(&self) -> Report<T> {
        self.0.lock().clone()
    }
}

type Lines<T> = Vec<Weak<Mutex<Report<T>>>>;

/// All parts of one kind.
#[derive(Clone)]
pub struct Parts<T>(Arc<Mutex<Lines<T>>>);

impl<T> Default for Parts<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Facts> Parts<T> {
    pub fn add(&self, state: State, facts: T) -> Part<T> {
        let report = Arc::new(Mutex::new(Report { facts, state, problem: None }));
        let mut lines = self.0.lock();
        lines.retain(|line| line.strong_count() > 0);
        lines.push(Arc::downgrade(&report));
        Part(report)
    }

    pub fn reports(&self) -> Vec<Report<T>> {
        let mut reports: Vec<_> =
            self.0.lock().iter().filter_map(Weak::upgrade).map(|line| line.lock().clone()).collect();
        reports.sort_by_cached_key(|report| report.facts.name());
        reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::ComponentFacts;

    #[test]
    fn a_problem_keeps_its_start_until_the_part_recovers() {
        let parts = Parts::default();
        let part = parts.add(State::Ok, ComponentFacts { name: "configuration".into() });
        part.trouble(State::Retrying, Fault::new("a", "first", ""));
        let since = part.read().problem.unwrap().since;
        std::thread::sleep(std::time::Duration::from_millis(2));
        part.trouble(State::Blocked, Fault::new("b", "second", ""));
        assert_eq!(parts.reports()[0].problem, Some(Problem { fault: Fault::new("b", "second", ""), since }));
        part.set(State::Ok);
        assert_eq!(parts.reports()[0].problem, None);
        drop(part);
        assert!(parts.reports().is_empty());
    }
}
