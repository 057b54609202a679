//! Brings a destination's records up to date: for its first snapshot, or after its share has changed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Context, Route};
use crate::{
    event::{Result, Topic},
    journal::{Commit, Document, RELAY},
    share::{Share, View},
};

/// What is left to do. It is stored in the relay's scope under the destination's name.
#[derive(Default, Serialize, Deserialize)]
pub struct CatchUp(pub Vec<Task>);

impl Document for CatchUp {
    const KIND: &'static str = "catch-up";
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub org: String,
    pub topic: String,
    /// It needs every record, not only those that are kept.
    pub is_snapshot: bool,
    /// The last record that is done.
    pub after: String,
}

pub async fn run(context: Context, route: Arc<Route>, share: Arc<Share>) -> Result<()> {
    let journal = &context.journal;
    let mut new_topics = journal.changes::<Topic>();
    let mut left = journal.get::<CatchUp>(RELAY, &route.name).await?.unwrap_or_default();
    left.0.retain(|task| route.subscribes_to(&task.org, &task.topic));
    while !left.0.is_empty() {
        // A topic is known once its org has answered.
        let known = journal.topics().await?;
        let ready = left.0.iter().enumerate().find_map(|(index, task)| {
            Some((
                index,
                known
                    .iter()
                    .find(|topic| topic.org == task.org && topic.name.eq_ignore_ascii_case(&task.topic))?,
            ))
        });
        let Some((index, topic)) = ready else {
            new_topics.changed().await.ok();
            continue;
        };

        let mut commit = Commit::default();
        let task = &mut left.0[index];
        let records = if task.is_snapshot && !journal.has_all_records(topic).await? {
            (context.request_snapshot)(&mut commit, topic, &route.name);
            Vec::new()
        } else {
            journal.kept_records(topic, &task.after).await?
        };
        match records.last() {
            Some(last) => last.partition_key().clone_into(&mut task.after),
            None => drop(left.0.remove(index)),
        }
        for record in records.into_iter().map(Arc::new).filter(|record| share.view(record) != View::Nothing) {
            commit.restate(topic, record.partition_key(), &route.name);
        }
        commit.put(RELAY, &route.name, &left);
        journal.commit(commit).await?;
    }
    Ok(())
}
