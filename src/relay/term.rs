//! Everything that runs while this process has the journal open.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{MissedTickBehavior, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{housekeeping, org::OrgRunner};
use crate::{
    admin::{Leader, Order},
    config::Config,
    delivery::{Context, Routes},
    destination,
    event::Result,
    health::{Health, JournalFacts, Part},
    journal::Journal,
    resync::{self, Need},
};

/// Inside Kubernetes' default grace period of 30 s.
const DRAIN_DEADLINE: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(250);

pub struct Term {
    journal: Journal,
    config: watch::Receiver<Arc<Config>>,
    health: Health,
    routes: Routes,
    orgs: BTreeMap<String, OrgRunner>,
    orders: (mpsc::Sender<Order>, mpsc::Receiver<Order>),
    _housekeeping: JoinSet<()>,
}

impl Term {
    pub async fn begin(
        journal: Journal,
        config: watch::Receiver<Arc<Config>>,
        health: &Health,
        part: &Part<JournalFacts>,
    ) -> Result<Self> {
        let mut housekeeping = JoinSet::new();
        housekeeping.spawn(housekeeping::run(journal.clone(), config.clone(), part.clone()));
        let routes = Routes::new(Context {
            journal: journal.clone(),
            health: health.clone(),
            build: destination::build,
            request_snapshot: |commit, topic, to| {
                resync::require(commit, topic, Need::Snapshot { to: Some(to.to_owned()) })
            },
        });
        let mut term = Self {
            journal,
            config,
            health: health.clone(),
            routes,
            orgs: BTreeMap::new(),
            orders: mpsc::channel(8),
            _housekeeping: housekeeping,
        };
        term.apply().await?;
        Ok(term)
    }

    pub fn leader(&self) -> Leader {
        Leader {
            journal: self.journal.clone(),
            destinations: self.routes.directory(),
            orders: self.orders.0.clone(),
        }
    }

    /// Drains when `stop` fires or the term is `outdated`. On a failure it drops every task where it stands.
    pub async fn run(mut self, stop: &CancellationToken, outdated: impl Future<Output = ()>) -> Result<()> {
        let failure = self.journal.failure();
        tokio::select! {
            fault = failure => return Err(fault),
            served = self.serve(stop, outdated) => served?,
        }
        tracing::info!("stopping");
        let (orgs, routes) = (self.orgs.into_values().map(OrgRunner::stop), self.routes);
        let drain = async { tokio::join!(join_all(orgs), routes.stop()) };
        let mut drain = std::pin::pin!(drain);
        if timeout(DRAIN_DEADLINE, &mut drain).await.is_err() {
            let status = self.health.status();
            let running: Vec<_> =
                status.parts().iter().map(|part| format!("{} {}", part.kind, part.name)).collect();
            tracing::warn!(
                still_running = running.join(", "),
                "stopped at the deadline; some events may be sent again"
            );
        }
        Ok(())
    }

    async fn serve(&mut self, stop: &CancellationToken, outdated: impl Future<Output = ()>) -> Result<()> {
        let mut outdated = std::pin::pin!(outdated);
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                           () = stop.cancelled() => return Ok(()),
                () = &mut outdated => return Ok(()),
                           Ok(()) = self.config.changed() => {
            self.apply().await?;
            tracing::info!("configuration reloaded");
            }
                           Some(order) = self.orders.1.recv() => self.obey(order).await?,
                           _ = ticks.tick() => self.tick()?,
                       }
        }
    }

    fn tick(&self) -> Result<()> {
        self.journal.check_lease()?;
        if let Some(fault) = self.routes.failure() {
            return Err(fault);
        }
        self.routes.refresh();
        Ok(())
    }

    /// Destinations come first, so that a new one has its place before any new topic's events.
    async fn apply(&mut self) -> Result<()> {
        let config = self.config.borrow_and_update().clone();
        self.journal.limit_size(config.journal.max_size);
        self.routes.apply(&config).await?;

        join_all(
            self.orgs.extract_if(.., |name, _| !config.orgs.contains_key(name)).map(|(_, org)| org.stop()),
        )
        .await;
        for name in config.orgs.keys() {
            match self.orgs.get_mut(name) {
                Some(org) => org.apply(&config).await?,
                None => self.start_org(name, &config)?,
            }
        }
        Ok(())
    }

    fn start_org(&mut self, name: &str, config: &Config) -> Result<()> {
        if config.orgs.contains_key(name) {
            self.orgs.insert(
                name.to_owned(),
                OrgRunner::start(name, config, self.journal.clone(), self.health.clone())?,
            );
        }
        Ok(())
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::ForgetDestination(name, reply) => drop(reply.send(self.routes.forget(&name).await)),
            Order::LendClient(org, reply) => {
                drop(reply.send(self.orgs.get(&org).map(|org| org.pubsub().clone())))
            }
            Order::ForgetOrg(name, reply) => {
                let was_running = self.orgs.contains_key(&name);
                join_all(self.orgs.remove(&name).map(OrgRunner::stop)).await;
                let forgotten = self.journal.forget_org(&name).await;
                let config = self.config.borrow().clone();
                self.start_org(&name, &config)?;
                reply.send(forgotten.map(|had_any| had_any || was_running)).ok();
            }
        }
        Ok(())
    }
}
