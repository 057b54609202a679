//! Builds the parts, owns every task, and shuts down with a deadline.
//!
//! The relay is crash-only. Whatever needs the journal lives in a *term*, and any failure of the journal
//! ends the term; the next one starts from what is stored, as after a kill.

mod custody;
mod election;
mod housekeeping;
mod org;
mod reload;
mod term;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

pub use custody::{JournalCustody, NoCustody};

use self::{election::Candidate, term::Term};
use crate::{
    admin::{self, Admin, Replicas, Role},
    config::{Config, Problems},
    event::{Backoff, Fault, Result},
    health::{Health, JournalFacts, State},
    journal::{Journal, store::postgres::Election},
    share, telemetry,
};

/// A term that lasts this long shows that the trouble before it is over.
const STEADY_TERM: Duration = Duration::from_secs(30);

/// Reads a configuration with every check that needs no connection.
pub fn load_config(path: &Path) -> Result<Config, Problems> {
    Config::load_and_check(path, |config, problems| {
        share::validate(config, problems);
        if let Some(Err(fault)) = config.journal.postgres.as_ref().map(|url| Election::new(url.expose())) {
            problems.add("journal.postgres", fault.to_string().trim_end_matches('.'));
        }
    })
}

pub struct Relay {
    config: Config,
    admin: TcpListener,
    telemetry: TcpListener,
    replicas: Option<TcpListener>,
}

impl Relay {
    /// Takes its ports, and does nothing else yet.
    pub async fn bind(config: Config) -> Result<Self> {
        let admin = listen("admin.listen", config.admin.listen).await?;
        let telemetry = listen("telemetry.listen", config.telemetry.listen).await?;
        let replicas = match election::address_for_replicas(&config) {
            Some(address) => Some(listen("admin.advertise", address).await?),
            None => None,
        };
        Ok(Self { config, admin, telemetry, replicas })
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.admin.local_addr().expect("it is bound")
    }

    pub fn telemetry_address(&self) -> SocketAddr {
        self.telemetry.local_addr().expect("it is bound")
    }

    /// Runs until `stop` fires, and follows changes to `file`. It fails only if it cannot start at all.
    pub async fn run(self, file: Option<PathBuf>, stop: CancellationToken) -> Result<()> {
        let (admin_address, telemetry_address) = (self.admin_address(), self.telemetry_address());
        let (role, address) =
            (watch::Sender::new(Role::Alone), election::advertised(&self.config, admin_address));
        let (health, ready) = (Health::default(), CancellationToken::new());
        let (config, leader) = (watch::Sender::new(Arc::new(self.config)), watch::Sender::new(None));
        let admin = Admin {
            config: config.subscribe(),
            health: health.clone(),
            leader: leader.subscribe(),
            history: Default::default(),
            test_events: Default::default(),
        };

        let mut tasks = JoinSet::new();
        tasks.spawn(admin.clone().keep_history());
        let replicas = Replicas::new(role.subscribe())?;
        let api = admin::router(admin, replicas.clone());
        if let Some(listener) = self.replicas {
            tasks.spawn(serve(listener, admin::for_replicas(api.clone(), replicas)));
        }
        tasks.spawn(serve(self.admin, api));
        tasks.spawn(serve(self.telemetry, telemetry::router(health.clone(), ready.clone())));
        if let Some(file) = file {
            tasks.spawn(reload::follow(file, config.clone(), &health));
        }
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(version, admin = %format_args!("http://{admin_address}"), telemetry = %format_args!("http://{telemetry_address}"), "listening");

        let engine = if config.borrow().journal.postgres.is_some() { "postgres" } else { "embedded" };
        let facts = JournalFacts { engine: engine.to_owned(), ..JournalFacts::default() };
        let part = health.journal.add(State::Connecting, facts);
        let candidate =
            Candidate { config: config.subscribe(), address, role, part: part.clone(), ready: ready.clone() };
        let mut waits = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
        loop {
            let Some(store) = candidate.store(&stop).await.transpose() else { return Ok(()) };
            let began = tokio::time::Instant::now();
            let ended = async {
                let (store, url) = store?;
                let ended = async {
                    let journal = Journal::open(store.clone()).await?;
                    let term = Term::begin(journal, config.subscribe(), &health, &part).await?;
                    leader.send_replace(Some(term.leader()));
                    candidate.has_begun();
                    term.run(&stop, candidate.database_changes(url.as_ref())).await
                };
                let ended = ended.await;
                leader.send_replace(None);
                candidate.resign(store).await;
                ended
            };
            match ended.await {
                Ok(()) if stop.is_cancelled() => return Ok(()),
                Ok(()) => part.set(State::Connecting),
                // Our own last term may still be letting go of the folder.
                Err(fault) if ready.is_cancelled() && fault.code == "journal.locked" => {}
                Err(fault) if ready.is_cancelled() || fault.code.starts_with("postgres.") => {
                    part.trouble(State::Retrying, fault)
                }
                Err(fault) => return Err(fault),
            }
            if began.elapsed() >= STEADY_TERM {
                waits.reset();
            }
            if stop.run_until_cancelled(tokio::time::sleep(waits.next_wait())).await.is_none() {
                return Ok(());
            }
        }
    }
}

async fn listen(setting: &str, address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        Fault::new(
            "relay.listen",
            format!("cannot listen on {address}: {error}"),
            format!("Stop what uses that port, or set {setting} to another."),
        )
    })
}

async fn serve(listener: TcpListener, router: axum::Router) {
    axum::serve(listener, router).await.expect("serving never ends");
}
