//! `sfrelay journal`

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Seek},
    os::fd::AsFd,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use bytes::{Buf, Bytes};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use reqwest::Method;
use tokio::runtime::Handle;

use super::Global;
use crate::{
    admin::{self, api::count},
    config,
    event::Fault,
    journal::{
        backup::{self, Source, Summary},
        store::{
            Embedded, Store,
            postgres::{Election, Leader, Outcome, Postgres},
        },
    },
    net,
};

/// Long enough for the lease of a relay that was killed to run out.
const LEASE_PATIENCE: Duration = Duration::from_secs(10);
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(120);
const LOG_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  sfrelay journal export journal.backup
  sfrelay journal verify journal.backup
  sfrelay journal import journal.backup")]
pub enum Command {
    /// Writes a consistent backup, without secrets. The relay may be running
    Export {
        /// The backup, or - for standard output
        file: PathBuf,
        /// An embedded journal's folder, in place of the configuration's journal
        #[arg(long, value_name = "FOLDER")]
        path: Option<PathBuf>,
    },
    /// Fills the configuration's journal from a backup. The relay must be stopped
    Import {
        /// The backup, or - for standard input
        file: PathBuf,
        /// Discard what the journal holds
        #[arg(long)]
        replace: bool,
    },
    /// Checks every row of a backup, or of the journal itself
    Verify {
        /// The backup, or - for standard input
        file: Option<PathBuf>,
        /// An embedded journal's folder, in place of the configuration's journal
        #[arg(long, value_name = "FOLDER", conflicts_with = "file")]
        path: Option<PathBuf>,
    },
}

pub fn run(global: &Global, command: Command) -> anyhow::Result<()> {
    let meter = Meter::new();
    let progress = &|done, total| meter.show(done, total);
    let (verb, summary) = match command {
        Command::Export { file, path } if is_stream(&file) => {
            ensure!(
                !io::stdout().is_terminal(),
                "a backup is not for a terminal. Redirect it, or name a file"
            );
            let summary =
                backup::export(Origin::find(global, path)?.source(), io::stdout().lock(), progress)?;
            meter.bar.suspend(|| eprintln!("{}", describe("Exported", &summary)));
            return Ok(());
        }
        Command::Export { file, path } => {
            let mut origin = Origin::find(global, path)?;
            ("Exported", write_whole(&file, |output| backup::export(origin.source(), output, progress))?)
        }
        Command::Import { file, replace } => {
            let settings = config::Journal::load(&global.config)?;
            ("Imported", backup::import(rereadable(&file)?, &*take_over(&settings)?, replace, progress)?)
        }
        Command::Verify { file: Some(file), .. } => {
            ("Verified", backup::verify(Source::Backup(&mut open(&file)?), progress)?)
        }
        Command::Verify { path, .. } => {
            ("Verified", backup::verify(Origin::find(global, path)?.source(), progress)?)
        }
    };
    drop(meter);
    global.print(&summary, |summary| describe(verb, summary))
}

fn describe(verb: &str, summary: &Summary) -> String {
    format!(
        "{verb} {}, {} and {}: {} of the journal that was made at {}.",
        count(summary.events, "event"),
        count(summary.dead_letters, "dead letter"),
        count(summary.kept_records, "kept record"),
        ByteSize(summary.bytes),
        summary.created,
    )
}

/// Where a journal's rows come from.
enum Origin {
    Store(Box<dyn Store>),
    Relay(Box<Download>),
}

impl Origin {
    /// Reads the journal itself where it can, which spares a running relay the work.
    fn find(global: &Global, folder: Option<PathBuf>) -> anyhow::Result<Self> {
        if let Some(folder) = folder {
            return Ok(Self::Store(Box::new(existing(&folder)?)));
        }
        if global.admin.is_none() {
            let settings = config::Journal::load(&global.config)?;
            if let Some(url) = settings.postgres {
                return Ok(Self::Store(Box::new(Postgres::read_only(url.expose())?)));
            }
            match existing(&settings.path) {
                Err(fault) if fault.code == "journal.locked" => {}
                store => return Ok(Self::Store(Box::new(store?))),
            }
        }
        let client = global.client()?;
        let response =
            Handle::current().block_on(client.send(client.request(Method::GET, admin::BACKUP_PATH)))?;
        Ok(Self::Relay(Box::new(Download { response, chunk: Bytes::new() })))
    }

