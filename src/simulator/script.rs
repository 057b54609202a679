//! Faults and hooks that wait for a call, and the count of calls.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Org;

/// A number of times that never runs out.
pub const ALWAYS: usize = usize::MAX;

/// A kind of call that a client makes, or a group of them.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Login,
    Subscribe,
    GetSchema,
    GetTopic,
    Publish,
    /// Any call below.
    Rest,
    /// Any call that answers with records: `Query`, `Retrieve` or `BulkResults`.
    Rows,
    Describe,
    /// One page of `query` or `queryAll`.
    Query,
    Retrieve,
    Deleted,
    /// Starts a Bulk job, which reads its rows at once.
    BulkCreate,
    BulkStatus,
    BulkResults,
    /// Aborts or deletes a Bulk job.
    BulkEnd,
    Tooling,
    Limits,
}

impl Call {
    pub(super) fn is_grpc(self) -> bool {
        matches!(self, Self::Subscribe | Self::GetSchema | Self::GetTopic | Self::Publish)
    }

    fn covers(self, call: Self) -> bool {
        match self {
            Self::Rest => call != Self::Login && !call.is_grpc(),
            Self::Rows => matches!(call, Self::Query | Self::Retrieve | Self::BulkResults),
            _ => self == call,
        }
    }
}

/// What happens to streams that are open. Streams opened later are sound.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Interrupt {
    /// Ends with status OK.
    End,
    /// Ends with this Salesforce error code, such as `service.unavailable`.
    Fail(String),
    /// Never answers again, though the connection answers pings.
    Stall,
}

/// A scripted answer.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Refusal {
    Grpc {
        code: String,
    },
    Http {
        status: u16,
        #[serde(default)]
        body: Value,
    },
}

pub type Hook = Arc<Mutex<dyn FnMut(&Org) + Send>>;

/// Steps that each apply to a number of calls, first come first served.
pub struct Queue<T>(Vec<(Call, usize, T)>);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Queue<T> {
    pub fn push(&mut self, call: Call, times: usize, step: T) {
        self.0.push((call, times, step));
    }

    pub fn next(&mut self, call: Call) -> Option<T> {
        self.0.retain(|(_, times, _)| *times > 0);
        let (_, times, step) = self.0.iter_mut().find(|(wanted, ..)| wanted.covers(call))?;
        *times -= 1;
        Some(step.clone())
    }
}

#[derive(Default)]
pub struct Script {
    pub refusals: Queue<Refusal>,
    pub hooks: Queue<Hook>,
    pub calls: HashMap<Call, u64>,
}

impl Script {
    /// Counts a call, and returns the refusal that waits for it.
    pub fn arrive(&mut self, call: Call) -> Option<Refusal> {
        *self.calls.entry(call).or_default() += 1;
        self.refusals.next(call)
    }

    pub fn count(&self, wanted: Call) -> u64 {
        let covered = self.calls.iter().filter(|(call, _)| wanted.covers(**call));
        covered.map(|(_, count)| count).sum()
    }

    pub fn heal(&mut self) {
        self.refusals = Queue::default();
        self.hooks = Queue::default();
    }
}
