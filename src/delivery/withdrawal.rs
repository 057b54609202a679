//! Takes a record back from the destinations that follow it, before an erasure hides whose it was.

use std::sync::Arc;

use super::Plan;
use crate::{
    config,
    event::{Action, Change, Event, Offset, Result, Time, Topic},
    journal::{Commit, Journal, RELAY},
    share::{Finding, Share},
};

const PAGE: usize = 1000;

/// Journals `removed` for each destination that would otherwise keep the record for good, once the record
/// or the event with this ID is erased.
pub async fn withdraw(journal: &Journal, name: &str) -> Result<()> {
    let topics = journal.topics().await?;
    // Before the events, so that a change that comes between the two shows in one of them.
    let mut states = Vec::new();
    for topic in &topics {
        states.push(journal.kept_record(topic, name).await?);
    }
    let events = journal.find(name, usize::MAX).await?;
    let mut commit = Commit::default();
    for (destination, cursor) in journal.cursors().await? {
        let Some(share) = last_share(journal, &destination).await? else { continue };
        let is_shown = |event: &Arc<Event>| event.record().is_some() && share.view(event).event().is_some();
        let is_followed = |topic: &Topic| share.takes(topic) && share.follows(topic);
        if !topics.iter().any(is_followed) {
            continue;
        }
        let letters = letters_about(journal, &destination, name).await?;
        for (topic, state) in topics.iter().zip(&states).filter(|(topic, _)| is_followed(topic)) {
            let pending = events.iter().filter(|event| event.offset() > cursor.through);
            let owed = pending.chain(&letters).find(|event| event.class.topic == *topic && is_shown(event));
            let id = owed.map_or(name, |event| event.partition_key());
            let kept = if id == name { state.clone() } else { journal.kept_record(topic, id).await? };
            let last = match kept.map(Arc::new).filter(is_shown) {
                // Only one event is erased, and the record stays in the share.
                Some(_) if id != name => None,
                kept => kept.or_else(|| owed.cloned()),
            };
            if let Some(last) = last {
                commit.append(removal(&last, &destination));
            }
        }
    }
    journal.commit(commit).await.map(drop)
}

/// The share that it was last served under, even if it has left the configuration.
async fn last_share(journal: &Journal, destination: &str) -> Result<Option<Share>> {
    let plan = journal.get::<Plan>(RELAY, destination).await?.unwrap_or_default();
    let schemas = journal.schemas().await?;
    for (_, settings) in plan.shares.iter().rev() {
        // It may hold the record without taking `synced`. Its `types` are applied to the removal.
        let settings = config::Share { types: Vec::new(), ..settings.clone() };
        let share = Share::new(destination, &settings, false)?;
        if !matches!(share.check_names(&schemas), Some(Finding::Blocks(_))) {
            return share.changing_from(&plan.formers).map(Some);
        }
    }
    Ok(None)
}

async fn letters_about(journal: &Journal, destination: &str, name: &str) -> Result<Vec<Arc<Event>>> {
    let (mut found, mut after) = (Vec::new(), Offset(0));
    loop {
        let page = journal.dead_letters(destination, after, PAGE).await?;
        let Some(last) = page.last() else { return Ok(found) };
        after = last.event.offset();
        let events = page.into_iter().map(|letter| letter.event);
        found.extend(events.filter(|event| event.id == name || event.partition_key() == name));
    }
}

fn removal(change: &Event, destination: &str) -> Event {
    let record = change.record().expect("it is a change");
    let class = change.class.of_change(record.entity, Action::Removed);
    let data = Change::bare(record.entity, record.id).to_data();
    Event {
        subject: change.subject.clone(),
        audience: Some(destination.to_owned()),
        ..Event::new(class, Event::fresh_id(), Time::now(), data)
    }
}
