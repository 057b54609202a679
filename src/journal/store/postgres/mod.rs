//! The PostgreSQL engine, through which replicas also elect their leader.
//!
//! A commit is one statement, so a frozen process leaves no transaction open. Nothing relies on a
//! session's state, so a pooler may stand in between.

mod connection;
mod lease;
mod settings;
#[cfg(test)]
pub(crate) mod tests;
mod verifier;

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio_postgres::{
    Client,
    types::{ToSql, Type},
};

pub use lease::{Election, Leader, Outcome};

use self::{
    connection::{Connection, wait},
    lease::Lease,
    settings::Settings,
};
use super::{Batch, Row, Scan, Store, Table};
use crate::event::{Fault, Result};

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub struct Postgres {
    settings: Arc<Settings>,
    reader: Connection,
    writer: Connection,
    /// How many commits this term has made. The fence holds the same number.
    commits: Mutex<i64>,
    lease: Option<Lease>,
}

impl Postgres {
    /// A view that takes no lease and cannot write, so it can be used beside a running relay.
    pub fn read_only(url: &str) -> Result<Self> {
        Ok(Self::new(Arc::new(Settings::parse(url)?), None))
    }

    fn new(settings: Arc<Settings>, lease: Option<Lease>) -> Self {
        let (reader, writer) = (Connection::new(settings.clone()), Connection::new(settings.clone()));
        Self { settings, reader, writer, commits: Mutex::new(0), lease }
    }

    /// Waits for the work, unless the lease ends first. A failure ends the lease, so that the relay
    /// starts afresh from what is stored.
    fn leased<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(lease) = &self.lease else { return wait(work) };
        lease.check()?;
        let result = wait(async {
            tokio::select! {
                result = work => result,
                fault = lease.lost() => Err(fault),
            }
        });
        result.inspect_err(|fault| lease.lose(fault.clone()))
    }
}

impl Store for Postgres {
    fn get_many(&self, table: Table, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        let statement = format!(
            "SELECT (SELECT value FROM sfrelay_{} WHERE key = wanted) \
             FROM unnest($1) WITH ORDINALITY AS keys (wanted, place) ORDER BY place",
            table.name()
        );
        let keys: Vec<&[u8]> = keys.iter().map(|key| &**key).collect();
        self.leased(self.reader.run(async |client| {
            let rows = client.query_typed(&statement, &[(&keys, Type::BYTEA_ARRAY)]).await?;
            rows.iter().map(|row| Ok(row.try_get::<_, Option<Vec<u8>>>(0)?.map(Bytes::from))).collect()
        }))
    }

    fn scan(&self, table: Table, scan: &Scan) -> Result<Vec<Row>> {
        self.leased(self.reader.run(async |client| read(client, table, scan).await))
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let lease = self.lease.as_ref().expect("only a leader commits");
        let mut commits = self.commits.lock();
        let changes = Changes::of(&batch);
        let mut parameters: Vec<Parameter> = vec![(&lease.holder, Type::TEXT), (&*commits, Type::INT8)];
        let statement = changes.statement(&mut parameters);
        self.leased(async {
            let rows =
                self.writer.run(async |client| client.query_typed(&statement, &parameters).await).await?;
            if rows.is_empty() { Err(fenced()) } else { Ok(()) }
        })?;
        *commits += 1;
        Ok(())
    }

    fn snapshot(&self, tables: &[Table], visit: &mut dyn FnMut(Table, Row) -> Result<()>) -> Result<()> {
        // Its own connection, which is never reopened: that would leave the transaction.
        let client = wait(connection::open(&self.settings))?;
        let begin = client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        wait(connection::answer(&self.settings, begin))?;
        for &table in tables {
            let mut scan = Scan::all();
            loop {
                let page = wait(connection::answer(&self.settings, read(&client, table, &scan)))?;
                let Some((last, _)) = page.last() else { break };
                scan = scan.after(last);
                page.into_iter().try_for_each(|row| visit(table, row))?;
            }
        }
        Ok(())
    }

    fn check_lease(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), Lease::check)
    }

    fn release(&self) {
        self.lease.iter().for_each(Lease::release);
    }
}

