//! The durable record of what arrived and of what reached whom.
//!
//! Parts hand a [`Commit`] to the one writer and read events back by offset. The logic is written once,
//! over the seam in [`store`].

pub mod backup;
mod block;
mod bloom;
mod codec;
mod commit;
mod dead_letters;
mod deliveries;
mod document;
mod erase;
mod head;
mod index;
mod read;
mod recent;
mod records;
mod retention;
pub mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

pub use commit::{Commit, Committed, Entry, Read};
pub use dead_letters::DeadLetter;
pub use deliveries::{Cursor, Delivery, Fate, Receipt, Receipts};
pub use document::{Document, RELAY, Reread, SchemaVersion};
pub use head::Head;
pub use retention::Retention;

use self::{
    dead_letters::DeadLetterCounts, index::Index, recent::Recent, records::Names, store::Store,
    writer::Writer,
};
use crate::event::{Fault, Result};

/// The weight of the commits that may wait for the writer.
const QUEUE_WEIGHT: usize = 2 << 20;

/// A handle on an open journal. Clones share it, and it closes when the last is dropped.
#[derive(Clone)]
pub struct Journal {
    shared: Arc<Shared>,
    requests: mpsc::UnboundedSender<writer::Request>,
}

struct Shared {
    store: Arc<dyn Store>,
    head: watch::Sender<Head>,
    index: Mutex<Index>,
    names: RwLock<Names>,
    recent: RwLock<Recent>,
    dead_letters: DeadLetterCounts,
    watchers: Mutex<HashMap<&'static str, watch::Sender<()>>>,
    schemas: tokio::sync::Mutex<document::SchemaCache>,
    queue: Arc<Semaphore>,
    max_bytes: AtomicU64,
    is_full: watch::Sender<bool>,
    failure: watch::Sender<Option<Fault>>,
    /// Held while stored blocks are trimmed or rewritten.
    maintenance: tokio::sync::Mutex<()>,
}

impl Shared {
    fn review_space(&self) {
        self.is_full.send_if_modified(|is_full| {
            let now = self.head.borrow().usage.total() >= self.max_bytes.load(Ordering::Relaxed);
            std::mem::replace(is_full, now) != now
        });
    }
}

impl Journal {
    /// Opens the journal in a store whose lease this process holds, and starts a new epoch.
    pub async fn open(store: Arc<dyn Store>) -> Result<Self> {
        let shared = run_blocking(move || {
            Ok(Arc::new(Shared {
                head: watch::Sender::new(Head::renew(&*store)?),
                index: Mutex::new(Index::load(&*store)?),
                names: RwLock::new(Names::load(&*store)?),
                recent: RwLock::default(),
                dead_letters: DeadLetterCounts::load(&*store)?,
                watchers: Mutex::default(),
                schemas: tokio::sync::Mutex::default(),
                queue: Arc::new(Semaphore::new(QUEUE_WEIGHT)),
                max_bytes: AtomicU64::new(u64::MAX),
                is_full: watch::Sender::new(false),
                failure: watch::Sender::new(None),
                maintenance: tokio::sync::Mutex::default(),
                store,
            }))
        })
        .await?;
        let (requests, queue) = mpsc::unbounded_channel();
        let writer = Writer::new(shared.clone());
        let thread = std::thread::Builder::new().name("journal".to_owned());
        thread.spawn(move || writer.run(queue)).expect("the system can start a thread");
        Ok(Self { shared, requests })
    }

    /// Waits for room, queues the commit, and returns a future that ends when it is durable.
    ///
    /// Commits are written in the order of their queueing, whether or not that future is awaited, and none
    /// is written after one has failed.
    pub async fn submit(&self, commit: Commit) -> impl Future<Output = Result<Committed>> + Send + use<> {
        if commit.needs_space() {
            self.shared.is_full.subscribe().wait_for(|is_full| !is_full).await.expect("we hold the sender");
        }
        let weight = commit.weight().min(QUEUE_WEIGHT) as u32;
        let permit =
            self.shared.queue.clone().acquire_many_owned(weight).await.expect("the queue is never closed");
        let (reply, committed) = oneshot::channel();
        // Without a writer the request is dropped, and its reply with it.
        self.requests.send(writer::Request { commit, reply, permit }).ok();
        let failure = self.failure();
        async move {
            match committed.await {
                Ok(committed) => Ok(committed),
                Err(_) => Err(failure.await),
            }
        }
    }

    pub async fn commit(&self, commit: Commit) -> Result<Committed> {
        self.submit(commit).await.await
    }

    pub fn head(&self) -> Head {
        *self.shared.head.borrow()
    }

    /// Wakes when events are added or trimmed.
    pub fn heads(&self) -> watch::Receiver<Head> {
        self.shared.head.subscribe()
    }

    /// While it is full, commits with events wait.
    pub fn is_full(&self) -> bool {
        *self.shared.is_full.borrow()
    }

    /// Ends when a write has failed. From then on every commit fails.
    pub fn failure(&self) -> impl Future<Output = Fault> + Send + use<> {
        let shared = self.shared.clone();
        async move {
            let mut failure = shared.failure.subscribe();
            let fault = failure.wait_for(Option::is_some).await.expect("we hold the sender");
            fault.clone().expect("it was waited for")
        }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.shared.store
    }

    /// Fails once another replica may have taken over. Called before sending or logging in.
    pub fn check_lease(&self) -> Result<()> {
        self.shared.store.check_lease()
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&Shared) -> T + Send + 'static) -> T {
        let shared = self.shared.clone();
        run_blocking(move || work(&shared)).await
    }
}

/// Runs calls to a [`Store`] where they may block.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
