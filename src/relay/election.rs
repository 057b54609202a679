//! Gets the store for a term: at once if it is embedded, and on PostgreSQL by standing by until the lease is free.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    admin::Role,
    config::{Admin, AdminAccess, Config, Secret},
    event::Result,
    health::{JournalFacts, Part, State},
    journal::{
        run_blocking,
        store::{
            Embedded, Store,
            postgres::{Election, Leader, Outcome},
        },
    },
};

const STANDBY_EVERY: Duration = Duration::from_millis(250);
const RETRY_EVERY: Duration = Duration::from_secs(1);

/// Where other replicas reach this one's admin API, which listens on `bound`.
pub fn advertised(config: &Config, bound: SocketAddr) -> String {
    let listening = || AdminAccess::from(&Admin { listen: bound, ..config.admin.clone() }).url;
    config.admin.advertise.clone().unwrap_or_else(listening).into()
}

/// An admin API on loopback needs a second listener for the other replicas, at the IP address that it advertises.
pub fn address_for_replicas(config: &Config) -> Option<SocketAddr> {
    let url = config.admin.advertise.as_ref().filter(|url| url.scheme() == "http")?;
    let address: SocketAddr = format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()?;
    let is_needed = config.journal.postgres.is_some() && config.admin.listen.ip().is_loopback();
    (is_needed && !address.ip().is_loopback()).then_some(address)
}

pub struct Candidate {
    pub config: watch::Receiver<Arc<Config>>,
    pub address: String,
    pub role: watch::Sender<Role>,
    pub part: Part<JournalFacts>,
    pub ready: CancellationToken,
}

impl Candidate {
    /// The store, with the database's URL if it is in one. `None` if `stop` fires while it stands by.
    pub async fn store(&self, stop: &CancellationToken) -> Result<Option<(Arc<dyn Store>, Option<Secret>)>> {
        loop {
            let settings = self.config.borrow().journal.clone();
            let Some(url) = &settings.postgres else {
                // Not given up at a stop, or it would go on making files after the relay has ended.
                let store = run_blocking(move || Embedded::open(&settings.path)).await?;
                return Ok(Some((Arc::new(store), None)));
            };
            let outcome = tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(None),
                outcome = self.stand_by(url) => outcome,
                () = self.database_changes(Some(url)) => continue,
            };
            match outcome {
                Ok(store) => return Ok(Some((store, settings.postgres))),
                Err(fault) => {
                    self.take(Role::Alone);
                    let passes = matches!(&*fault.code, "postgres.unreachable" | "postgres.failed");
                    self.part.trouble(if passes { State::Retrying } else { State::Blocked }, fault);
                    stop.run_until_cancelled(tokio::time::sleep(RETRY_EVERY)).await;
                }
            }
        }
    }

    /// Ends when the configuration names another URL, as after a rotated password.
    pub async fn database_changes(&self, url: Option<&Secret>) {
        let mut config = self.config.clone();
        config
            .wait_for(|config| config.journal.postgres.as_ref() != url)
            .await
            .expect("the relay holds the sender");
    }

    /// Called when a term is up and running.
    pub fn has_begun(&self) {
        self.part.update(|facts| (facts.leading, facts.terms) = (true, facts.terms + 1));
        self.ready.cancel();
    }

    /// Called when nothing runs on the store any more.
    pub async fn resign(&self, store: Arc<dyn Store>) {
        self.take(Role::Alone);
        self.part.update(|facts| facts.leading = false);
        run_blocking(move || store.release()).await;
    }

    async fn stand_by(&self, url: &Secret) -> Result<Arc<dyn Store>> {
        let (election, own) = (Arc::new(Election::new(url.expose())?), Leader::candidate(&self.address));
        loop {
            let (election, candidate) = (election.clone(), own.clone());
            match run_blocking(move || election.stand(&candidate)).await? {
                Outcome::Won(store) => {
                    self.take(Role::Leading(own));
                    return Ok(Arc::new(*store));
                }
                Outcome::Lost(leader) => {
                    self.take(leader.map_or(Role::Alone, Role::Standby));
                    self.part.set(State::Standby);
                    self.ready.cancel();
                }
            }
            tokio::time::sleep(STANDBY_EVERY).await;
        }
    }

    fn take(&self, role: Role) {
        if *self.role.borrow() == role {
            return;
        }
        match &role {
            Role::Alone => {}
            Role::Leading(_) => tracing::info!("this replica leads"),
            Role::Standby(leader) => tracing::info!(leader = leader.name, "this replica stands by"),
        }
        self.part.update(|facts| {
            facts.leader = match &role {
                Role::Alone => None,
                Role::Leading(leader) | Role::Standby(leader) => Some(leader.name.clone()),
            }
        });
        self.role.send_replace(role);
    }
}
