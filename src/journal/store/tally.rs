//! Finds out whether fjall has opened all that was committed.
//!
//! It cuts its log at the first unreadable entry, replaces a table that has lost a file, and says nothing.
//! So commits are numbered. Each stamps its number on the tables that it writes, records all stamps in a
//! table of their own, and once it is durable puts the number in a file beside the database.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

use fjall::{AbstractTree, Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch};

use super::{Table, memtables::NEVER_FULL};

/// The key of a table's stamp. It sorts after every row, and scans end before it.
pub const STAMP: &[u8] = &[u8::MAX; 16];
const FILE: &str = "tally";

pub struct Tally {
    commits: u64,
    stamps: [u64; Table::ALL.len()],
    inside: Keyspace,
    beside: File,
}

/// Stamps make all of a table's files overlap, so new kept records would be compacted again. But fjall
/// keeps a log until each table has a row as new as it, and compaction leaves nothing of a delete.
pub fn needs_stamp(table: Table, only_deletes: bool) -> bool {
    table != Table::Records || only_deletes
}

/// Whether a journal was ever opened in the folder.
pub fn exists(folder: &Path) -> bool {
    folder.join(FILE).exists() || folder.join("version").exists()
}

/// Called before fjall opens the folder, since it deletes whatever such a file was the key to.
pub fn missing_file(folder: &Path) -> io::Result<Option<String>> {
    if !folder.join(FILE).exists() {
        return Ok(None);
    }
    let mut needed = Vec::from(["version", "keyspaces/0/current", "lock"].map(|file| folder.join(file)));
    for table in fs::read_dir(folder.join("keyspaces")).into_iter().flatten() {
        needed.extend(Some(table?.path()).filter(|table| table.is_dir()).map(|table| table.join("current")));
    }
    let has_log = fs::read_dir(folder)?.flatten().any(|file| file.path().extension() == Some("jnl".as_ref()));
    needed.extend((!has_log).then(|| folder.join("*.jnl")));
    Ok(needed.iter().find(|file| !file.exists()).map(|file| file.display().to_string()))
}

impl Tally {
    pub fn load(folder: &Path, database: &Database) -> fjall::Result<Self> {
        let inside =
            database.keyspace("tally", || KeyspaceCreateOptions::default().max_memtable_size(NEVER_FULL))?;
        let commits = inside.get("commits")?.map_or(0, |value| number(&value));
        let stored = inside.get("stamps")?.unwrap_or_default();
        let stamps = std::array::from_fn(|table| stored.chunks(8).nth(table).map_or(0, number));
        let beside =
            File::options().create(true).read(true).write(true).truncate(false).open(folder.join(FILE))?;
        Ok(Self { commits, stamps, inside, beside })
    }

    pub fn table(&self) -> &Keyspace {
        &self.inside
    }

    pub fn commits(&self) -> u64 {
        self.commits
    }

    /// How many commits had been confirmed, and are gone.
    pub fn lost_commits(&self) -> u64 {
        let mut bytes = [0; 8];
        self.beside.read_exact_at(&mut bytes, 0).map_or(0, |()| number(&bytes).saturating_sub(self.commits))
    }

    /// A table that is ahead of the others, or behind its last stamp.
    pub fn stray_table(&self, tables: &[Keyspace]) -> fjall::Result<Option<Table>> {
        for table in Table::ALL {
            let keyspace = &tables[table as usize];
            let is_ahead = keyspace.tree.get_highest_seqno() > self.inside.tree.get_highest_seqno();
            if is_ahead
                || keyspace.get(STAMP)?.map_or(0, |value| number(&value)) != self.stamps[table as usize]
            {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    /// Numbers a batch, stamps these tables, and commits it.
    pub fn commit<'a>(
        &mut self,
        mut writes: OwnedWriteBatch,
        tables: impl Iterator<Item = (Table, &'a Keyspace)>,
    ) -> fjall::Result<()> {
        self.commits += 1;
        for (table, keyspace) in tables {
            self.stamps[table as usize] = self.commits;
            writes.insert(keyspace, STAMP, self.commits.to_be_bytes());
        }
        writes.insert(&self.inside, "commits", self.commits.to_be_bytes());
        writes.insert(&self.inside, "stamps", self.stamps.map(u64::to_be_bytes).as_flattened());
        writes.commit()?;
        Ok(self.beside.write_all_at(&self.commits.to_be_bytes(), 0)?)
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.try_into().map_or(0, u64::from_be_bytes)
}
