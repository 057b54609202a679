//! The disk, clock and network that the relay sees, by way of `machine.c`.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    process::Command,
};

use rand::{RngExt, rngs::StdRng};
use tempfile::TempDir;

/// Places in the control file, which is made of 64-bit words.
const CLOCK: u64 = 0;
const DISK: u64 = 1;
const CUTS: u64 = 2;
const FIRST_TAIL: u64 = 3;
const TAILS: u64 = 4096;

#[derive(Clone, Copy)]
pub enum Disk {
    Sound,
    Full,
    SyncsFail,
    SyncsHang,
}

pub struct Machine {
    folder: TempDir,
    control: File,
}

impl Machine {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-Wall", "-Wextra", "-Werror", "-O2", "-shared", "-fPIC", "-o"]);
        compiler.arg(folder.path().join("machine.so"));
        compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/faults/machine.c"));
        assert!(compiler.status().unwrap().success());
        let control = File::create_new(folder.path().join("control")).unwrap();
        control.set_len(8 * (FIRST_TAIL + 3 * TAILS)).unwrap();
        Self { folder, control }
    }

    /// Puts a process on this machine.
    pub fn env(&self) -> Vec<(String, String)> {
        let path = |name| self.folder.path().join(name).display().to_string();
        vec![("LD_PRELOAD".into(), path("machine.so")), ("FAULTS_CONTROL".into(), path("control"))]
    }

    pub fn set_clock(&self, ahead_seconds: i64) {
        self.put(CLOCK, ahead_seconds.cast_unsigned());
    }

    pub fn set_disk(&self, disk: Disk) {
        self.put(DISK, disk as u64);
    }

    pub fn cut_connections(&self) {
        self.put(CUTS, self.get(CUTS) + 1);
    }

    /// Does to a dead process's files what a power cut may: each keeps only a part of its unsynced tail.
    /// Returns how many bytes were lost.
    pub fn lose_unsynced(&self, folder: &Path, dice: &mut StdRng) -> u64 {
        let cut = |path: PathBuf| {
            let status = path.metadata().unwrap();
            let tail = FIRST_TAIL + 3 * (status.ino() % TAILS);
            let [inode, from, to] = [0, 1, 2].map(|word| self.get(tail + word));
            if inode != status.ino() {
                return 0;
            }
            self.put(tail, 0);
            let kept = if dice.random() { from } else { dice.random_range(from..=to) }.min(status.len());
            let file = File::options().write(true).open(path).unwrap();
            file.set_len(kept).unwrap();
            // Room that was set aside stays, and reads as zeros.
            if status.len() > to {
                file.set_len(status.len()).unwrap();
            }
            to.min(status.len()).saturating_sub(kept)
        };
        files(folder).into_iter().map(cut).sum()
    }

    fn get(&self, word: u64) -> u64 {
        let mut bytes = [0; 8];
        self.control.read_exact_at(&mut bytes, 8 * word).unwrap();
        u64::from_ne_bytes(bytes)
    }

    fn put(&self, word: u64, value: u64) {
        self.control.write_all_at(&value.to_ne_bytes(), 8 * word).unwrap();
    }
}

/// Every file under a folder, in order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}
