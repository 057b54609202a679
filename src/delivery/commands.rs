//! What operators and partners can ask of a running destination.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::{Job, Route, pace::Pace, window::Slot, worker::Worker};
use crate::event::{Event, Fault, Offset, Result};

/// Keeps a partner from queueing work without end.
const MAX_JOBS: usize = 16;

pub struct Command {
    request: Request,
    reply: oneshot::Sender<Result<Vec<Attempt>>>,
}

enum Request {
    Pause,
    Resume,
    Start(Job),
    Erase(Vec<Arc<Event>>),
    Inspect(Vec<Offset>),
}

/// How far an event that is not yet settled has got.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub offset: Offset,
    pub attempts: u32,
    pub cause: Option<Fault>,
}

/// Reaches one destination's loop. Each call returns once its effect is durable.
#[derive(Clone)]
pub struct Handle {
    pub route: Arc<Route>,
    commands: mpsc::Sender<Command>,
}

impl Handle {
    pub(super) fn new(route: Arc<Route>) -> (Self, mpsc::Receiver<Command>) {
        let (commands, receiver) = mpsc::channel(8);
        (Self { route, commands }, receiver)
    }

    pub async fn pause(&self) -> Result<()> {
        self.ask(Request::Pause).await.map(drop)
    }

    /// Also ends any wait, and overrules a block that only a person can judge.
    pub async fn resume(&self) -> Result<()> {
        self.ask(Request::Resume).await.map(drop)
    }

    pub async fn start(&self, job: Job) -> Result<()> {
        self.ask(Request::Start(job)).await.map(drop)
    }

    /// Drops its copies of these events, which the journal has erased.
    pub async fn erase(&self, erased: Vec<Arc<Event>>) -> Result<()> {
        self.ask(Request::Erase(erased)).await.map(drop)
    }

    /// Those of the events that it has in hand.
    pub async fn inspect(&self, offsets: Vec<Offset>) -> Result<Vec<Attempt>> {
        self.ask(Request::Inspect(offsets)).await
    }

    async fn ask(&self, request: Request) -> Result<Vec<Attempt>> {
        let (reply, answer) = oneshot::channel();
        // If the loop has ended, the reply is dropped with the command.
        self.commands.send(Command { request, reply }).await.ok();
        answer.await.unwrap_or_else(|_| {
            Err(Fault::new(
                "delivery.restarting",
                format!("`{}` is being restarted", self.route.name),
                "Try again in a moment.",
            ))
        })
    }
}

impl Worker {
    pub async fn obey(&mut self, Command { request, reply }: Command) -> Result<()> {
        let mut answer = Ok(Vec::new());
        let changes_state = !matches!(request, Request::Inspect(_));
        match request {
            Request::Pause => self.cursor.paused = true,
            Request::Resume => {
                self.cursor.paused = false;
                self.rejections_in_a_row = 0;
                self.fence.iter_mut().for_each(|fence| fence.overrule());
                self.revive();
                self.pace = Pace::default();
            }
            Request::Start(_) if self.plan.jobs.len() >= MAX_JOBS => {
                let message =
                    format!("`{}` already has {MAX_JOBS} replays and retries waiting", self.route.name);
                answer = Err(Fault::new("delivery.too_many_jobs", message, "Wait until some have finished."));
            }
            // Later events are still to have their turn.
            Request::Start(job) if !job.dead_letters => {
                self.plan.jobs.push_back(Job { through: job.through.min(self.read), ..job })
            }
            Request::Start(job) => self.plan.jobs.push_back(job),
            Request::Erase(erased) => self.erase(&erased),
            Request::Inspect(offsets) => {
                let attempt = |slot: &Slot| Attempt {
                    offset: slot.original.offset(),
                    attempts: slot.attempts,
                    cause: slot.failure.as_ref().map(|failure| failure.cause.clone()),
                };
                answer = Ok(self
                    .window
                    .slots()
                    .filter(|slot| offsets.contains(&slot.original.offset()))
                    .map(attempt)
                    .collect());
            }
        }
        if changes_state || self.ledger.settled() > 0 {
            self.save().await?;
        }
        reply.send(answer).ok();
        Ok(())
    }

    fn erase(&mut self, erased: &[Arc<Event>]) {
        for slot in self.window.slots_mut() {
            let Ok(index) = erased.binary_search_by_key(&slot.original.offset(), |event| event.offset())
            else {
                continue;
            };
            match self.share.view(&erased[index]).event() {
                Some(event) => (slot.original, slot.event) = (erased[index].clone(), event),
                None => slot.is_erased = true,
            }
        }
        self.window.remove_idle(|slot| slot.is_erased);
    }
}
