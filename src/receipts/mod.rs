//! Publishes the return receipts that delivery has queued in the journal.

mod event;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{select, sync::Mutex, time::sleep};
use tokio_util::sync::CancellationToken;

pub use event::publisher;

use crate::{
    allocation::{Allocation, Spent},
    config::Config,
    event::{Backoff, Fault, Result, Time},
    health::{ComponentFacts, Health, State},
    journal::{Commit, Journal, Receipts},
    salesforce::{MAX_PUBLISH_EVENTS, Policy, PubSub, Publisher, Refusal},
};

/// Lets receipts gather, so that a trickle of them is not a call each.
const GATHER: Duration = Duration::from_millis(500);
/// How long a call under way may take once told to stop. Cutting it short would publish it twice.
const DRAIN: Duration = Duration::from_secs(2);
const PAGE_DOCUMENTS: usize = 32;

/// What the publishers of one org share.
#[derive(Clone)]
pub struct Outbox {
    org: String,
    pubsub: PubSub,
    journal: Journal,
    allocation: Allocation,
    /// Held from asking what is left of the hourly limit until the spending is counted.
    turn: Arc<Mutex<()>>,
}

/// One destination's receipts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub destination: String,
    topic: String,
    /// A receipt that could not be published for this long is dropped.
    keep_for: Duration,
}

impl Route {
    /// One for each destination that has receipts and takes any of the org's topics.
    pub fn all(config: &Config, org: &str) -> Vec<Self> {
        let routes = config.destinations.iter().filter_map(|(name, destination)| {
            let topic = destination.receipts.as_ref()?.topic.clone();
            let is_fed = config.topics_of(&destination.share).any(|(source, _)| source == org);
            is_fed.then(|| Self { destination: name.clone(), topic, keep_for: config.journal.retention })
        });
        routes.collect()
    }
}

/// The platform events that an org's receipts are published as.
pub fn topics(config: &Config, org: &str) -> Vec<String> {
    BTreeSet::from_iter(Route::all(config, org).into_iter().map(|route| route.topic)).into_iter().collect()
}

type Page = Vec<(String, Receipts)>;

impl Outbox {
    pub fn new(org: &str, pubsub: PubSub, journal: Journal, allocation: Allocation) -> Self {
        Self { org: org.to_owned(), pubsub, journal, allocation, turn: Arc::default() }
    }

    pub async fn run(self, route: Route, health: Health, stop: CancellationToken) {
        let name = format!("receipts from {} to {}", route.destination, self.org);
        let part = health.components.add(State::Ok, ComponentFacts { name });
        let (mut waits, mut publisher) = (Backoff::new(GATHER, Duration::from_mins(5)), None);
        let mut queued = self.journal.changes::<Receipts>();
        while !stop.is_cancelled() {
            queued.mark_unchanged();
            let outcome = select! {
                outcome = self.step(&route, &mut publisher) => outcome,
                () = async { stop.cancelled().await; sleep(DRAIN).await } => return,
            };
            let rest = async {
                match outcome {
                    Ok(published) => {
                        waits.reset();
                        part.set(State::Ok);
                        if published < PAGE_DOCUMENTS {
                            queued.changed().await.ok();
                            sleep(GATHER).await;
                        }
                    }
                    Err(Refusal { fault, policy }) => {
                        publisher = None;
                        part.trouble(
                            if policy == Policy::Wait { State::Waiting } else { policy.state() },
                            fault,
                        );
                        self.pubsub.session().pause(policy.wait(waits.next_wait())).await;
                    }
                }
            };
            stop.run_until_cancelled(rest).await;
        }
    }

    /// Publishes one request's worth, and returns how many that was.
    async fn step(&self, route: &Route, publisher: &mut Option<Publisher>) -> Result<usize, Refusal> {
        let mut page = self.oldest(route).await?;
        publisher.take_if(|publisher| publisher.is_stale());
        // Also with nothing to publish, so that a missing event shows before the first receipt is due.
        let publisher = match publisher {
            Some(publisher) => publisher,
            None => publisher.insert(event::publisher(&self.pubsub, &route.topic).await?),
        };
        if page.is_empty() {
            return Ok(0);
        }
        let _turn = self.turn.lock().await;
        let allowed = self.allocation.publishes_left().await?.min(MAX_PUBLISH_EVENTS as u64) as usize;
        if allowed == 0 {
            return Err(hourly_limit());
        }
        let receipts = page.iter().flat_map(|(_, queued)| &queued.receipts).take(allowed);
        let events = receipts.map(|receipt| event::outgoing(&route.destination, receipt)).collect();
        let outcomes = publisher.publish(events).await?;

        let (mut commit, mut rest) = (Commit::default(), outcomes.iter());
        for (name, queued) in &mut page {
            queued.receipts.retain(|_| rest.next().is_none_or(Result::is_err));
            match queued.receipts.is_empty() {
                true => commit.delete::<Receipts>(&self.org, name),
                false => commit.put(&self.org, name, queued),
            };
        }
        let published = outcomes.iter().flatten().count();
        let spent = Spent::Receipts { destination: route.destination.clone() };
        self.allocation.meter().await?.add(&mut commit, spent, published, self.pubsub.session().now());
        self.journal.commit(commit).await?;
        outcomes.into_iter().find_map(Result::err).map_or(Ok(published), Err)
    }

    /// The head of the queue, after dropping what has waited too long.
    async fn oldest(&self, route: &Route) -> Result<Page> {
        let prefix = Receipts::prefix(&route.destination);
        let is_expired = |queued: &Receipts| {
            queued.receipts.iter().all(|receipt| Time::now().since(receipt.delivery.at) > route.keep_for)
        };
        loop {
            let mut page: Page = self.journal.list_first(&self.org, &prefix, PAGE_DOCUMENTS).await?;
            let (mut commit, mut dropped) = (Commit::default(), 0);
            for (name, queued) in page.iter().filter(|(_, queued)| is_expired(queued)) {
                commit.delete::<Receipts>(&self.org, name);
                dropped += queued.receipts.len();
            }
            if dropped == 0 {
                let mut before = 0;
                page.retain(|(_, queued)| {
                    let is_needed = before < MAX_PUBLISH_EVENTS;
                    before += queued.receipts.len();
                    is_needed
                });
                return Ok(page);
            }
            tracing::warn!(dropped, "Receipts have waited longer than journal.retention, and are dropped");
            self.journal.commit(commit).await?;
        }
    }
}

fn hourly_limit() -> Refusal {
    Policy::Wait.because(Fault::new(
        "receipts.hourly_limit",
        "Receipts are waiting, so that the org's own publishers stay within its hourly limit",
        "They follow as the hour frees up. If they never catch up, turn receipts off for a busy destination.",
    ))
}
