//! Owns every task of one org.

use std::{collections::HashMap, sync::Arc};

use futures::{FutureExt, future::join_all};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info_span};

use super::custody::JournalCustody;
use crate::{
    allocation::Allocation,
    config::{self, Config},
    event::{Result, topic_key},
    health::Health,
    intake::{Feed, Intake},
    journal::Journal,
    receipts::{self, Outbox},
    resync::Resyncs,
    salesforce::{PubSub, Session, rest::Rest},
};

pub struct OrgRunner {
    name: String,
    config: watch::Sender<Arc<config::Org>>,
    journal: Journal,
    health: Health,
    pubsub: PubSub,
    allocation: Allocation,
    resyncs: Arc<Resyncs>,
    outbox: Outbox,
    reporting: Tasks,
    topics: HashMap<String, (Feed, Tasks)>,
    receipts: HashMap<receipts::Route, Tasks>,
}

impl OrgRunner {
    /// Makes no call before it returns. What goes wrong later shows on the health board.
    pub fn start(name: &str, config: &Config, journal: Journal, health: Health) -> Result<Self> {
        let pubsub = connect(name, &config.orgs[name], &journal)?;
        Ok(Self::start_with(pubsub, name, config, journal, health))
    }

    fn start_with(pubsub: PubSub, name: &str, config: &Config, journal: Journal, health: Health) -> Self {
        let latest = watch::Sender::new(Arc::new(config.orgs[name].clone()));
        let allocation = Allocation::new(name, journal.clone(), Rest::new(pubsub.session().clone()));
        let mut reporting = Tasks::default();
        let report = allocation.clone().report(health.clone());
        reporting.spawn(|stop| stop.run_until_cancelled_owned(report).map(drop));
        let mut runner = Self {
            name: name.to_owned(),
            resyncs: Resyncs::new(latest.subscribe(), pubsub.clone(), journal.clone(), health.clone()),
            outbox: Outbox::new(name, pubsub.clone(), journal.clone(), allocation.clone()),
            config: latest,
            topics: HashMap::new(),
            receipts: HashMap::new(),
            journal,
            health,
            pubsub,
            allocation,
            reporting,
        };
        runner.start_missing(config);
        runner
    }

    /// Restarts only the tasks whose settings have changed, or all if the org is reached in another way.
    pub async fn apply(&mut self, config: &Config) -> Result<()> {
        let org = &config.orgs[&self.name];
        let route = |org: &config::Org| (org.url.clone(), org.pubsub_url.clone(), org.silence_timeout);
        if route(&self.config.borrow()) != route(org) {
            let pubsub = connect(&self.name, org, &self.journal)?;
            self.halt().await;
            *self = Self::start_with(pubsub, &self.name, config, self.journal.clone(), self.health.clone());
            return Ok(());
        }
        self.config.send_replace(Arc::new(org.clone()));
        self.pubsub.session().use_credentials(&org.auth);
        let routes = receipts::Route::all(config, &self.name);
        let topics = self.topics.extract_if(|key, (feed, _)| org.topic(key) != Some(feed.config()));
        let receipts = self.receipts.extract_if(|route, _| !routes.contains(route));
        let outdated = topics.map(|(_, (_, tasks))| tasks).chain(receipts.map(|(_, tasks)| tasks));
        join_all(outdated.map(Tasks::stop)).await;
        self.start_missing(config);
        Ok(())
    }

    pub fn pubsub(&self) -> &PubSub {
        &self.pubsub
    }

    pub async fn stop(mut self) {
        self.halt().await;
    }

    async fn halt(&mut self) {
        let topics = self.topics.drain().map(|(_, (_, tasks))| tasks);
        let receipts = self.receipts.drain().map(|(_, tasks)| tasks);
        join_all(topics.chain(receipts).chain([std::mem::take(&mut self.reporting)]).map(Tasks::stop)).await;
        self.pubsub.session().settle().await;
    }

    fn start_missing(&mut self, config: &Config) {
        for topic in &config.orgs[&self.name].topics {
            let key = topic_key(&topic.name);
            if !self.topics.contains_key(&key) {
                let feed = Feed::new(topic.clone(), self.journal.clone());
                let tasks = self.start_topic(&feed);
                self.topics.insert(key, (feed, tasks));
            }
        }
        for route in receipts::Route::all(config, &self.name) {
            self.receipts.entry(route).or_insert_with_key(|route| {
                let _span =
                    info_span!("receipts", org = self.name, destination = route.destination).entered();
                let mut tasks = Tasks::default();
                tasks.spawn(|stop| self.outbox.clone().run(route.clone(), self.health.clone(), stop));
                tasks
            });
        }
    }

    fn start_topic(&self, feed: &Feed) -> Tasks {
        let _span = info_span!("topic", org = self.name, topic = feed.config().name).entered();
        let (config, pubsub, allocation) =
            (self.config.subscribe(), self.pubsub.clone(), self.allocation.clone());
        let intake = Intake::new(&self.name, config, pubsub, allocation, feed.clone(), &self.health);
        let mut tasks = Tasks::default();
        tasks.spawn(|stop| intake.run(stop));
        tasks.spawn(|stop| self.resyncs.clone().run(feed.clone(), stop));
        if !feed.config().keep_records {
            let (journal, org, topic) = (self.journal.clone(), self.name.clone(), feed.config().name.clone());
            let sweep = async move { while let Ok(true) = journal.stop_keeping(&org, &topic).await {} };
            tasks.spawn(|stop| stop.run_until_cancelled_owned(sweep).map(drop));
        }
        tasks
    }
}

/// The org's Pub/Sub client, with its login.
fn connect(name: &str, config: &config::Org, journal: &Journal) -> Result<PubSub> {
    let custody = JournalCustody { org: name.to_owned(), journal: journal.clone() };
    PubSub::new(config, Session::new(config, custody)?)
}

/// Tasks that stop together. Dropping them aborts them.
#[derive(Default)]
struct Tasks {
    stop: CancellationToken,
    running: JoinSet<()>,
}

impl Tasks {
    fn spawn<F: Future<Output = ()> + Send + 'static>(&mut self, task: impl FnOnce(CancellationToken) -> F) {
        self.running.spawn(task(self.stop.clone()).in_current_span());
    }

    async fn stop(self) {
        self.stop.cancel();
        self.running.join_all().await;
    }
}
