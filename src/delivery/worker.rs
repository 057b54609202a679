//! One destination's loop.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::{BoxFuture, OptionFuture, Shared};
use tokio::{
    sync::{mpsc, watch},
    task::{Id, JoinSet},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Context, Plan, Route, catch_up,
    commands::Command,
    exactly_once::{Checkpoint, Fence},
    feed::Backlog,
    ledger::Ledger,
    pace::Pace,
    window::{Order, Ticket, Window},
};
use crate::{
    destination::{Destination, Outcome},
    event::{Fault, Notice, Offset, Result, Sequence, Time, Topic},
    health::{DestinationFacts, Part},
    journal::{Committed, Cursor, SchemaVersion},
    share::{Finding, Share},
};

const TICK: Duration = Duration::from_secs(1);
/// How long a stop waits for the answers to what is under way.
const DRAIN: Duration = Duration::from_secs(5);

pub enum Reply {
    Batch(Vec<Ticket>, Vec<Outcome>),
    Ping(Outcome),
    Recovered(Result<Option<Vec<u8>>, Outcome>),
}

pub struct Worker {
    pub context: Context,
    pub route: Arc<Route>,
    pub adapter: Arc<dyn Destination>,
    pub share: Arc<Share>,
    pub part: Part<DestinationFacts>,
    pub cursor: Cursor,
    pub plan: Plan,

    /// How far the live events and the first job have been read, and when the last live one was journaled.
    pub read: Offset,
    pub read_time: Time,
    pub job_read: Option<Offset>,
    pub backlog: Backlog,
    pub window: Window,
    pub schemas: Option<watch::Receiver<()>>,
    pub finding: Option<Finding>,
    /// Why the journal could not be read, and when to try again.
    pub unreadable: Option<(Fault, Instant)>,

    pub pace: Pace,
    pub fence: Option<Fence>,
    pub wants_ping: bool,
    pub has_trials: bool,
    pub failures_in_a_row: usize,
    pub rejections_in_a_row: usize,
    pub failed_attempts: u64,
    sends: JoinSet<Reply>,
    pub sent_at: HashMap<Id, Instant>,
    pub catch_up: JoinSet<Result<()>>,

    pub ledger: Ledger,
    pub saved: (Cursor, Plan),
    pub saved_at: Instant,
    /// The commit that is under way, and how many events it settles.
    pub saving: Option<(Shared<BoxFuture<'static, Result<Committed>>>, u64)>,
}

impl Worker {
    pub fn new(
        context: Context,
        route: Arc<Route>,
        adapter: Arc<dyn Destination>,
        part: Part<DestinationFacts>,
        cursor: Cursor,
        plan: Plan,
    ) -> Result<Self> {
        let share = Arc::new(Share::of(&route.name, &route.destination)?.changing_from(&plan.formers)?);
        let fence = adapter.transactional().map(|_| Fence::default());
        let order = match (&fence, adapter.limits().ordered) {
            (Some(_), _) => Order::Total,
            (None, true) => Order::ByKey,
            (None, false) => Order::None,
        };
        let mut schemas = share.names_fields().then(|| context.journal.changes::<SchemaVersion>());
        schemas.iter_mut().for_each(watch::Receiver::mark_changed);
        Ok(Self {
            read: cursor.through,
            read_time: cursor.time,
            job_read: None,
            backlog: Backlog::default(),
            window: Window::new(adapter.limits(), order),
            schemas,
            finding: None,
            unreadable: None,
            pace: Pace::default(),
            fence,
            wants_ping: false,
            has_trials: false,
            failures_in_a_row: 0,
            rejections_in_a_row: 0,
            failed_attempts: 0,
            sends: JoinSet::new(),
            sent_at: HashMap::new(),
            catch_up: JoinSet::new(),
            ledger: Ledger::default(),
            saved: (cursor.clone(), plan.clone()),
            saved_at: Instant::now(),
            saving: None,
            context,
            route,
            adapter,
            share,
            part,
            cursor,
            plan,
        })
    }

