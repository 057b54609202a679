//! Checks from time to time that the user may view each of a channel's objects.
//!
//! Salesforce leaves out the others in silence. When one comes back, what it missed is read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    job::{Cause, Job, is_change},
    reader::{Patience, Reader},
};
use crate::{
    event::Time,
    health::{ComponentFacts, State},
    journal::{Commit, Document},
    salesforce::{
        Policy, Refusal,
        records::{entity_of, visible_schema_id},
    },
};

#[derive(Default, Serialize, Deserialize)]
struct Sight {
    checked: Option<Time>,
    /// The objects that the user may not view, each with the last time at which it may have.
    hidden: BTreeMap<String, Time>,
}

impl Document for Sight {
    const KIND: &'static str = "channel-sight";
}

pub async fn run(reader: &Reader) {
    let Reader { org, topic, feed, .. } = reader;
    if !is_change(topic) || !feed.config().is_channel() {
        return;
    }
    let name = format!("objects of {}{}", topic.org, topic.name);
    let line = org.health.components.add(State::Ok, ComponentFacts { name });
    let mut patience = Patience::default();
    loop {
        match check(reader).await {
            Ok(()) => {
                line.set(State::Ok);
                patience = Patience::default();
                tokio::time::sleep(org.settings().check_interval).await;
            }
            Err(refusal) => patience.bear(org, &line, refusal).await,
        }
    }
}

async fn check(Reader { org, topic, feed, .. }: &Reader) -> Result<(), Refusal> {
    let members = org.rest().members(feed.config()).await?;
    let now = org.rest.now();
    let before: Sight = org.journal.get(&topic.org, &topic.key()).await?.unwrap_or_default();
    let mut sight = Sight { checked: Some(now), hidden: BTreeMap::new() };
    let (mut commit, mut problem) = (Commit::default(), None);
    for member in members {
        let entity = entity_of(&member.event);
        let hidden_since = before.hidden.get(&entity).copied();
        match (visible_schema_id(&org.pubsub, &format!("/data/{}", member.event)).await, hidden_since) {
            (Ok(_), None) => {}
            (Ok(_), Some(since)) => {
                Job { entity: Some(entity), until: now, ..Job::new(topic, Cause::Permission).since(since) }
                    .add_to(&mut commit);
            }
            (Err(refusal), _) if refusal.policy == Policy::Blocked => {
                sight.hidden.insert(entity, hidden_since.or(before.checked).unwrap_or(now));
                problem = Some(refusal);
            }
            (Err(refusal), _) => return Err(refusal),
        }
    }
    commit.put(&topic.org, &topic.key(), &sight);
    org.journal.commit(commit).await?;
    problem.map_or(Ok(()), |mut refusal| {
        let names = sight.hidden.into_keys().collect::<Vec<_>>().join(", ");
        refusal.fault.message = format!("The channel leaves out {names}. {}", refusal.fault.message);
        Err(refusal)
    })
}