    fn source(&mut self) -> Source<'_> {
        match self {
            Self::Store(store) => Source::Store(&**store),
            Self::Relay(download) => Source::Backup(download),
        }
    }
}

/// Opening a mistyped folder would make a journal there.
fn existing(folder: &Path) -> Result<Embedded, Fault> {
    if !Embedded::exists(folder) {
        let message = format!("there is no journal in {}", folder.display());
        return Err(Fault::new(
            "backup.empty",
            message,
            "Check the path, or name a running relay with --admin.",
        ));
    }
    Embedded::open(folder)
}

/// The store with its lease, or else who has it. It blocks.
pub(super) fn claim(settings: &config::Journal) -> Result<Result<Box<dyn Store>, String>, Fault> {
    let anyone = || "a running relay".to_owned();
    Ok(match &settings.postgres {
        None => match Embedded::open(&settings.path) {
            Err(fault) if fault.code == "journal.locked" => Err(anyone()),
            store => Ok(Box::new(store?)),
        },
        Some(url) => match Election::new(url.expose())?.stand(&Leader::candidate(""))? {
            Outcome::Won(store) => Ok(store),
            Outcome::Lost(leader) => Err(leader.map_or_else(anyone, |leader| leader.name)),
        },
    })
}

fn take_over(settings: &config::Journal) -> Result<Box<dyn Store>, Fault> {
    let began = Instant::now();
    loop {
        match claim(settings)? {
            Ok(store) => return Ok(store),
            Err(_) if settings.postgres.is_some() && began.elapsed() < LEASE_PATIENCE => {
                std::thread::sleep(Duration::from_millis(500));
            }
            Err(user) => {
                let message = format!("the journal is in use by {user}");
                return Err(Fault::new("backup.in_use", message, "Stop every replica first."));
            }
        }
    }
}

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

fn open(path: &Path) -> anyhow::Result<File> {
    let file = if is_stream(path) {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    };
    file.with_context(|| format!("cannot read {}", path.display()))
}

/// An import reads its backup twice, so what comes through a pipe is first copied to a temporary file.
fn rereadable(path: &Path) -> anyhow::Result<File> {
    let mut input = open(path)?;
    if input.metadata()?.is_file() {
        return Ok(input);
    }
    let mut copy = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
    io::copy(&mut input, &mut copy).context("cannot copy the backup to a temporary file; check TMPDIR")?;
    copy.rewind()?;
    Ok(copy)
}

/// The file gets its name only once it is whole and synced. Only its owner may read it.
fn write_whole<T>(path: &Path, write: impl FnOnce(&File) -> Result<T, Fault>) -> anyhow::Result<T> {
    let failed = || format!("cannot write {}", path.display());
    ensure!(!path.exists() || path.is_file(), "{} is not a file. Use - for standard output", path.display());
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let draft =
        tempfile::Builder::new().prefix(".sfrelay-export").tempfile_in(&folder).with_context(failed)?;
    let result = write(draft.as_file())?;
    draft.as_file().sync_all().with_context(failed)?;
    draft.persist(path).with_context(failed)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(failed)?;
    Ok(result)
}

struct Download {
    response: reqwest::Response,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let next =
                Handle::current().block_on(tokio::time::timeout(DOWNLOAD_PATIENCE, self.response.chunk()))?;
            let Some(chunk) = next.map_err(|error| io::Error::other(net::describe(error)))? else { break };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

/// A bar on a terminal, and elsewhere a line now and then.
struct Meter {
    bar: ProgressBar,
    logged: Mutex<Instant>,
}

impl Meter {
    fn new() -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        Self { bar, logged: Mutex::new(Instant::now()) }
    }

    fn show(&self, done: u64, total: u64) {
        self.bar.update(|state| state.set_len(total));
        self.bar.set_position(done);
        let mut logged = self.logged.lock();
        if logged.elapsed() >= LOG_EVERY && self.bar.is_hidden() {
            *logged = Instant::now();
            eprintln!("{}% done", done * 100 / total.max(1));
        }
    }
}
