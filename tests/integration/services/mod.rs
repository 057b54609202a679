//! Tests that need Kafka, LocalStack or PostgreSQL. `scripts/test-services` runs them.

mod eventbridge;
mod faults;
mod kafka;
mod postgres;

/// Tells `KAFKA` or `POSTGRES` to `stop`, `start`, `restart` or `kill`, and waits until it has.
pub fn control(service: &str, action: &str) {
    let program =
        std::env::var(format!("SFRELAY_TEST_{service}_CONTROL")).expect("scripts/test-services sets it");
    assert!(std::process::Command::new(program).arg(action).status().unwrap().success());
}
