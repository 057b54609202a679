//! Leader election. The database's clock says when a lease has run out, and its holder stops sooner by
//! its own. Safety needs neither clock: taking the lease moves the fence that every commit must pass.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio_postgres::{Client, types::Type};
use tokio_util::sync::CancellationToken;

use super::{
    Parameter, Postgres,
    connection::{Connection, RUNTIME, wait, within},
    create_tables,
    settings::Settings,
};
use crate::event::{Fault, Result};

const LENGTH: Duration = Duration::from_secs(7);
/// How much of that the holder counts on.
const TRUSTED: Duration = Duration::from_secs(6);
const RENEWAL: Duration = Duration::from_secs(1);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// One row each. They are apart so that a renewal never waits for a large commit.
pub const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS sfrelay_fence AS SELECT ''::text AS holder, 0::bigint AS commits;
    CREATE TABLE IF NOT EXISTS sfrelay_lease AS
        SELECT ''::text AS holder, ''::text AS name, ''::text AS address, now() AS expires;
    ALTER TABLE sfrelay_fence REPLICA IDENTITY FULL;
    ALTER TABLE sfrelay_lease REPLICA IDENTITY FULL;";

/// Ends a session that is stuck while it holds the fence's row.
const EVICT: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity, sfrelay_fence AS fence, sfrelay_lease AS lease
    WHERE backend_xid = fence.xmax AND usename = current_user
      AND lease.expires <= now() AND xact_start < now() - interval '2 seconds'";

const TAKE: &str = "
    WITH idle AS (SELECT FROM sfrelay_fence FOR UPDATE SKIP LOCKED),
         taken AS (UPDATE sfrelay_lease SET holder = $1, name = $2, address = $3, expires = now() + $4 * interval '1 second'
                   WHERE expires <= now() AND EXISTS (TABLE idle) RETURNING holder)
    UPDATE sfrelay_fence SET holder = taken.holder, commits = 0 FROM taken";

const EXTEND: &str = "UPDATE sfrelay_lease SET expires = now() + $2 * interval '1 second' WHERE holder = $1";

/// A replica that leads, or would.
#[derive(Debug, Clone, PartialEq)]
pub struct Leader {
    /// For people: its host and process.
    pub name: String,
    /// Where its admin API answers.
    pub address: String,
    /// Random, and new for each term. Only those who can read the database know it.
    pub holder: String,
}

impl Leader {
    pub fn candidate(address: &str) -> Self {
        let host = std::env::var("HOSTNAME").map(|host| format!(" on {host}")).unwrap_or_default();
        let name = format!("process {}{host}", std::process::id());
        Self { name, address: address.to_owned(), holder: hex::encode(rand::random::<[u8; 24]>()) }
    }
}

pub enum Outcome {
    Won(Box<Postgres>),
    /// `None` while the lease is changing hands.
    Lost(Option<Leader>),
}

/// One replica's part in the election.
pub struct Election {
    settings: Arc<Settings>,
    connection: Connection,
}

impl Election {
    pub fn new(url: &str) -> Result<Self> {
        let settings = Arc::new(Settings::parse(url)?);
        Ok(Self { connection: Connection::new(settings.clone()), settings })
    }

    /// Who holds the lease. It makes the tables if they are missing, and it blocks.
    pub fn leader(&self) -> Result<Option<Leader>> {
        self.ask(async |client| leader(client).await)
    }

    /// Takes the lease if it is free. It blocks.
    pub fn stand(&self, candidate: &Leader) -> Result<Outcome> {
        if let leader @ Some(_) = self.leader()? {
            return Ok(Outcome::Lost(leader));
        }
        let asked = Instant::now();
        if !self.ask(async |client| take(client, candidate).await)? {
            return Ok(Outcome::Lost(None));
        }
        let lease = Lease::keep(self.settings.clone(), candidate.holder.clone(), asked);
        Ok(Outcome::Won(Box::new(Postgres::new(self.settings.clone(), Some(lease)))))
    }

    /// A later answer would be of no use, and a standby must not look well while the database hangs.
    fn ask<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>) -> Result<T> {
        wait(self.connection.run_within(TRUSTED, work))
    }
}

