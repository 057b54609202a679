//! The embedded engine: fjall, in a folder that one process locks.

use std::{
    fs,
    io::ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use fjall::{
    CompressionType, Database, Guard, Keyspace, KeyspaceCreateOptions, KvSeparationOptions, PersistMode,
    Readable,
    compaction::Leveled,
    config::{CompressionPolicy, PartitioningPolicy, PinningPolicy},
};
use parking_lot::Mutex;

use super::{
    Batch, Row, Scan, Store, Table,
    memtables::{Memtables, NEVER_FULL},
    tally::{self, STAMP, Tally},
};
use crate::{
    event::{Fault, Result, causes},
    journal::codec::damaged,
};

const MIB: u64 = 1 << 20;

pub struct Embedded {
    path: PathBuf,
    database: Database,
    tables: Vec<Keyspace>,
    memtables: Memtables,
    tally: Mutex<Tally>,
    rolled_back: Option<Fault>,
}

impl Embedded {
    /// Refuses a journal that has lost more than its last commits.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| fault(path, &error);
        if let Some(file) = tally::missing_file(path).map_err(|error| failed(error.into()))? {
            let mut fault = damaged(format_args!("{file} is missing"));
            if file.ends_with("lock") {
                fault.remedy =
                    "Make sure that no relay runs on the folder, and create the file, empty.".into();
            }
            return Err(fault);
        }
        let store = Self::try_open(path).map_err(failed)?;
        let tally = store.tally.lock();
        if let Some(table) = tally.stray_table(&store.tables).map_err(failed)? {
            let (path, table) = (path.display(), table.name());
            return Err(damaged(format_args!(
                "in {path}, the table `{table}` is out of step with the others"
            )));
        }
        if tally.commits() == 0 && tally.lost_commits() > 0 {
            return Err(damaged(format_args!("none of the commits in {} can be read", path.display())));
        }
        drop(tally);
        Ok(store)
    }

    pub fn exists(path: &Path) -> bool {
        tally::exists(path)
    }

    fn try_open(path: &Path) -> fjall::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let database = Database::builder(path)
            .cache_size(2 * MIB)
            // A second one spins for as long as the first compacts.
            .worker_threads(1)
            // The log is replayed at every start, so a short one starts sooner.
            .max_journaling_size(64 * MIB)
            .journal_compression(CompressionType::None)
            .open()?;
        let tables = Table::ALL.iter().map(|&table| database.keyspace(table.name(), || options(table)));
        let tables: Vec<_> = tables.collect::<Result<_, _>>()?;

        let tally = Tally::load(path, &database)?;
        let sizes = tables.iter().cloned().zip(Table::ALL.map(memtable_size));
        let memtables = Memtables(sizes.chain([(tally.table().clone(), MIB / 4)]).collect());
        let missing = tally.lost_commits();
        let rolled_back = (missing > 0).then(|| {
            Fault::new(
                "journal.rolled_back",
                format!(
                    "the last {missing} commits of the journal in {} were unreadable and are gone",
                    path.display()
                ),
                "The relay fetches what they held from Salesforce again, and destinations may see repeats. \
                 Check the volume, and restart the relay to clear this.",
            )
        });
        Ok(Self { path: path.to_owned(), database, tables, memtables, tally: Mutex::new(tally), rolled_back })
    }

    fn table(&self, table: Table) -> &Keyspace {
        &self.tables[table as usize]
    }

    fn row(&self, guard: Guard) -> Result<Row> {
        let (key, value) = guard.into_inner().map_err(|error| fault(&self.path, &error))?;
        Ok((Bytes::from_owner(key), Bytes::from_owner(value)))
    }

    fn write(&self, batch: Batch) -> fjall::Result<()> {
        self.memtables.make_room(&self.database)?;
        let mut writes = self.database.batch().durability(Some(PersistMode::SyncData));
        let mut written = [None; Table::ALL.len()];
        for ((table, key), value) in batch.0 {
            let only_deletes = written[table as usize].get_or_insert(true);
            *only_deletes &= value.is_none();
            match value {
                Some(value) => writes.insert(self.table(table), &*key, &*value),
                None => writes.remove(self.table(table), &*key),
            }
        }
        let stamped = Table::ALL.into_iter().filter(|&table| {
            written[table as usize].is_some_and(|only_deletes| tally::needs_stamp(table, only_deletes))
        });
        self.tally.lock().commit(writes, stamped.map(|table| (table, self.table(table))))
    }
}

