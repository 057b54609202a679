//! Owns every task of one org.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info_span};

use super::custody::JournalCustody;
use crate::{
    config,
    event::{Result, topic_key},
    health::Health,
    intake::{Feed, Intake},
    journal::Journal,
    resync::Resyncs,
    salesforce::{PubSub, Session},
};

pub struct OrgRunner {
    name: String,
    config: watch::Sender<Arc<config::Org>>,
    journal: Journal,
    health: Health,
    pubsub: PubSub,
    resyncs: Arc<Resyncs>,
    topics: HashMap<String, (Feed, Tasks)>,
}

impl OrgRunner {
    /// Makes no call before it returns. What goes wrong later shows on the health board.
    pub fn start(name: &str, config: &config::Org, journal: Journal, health: Health) -> Result<Self> {
        let (latest, pubsub) =
            (watch::Sender::new(Arc::new(config.clone())), connect(name, config, &journal)?);
        let mut runner = Self {
            name: name.to_owned(),
            resyncs: Resyncs::new(latest.subscribe(), pubsub.clone(), journal.clone(), health.clone()),
            config: latest,
            pubsub,
            topics: HashMap::new(),
            journal,
            health,
        };
        runner.start_topics(config);
        Ok(runner)
    }

    /// Restarts only the topics whose settings have changed, or all if the org is reached in another way.
    pub async fn apply(&mut self, config: &config::Org) -> Result<()> {
        let route = |org: &config::Org| (org.url.clone(), org.pubsub_url.clone(), org.silence_timeout);
        if route(&self.config.borrow()) != route(config) {
            let next = connect(&self.name, config, &self.journal)?;
            self.halt().await;
            self.resyncs = Resyncs::new(
                self.config.subscribe(),
                next.clone(),
                self.journal.clone(),
                self.health.clone(),
            );
            self.pubsub = next;
        }
        self.config.send_replace(Arc::new(config.clone()));
        self.pubsub.session().use_credentials(&config.auth).await;
        let outdated = self.topics.extract_if(|key, (feed, _)| config.topic(key) != Some(feed.config()));
        join_all(outdated.map(|(_, (_, tasks))| tasks.stop())).await;
        self.start_topics(config);
        Ok(())
    }

    pub async fn stop(mut self) {
        self.halt().await;
    }

    async fn halt(&mut self) {
        join_all(self.topics.drain().map(|(_, (_, tasks))| tasks.stop())).await;
        self.pubsub.session().settle().await;
    }

    fn start_topics(&mut self, config: &config::Org) {
        for topic in &config.topics {
            let key = topic_key(&topic.name);
            if !self.topics.contains_key(&key) {
                let feed = Feed::new(topic.clone(), self.journal.clone());
                let tasks = self.start_topic(&feed);
                self.topics.insert(key, (feed, tasks));
            }
        }
    }

    fn start_topic(&self, feed: &Feed) -> Tasks {
        let _span = info_span!("topic", org = self.name, topic = feed.config().name).entered();
        let (config, journal) = (self.config.subscribe(), self.journal.clone());
        let intake =
            Intake::new(&self.name, config, self.pubsub.clone(), journal, feed.clone(), &self.health);
        let mut tasks = Tasks::default();
        tasks.spawn(|stop| intake.run(stop));
        tasks.spawn(|stop| self.resyncs.clone().run(feed.clone(), stop));
        tasks
    }
}

/// The org's Pub/Sub client, with its login.
pub fn connect(name: &str, config: &config::Org, journal: &Journal) -> Result<PubSub> {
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