    /// Fails only when the journal does.
    pub async fn run(mut self, mut commands: mpsc::Receiver<Command>, stop: CancellationToken) -> Result<()> {
        let mut heads = self.context.journal.heads();
        self.catch_up.spawn(catch_up::run(self.context.clone(), self.route.clone(), self.share.clone()));
        loop {
            heads.mark_unchanged();
            self.send().await?;
            let has_more = self.read_more().await;
            self.send().await?;
            if self.save_due().is_some_and(|due| due <= Instant::now()) {
                self.start_saving().await?;
            }
            self.report();

            let wake = self.next_wake();
            let mut schemas = self.schemas.clone().filter(|_| self.unreadable.is_none());
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(command) = commands.recv() => self.obey(command).await?,
                Some(saved) = OptionFuture::from(self.saving.as_mut().map(|(commit, _)| commit)) => {
                    self.saving = None;
                    saved?;
                    // The next save may begin at once, and figures are shown only between two.
                    self.report();
                }
                Some(reply) = self.sends.join_next_with_id() => {
                    self.receive(reply).await?;
                    while let Some(reply) = self.sends.try_join_next_with_id() {
                        self.receive(reply).await?;
                    }
                }
                Some(Ok(caught_up)) = self.catch_up.join_next() => {
                    caught_up?;
                    let until = self.plan.formers_until.unwrap_or(self.context.journal.head().last);
                    self.plan.formers_until = (!self.plan.formers.is_empty()).then_some(until);
                }
                () = tokio::task::yield_now(), if has_more => {}
                _ = heads.changed() => {}
                Some(_) = OptionFuture::from(schemas.as_mut().map(watch::Receiver::changed)) => {}
                Some(()) = OptionFuture::from(wake.map(sleep_until)) => {}
            }
        }
        self.catch_up.shutdown().await;
        timeout(DRAIN, self.drain()).await.unwrap_or(Ok(()))?;
        self.save().await
    }

    async fn drain(&mut self) -> Result<()> {
        while let Some(reply) = self.sends.join_next_with_id().await {
            self.receive(reply).await?;
        }
        Ok(())
    }

    async fn receive(&mut self, reply: Result<(Id, Reply), tokio::task::JoinError>) -> Result<()> {
        let (id, reply) = reply.expect("a send neither panics nor is cancelled");
        self.sent_at.remove(&id);
        match reply {
            Reply::Batch(tickets, outcomes) => self.settle(tickets, outcomes),
            Reply::Ping(outcome) => self.pinged(outcome),
            Reply::Recovered(checkpoint) => self.recovered(checkpoint).await?,
        }
        Ok(())
    }

    async fn send(&mut self) -> Result<()> {
        let now = Instant::now();
        let is_probing = self.pace.trouble.is_some() || self.fence.is_some();
        let concurrency = if is_probing { 1 } else { self.adapter.limits().concurrency };
        let free = concurrency.saturating_sub(self.sends.len());
        if free == 0
            || self.cursor.paused
            || self.is_blocked_by_names()
            || self.pace.held_until(now).is_some()
        {
            return Ok(());
        }
        let journal = self.context.journal.clone();
        journal.check_lease()?;

        if self.fence.as_ref().is_some_and(Fence::needs_recovery) {
            self.spawn(|adapter| async move { Reply::Recovered(transactional(&*adapter).recover().await) });
        } else if std::mem::take(&mut self.wants_ping) {
            let mut ping = Notice::Ping {}.about(&Topic::relay());
            ping.sequence = Sequence { epoch: journal.head().epoch, offset: self.cursor.through };
            self.spawn(
                |adapter| async move { Reply::Ping(adapter.send(&[Arc::new(ping)]).await.swap_remove(0)) },
            );
        } else {
            // A checkpoint must never pass a dead letter that a crash could still lose.
            if self.fence.is_some() && self.ledger.has_dead_letters {
                self.save().await?;
            }
            for batch in self.window.take_batches(free, now) {
                let checkpoint = self.checkpoint_after(&batch.tickets).map(Checkpoint::to_bytes);
                self.spawn(|adapter| async move {
                    let outcomes = match checkpoint {
                        Some(checkpoint) => transactional(&*adapter).commit(&batch.events, &checkpoint).await,
                        None => adapter.send(&batch.events).await,
                    };
                    Reply::Batch(batch.tickets, outcomes)
                });
            }
        }
        Ok(())
    }

    fn spawn<F: Future<Output = Reply> + Send + 'static>(
        &mut self,
        send: impl FnOnce(Arc<dyn Destination>) -> F,
    ) {
        self.sent_at.insert(self.sends.spawn(send(self.adapter.clone())).id(), Instant::now());
    }

    fn next_wake(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let is_waiting = self.window.slots().len() > 0
            || !self.sends.is_empty()
            || self.read < self.context.journal.head().last;
        let rests =
            self.window.slots().filter_map(|slot| slot.failure.as_ref()).map(|failure| failure.rests_until);
        let rest = rests.filter(|&until| until > now).min();
        // A hold that has just run out must still wake the loop.
        let hold = self.pace.held_until(now - Duration::from_millis(1));
        let is_busy = is_waiting || self.pace.trouble.is_some() || !self.plan.jobs.is_empty();
        [self.save_due(), rest, hold, is_busy.then(|| now + TICK)].into_iter().flatten().min()
    }

    pub fn is_blocked_by_names(&self) -> bool {
        matches!(self.finding, Some(Finding::Blocks(_)))
    }
}

fn transactional(adapter: &dyn Destination) -> &dyn crate::destination::Transactional {
    adapter.transactional().expect("only such an adapter has a fence")
}
