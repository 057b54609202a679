//! Trims history by age and by size, and says who holds the space.

use std::{sync::atomic::Ordering, time::Duration};

use bytesize::ByteSize;

use super::{
    Commit, Cursor, Journal, Shared, block,
    codec::Key,
    deliveries::log_of,
    store::{Scan, Table},
};
use crate::event::{Fault, Offset, Result, Time};

/// Shares of `max_size`, in percent.
const WARN_AT: u64 = 70;
const TRIM_AT: u64 = 95;
const TRIM_TO: u64 = 85;

/// The most that one commit trims, so that other commits never wait long.
const STEP_ROWS: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    pub max_bytes: u64,
}

impl Retention {
    fn percent(&self, percent: u64) -> u64 {
        self.max_bytes / 100 * percent
    }
}

impl Journal {
    pub fn limit_size(&self, max_bytes: u64) {
        self.shared.max_bytes.store(max_bytes, Ordering::Relaxed);
        self.shared.review_space();
    }

    /// Trims what is old, then what does not fit. `sheds` tells whose backlog may go when it is full.
    /// Returns a fault if space is short.
    pub async fn tidy(&self, retention: Retention, sheds: impl Fn(&str) -> bool) -> Result<Option<Fault>> {
        let _maintenance = self.shared.maintenance.lock().await;
        let used = || self.head().usage.total();
        // Waiting for a twentieth more makes age trims rare and large.
        let is_due = self
            .oldest_time()
            .await?
            .is_some_and(|oldest| Time::now().since(oldest) > retention.age + retention.age / 20);
        if !is_due && used() < retention.percent(WARN_AT) {
            return Ok(None);
        }

        let cursors = self.cursors().await?;
        let slowest = |holds: &dyn Fn(&str) -> bool| {
            cursors.iter().filter(|(name, _)| holds(name)).min_by_key(|(_, cursor)| cursor.through)
        };
        let limit =
            |holder: Option<&(String, Cursor)>| holder.map_or(self.head().last, |(_, cursor)| cursor.through);
        let settled = limit(slowest(&|_| true));
        if is_due {
            self.trim(&cursors, settled, Goal::Before(Time::now() - retention.age)).await?;
        }
        if used() >= retention.percent(TRIM_AT) {
            self.trim(&cursors, settled, Goal::Bytes(retention.percent(TRIM_TO))).await?;
        }
        let waited_for = slowest(&|name| !sheds(name));
        if used() >= retention.max_bytes {
            self.trim(&cursors, limit(waited_for), Goal::Bytes(retention.percent(TRIM_TO))).await?;
        }
        let holder = if self.is_full() { waited_for } else { slowest(&|_| true) };
        Ok((used() >= retention.percent(WARN_AT)).then(|| self.shortage(retention, holder)))
    }

    pub async fn oldest_time(&self) -> Result<Option<Time>> {
        let first = self.head().first;
        let row = self.blocking(move |shared| shared.block_at(first)).await?;
        row.map(|(key, _)| Ok(block::parse_key(&key)?.1)).transpose()
    }

    async fn trim(&self, cursors: &[(String, Cursor)], limit: Offset, goal: Goal) -> Result<()> {
        loop {
            let logs: Vec<_> = cursors.iter().map(|(name, _)| log_of(name)).collect();
            let commit = self.blocking(move |shared| shared.plan_trim(&logs, limit, goal)).await?;
            let is_done = commit.rows.0.is_empty();
            // Even an empty trim lets old dedupe keys expire.
            self.commit(commit).await?;
            if is_done {
                return Ok(());
            }
        }
    }

    fn shortage(&self, retention: Retention, holder: Option<&(String, Cursor)>) -> Fault {
        let head = self.head();
        let size = |bytes: i64| ByteSize(bytes.max(0).unsigned_abs());
        let backlog =
            holder.map(|(name, cursor)| (name, head.last.since(cursor.through.max(head.first.previous()))));
        let backlog = backlog.filter(|(_, behind)| *behind > 0);
        let holders = format!(
            "events hold {}{}, dedupe keys {}, dead letters {} and kept records {}",
            size(head.usage.history),
            backlog.map_or(String::new(), |(name, behind)| format!(" (`{name}` has yet to take {behind})")),
            size(head.usage.index),
            size(head.usage.dead_letters),
            size(head.usage.records),
        );
        let remedy = "Raise journal.max_size, or free what holds the space: mend, resume or forget a destination \
                      that is behind, or discard dead letters.";
        let max = ByteSize(retention.max_bytes);
        if self.is_full() {
            let message = format!("the journal has reached {max}, so intake waits: {holders}");
            Fault::new("journal.full", message, format!("{remedy} Salesforce keeps new events for 72 hours."))
        } else {
            let percent = head.usage.total() * 100 / retention.max_bytes.max(1);
            Fault::new("journal.filling", format!("the journal is at {percent}% of {max}: {holders}"), remedy)
        }
    }
}

#[derive(Clone, Copy)]
enum Goal {
    Before(Time),
    Bytes(u64),
}

impl Shared {
    /// One step of a trim: whole blocks up to `limit`, with their raw payloads and their log.
    fn plan_trim(&self, logs: &[Key], limit: Offset, goal: Goal) -> Result<Commit> {
        let head = *self.head.borrow();
        let mut commit = Commit::default();
        let mut first = head.first;
        let blocks = Scan::all().from(block::key_from(first)).before(block::key_from(limit.next()));
        for row in blocks.walk(&*self.store, Table::Events).take(STEP_ROWS) {
            let (key, packed) = row?;
            let (last, recorded) = block::parse_key(&key)?;
            let is_reached = match goal {
                Goal::Before(time) => recorded >= time,
                Goal::Bytes(bytes) => head.usage.total().saturating_add_signed(commit.growth) <= bytes,
            };
            if is_reached {
                break;
            }
            commit.delete_history(Table::Events, (key, packed));
            first = last.next();
        }
        if first > head.first {
            let raw = (Table::Raw, Scan::all().before(block::key_from(first)));
            let logs = logs.iter().map(|log| {
                (Table::Deliveries, Scan::prefix(log.clone()).before(log.clone().number(first.0)))
            });
            for (table, scan) in logs.chain([raw]) {
                for row in scan.walk(&*self.store, table) {
                    commit.delete_history(table, row?);
                }
            }
        }
        commit.first = Some(first);
        Ok(commit)
    }
}

impl Commit {
    pub(super) fn delete_history(&mut self, table: Table, (key, value): super::store::Row) {
        self.growth -= value.len() as i64;
        self.rows.delete(table, key);
    }
}
