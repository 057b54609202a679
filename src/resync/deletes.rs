//! The stage that finds the deletes which a query cannot see.

use std::time::Duration;

use super::{
    job::{Cause, Job, Stage},
    pass::Pass,
};
use crate::{
    event::{Notice, Time},
    journal::Commit,
    salesforce::{Refusal, records::Object},
};

impl Pass {
    /// Goes through one stretch of the delete log. `known_to` and `after` are set if it was begun before.
    pub async fn read_deletes(
        &mut self,
        from: Time,
        known_to: Option<Time>,
        after: String,
    ) -> Result<(), Refusal> {
        let reader = self.reader.clone();
        let _turn = reader.org.turns.acquire().await;
        let (object, _) = reader.object(self.entity()).await?;
        let entity = object.name();
        let end = if self.job.cause == Cause::LateDeletes { self.job.until } else { reader.org.rest.now() };
        let mut commit = Commit::default();
        if !object.can_be_deleted() {
            return self.save(commit, Stage::Closing).await;
        }
        let Some(log) = object.delete_log(from, known_to.unwrap_or(end)).await? else {
            self.lose_deletes(&mut commit, from, end, format!("Salesforce keeps no delete log for {entity}"));
            return self.save(commit, Stage::Closing).await;
        };
        if log.from > from {
            self.lose_deletes(
                &mut commit,
                from,
                log.from,
                format!("The delete log of {entity} does not reach back so far"),
            );
        }
        let stage =
            |after: &str| Stage::Deletes { from: log.from, to: Some(log.to), after: after.to_owned() };
        self.save(commit, stage(&after)).await?;

        let mut is_loss_told = false;
        for records in
            log.records[log.records.partition_point(|(id, _)| *id <= after)..].chunks(Object::MAX_IDS)
        {
            let stamps =
                object.stamps(&records.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>()).await?;
            let mut commit = Commit::default();
            for (id, time) in records {
                match stamps.get(id) {
                    // The query has dealt with it, whether it is in the Recycle Bin or back from there.
                    Some(Some(stamp)) if self.has_queried(*stamp) => {}
                    Some(_) => reader.reread(&mut commit, &self.job, id.clone()),
                    // It is gone for good, so no change can overtake this.
                    None if !object.is_filtered() => {
                        commit.append(reader.entry(object.deleted_event(id, *time)?, &self.job.to, None));
                        self.job.read += 1;
                    }
                    None if std::mem::replace(&mut is_loss_told, true) => {}
                    None => {
                        let reason = format!(
                            "Records of {entity} were purged, and may have matched the channel's filter"
                        );
                        self.lose_deletes(&mut commit, log.from, log.to, reason);
                    }
                }
            }
            self.job.total = self.job.total.map(|total| total.max(self.job.read));
            self.save(commit, stage(&records[records.len() - 1].0)).await?;
        }

        let mut commit = Commit::default();
        if log.to < end {
            return self.save(commit, Stage::Deletes { from: log.to, to: None, after: String::new() }).await;
        }
        if log.settled < self.job.until && self.job.cause != Cause::Request {
            self.late_deletes(log.settled.max(log.from)).save(&mut commit);
        }
        self.save(commit, Stage::Closing).await
    }

    /// Queries take their bounds in whole seconds.
    fn has_queried(&self, stamp: Time) -> bool {
        self.job.cause != Cause::LateDeletes && self.job.deleted_since < Some(stamp + Duration::from_secs(1))
    }

    fn lose_deletes(&self, commit: &mut Commit, from: Time, to: Time, reason: String) {
        // Whoever asks for everything knows of no particular delete that was missed.
        if self.job.cause != Cause::Request || self.job.changed_since.is_some() {
            self.job.announce(commit, Notice::Loss { from, to, reason });
        }
    }

    fn late_deletes(&self, from: Time) -> Job {
        Job {
            created: Time::now() + self.settling(),
            entity: self.job.entity.clone(),
            to: self.job.to.clone(),
            until: self.job.until,
            stage: Stage::Deletes { from, to: None, after: String::new() },
            ..Job::new(&self.job.topic, Cause::LateDeletes).since(from)
        }
    }
}
