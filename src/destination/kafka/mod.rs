//! Produces events to Kafka or Redpanda, at least once or exactly once.
//!
//! librdkafka's calls block, so each destination has a thread that owns its `Session` and takes one
//! job at a time. That also keeps a batch from overtaking one whose future was dropped.

mod checkpoint;
mod cluster;
mod faults;
mod login;
mod producer;
mod record;
mod session;
mod topics;

use std::{
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use tokio::{runtime::Handle, sync::oneshot};

use super::{Destination, Limits, Obstacle, Outcome, Transactional};
use crate::{
    config::{self, Share},
    event::{Event, Fault, Result},
};
use cluster::Cluster;
use session::Session;

pub struct Kafka {
    cluster: Cluster,
    worker: OnceLock<Worker>,
}

/// Says whether anyone still waits for the job under way.
type Wanted<'a> = &'a dyn Fn() -> bool;
type Job = Box<dyn FnOnce(&mut Session) + Send>;

/// The thread ends, and closes its connections, when this is dropped.
struct Worker(mpsc::Sender<Job>);

impl Kafka {
    pub fn new(name: &str, settings: &config::Kafka, share: &Share) -> Result<Self> {
        Ok(Self { cluster: Cluster::new(name, settings, share)?, worker: OnceLock::new() })
    }

    fn worker(&self) -> &Worker {
        self.worker.get_or_init(|| Worker::start(self.cluster.clone()))
    }
}

impl Worker {
    fn start(cluster: Cluster) -> Self {
        let (jobs, queue) = mpsc::channel::<Job>();
        let runtime = Handle::current();
        let work = move || {
            let _runtime = runtime.enter();
            let mut session = Session::new(cluster);
            loop {
                match queue.recv_timeout(Duration::from_secs(10)) {
                    Ok(job) => job(&mut session),
                    Err(mpsc::RecvTimeoutError::Timeout) => session.idle(),
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                }
            }
        };
        thread::Builder::new().name("kafka".to_owned()).spawn(work).expect("a thread can be started");
        Self(jobs)
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session, Wanted) -> T + Send + 'static,
    ) -> T {
        let (answer, answered) = oneshot::channel();
        let job = move |session: &mut Session| {
            if !answer.is_closed() {
                let result = job(session, &|| !answer.is_closed());
                answer.send(result).ok();
            }
        };
        self.0.send(Box::new(job)).ok();
        answered.await.expect("the Kafka thread outlives its jobs")
    }
}

#[async_trait]
impl Destination for Kafka {
    fn limits(&self) -> Limits {
        Limits { batch_events: 2048, batch_bytes: 1 << 20, concurrency: 1, ordered: true }
    }

    /// On connections of its own, so it neither waits for a stuck batch nor fences the running producer.
    async fn check(&self) -> Result<String> {
        Worker::start(self.cluster.apart()).run(Session::check).await.map_err(Obstacle::fault)
    }

    async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome> {
        let events = events.to_vec();
        self.worker().run(move |session, wanted| session.send(&events, wanted)).await
    }

    fn trouble(&self) -> Option<Fault> {
        self.cluster.trouble().map(Obstacle::fault)
    }

    fn transactional(&self) -> Option<&dyn Transactional> {
        self.cluster.settings.exactly_once.then_some(self)
    }
}

#[async_trait]
impl Transactional for Kafka {
    async fn recover(&self) -> Result<Option<Vec<u8>>, Outcome> {
        Ok(self.worker().run(Session::recover).await?)
    }

    async fn commit(&self, events: &[Arc<Event>], checkpoint: &[u8]) -> Vec<Outcome> {
        let (events, checkpoint) = (events.to_vec(), checkpoint.to_vec());
        self.worker().run(move |session, wanted| session.commit(&events, &checkpoint, wanted)).await
    }
}
