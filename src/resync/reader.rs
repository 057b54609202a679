//! What all reading for one topic has in common.

use std::{collections::HashMap, sync::Arc, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Resyncs, job::Job};
use crate::{
    event::{Backoff, Event, Fault, Offset, Topic},
    health::{Facts, Part, ResyncFacts, State},
    intake::{Feed, Flow, Versions},
    journal::{Commit, Entry, Read, Reread},
    salesforce::{
        Policy, Refusal,
        decode::Schema,
        records::{Object, Page, entity_of},
        rest::Member,
    },
};

/// How long permissions and a channel's filter are taken to stay as they are.
const OBJECT_LIFE: Duration = Duration::from_mins(5);

pub struct Reader {
    pub org: Arc<Resyncs>,
    pub feed: Feed,
    pub topic: Topic,
    /// A run of undecodable changes must not become a run of queries.
    pub moments: Pace,
    objects: Mutex<HashMap<String, (Instant, Arc<Object>)>>,
    versioning: tokio::sync::Mutex<()>,
}

impl Reader {
    pub fn new(org: Arc<Resyncs>, feed: Feed, topic: Topic) -> Self {
        Self {
            org,
            feed,
            topic,
            moments: Pace::new(5, Duration::from_mins(1)),
            objects: Mutex::default(),
            versioning: Default::default(),
        }
    }

    pub async fn member(&self, entity: &str) -> Result<Member, Refusal> {
        let members = self.org.rest().members(self.feed.config()).await?;
        members.into_iter().find(|member| entity_of(&member.event).eq_ignore_ascii_case(entity)).ok_or_else(
            || {
                Policy::Blocked.because(Fault::new(
                    "resync.not_a_member",
                    format!("{entity} is not among the channel's members, so its filter is unknown"),
                    "Add it to the channel again, or drop the resync with `sfrelay resync --cancel`.",
                ))
            },
        )
    }

    /// The object with its present fields, and the journal's head from before they were known to be so.
    /// A value in a newer field thus comes with a change that overtakes the read.
    pub async fn object(&self, entity: &str) -> Result<(Arc<Object>, Offset), Refusal> {
        let (head, key) = (self.org.journal.head().last, entity.to_ascii_lowercase());
        let known =
            self.objects.lock().get(&key).filter(|(loaded, _)| loaded.elapsed() < OBJECT_LIFE).cloned();
        if let Some((_, object)) = known
            && object.is_current(&self.org.pubsub).await?
        {
            return Ok((object, head));
        }
        let member = self.member(entity).await?;
        let object = Arc::new(Object::load(self.org.rest(), &self.org.pubsub, &self.topic, &member).await?);
        self.store_version(object.schema()).await?;
        self.objects.lock().insert(key, (Instant::now(), object.clone()));
        Ok((object, head))
    }

    /// A row may be the first to show a schema, which shares and the catalog must know before its events.
    pub async fn store_version(&self, schema: &Schema) -> Result<(), Refusal> {
        let (_turn, journal) = (self.versioning.lock().await, &self.org.journal);
        // Intake may have this version in the queue.
        journal.commit(Commit::default()).await?;
        let mut versions = Versions::load(journal, &self.topic).await?;
        if !versions.is_known(schema) {
            let mut commit = Commit::default();
            versions.adopt(&mut commit, schema, self.org.rest.now());
            journal.commit(commit).await?;
        }
        Ok(())
    }

    pub fn forget(&self, entity: &str) {
        self.objects.lock().remove(&entity.to_ascii_lowercase());
    }

    /// Marks rows that have just been answered, to a query sent when the journal's head was `head`.
    pub fn read_since(&self, head: Offset) -> Read {
        // Our idea of Salesforce's clock runs up to a second behind.
        Read { since: head, answered: self.org.rest.now() + Duration::from_secs(1), overtaken: 0 }
    }

    pub fn keeps_records(&self) -> bool {
        self.feed.config().keep_records
    }

    pub fn entry(&self, mut event: Event, to: &Option<String>, read: Option<Read>) -> Entry {
        event.audience.clone_from(to);
        Entry { read, keep: self.keeps_records(), ..event.into() }
    }

    /// Adds a page of a job's rows to `commit`, and returns where the next one starts.
    pub fn add_page(&self, commit: &mut Commit, job: &mut Job, page: Page, head: Offset) -> Option<String> {
        let read = self.read_since(head);
        job.read += (page.events.len() + page.moved.len()) as u64;
        for event in page.events {
            commit.append(self.entry(event, &job.to, Some(read)));
        }
        for id in page.moved {
            self.reread(commit, job, id);
        }
        page.next
    }

    pub fn reread(&self, commit: &mut Commit, job: &Job, id: String) {
        let (topic, entity, audience) =
            (self.topic.clone(), job.entity.clone().unwrap_or_default(), job.to.clone());
        commit.reread(Reread { topic, entity, id, audience, overtaken: 0, was_deleted: false });
    }

    /// Waits out the stream's backlog, whose older changes would land on top of what is read now.
    pub async fn let_stream_catch_up(&self, line: &Part<ResyncFacts>) {
        let mut flow = self.feed.flow();
        if *flow.borrow() == Flow::Behind {
            let caught_up = flow.wait_for(|flow| *flow != Flow::Behind);
            let message = "The stream is still working through its backlog";
            waiting(
                line,
                Fault::new("resync.stream_behind", message, "The resync goes on after it."),
                caught_up,
            )
            .await
            .ok();
        }
    }
}

/// Shows why a line waits for `future`, unless that is over in a moment.
pub async fn waiting<T>(line: &Part<ResyncFacts>, reason: Fault, future: impl Future<Output = T>) -> T {
    tokio::pin!(future);
    if let Ok(output) = tokio::time::timeout(Duration::from_secs(3), &mut future).await {
        return output;
    }
    line.trouble(State::Waiting, reason);
    let output = future.await;
    line.set(State::Running);
    output
}

/// The waits after one loop's failures.
pub struct Patience(Backoff);

impl Default for Patience {
    fn default() -> Self {
        Self(Backoff::new(Duration::from_secs(1), Duration::from_mins(10)))
    }
}

impl Patience {
    /// Shows the refusal on the board, and waits for the time to try again.
    pub async fn bear(&mut self, org: &Resyncs, line: &Part<impl Facts>, refusal: Refusal) {
        let Refusal { policy, fault } = refusal;
        line.trouble(if policy == Policy::Wait { State::Waiting } else { policy.state() }, fault);
        org.pubsub.session().pause(policy.wait(self.0.next_wait())).await;
    }
}

/// Allows a burst, and after it one go in each period.
pub struct Pace(DefaultDirectRateLimiter);

impl Pace {
    pub fn new(burst: u32, period: Duration) -> Self {
        let quota = Quota::with_period(period).zip(burst.try_into().ok());
        let (quota, burst) = quota.expect("a pace is not zero");
        Self(RateLimiter::direct(quota.allow_burst(burst)))
    }

    pub async fn turn(&self) {
        while let Err(early) = self.0.check() {
            tokio::time::sleep(early.wait_time_from(self.0.clock().now())).await;
        }
    }
}
