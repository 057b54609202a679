//! Backups: a journal's rows at one moment, without its secrets, in a file that either engine can take.

mod check;
mod file;
#[cfg(test)]
pub(super) mod tests;

use std::io::{Read, Seek, Write};

use serde::{Deserialize, Serialize};

pub use check::Summary;

use self::check::Checker;
use super::{
    Document, RELAY, document,
    store::{Batch, Row, Scan, Store, Table},
};
use crate::event::{Fault, Result};

const BATCH_BYTES: usize = 4 << 20;

/// Hears how many bytes are done, and about how many there are.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

pub enum Source<'a> {
    Store(&'a dyn Store),
    Backup(&'a mut dyn Read),
}

/// Stands in a journal from an import's first commit to its last.
#[derive(Serialize, Deserialize)]
pub(super) struct Importing;

impl Document for Importing {
    const KIND: &'static str = "importing";
}

pub(super) fn unfinished_import() -> Fault {
    Fault::new(
        "journal.unfinished_import",
        "the journal holds only part of a backup, because its import was interrupted",
        "Run `sfrelay journal import` again.",
    )
}

/// Reads every row, and fails unless they make a whole journal that has lost no commit.
pub fn verify(source: Source, progress: Progress) -> Result<Summary> {
    let rolled_back = if let Source::Store(store) = &source { store.rolled_back() } else { None };
    let summary = read(source, progress, |_, _| Ok(()))?;
    rolled_back.map_or(Ok(summary), Err)
}

/// Writes a backup, and verifies it on the way. After a failure the output has no valid end.
pub fn export(source: Source, output: impl Write, progress: Progress) -> Result<Summary> {
    let mut writer = file::Writer::new(output)?;
    let summary = read(source, progress, |table, row| writer.add(table, row))?;
    writer.finish()?;
    Ok(summary)
}

/// Writes a backup without verifying it, for a reader who will. This spares a running relay the work.
pub fn stream(store: &dyn Store, output: impl Write) -> Result<()> {
    let mut writer = file::Writer::new(output)?;
    store.snapshot(&exported(), &mut |table, row| writer.add(table, row))?;
    writer.finish()
}

/// Fills a store whose lease this process holds. Nothing is touched unless the whole backup is sound.
/// The store keeps its secrets, since a rotated refresh token is newer than any backup.
pub fn import(
    mut backup: impl Read + Seek,
    store: &dyn Store,
    replace: bool,
    progress: Progress,
) -> Result<Summary> {
    let marker = document::key::<Importing>(RELAY, "");
    let is_empty = store.scan(Table::State, &Scan::all().rows(1))?.is_empty();
    if !(replace || is_empty || store.get(Table::State, &marker)?.is_some()) {
        return Err(Fault::new(
            "backup.not_empty",
            "the configuration's journal is not empty",
            "Add --replace to discard what it holds.",
        ));
    }
    verify(Source::Backup(&mut backup), &|done, total| progress(done, 2 * total))?;
    backup.rewind().map_err(file::unreadable)?;

    let mut batch = Batch::default();
    batch.put(Table::State, marker.clone(), document::render(&Importing));
    store.commit(batch)?;
    let mut writes = Writes { store, batch: Batch::default(), bytes: 0 };
    for table in exported() {
        for row in Scan::all().walk(store, table) {
            let (key, _) = row?;
            if (table, &key) != (Table::State, &marker) {
                writes.add(table, key, None)?;
            }
        }
    }
    let second_half = |done, total| progress(total + done, 2 * total);
    let summary = read(Source::Backup(&mut backup), &second_half, |table, (key, value)| {
        writes.add(table, key, Some(value))
    })?;
    writes.batch.delete(Table::State, marker);
    store.commit(writes.batch)?;
    Ok(summary)
}

fn exported() -> Vec<Table> {
    Table::ALL.into_iter().filter(|&table| table != Table::Secrets).collect()
}

fn read(
    source: Source,
    progress: Progress,
    mut take: impl FnMut(Table, Row) -> Result<()>,
) -> Result<Summary> {
    let mut checker = Checker::default();
    let mut visit = |table, row: Row| {
        checker.check(table, &row)?;
        checker.report(progress);
        take(table, row)
    };
    match source {
        Source::Store(store) => store.snapshot(&exported(), &mut visit)?,
        Source::Backup(input) => file::read(input, &mut visit)?,
    }
    checker.finish()
}

/// Commits in batches of a bounded size.
struct Writes<'a> {
    store: &'a dyn Store,
    batch: Batch,
    bytes: usize,
}

impl Writes<'_> {
    fn add(&mut self, table: Table, key: bytes::Bytes, value: Option<bytes::Bytes>) -> Result<()> {
        self.bytes += file::ROW_OVERHEAD + key.len() + value.as_ref().map_or(0, |value| value.len());
        self.batch.0.insert((table, key), value);
        if self.bytes >= BATCH_BYTES {
            self.bytes = 0;
            self.store.commit(std::mem::take(&mut self.batch))?;
        }
        Ok(())
    }
}
