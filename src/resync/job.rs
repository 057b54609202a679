//! A resync as the journal stores it, from the commit that reveals the need to the one that ends it.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    event::{Notice, Offset, Time, Topic},
    health::ResyncFacts,
    journal::{Commit, Document},
};

/// How long Salesforce keeps events on the bus.
const RETENTION: Duration = Duration::from_hours(72);
/// Past this, reading the whole object is cheaper.
pub const MAX_IDS: usize = 10_000;

/// Why something must be read from the org.
#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    /// Events between these times may have been missed.
    LostPosition { from: Time, to: Time },
    /// An overflow or wildcard event.
    Entity { entity: String, at: Time, overflow: bool },
    /// A change that could not be decoded, no earlier than `at`.
    Moment { at: Time },
    /// A first start, of the topic or of one destination.
    Snapshot { to: Option<String> },
    /// A first start from a time.
    Since(Time),
}

/// Adds to `commit` whatever meets the need: a resync, or else a notice of the loss.
pub fn require(commit: &mut Commit, topic: &Topic, need: Need) {
    let is_change = is_change(topic);
    let job = match need {
        Need::LostPosition { from, to } => {
            Job { until: to, ..Job::new(topic, Cause::LostPosition).since(from) }
        }
        Need::Entity { entity, at, overflow } => {
            let cause = if overflow { Cause::Overflow } else { Cause::Wildcard };
            Job { entity: Some(entity), deleted_since: Some(at), until: at, ..Job::new(topic, cause) }
        }
        Need::Moment { at } if is_change => Job::new(topic, Cause::Undecodable).since(at),
        Need::Snapshot { to } if is_change || to.is_none() => Job { to, ..Job::new(topic, Cause::Snapshot) },
        Need::Since(time) if is_change => Job::new(topic, Cause::Since).since(time),
        Need::Since(time) => {
            Job { until: Time::now() - RETENTION, ..Job::new(topic, Cause::Since).since(time) }
        }
        Need::Moment { .. } | Need::Snapshot { .. } => return,
    };
    if is_custom_event(topic) {
        job.announce_loss(commit, "Salesforce no longer has these events, and they cannot be read again");
    } else {
        job.add_to(commit);
    }
}

pub fn is_change(topic: &Topic) -> bool {
    topic.key().starts_with("/data/")
}

pub fn is_custom_event(topic: &Topic) -> bool {
    topic.key().ends_with("__e")
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LostPosition,
    Overflow,
    Wildcard,
    Undecodable,
    /// The user could not view one of a channel's objects for a while.
    Permission,
    Snapshot,
    Since,
    Request,
    /// Single records, after a gap or a diff.
    Repair,
    /// The end of a delete log that had not settled when it was read.
    LateDeletes,
    /// Monitoring events that may not have reached their storage object when it was read.
    LateEvents,
}

impl Cause {
    /// Whether changes were missed, of which it is not known to which records.
    pub fn casts_doubt(self) -> bool {
        matches!(
            self,
            Self::LostPosition | Self::Overflow | Self::Wildcard | Self::Undecodable | Self::Permission
        )
    }

    /// Whether its job waits, unseen, until it is due.
    pub fn is_late(self) -> bool {
        matches!(self, Self::LateDeletes | Self::LateEvents)
    }

