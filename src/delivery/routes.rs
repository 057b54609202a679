//! Starts, restarts and stops the destinations' loops as the configuration says.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::{join_all, try_join_all};
use parking_lot::RwLock;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;

use super::{
    Context, Handle, Plan, Route,
    catch_up::{CatchUp, Task},
    worker::Worker,
};
use crate::{
    config::{Config, DestinationStart, TopicStart},
    event::{Fault, Result, Time},
    health::{DestinationFacts, Part, State},
    journal::{Commit, Cursor, RELAY},
    share::{Finding, Share},
};

/// The running destinations by name. Clones share it.
#[derive(Clone, Default)]
pub struct Directory(Arc<RwLock<BTreeMap<String, Handle>>>);

impl Directory {
    pub fn get(&self, name: &str) -> Option<Handle> {
        self.0.read().get(name).cloned()
    }

    pub fn all(&self) -> Vec<Handle> {
        self.0.read().values().cloned().collect()
    }
}

pub struct Routes {
    context: Context,
    directory: Directory,
    running: BTreeMap<String, Running>,
    /// Destinations that have a cursor and are not in the configuration.
    removed: BTreeMap<String, (Part<DestinationFacts>, Cursor)>,
}

struct Running {
    route: Arc<Route>,
    part: Part<DestinationFacts>,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Routes {
    pub fn new(context: Context) -> Self {
        Self { context, directory: Directory::default(), running: BTreeMap::new(), removed: BTreeMap::new() }
    }

    pub fn directory(&self) -> Directory {
        self.directory.clone()
    }

    /// Leaves alone every destination whose settings have not changed.
    pub async fn apply(&mut self, config: &Config) -> Result<()> {
        let routes =
            config.destinations.iter().map(|(name, destination)| Route::new(name, destination, config));
        let routes: BTreeMap<_, _> = routes.map(|route| (route.name.clone(), Arc::new(route))).collect();
        let outdated: Vec<_> =
            self.running.extract_if(.., |name, running| routes.get(name) != Some(&running.route)).collect();
        let mut parts: BTreeMap<_, _> =
            join_all(outdated.into_iter().map(|(name, running)| async { (name, running.stop().await) }))
                .await
                .into_iter()
                .collect();
        parts.extend(std::mem::take(&mut self.removed).into_iter().map(|(name, (part, _))| (name, part)));
        let mut part_of = |name: &str| {
            let facts = DestinationFacts { name: name.to_owned(), ..DestinationFacts::default() };
            parts.remove(name).unwrap_or_else(|| self.context.health.destinations.add(State::Ok, facts))
        };

        let starting = routes.values().filter(|route| !self.running.contains_key(&route.name));
        let started =
            try_join_all(starting.map(|route| start(&self.context, route.clone(), part_of(&route.name))))
                .await?;
        for (name, cursor) in self.context.journal.cursors().await? {
            if !routes.contains_key(&name) {
                let part = part_of(&name);
                let remedy =
                    format!("Put it back, or free its place in the journal with `sfrelay forget {name}`.");
                part.trouble(
                    State::Removed,
                    Fault::new("delivery.removed", "it is no longer in the configuration", remedy),
                );
                self.removed.insert(name, (part, cursor));
            }
        }
        let mut directory = self.directory.0.write();
        directory.retain(|name, _| routes.contains_key(name));
        for (running, handle) in started {
            directory.insert(running.route.name.clone(), handle);
            self.running.insert(running.route.name.clone(), running);
        }
        drop(directory);
        self.refresh();
        Ok(())
    }

    /// Updates the figures that can change while a loop is idle or gone.
    pub fn refresh(&self) {
        let (journal, head) = (&self.context.journal, self.context.journal.head());
        for (name, (part, cursor)) in &self.removed {
            part.update(|facts| {
                facts.pending = head.last.since(cursor.through.max(head.first.previous()));
                (facts.delivered, facts.lag_seconds) = (cursor.delivered, 0);
                facts.dead_letters = journal.dead_letter_count(name);
            });
        }
        for (name, running) in &self.running {
            running.part.update(|facts| facts.dead_letters = journal.dead_letter_count(name));
        }
    }

    /// Why a loop has ended by itself, which it does only when the journal has failed it.
    pub fn failure(&self) -> Option<Fault> {
        let ended = self.running.values().find(|running| running.task.is_finished())?;
        Some(ended.part.read().problem.expect("a loop that ends says why").fault)
    }

    /// Drops all that is kept for a destination that has left the configuration. Returns whether it was one.
    pub async fn forget(&mut self, name: &str) -> Result<bool> {
        if self.removed.remove(name).is_none() {
            return Ok(false);
        }
        let mut commit = Commit::default();
        commit.delete::<Plan>(RELAY, name).delete::<CatchUp>(RELAY, name);
        self.context.journal.forget_destination(name, commit).await?;
        Ok(true)
    }

    /// Lets what is under way finish, and saves the cursors.
    pub async fn stop(self) {
        join_all(self.running.into_values().map(Running::stop)).await;
    }
}

impl Running {
    async fn stop(self) -> Part<DestinationFacts> {
        self.stop.cancel();
        self.task.await.expect("a destination's loop does not panic");
        self.part
    }
}

async fn start(
    context: &Context,
    route: Arc<Route>,
    part: Part<DestinationFacts>,
) -> Result<(Running, Handle)> {
    let (cursor, plan) = prepare(context, &route).await?;
    part.update(|facts| {
        facts.kind = route.destination.adapter.kind().to_owned();
        facts.owner.clone_from(&route.destination.owner);
        facts.topics = route.topics.iter().map(|(org, topic)| format!("{org}{}", topic.name)).collect();
    });
    let adapter =
        (context.build)(&route.name, &route.destination).unwrap_or_else(crate::destination::unusable);
    let worker = Worker::new(context.clone(), route.clone(), adapter, part.clone(), cursor, plan)?;
    let (handle, commands) = Handle::new(route.clone());
    let stop = CancellationToken::new();
    let run = worker.run(commands, stop.clone());
    let task = {
        let part = part.clone();
        async move { run.await.unwrap_or_else(|fault| part.trouble(State::Blocked, fault)) }
    };
    let task = AbortOnDropHandle::new(tokio::spawn(
        task.instrument(tracing::info_span!("deliver", destination = route.name)),
    ));
    Ok((Running { route, part, stop, task }, handle))
}

/// Gives a new destination its place, and notes a changed share, before anything is sent.
async fn prepare(context: &Context, route: &Route) -> Result<(Cursor, Plan)> {
    let (journal, name, destination) = (&context.journal, &route.name, &route.destination);
    let stored = journal.get::<Cursor>(RELAY, name).await?;
    let mut plan = journal.get::<Plan>(RELAY, name).await?.unwrap_or_default();
    let is_unchanged = plan.shares.last().is_some_and(|(_, last)| *last == destination.share);
    if let Some(cursor) = stored.clone().filter(|_| is_unchanged) {
        return Ok((cursor, plan));
    }
    let (share, schemas) = (Share::of(name, destination)?, journal.schemas().await?);
    // Nothing was sent under a share with a misspelt name, so the destination holds nothing of it.
    let was_blocked = |last: Share| matches!(last.check_names(&schemas), Some(Finding::Blocks(_)));
    plan.shares.pop_if(|(_, last)| share.under(last).is_ok_and(was_blocked));
    let former = plan.shares.last().map(|(_, share)| share.clone());

    let head = journal.head();
    let is_new = stored.is_none();
    let cursor = match (stored, destination.start) {
        (Some(cursor), _) => cursor,
        (None, DestinationStart::Earliest) => {
            Cursor::at(head.first.previous(), journal.oldest_time().await?.unwrap_or(head.recorded))
        }
        (None, _) => Cursor::at(head.last, Time::now()),
    };
    let mut catch_up = journal.get::<CatchUp>(RELAY, name).await?.unwrap_or_default();
    let former_share = former.as_ref().map(|former| share.under(former)).transpose()?;
    let known = journal.topics().await?;
    for (org, topic) in route.topics.iter().filter(|(_, topic)| topic.is_change()) {
        let known =
            known.iter().find(|known| known.org == *org && known.name.eq_ignore_ascii_case(&topic.name));
        let has_own_snapshot = known.is_none() && topic.start == TopicStart::Snapshot;
        let is_snapshot = is_new && destination.start == DestinationStart::Snapshot && !has_own_snapshot;
        let has_changed = known
            .zip(former_share.as_ref())
            .is_some_and(|(known, former)| former.takes(known) && share.differs_on(former, &known.name));
        if is_snapshot || has_changed {
            catch_up.0.push(Task {
                org: org.clone(),
                topic: topic.name.clone(),
                is_snapshot,
                after: String::new(),
            });
        }
        if let Some(former) = former.as_ref().filter(|former| has_changed && !plan.formers.contains(former)) {
            plan.formers.push(former.clone());
        }
    }
    plan.formers_until = None;
    plan.shares.push((cursor.through, destination.share.clone()));
    let trimmed = plan.shares.iter().rposition(|(after, _)| *after < head.first).unwrap_or(0);
    plan.shares.drain(..trimmed);

    let mut commit = Commit::default();
    commit.put(RELAY, name, &cursor).put(RELAY, name, &plan).put(RELAY, name, &catch_up);
    journal.commit(commit).await?;
    Ok((cursor, plan))
}
