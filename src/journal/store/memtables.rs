//! Decides when fjall flushes, which bounds its memory.
//!
//! Left to itself, fjall lets a memtable grow for as long as its one thread compacts, and queues a request
//! to flush at every commit meanwhile. If those fill the queue, that thread waits on itself for good.

use std::{thread, time::Duration};

use fjall::{AbstractTree, Database, Keyspace, PersistMode};

/// For fjall's own setting, so that it never asks.
pub const NEVER_FULL: u64 = 1 << 40;
/// Above all tables' sizes together.
const MAX_UNFLUSHED_BYTES: u64 = 48 << 20;
/// At four, fjall would hold a commit even after its thread has died.
const MAX_SEALED: usize = 2;
/// At 30, fjall would hold a commit until it has compacted, which it does only after a flush.
const MAX_UNMERGED_FILES: usize = 20;

/// The tables, each with the size at which its memtable is flushed.
pub struct Memtables(pub Vec<(Keyspace, u64)>);

impl Memtables {
    /// Has the full ones flushed, and waits while too much is not.
    pub fn make_room(&self, database: &Database) -> fjall::Result<()> {
        loop {
            for (table, size) in &self.0 {
                if table.tree.l0_run_count() >= MAX_UNMERGED_FILES {
                    table.major_compact()?;
                }
                if table.tree.active_memtable().size() > *size && table.sealed_memtable_count() < MAX_SEALED {
                    table.rotate_memtable()?;
                }
            }
            let is_flushing = || self.0.iter().any(|(table, _)| table.sealed_memtable_count() > 0);
            if database.write_buffer_size() <= MAX_UNFLUSHED_BYTES || !is_flushing() {
                return Ok(());
            }
            // It fails once the thread has died, as on a full disk.
            database.persist(PersistMode::Buffer)?;
            thread::sleep(Duration::from_millis(2));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fjall::{KeyspaceCreateOptions, compaction::Leveled};

    use super::*;

    #[test]
    fn a_writer_waits_for_flushes_and_is_not_held_when_compaction_falls_behind() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::builder(folder.path()).worker_threads(1).open().unwrap();
        let too_late = Arc::new(Leveled::default().with_l0_threshold(200));
        let options = KeyspaceCreateOptions::default().max_memtable_size(NEVER_FULL);
        let table = database.keyspace("table", || options.compaction_strategy(too_late)).unwrap();
        let (memtables, value) = (Memtables(vec![(table.clone(), 0)]), vec![7; 1 << 20]);
        let write = |number: u8, value: &[u8]| {
            memtables.make_room(&database).unwrap();
            assert!(database.write_buffer_size() <= MAX_UNFLUSHED_BYTES);
            assert!(table.tree.l0_run_count() < 30);
            table.insert([number % 50], value).unwrap();
            table.insert([u8::MAX], []).unwrap();
        };
        (0..100).for_each(|number| write(number, &value));
        for number in 0..40 {
            write(number, &[]);
            table.rotate_memtable_and_wait().unwrap();
        }
        assert_eq!(table.len().unwrap(), 51);
    }
}
