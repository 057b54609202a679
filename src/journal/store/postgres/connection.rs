//! Connections to the database, and what their failures mean.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::{FutureExt, future::select_ok};
use tokio::{
    runtime::{Builder, Runtime},
    sync::Mutex,
    time::{sleep, timeout},
};
use tokio_postgres::{Client, Error, error::SqlState};

use super::settings::Settings;
use crate::event::{Fault, Result, causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long each host has to itself. Waiting out one that is gone would take as long as a lease lasts.
const HEAD_START: Duration = Duration::from_millis(250);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Drives the sockets and renews the lease, however busy the relay's own threads are.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
    runtime.expect("the system can start a thread")
});

/// Blocks this thread on work with the database. Unlike tokio's own `block_on`, any thread may call it,
/// which a lease needs when it is dropped.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    let _context = RUNTIME.enter();
    futures::executor::block_on(tokio::task::unconstrained(work))
}

/// Opens when first used, and again after the server has closed it. A request is never sent twice.
pub struct Connection {
    settings: Arc<Settings>,
    client: Mutex<Option<Arc<Client>>>,
}

impl Connection {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, client: Mutex::default() }
    }

    pub async fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T, Error>) -> Result<T> {
        self.run_within(ANSWER_TIMEOUT, work).await
    }

    pub async fn run_within<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T> {
        let client = self.client().await?;
        let result = within(limit, &self.settings, work(&client)).await;
        if result.is_err() {
            *self.client.lock().await = None;
        }
        result
    }

    pub async fn client(&self) -> Result<Arc<Client>> {
        let mut slot = self.client.lock().await;
        match &*slot {
            Some(client) if !client.is_closed() => Ok(client.clone()),
            _ => Ok(slot.insert(Arc::new(open(&self.settings).await?)).clone()),
        }
    }
}

pub async fn open(settings: &Settings) -> Result<Client> {
    let attempts = settings.servers.iter().zip(0..).map(|(server, place)| {
        sleep(HEAD_START * place).then(|()| server.connect(settings.tls.clone())).boxed()
    });
    let ((client, socket), _) = within(CONNECT_TIMEOUT, settings, select_ok(attempts)).await?;
    // Its failure reaches whoever uses the client next.
    RUNTIME.spawn(socket);
    Ok(client)
}

pub async fn answer<T>(settings: &Settings, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
    within(ANSWER_TIMEOUT, settings, request).await
}

pub async fn within<T>(
    limit: Duration,
    settings: &Settings,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T> {
    let silence = |_| unreachable(settings, &format!("no answer in {} s", limit.as_secs()));
    timeout(limit, request).await.map_err(silence)?.map_err(|error| fault(settings, &error))
}

fn unreachable(settings: &Settings, cause: &str) -> Fault {
    Fault::new(
        "postgres.unreachable",
        format!("cannot reach PostgreSQL at {}: {cause}", settings.place),
        "Check the database and the network. The relay waits, and Salesforce keeps new events for 72 hours.",
    )
}

fn fault(settings: &Settings, error: &Error) -> Fault {
    let place = &settings.place;
    let Some(answer) = error.as_db_error() else {
        let cause = causes(error);
        return if cause.contains("TLS") {
            Fault::new(
                "postgres.tls",
                format!("cannot secure the connection to PostgreSQL at {place}: {cause}"),
                "Name the server's CA with sslrootcert=FILE in journal.postgres, and use a host that its \
                 certificate names. For a server without TLS, add sslmode=disable.",
            )
        } else if cause.contains("password") {
            refused(place, &cause)
        } else {
            unreachable(settings, &cause)
        };
    };
    // Not its detail, which can quote a row.
    let (cause, code) = (answer.message(), answer.code());
    match &code.code()[..2] {
        "08" | "57" => unreachable(settings, cause),
        "28" | "3D" | "3F" => refused(place, cause),
        _ if *code == SqlState::INSUFFICIENT_PRIVILEGE => refused(place, cause),
        _ if *code == SqlState::UNDEFINED_TABLE => Fault::new(
            "postgres.no_journal",
            format!("PostgreSQL at {place} holds no journal: {cause}"),
            "Check the database's name in journal.postgres. A relay makes the tables when it first starts.",
        ),
        _ => Fault::new(
            "postgres.failed",
            format!("PostgreSQL at {place} failed a request: {cause}"),
            "Check that it is the primary and has free space and connections. The relay keeps trying.",
        ),
    }
}

fn refused(place: &str, cause: &str) -> Fault {
    Fault::new(
        "postgres.refused",
        format!("PostgreSQL at {place} refused the relay: {cause}"),
        "Check the user, password and database in journal.postgres. The user must be able to create tables there.",
    )
}
