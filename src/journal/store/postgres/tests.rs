//! What is particular to this engine. The journal's own suite runs on it too.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::journal::store::Embedded;

/// A schema of its own on the test server.
pub struct Schema {
    pub url: String,
    name: String,
}

impl Schema {
    pub fn new() -> Self {
        let server = std::env::var("SFRELAY_TEST_POSTGRES").expect("scripts/test-services sets it");
        let name = format!("journal_{:x}", rand::random::<u64>());
        let mark = if server.contains('?') { '&' } else { '?' };
        let schema = Self { url: format!("{server}{mark}options=-csearch_path%3D{name}"), name };
        schema.session(&format!("CREATE SCHEMA {0}; GRANT ALL ON SCHEMA {0} TO PUBLIC", schema.name));
        schema
    }

    /// Waits until the lease is free.
    pub fn lead(&self) -> Postgres {
        let (election, start) = (Election::new(&self.url).unwrap(), Instant::now());
        loop {
            if let Outcome::Won(store) = election.stand(&Leader::candidate("")).unwrap() {
                return *store;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "the lease never came free");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn session(&self, script: &str) -> Client {
        let client = wait(connection::open(&Settings::parse(&self.url).unwrap())).unwrap();
        wait(client.batch_execute(script)).unwrap();
        client
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.session(&format!("DROP SCHEMA {} CASCADE", self.name));
        }
    }
}

fn put(store: &dyn Store, value: &'static str) -> Result<()> {
    let mut batch = Batch::default();
    batch.put(Table::State, "key", value);
    store.commit(batch)
}

fn rows(store: &dyn Store) -> Vec<(Table, Row)> {
    let mut rows = Vec::new();
    let mut collect = |table, row| {
        rows.push((table, row));
        Ok(())
    };
    store.snapshot(&Table::ALL, &mut collect).unwrap();
    rows
}

#[test]
#[ignore = "needs PostgreSQL"]
fn both_engines_answer_alike() {
    let (schema, folder) = (Schema::new(), tempfile::tempdir().unwrap());
    let (postgres, embedded) = (schema.lead(), Embedded::open(folder.path()).unwrap());
    let mut random = StdRng::seed_from_u64(3);
    let bytes = |random: &mut StdRng, least| -> Bytes {
        (0..random.random_range(least..4)).map(|_| [0, 1, 127, 128, 255][random.random_range(0..5)]).collect()
    };
    for _ in 0..200 {
        let table = Table::ALL[random.random_range(0..3)];
        let mut batch = Batch::default();
        for _ in 0..random.random_range(0..12) {
            let value = random.random_bool(0.7).then(|| bytes(&mut random, 0));
            batch.0.insert((Table::ALL[random.random_range(0..3)], bytes(&mut random, 1)), value);
        }
        embedded.commit(Batch(batch.0.clone())).unwrap();
        postgres.commit(batch).unwrap();

        let keys: Vec<_> = (0..5).map(|_| bytes(&mut random, 1)).collect();
        assert_eq!(postgres.get_many(table, &keys), embedded.get_many(table, &keys));
        let start = bytes(&mut random, 0);
        let scan = Scan {
            end: Some(bytes(&mut random, 1)).filter(|end| *end > start),
            start,
            reverse: random.random(),
            max_rows: [1, 5, usize::MAX][random.random_range(0..3)],
            max_bytes: [1, 7, usize::MAX][random.random_range(0..3)],
        };
        assert_eq!(postgres.scan(table, &scan), embedded.scan(table, &scan), "{scan:?}");
    }
    assert_eq!(rows(&postgres), rows(&embedded));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_many_replicas_that_start_together_one_leads() {
    let schema = Schema::new();
    let stand = || Election::new(&schema.url).unwrap().stand(&Leader::candidate("")).unwrap();
    let outcomes =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(stand)).map(|thread| thread.join().unwrap()));
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Won(_))).count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_trusts_a_lost_lease_is_fenced() {
    let schema = Schema::new();
    let old = schema.lead();
    schema.session("INSERT INTO sfrelay_state VALUES ('kept', ''); UPDATE sfrelay_lease SET expires = now(), holder = ''");
    let new = schema.lead();
    let before = rows(&new);
    // As if it had been frozen just after it looked at its lease.
    let mut parameters: Vec<Parameter> =
        vec![(&old.lease.as_ref().unwrap().holder, Type::TEXT), (&0_i64, Type::INT8)];
    let mut batch = Batch::default();
    batch.put(Table::Raw, "stale", "stale");
    batch.delete(Table::State, "kept");
    let changes = Changes::of(&batch);
    let statement = changes.statement(&mut parameters);
    assert!(wait(schema.session("").query_typed(&statement, &parameters)).unwrap().is_empty());

    put(&old, "stale").unwrap_err();
    old.check_lease().unwrap_err();
    old.release();
    assert_eq!(rows(&new), before);
    put(&new, "fresh").unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_lost_a_commit_takes_no_more_from_that_term() {
    let schema = Schema::new();
    let store = schema.lead();
    put(&store, "first").unwrap();
    schema.session("UPDATE sfrelay_fence SET commits = commits - 1");
    assert_eq!(put(&store, "second").unwrap_err().code, "postgres.fenced");
    assert_eq!(store.check_lease().unwrap_err().code, "postgres.fenced");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_stuck_inside_a_commit_does_not_hold_up_the_takeover() {
    let schema = Schema::new();
    drop(schema.lead());
    let stuck = schema.session("BEGIN; UPDATE sfrelay_fence SET commits = commits + 1");
    put(&schema.lead(), "fresh").unwrap();
    wait(stuck.batch_execute("COMMIT")).unwrap_err();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_first_host_that_hangs_does_not_keep_a_replica_from_leading_on_the_second() {
    let (mut schema, mute) = (Schema::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    schema.url = schema.url.replacen('@', &format!("@{},", mute.local_addr().unwrap()), 1);
    let store = schema.lead();
    put(&store, "value").unwrap();
    let (watcher, start) = (schema.session(""), Instant::now());
    let expiry = || -> String {
        wait(watcher.query_typed_one("SELECT expires::text FROM sfrelay_lease", &[])).unwrap().get(0)
    };
    let first = expiry();
    while expiry() == first {
        assert!(start.elapsed() < Duration::from_secs(60), "the lease was never renewed");
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(store.get(Table::State, &"key".into()).unwrap().unwrap(), "value");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn secured_connections_check_what_their_mode_says() {
    let (schema, certs) = (Schema::new(), std::env::var("SFRELAY_TEST_CERTS").unwrap());
    drop(schema.lead());
    schema.session(&format!("GRANT SELECT ON ALL TABLES IN SCHEMA {} TO PUBLIC", schema.name));
    let (ca, other) = (format!("sslrootcert={certs}/ca.pem"), format!("sslrootcert={certs}/other-ca.pem"));
    let password = "user=secured&password=secret";
    for (host, parameters, expected) in [
        ("127.0.0.1", format!("{password}&{ca}"), ""),
        ("localhost", format!("{password}&{ca}&sslmode=verify-full&channel_binding=require"), ""),
        ("127.0.0.1", format!("{password}&sslmode=require"), ""),
        ("127.0.0.1", format!("user=client&{ca}&sslcert={certs}/client.pem&sslkey={certs}/client.key"), ""),
        ("db.example", format!("{password}&{ca}&sslmode=verify-ca"), ""),
        ("db.example", format!("{password}&{ca}"), "postgres.tls"),
        ("db.example", password.to_owned(), "postgres.tls"),
        ("127.0.0.1", format!("{password}&{other}"), "postgres.tls"),
        ("127.0.0.1", format!("{password}&{other}&sslmode=require"), "postgres.tls"),
        ("127.0.0.1", format!("{password}&sslmode=disable"), "postgres.refused"),
        ("127.0.0.1", format!("user=client&{ca}"), "postgres.refused"),
        ("127.0.0.1", format!("user=secured&{ca}"), "postgres.refused"),
        ("127.0.0.1", format!("user=secured&password=hunter2&{ca}"), "postgres.refused"),
    ] {
        // With `hostaddr`, the host is only a name to verify.
        let url = format!("{}&hostaddr=127.0.0.1&{parameters}", schema.url.replace("127.0.0.1", host));
        let fault = Postgres::read_only(&url).unwrap().scan(Table::State, &Scan::all()).err();
        assert_eq!(fault.as_ref().map_or("", |fault| &fault.code), expected, "{url}: {fault:?}");
        assert!(!format!("{fault:?}").contains("hunter2"));
    }
}
