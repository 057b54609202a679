//! The admin API. The command line, the console and the partner portal are all its clients.

mod access;
pub mod api;
mod backup;
mod client;
mod console;
mod history;
mod names;
mod operation;
mod portal;
mod replicas;

use std::sync::Arc;

use axum::{Router, middleware};
use tokio::sync::{mpsc, oneshot, watch};

pub use backup::PATH as BACKUP_PATH;
pub use client::Client;
pub use operation::{Operation, is_misuse};
pub use replicas::{Replicas, Role};

use crate::{
    config::Config, delivery::Directory, event::Result, health::Health, journal::Journal, salesforce::PubSub,
};

/// What the API reaches the relay through.
#[derive(Clone)]
pub struct Admin {
    pub config: watch::Receiver<Arc<Config>>,
    pub health: Health,
    /// `None` while this process does not have the journal open.
    pub leader: watch::Receiver<Option<Leader>>,
    pub history: history::History,
    pub test_events: portal::TestEvents,
}

/// The parts that exist only while the journal is open.
#[derive(Clone)]
pub struct Leader {
    pub journal: Journal,
    pub destinations: Directory,
    pub orders: mpsc::Sender<Order>,
}

/// Work that only the owner of the tasks can do.
pub enum Order {
    /// Answers whether there was anything to forget.
    ForgetDestination(String, oneshot::Sender<Result<bool>>),
    ForgetOrg(String, oneshot::Sender<Result<bool>>),
    /// Answers with an org's client, which shares its login.
    LendClient(String, oneshot::Sender<Option<PubSub>>),
}

pub fn router(admin: Admin, replicas: Replicas) -> Router {
    api::operations()
        .router
        .layer(middleware::from_fn_with_state(replicas, replicas::forward))
        .layer(middleware::from_fn_with_state(admin.clone(), access::guard))
        .with_state(admin)
        .merge(console::router())
}

/// The same API, for other replicas alone.
pub fn for_replicas(api: Router, replicas: Replicas) -> Router {
    api.layer(middleware::from_fn_with_state(replicas, replicas::admit_replicas))
}