/// They are small because fjall holds on to each until it has begun another.
fn memtable_size(table: Table) -> u64 {
    match table {
        Table::Records => 8 * MIB,
        Table::Events | Table::Index => 2 * MIB,
        _ => MIB,
    }
}

/// fjall stores these with the table, so a change reaches only new journals.
fn options(table: Table) -> KeyspaceCreateOptions {
    // Most values are compressed already, and kept records are read at random.
    let options = KeyspaceCreateOptions::default()
        .max_memtable_size(NEVER_FULL)
        .data_block_compression_policy(CompressionPolicy::disabled());
    // Small files keep compactions short, and one thread does the flushes too. But fjall compacts only once
    // for each flush, so a file must hold several memtables.
    let in_short_steps =
        Arc::new(Leveled::default().with_table_target_size(4 * memtable_size(table).max(4 * MIB)));
    match table {
        // These values are large, so they are written once, outside the tree.
        Table::Events | Table::Index => options
            .with_kv_separation(Some(KvSeparationOptions::default().compression(CompressionType::None))),
        // A file's index outgrows the cache, and would be read whole for every record.
        Table::Records => options
            .compaction_strategy(in_short_steps)
            .index_block_partitioning_policy(PartitioningPolicy::all(false))
            .index_block_pinning_policy(PinningPolicy::all(true))
            .filter_block_partitioning_policy(PartitioningPolicy::all(false))
            .filter_block_pinning_policy(PinningPolicy::all(true)),
        _ => options.compaction_strategy(in_short_steps),
    }
}

impl Store for Embedded {
    fn get_many(&self, table: Table, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        let values = keys.iter().map(|key| Ok(self.table(table).get(key)?.map(Bytes::from_owner)));
        values.collect::<fjall::Result<_>>().map_err(|error| fault(&self.path, &error))
    }

    fn scan(&self, table: Table, scan: &Scan) -> Result<Vec<Row>> {
        let mut range = self.table(table).range(&*scan.start..scan.end.as_deref().unwrap_or(STAMP));
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < scan.max_rows && bytes < scan.max_bytes {
            let Some(guard) = (if scan.reverse { range.next_back() } else { range.next() }) else { break };
            let row = self.row(guard)?;
            bytes += row.1.len();
            rows.push(row);
        }
        Ok(rows)
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        self.write(batch).map_err(|error| fault(&self.path, &error))
    }

    fn snapshot(&self, tables: &[Table], visit: &mut dyn FnMut(Table, Row) -> Result<()>) -> Result<()> {
        let snapshot = {
            // A flush that ends during a commit would let the snapshot see a part of it.
            let _between_commits = self.tally.lock();
            self.database.snapshot()
        };
        for &table in tables {
            snapshot
                .range(self.table(table), ..STAMP)
                .try_for_each(|guard| visit(table, self.row(guard)?))?;
        }
        Ok(())
    }

    /// The folder's lock lasts as long as the process.
    fn check_lease(&self) -> Result<()> {
        Ok(())
    }

    fn rolled_back(&self) -> Option<Fault> {
        self.rolled_back.clone()
    }
}

fn fault(path: &Path, error: &fjall::Error) -> Fault {
    let path = path.display();
    let unusable = |cause| {
        Fault::new(
            "journal.disk",
            format!("cannot use the journal in {path}: {cause}"),
            "Check that the volume has free space and that this user may write to it. Nothing is lost meanwhile.",
        )
    };
    match error {
        fjall::Error::Locked => Fault::new(
            "journal.locked",
            format!("another process has the journal in {path} open"),
            "Stop it, or give this relay its own journal.path. Replicas need journal.postgres.",
        ),
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error))
            if !matches!(error.kind(), NotFound | UnexpectedEof | InvalidData | InvalidInput) =>
        {
            unusable(error.to_string())
        }
        fjall::Error::Poisoned => unusable("a write or a sync failed".to_owned()),
        error => damaged(format_args!("{path}: {}", causes(error))),
    }
}
