use std::io::Cursor as Memory;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::journal::{
    Commit, Journal, block, run_blocking,
    tests::{Place, append, everything, order, tamper},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Token(String);

impl Document for Token {
    const KIND: &'static str = "token";
    const SECRET: bool = true;
}

const QUIET: Progress = &|_, _| {};

async fn with_token(journal: &Journal, token: &str) {
    let mut commit = Commit::default();
    commit.put("prod", "", &Token(token.to_owned()));
    journal.commit(commit).await.unwrap();
}

async fn backup_of(journal: &Journal) -> Vec<u8> {
    let (store, mut backup) = (journal.store().clone(), Vec::new());
    run_blocking(move || export(Source::Store(&*store), &mut backup, QUIET).map(|_| backup)).await.unwrap()
}

async fn backup_with(events: u64) -> Vec<u8> {
    let place = Place::embedded();
    let journal = place.open().await;
    for first in (0..events).step_by(100) {
        append(&journal, (first..events.min(first + 100)).map(order)).await;
    }
    backup_of(&journal).await
}

async fn restore(place: &Place, backup: &[u8], replace: bool) -> Result<Summary> {
    let (store, backup) = (place.store().await, Memory::new(backup.to_vec()));
    run_blocking(move || import(backup, &*store, replace, QUIET)).await
}

fn check(mut backup: &[u8]) -> Result<Summary> {
    verify(Source::Backup(&mut backup), QUIET)
}

pub(in crate::journal) async fn a_backup_restores_events_and_dedupe_keys_but_no_secret(place: Place) {
    let journal = place.open().await;
    append(&journal, (0..600).map(order)).await;
    append(&journal, (600..700).map(order)).await;
    with_token(&journal, "rotated-token").await;
    let backup = backup_of(&journal).await;

    let target = Place::embedded();
    assert_eq!(restore(&target, &backup, false).await.unwrap().events, 700);
    let restored = target.open().await;
    assert_eq!(everything(&restored).await, everything(&journal).await);
    assert_eq!(restored.get::<Token>("prod", "").await.unwrap(), None);
    assert_eq!(append(&restored, (0..701).map(order)).await.duplicates, 700);
    assert!(everything(&restored).await[700].sequence.epoch > journal.head().epoch);
}

pub(in crate::journal) async fn a_backup_taken_under_writes_is_whole(place: Place) {
    let journal = place.open().await;
    let writing = async {
        for first in (0..3000).step_by(30) {
            append(&journal, (first..first + 30).map(order)).await;
        }
    };
    let exporting = async {
        while journal.head().last.0 < 3000 {
            let summary = check(&backup_of(&journal).await).unwrap();
            assert_eq!((summary.events, summary.events % 30), (summary.head.0, 0));
        }
    };
    tokio::join!(writing, exporting);
}

pub(in crate::journal) async fn an_import_replaces_a_journal_only_when_told_to(place: Place) {
    let journal = place.open().await;
    append(&journal, (1000..1900).map(order)).await;
    with_token(&journal, "newest").await;
    drop(journal);
    let backup = backup_with(3).await;
    assert_eq!(restore(&place, &backup, false).await.unwrap_err().code, "backup.not_empty");
    assert_eq!(restore(&place, &backup[..backup.len() - 1], true).await.unwrap_err().code, "backup.damaged");
    assert_eq!(everything(&place.open().await).await.len(), 900);

    restore(&place, &backup, true).await.unwrap();
    let journal = place.open().await;
    assert_eq!(check(&backup_of(&journal).await).unwrap().events, 3);
    assert_eq!(journal.get("prod", "").await.unwrap(), Some(Token("newest".to_owned())));
    assert_eq!(append(&journal, [order(1000)]).await.appended, 1);
}

/// Whole when first read, and cut off when read again.
struct Failing(Memory<Vec<u8>>);

impl Read for Failing {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for Failing {
    fn seek(&mut self, position: std::io::SeekFrom) -> std::io::Result<u64> {
        self.0.get_mut().pop();
        self.0.seek(position)
    }
}

pub(in crate::journal) async fn an_interrupted_import_is_never_opened_and_can_be_repeated(place: Place) {
    let backup = backup_with(200).await;
    let (store, failing) = (place.store().await, Failing(Memory::new(backup.clone())));
    run_blocking(move || import(failing, &*store, false, QUIET)).await.unwrap_err();
    assert_eq!(Journal::open(place.store().await).await.err().unwrap().code, "journal.unfinished_import");

    restore(&place, &backup, false).await.unwrap();
    assert_eq!(everything(&place.open().await).await.len(), 200);
}

pub(in crate::journal) async fn verify_finds_a_missing_block_and_a_missing_part_of_the_index(place: Place) {
    let journal = place.open().await;
    append(&journal, (0..600).map(order)).await;
    let (backup, last) = (backup_of(&journal).await, everything(&journal).await.pop().unwrap());
    let bucket = journal.store().scan(Table::Index, &Scan::all()).unwrap().swap_remove(0).0;
    drop(journal);
    for (table, key) in [(Table::Events, block::key(last.offset(), last.recorded)), (Table::Index, bucket)] {
        restore(&place, &backup, true).await.unwrap();
        let mut batch = Batch::default();
        batch.delete(table, key);
        tamper(&place, batch).await;
        let fault = verify(Source::Store(&*place.store().await), QUIET).unwrap_err();
        assert!(fault.code == "journal.damaged" && fault.message.ends_with("is missing"), "{fault}");
    }
}

#[tokio::test]
async fn every_cut_flip_and_addition_is_refused() {
    let backup = backup_with(5).await;
    check(&backup).unwrap();
    let mut random = StdRng::seed_from_u64(1);
    for place in 0..backup.len() {
        assert!(check(&backup[..place]).unwrap_err().code.starts_with("backup."));
        let mut flipped = backup.clone();
        flipped[place] ^= random.random_range(1..=u8::MAX);
        assert!(check(&flipped).unwrap_err().code.starts_with("backup."));
    }
    assert_eq!(check(&[&backup[..], b"\n"].concat()).unwrap_err().code, "backup.damaged");
    let huge = [file::FIRST_LINE, &u32::MAX.to_be_bytes()].concat();
    assert!(check(&huge).unwrap_err().message.contains("claims"));
}

/// Rows that are altered under valid checksums get past the file's own checks.
#[tokio::test(flavor = "multi_thread")]
async fn forged_rows_are_refused_or_give_a_journal_that_can_be_read() {
    let mut rows = Vec::new();
    let mut collect = |table, (key, value): Row| {
        rows.push((table, [key.to_vec(), value.to_vec()]));
        Ok(())
    };
    file::read(&mut &*backup_with(510).await, &mut collect).unwrap();
    let (place, mut random) = (Place::embedded(), StdRng::seed_from_u64(2));
    let mut accepted = 0;
    for _ in 0..400 {
        let mut rows = rows.clone();
        let [row, other] = [(); 2].map(|()| random.random_range(0..rows.len()));
        let bytes = &mut rows[row].1[random.random_range(0..2)];
        let byte = random.random_range(0..bytes.len());
        match random.random_range(0..6) {
            0 => drop(rows.remove(row)),
            1 => rows.swap(row, other),
            2 => rows[row].0 = Table::ALL[other % Table::ALL.len()],
            3 => bytes.truncate(byte),
            4 => bytes[byte] = random.random_range(b'0'..=b'9'),
            _ => bytes[byte] = random.random(),
        }
        let mut forged = Vec::new();
        let mut writer = file::Writer::new(&mut forged).unwrap();
        rows.into_iter()
            .for_each(|(table, [key, value])| writer.add(table, (key.into(), value.into())).unwrap());
        writer.finish().unwrap();
        if check(&forged).is_ok() && accepted < 20 {
            accepted += 1;
            restore(&place, &forged, true).await.unwrap();
            let journal = place.open().await;
            assert_eq!(everything(&journal).await.len(), 510);
            append(&journal, (0..510).map(order)).await;
        }
    }
    assert!(accepted > 0);
}
