//! The plan of faults, with a broker and a database to restart.

use crate::faults::{Setup, run};

#[test]
#[ignore = "needs Kafka"]
fn restarts_with_kafka() {
    run(Setup { postgres: false, kafka: true, trims: false }, 3);
}

#[test]
#[ignore = "needs Kafka and PostgreSQL"]
fn restarts_on_postgres_with_kafka() {
    run(Setup { postgres: true, kafka: true, trims: false }, 4);
}
