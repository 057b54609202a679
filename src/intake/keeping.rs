//! Makes up for a time in which a topic's `keep_records` was off.

use serde::{Deserialize, Serialize};

use super::{Intake, position::Position};
use crate::{
    event::{Event, Notice, Result, Time, Topic, topic_key},
    journal::{Commit, Document},
    resync::{self, Need},
    share::Share,
};

/// Stored in the org's scope under the key of a topic that has ever kept records.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Keeping {
    On,
    OffSince(Time),
}

impl Document for Keeping {
    const KIND: &'static str = "keeping";
}

impl Intake {
    /// The kept records go even while Salesforce cannot be reached, so this must not wait for it.
    pub(super) async fn note_keeping_off(&self) -> Result<()> {
        let key = topic_key(&self.feed.config().name);
        if self.journal.get::<Keeping>(&self.org, &key).await? == Some(Keeping::On) {
            let position = self.journal.get::<Position>(&self.org, &key).await?;
            let since = position.map_or_else(Time::now, |position| position.time);
            let mut commit = Commit::default();
            commit.put(&self.org, &key, &Keeping::OffSince(since));
            self.journal.commit(commit).await?;
        }
        Ok(())
    }

    /// A read brings the changes that were skipped. Nobody knows any more who held the records that have gone.
    pub(super) async fn note_keeping_on(&self, commit: &mut Commit, topic: &Topic, now: Time) -> Result<()> {
        if let Some(Keeping::OffSince(since)) = self.journal.get(&self.org, &topic.key()).await? {
            let reason = "The relay kept no records, so deletes and removals may be missing. A snapshot follows: \
                          drop the records that it does not bring";
            let notice = Notice::Loss { from: since.min(now), to: now, reason: reason.to_owned() };
            commit.append(Event { audience: Some(Share::RECORD_HOLDERS.to_owned()), ..notice.about(topic) });
            resync::require(commit, topic, Need::Snapshot { to: None });
        }
        commit.put(&self.org, &topic.key(), &Keeping::On);
        Ok(())
    }
}
