//! Keeps the journal within its limits, and reports on it.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    config::{Config, WhenFull},
    health::{JournalFacts, Part, State},
    journal::{Journal, Retention},
};

const EVERY: Duration = Duration::from_secs(1);
const WHILE_FULL_EVERY: Duration = Duration::from_millis(200);

pub async fn run(journal: Journal, config: watch::Receiver<Arc<Config>>, part: Part<JournalFacts>) {
    loop {
        let config = config.borrow().clone();
        let retention = Retention { age: config.journal.retention, max_bytes: config.journal.max_size };
        let sheds = |name: &str| {
            config.destinations.get(name).is_none_or(|destination| destination.when_full == WhenFull::Shed)
        };
        match journal.tidy(retention, sheds).await {
            Ok(Some(shortage)) if journal.is_full() => part.trouble(State::Blocked, shortage),
            Ok(shortage) => part.report(State::Ok, shortage.or_else(|| journal.store().rolled_back())),
            Err(fault) => part.trouble(State::Retrying, fault),
        }
        let head = journal.head();
        part.update(|facts| {
            *facts = JournalFacts {
                created: Some(head.created),
                head: head.last,
                events: head.last.since(head.first.previous()),
                bytes: head.usage.total(),
                max_bytes: retention.max_bytes,
                ..std::mem::take(facts)
            };
        });
        tokio::time::sleep(if journal.is_full() { WHILE_FULL_EVERY } else { EVERY }).await;
    }
}