async fn leader(client: &Client) -> Result<Option<Leader>, tokio_postgres::Error> {
    create_tables(client).await?;
    let statement = "SELECT name, address, holder FROM sfrelay_lease WHERE expires > now()";
    let Some(row) = client.query_typed_opt(statement, &[]).await? else { return Ok(None) };
    Ok(Some(Leader { name: row.try_get(0)?, address: row.try_get(1)?, holder: row.try_get(2)? }))
}

async fn take(client: &Client, candidate: &Leader) -> Result<bool, tokio_postgres::Error> {
    client.execute_typed(EVICT, &[]).await?;
    let parameters: [Parameter; 4] = [
        (&candidate.holder, Type::TEXT),
        (&candidate.name, Type::TEXT),
        (&candidate.address, Type::TEXT),
        (&LENGTH.as_secs_f64(), Type::FLOAT8),
    ];
    Ok(client.execute_typed(TAKE, &parameters).await? == 1)
}

/// The lease in its holder's hands. It is renewed until it is lost, released or dropped.
pub struct Lease {
    pub holder: String,
    term: Arc<Term>,
}

struct Term {
    settings: Arc<Settings>,
    connection: Connection,
    /// Until when it is trusted, or why it no longer is. It never comes back.
    standing: Mutex<Result<Instant>>,
    ended: CancellationToken,
    is_released: Mutex<bool>,
}

impl Lease {
    fn keep(settings: Arc<Settings>, holder: String, asked: Instant) -> Self {
        let term = Arc::new(Term {
            connection: Connection::new(settings.clone()),
            settings,
            standing: Mutex::new(Ok(asked + TRUSTED)),
            ended: CancellationToken::new(),
            is_released: Mutex::new(false),
        });
        let lease = Self { holder: holder.clone(), term: term.clone() };
        RUNTIME.spawn(async move { term.ended.run_until_cancelled(term.renew(&holder)).await });
        lease
    }

    pub fn check(&self) -> Result<()> {
        self.term.deadline().map(drop)
    }

    pub async fn lost(&self) -> Fault {
        loop {
            match self.term.deadline() {
                Ok(deadline) => {
                    self.term.ended.run_until_cancelled(tokio::time::sleep_until(deadline.into())).await
                }
                Err(fault) => return fault,
            };
        }
    }

    pub fn lose(&self, fault: Fault) {
        self.term.end(fault);
    }

    /// Lets a standby take over at once. If the database does not hear of it, the lease runs out.
    pub fn release(&self) {
        self.lose(lease_lost("this replica has given up the lease"));
        if !std::mem::replace(&mut *self.term.is_released.lock(), true) {
            let release = self.term.extend(&self.holder, Duration::ZERO);
            wait(async { tokio::time::timeout(RELEASE_TIMEOUT, release).await.ok() });
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

impl Term {
    fn deadline(&self) -> Result<Instant> {
        let deadline = self.standing.lock().clone()?;
        if Instant::now() < deadline {
            return Ok(deadline);
        }
        let fault =
            lease_lost("this replica was paused, or cut off from the database, for longer than its lease");
        self.end(fault.clone());
        Err(fault)
    }

    fn end(&self, fault: Fault) {
        let mut standing = self.standing.lock();
        if standing.is_ok() {
            *standing = Err(fault);
        }
        self.ended.cancel();
    }

    async fn renew(&self, holder: &str) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let asked = Instant::now();
            let renewal = self.extend(holder, LENGTH).await;
            if self.deadline().is_err() {
                return;
            }
            match renewal {
                Ok(true) => self.standing.lock().iter_mut().for_each(|deadline| *deadline = asked + TRUSTED),
                Ok(false) => return self.end(lease_lost("another replica has taken the lease")),
                Err(fault) => return self.end(fault),
            }
        }
    }

    /// Makes the lease end `length` from now, and tells whether it was still this holder's.
    async fn extend(&self, holder: &str, length: Duration) -> Result<bool> {
        let client = self.connection.client().await?;
        let parameters: [Parameter; 2] = [(&holder, Type::TEXT), (&length.as_secs_f64(), Type::FLOAT8)];
        Ok(within(TRUSTED, &self.settings, client.execute_typed(EXTEND, &parameters)).await? == 1)
    }
}

fn lease_lost(cause: &str) -> Fault {
    Fault::new(
        "postgres.lease_lost",
        cause,
        "It stands by, and the next leader carries on. If this repeats, look for CPU throttling or a slow database.",
    )
}