    /// Whether a person asked for it, and may be following it by its ID.
    pub fn is_asked_for(self) -> bool {
        matches!(self, Self::Snapshot | Self::Request)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The jobs for a channel's objects share one.
    pub id: String,
    pub topic: Topic,
    pub cause: Cause,
    /// For late deletes or events, when they are due.
    pub created: Time,
    /// An object, or a monitoring event. A job without one is first split into one for each.
    pub entity: Option<String>,
    pub to: Option<String>,
    /// Only these records are still to be read, if there are any. Each says whether it was deleted.
    pub ids: BTreeMap<String, bool>,
    /// `None` reads every record.
    pub changed_since: Option<Time>,
    /// `None` reports no deletes.
    pub deleted_since: Option<Time>,
    /// The stream has what happened after this.
    pub until: Time,
    pub stage: Stage,
    /// When reading began, if the stream had not answered by then and so may miss what follows.
    pub unwatched_since: Option<Time>,
    pub is_announced: bool,
    /// It reads every record of the topic, and they have been kept all along.
    pub fills_kept_records: bool,
    pub read: u64,
    pub total: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    New,
    /// Querying in order of ID, which no late commit can disturb.
    Rows {
        after: String,
    },
    Bulk(BulkPlace),
    /// Going through the delete log: the stretch up to `to`, once that is known, in order of ID.
    Deletes {
        from: Time,
        to: Option<Time>,
        after: String,
    },
    /// Querying a monitoring event's storage object.
    Stored {
        from: Time,
    },
    /// Waiting for the stream's answer, if a last pass has to follow.
    Closing,
    Done,
    /// Cancelled with changes still missing. It stays, unseen, so that kept records stay in doubt.
    Abandoned,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BulkPlace {
    pub job: String,
    /// The journal's head before the job was created.
    pub head: Offset,
    pub started: Time,
    pub is_ready: bool,
    pub locator: Option<String>,
    /// Rows of that page that are journaled.
    pub done: u64,
}

impl Document for Job {
    const KIND: &'static str = "resync";
}

impl Job {
    pub fn new(topic: &Topic, cause: Cause) -> Self {
        Self {
            id: hex::encode(rand::random::<[u8; 6]>()),
            topic: topic.clone(),
            cause,
            created: Time::now(),
            entity: None,
            to: None,
            ids: BTreeMap::new(),
            changed_since: None,
            deleted_since: None,
            until: Time::now(),
            stage: Stage::New,
            unwatched_since: None,
            is_announced: false,
            fills_kept_records: false,
            read: 0,
            total: None,
        }
    }

    /// Reads what was changed or deleted from `time` on.
    pub fn since(self, time: Time) -> Self {
        Self { changed_since: Some(time), deleted_since: Some(time), ..self }
    }

    /// What the names of a topic's jobs start with.
    pub fn prefix(topic: &Topic) -> String {
        format!("{} ", topic.key())
    }

    pub fn name(&self) -> String {
        format!("{}{} {}", Self::prefix(&self.topic), self.id, self.entity.as_deref().unwrap_or_default())
    }

    pub fn facts(&self) -> ResyncFacts {
        ResyncFacts {
            id: self.id.clone(),
            org: self.topic.org.clone(),
            topic: self.topic.name.clone(),
            entity: self.entity.clone(),
            cause: self.cause.to_string(),
            to: self.to.clone(),
            read: self.read,
            total: self.total,
        }
    }

    /// Stores a new job.
    pub fn add_to(&self, commit: &mut Commit) {
        if self.cause.casts_doubt() && is_change(&self.topic) {
            commit.doubt_records(&self.topic);
        }
        self.save(commit);
    }

    pub fn save(&self, commit: &mut Commit) {
        commit.put(&self.topic.org, &self.name(), self);
    }

    pub fn delete(&self, commit: &mut Commit) {
        commit.delete::<Self>(&self.topic.org, &self.name());
    }

    pub fn announce(&self, commit: &mut Commit, notice: Notice) {
        let mut event = notice.about(&self.topic);
        event.audience.clone_from(&self.to);
        commit.append(event);
    }

    /// Says that what this job was to recover is missing, if anything was missed.
    pub fn announce_loss(&self, commit: &mut Commit, reason: &str) {
        let (Some(from), to) = (self.deleted_since, self.until) else { return };
        if self.cause.casts_doubt() || (!self.cause.is_asked_for() && from <= to) {
            self.announce(commit, Notice::Loss { from, to: to.max(from), reason: reason.to_owned() });
        }
    }

    /// Takes on the work of `other`, if both have yet to start and are alike.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let kind =
            |job: &Self| (job.stage.clone(), job.is_announced, job.cause, job.entity.clone(), job.to.clone());
        if self.stage != Stage::New || self.cause.is_asked_for() || kind(self) != kind(other) {
            return false;
        }
        self.changed_since = self.changed_since.min(other.changed_since);
        self.deleted_since = self.deleted_since.into_iter().chain(other.deleted_since).min();
        self.until = self.until.max(other.until);
        let is_whole = self.ids.is_empty() || other.ids.is_empty();
        for (id, was_deleted) in &other.ids {
            *self.ids.entry(id.clone()).or_default() |= was_deleted;
        }
        if is_whole || self.ids.len() > MAX_IDS {
            self.ids.clear();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(cause: Cause) -> Job {
        Job::new(&Topic::new("prod", "00D", "/data/AccountChangeEvent"), cause)
    }

    #[test]
    fn alike_jobs_merge_into_the_wider_one() {
        let [early, late] = [1, 2].map(|millis| Time::from_millis(millis).unwrap());
        let mut first = job(Cause::Undecodable).since(late);
        assert!(first.absorb(&job(Cause::Undecodable).since(early)));
        assert_eq!((first.changed_since, first.deleted_since), (Some(early), Some(early)));
        assert!(!first.absorb(&job(Cause::LostPosition)));
        assert!(!first.absorb(&Job { stage: Stage::Closing, ..job(Cause::Undecodable) }));
        assert!(!job(Cause::Request).absorb(&job(Cause::Request)));
    }

    #[test]
    fn too_many_single_records_become_the_whole_object() {
        let repair = |ids: std::ops::Range<usize>| Job {
            ids: ids.map(|id| (id.to_string(), false)).collect(),
            ..job(Cause::Repair)
        };
        let mut first = repair(0..2);
        assert!(first.absorb(&repair(1..3)) && first.ids.len() == 3);
        assert!(first.absorb(&repair(0..MAX_IDS + 1)) && first.ids.is_empty());
        assert!(first.absorb(&repair(0..1)) && first.ids.is_empty());
    }
}