/// Makes the tables if they are missing. A role that may not create any can use those that exist.
async fn create_tables(client: &Client) -> Result<(), tokio_postgres::Error> {
    let found = client.query_typed_one("SELECT to_regclass('sfrelay_lease') IS NOT NULL", &[]).await?;
    if found.try_get(0)? {
        return Ok(());
    }
    // One string is one transaction. The lock makes replicas that start together take turns.
    let mut script = "SELECT pg_advisory_xact_lock(hashtext('sfrelay'));".to_owned();
    for name in Table::ALL.map(Table::name) {
        // Large values are compressed already.
        script += &format!(
            "CREATE TABLE IF NOT EXISTS sfrelay_{name} (key bytea PRIMARY KEY, value bytea NOT NULL);
             ALTER TABLE sfrelay_{name} ALTER value SET STORAGE EXTERNAL;"
        );
    }
    client.batch_execute(&(script + lease::TABLES)).await
}

async fn read(client: &Client, table: Table, scan: &Scan) -> Result<Vec<Row>, tokio_postgres::Error> {
    let order = if scan.reverse { "key DESC" } else { "key" };
    let statement = format!(
        "SELECT key, value FROM (
            SELECT key, value, sum(length(value)) OVER (ORDER BY {order}) - length(value) AS before
            FROM (SELECT key, value FROM sfrelay_{} WHERE key >= $1 AND ($2 IS NULL OR key < $2)
                  ORDER BY {order} LIMIT $3) AS page
         ) AS weighed WHERE before < $4 ORDER BY {order}",
        table.name()
    );
    let [rows, bytes] = [scan.max_rows, scan.max_bytes].map(|limit| i64::try_from(limit).unwrap_or(i64::MAX));
    let (start, end) = (&*scan.start, scan.end.as_deref());
    let parameters: [Parameter; 4] =
        [(&start, Type::BYTEA), (&end, Type::BYTEA), (&rows, Type::INT8), (&bytes, Type::INT8)];
    let column = |row: &tokio_postgres::Row, index| row.try_get::<usize, Vec<u8>>(index).map(Bytes::from);
    let page = client.query_typed(&statement, &parameters).await?;
    page.iter().map(|row| Ok((column(row, 0)?, column(row, 1)?))).collect()
}

/// A batch as arrays, by table.
struct Changes<'a>(BTreeMap<Table, TableChanges<'a>>);

#[derive(Default)]
struct TableChanges<'a> {
    keys: Vec<&'a [u8]>,
    values: Vec<&'a [u8]>,
    deleted: Vec<&'a [u8]>,
}

impl<'a> Changes<'a> {
    fn of(batch: &'a Batch) -> Self {
        let mut tables = BTreeMap::<_, TableChanges>::new();
        for ((table, key), value) in &batch.0 {
            let changes = tables.entry(*table).or_default();
            match value {
                Some(value) => {
                    changes.keys.push(key);
                    changes.values.push(value);
                }
                None => changes.deleted.push(key),
            }
        }
        Self(tables)
    }

    /// Every write depends on the fence, which passes only for this holder, and only if the database
    /// has all of its earlier commits. The statement returns a row if it passed.
    fn statement(&'a self, parameters: &mut Vec<Parameter<'a>>) -> String {
        let mut bind = |array: &'a Vec<&'a [u8]>| {
            parameters.push((array, Type::BYTEA_ARRAY));
            parameters.len()
        };
        let mut statement = "WITH fence AS (UPDATE sfrelay_fence SET commits = commits + 1 \
                             WHERE holder = $1 AND commits = $2 RETURNING 1)"
            .to_owned();
        let mut add = |part: String| write!(statement, ", {part}").expect("a string takes any text");
        for (table, changes) in &self.0 {
            let name = table.name();
            if !changes.keys.is_empty() {
                let (keys, values) = (bind(&changes.keys), bind(&changes.values));
                add(format!(
                    "put_{name} AS (INSERT INTO sfrelay_{name} SELECT * FROM unnest(${keys}, ${values}) \
                     WHERE EXISTS (TABLE fence) ON CONFLICT (key) DO UPDATE SET value = excluded.value)"
                ));
            }
            if !changes.deleted.is_empty() {
                let keys = bind(&changes.deleted);
                add(format!(
                    "delete_{name} AS (DELETE FROM sfrelay_{name} WHERE key = ANY (${keys}) AND EXISTS (TABLE fence))"
                ));
            }
        }
        // A server that is tuned to confirm before it syncs must still sync for us.
        statement
            + " SELECT CASE current_setting('synchronous_commit') \
               WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END FROM fence"
    }
}

fn fenced() -> Fault {
    Fault::new(
        "postgres.fenced",
        "a commit was refused: another replica has taken over, or the database has lost recent commits",
        "The leader carries on from what is stored. If the database failed over, destinations may see repeats.",
    )
}
