//! What an operator asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::job::{Cause, Job, MAX_IDS, Stage, is_change};
use crate::{
    config,
    event::{Fault, Result, Time, Topic, full_record_id},
    journal::{Commit, Document, Journal},
    salesforce::records::Storage,
};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Every record, and every delete that Salesforce still knows of.
    All,
    /// What was changed or deleted from this time on.
    Since(Time),
    Ids(Vec<String>),
}

/// A resync that has been found possible.
pub struct Request(Job);

impl Request {
    /// `to` is the one destination that it is for, if not for all.
    pub fn new(topic: &Topic, scope: Scope, to: Option<String>) -> Result<Self> {
        let refuse = |message: String, remedy: &str| Err(Fault::new("resync.impossible", message, remedy));
        let replay = "Use `sfrelay replay` to send what the journal holds.";
        if !is_change(topic) {
            let event = topic.name.rsplit('/').next().unwrap_or_default();
            if !config::Topic::named(&topic.name).is_channel() && Storage::object_of(event).is_none() {
                return refuse(
                    format!("Salesforce does not store {event}, so it cannot be read again"),
                    replay,
                );
            }
            if to.is_some() || matches!(scope, Scope::Ids(_)) {
                return refuse(
                    "Monitoring events are backfilled by time, and for all destinations".into(),
                    replay,
                );
            }
        }
        let job = Job { to, ..Job::new(topic, Cause::Request) };
        match scope {
            Scope::All => Ok(Self(Job { deleted_since: Some(Time::default()), ..job })),
            Scope::Since(time) => Ok(Self(job.since(time))),
            Scope::Ids(ids) => {
                let ids: Vec<_> = ids.iter().map(|id| id.trim()).filter(|id| !id.is_empty()).collect();
                if !(1..=MAX_IDS).contains(&ids.len()) {
                    return refuse(
                        format!("A resync takes 1 to {MAX_IDS} IDs"),
                        "For more, use --since or --all.",
                    );
                }
                if let Some(wrong) = ids.iter().find(|id| full_record_id(id).is_none()) {
                    return refuse(
                        format!("{wrong:.40} is not a record ID"),
                        "An ID has 15 or 18 letters and digits.",
                    );
                }
                Ok(Self(Job {
                    ids: ids.into_iter().filter_map(|id| Some((full_record_id(id)?, false))).collect(),
                    ..job
                }))
            }
        }
    }

    /// Returns its ID.
    pub async fn store(self, journal: &Journal) -> Result<String> {
        let mut commit = Commit::default();
        self.0.add_to(&mut commit);
        journal.commit(commit).await?;
        Ok(self.0.id)
    }
}

/// Tells the task that runs a job to end it, since only that task may write the job.
#[derive(Serialize, Deserialize)]
pub struct Cancellation {
    pub id: String,
}

impl Document for Cancellation {
    const KIND: &'static str = "resync-cancellation";
}

pub async fn is_under_way(journal: &Journal, topic: &Topic, id: &str) -> Result<bool> {
    let jobs = journal.list::<Job>(&topic.org, &format!("{}{id} ", Job::prefix(topic))).await?;
    Ok(jobs.iter().any(|(_, job)| job.stage != Stage::Abandoned))
}

pub async fn cancel(journal: &Journal, topic: &Topic, id: &str) -> Result<()> {
    let mut commit = Commit::default();
    commit.put(&topic.org, &format!("{}{id}", Job::prefix(topic)), &Cancellation { id: id.to_owned() });
    journal.commit(commit).await.map(drop)
}
