//! Reads the events of a replay, or of a retry of dead letters, into the window.

use std::sync::Arc;

use super::{Job, window::Lane, worker::Worker};
use crate::{
    config,
    event::{Action, Event, Offset, Result},
    journal::{DeadLetter, Reread},
    share::{Share, View},
};

impl Worker {
    /// Returns the last offset that it read, unless the job has no more.
    pub async fn read_replay(&mut self, job: &Job, after: Offset, most: usize) -> Result<Option<Offset>> {
        let mut page = self.context.journal.read_after(after, most).await?;
        page.retain(|event| event.offset() <= job.through);
        let mut then: Option<(config::Share, Share)> = None;
        let mut offers = Vec::new();
        for original in &page {
            let Some(event) = self.in_present_state(original).await? else { continue };
            let view = match self.plan.share_at(original.offset()) {
                _ if !job.by_partner => self.share.view(&event),
                None => View::Nothing,
                Some(settings) => {
                    if then.as_ref().is_none_or(|(compiled, _)| compiled != settings) {
                        then = Some((settings.clone(), self.share.under(settings)?));
                    }
                    self.share.view_again(&then.as_ref().expect("it was just compiled").1, &event)
                }
            };
            offers.push((original.clone(), view));
        }
        offers.into_iter().for_each(|(original, view)| self.offer(Lane::Replay, original, view));
        Ok(page.last().map(|event| event.offset()))
    }

    pub async fn read_retry(&mut self, job: &Job, after: Offset, most: usize) -> Result<Option<Offset>> {
        let route = self.route.clone();
        let mut letters = self.context.journal.dead_letters(&route.name, after, most).await?;
        letters.retain(|letter| letter.event.offset() <= job.through);
        let last = letters.last().map(|letter| letter.event.offset());
        let formers: Vec<_> = self.plan.shares.iter().map(|(_, share)| share.clone()).collect();
        let changing = self.share.changing_from(&formers)?;
        for DeadLetter { event, withheld, .. } in letters {
            let is_named = job.only.as_ref().is_none_or(|only| only.binary_search(&event.offset()).is_ok());
            if !is_named || withheld && job.by_partner {
                continue;
            }
            let view = match self.share.view(&event) {
                // It may be a removal that a change of the share caused.
                View::Nothing if !withheld => changing
                    .view(&event)
                    .event()
                    .filter(|shown| shown.record().is_some_and(|record| record.action == Action::Removed))
                    .map_or(View::Nothing, View::Send),
                view => view,
            };
            // An old patch would undo newer ones, and an old tombstone a newer record.
            let stale = match &view {
                View::Send(shown) => {
                    let is_back = shown.data.is_empty() && self.is_in_share_now(&event).await?;
                    shown.record().filter(|record| !record.action.is_final() || is_back)
                }
                _ => None,
            };
            let stale = stale.filter(|record| self.would_get_synced(&event, record.entity));
            if let Some(record) = stale {
                let (topic, audience) = (event.class.topic.clone(), Some(route.name.clone()));
                self.ledger.commit.reread(Reread {
                    topic,
                    entity: record.entity.to_owned(),
                    id: record.id.to_owned(),
                    audience,
                    overtaken: 0,
                    was_deleted: false,
                });
            }
            if stale.is_some() || view == View::Nothing {
                self.ledger.commit.delete_dead_letter(&route.name, event.offset());
            } else {
                self.offer(Lane::Retry, event, view);
            }
        }
        Ok(last)
    }

    /// Whether the event's record is kept, in a state that the share selects.
    async fn is_in_share_now(&self, event: &Event) -> Result<bool> {
        let (topic, id) = (&event.class.topic, event.partition_key());
        let kept = self.context.journal.kept_record(topic, id).await?;
        Ok(kept.is_some_and(|kept| self.share.view(&Arc::new(kept)).event().is_some()))
    }

    /// If not, the letter is sent as it is rather than dropped, and its `sequence` shows its age.
    fn would_get_synced(&self, event: &Event, entity: &str) -> bool {
        self.route.subscribes_to(&event.class.topic.org, &event.class.topic.name)
            && self.share.takes_type(&event.class.of_change(entity, Action::Synced).event_type)
    }

    /// In a table an old state would replace a newer one, so a replay sends the present one.
    async fn in_present_state(&self, event: &Arc<Event>) -> Result<Option<Arc<Event>>> {
        let topic = &event.class.topic;
        let Some(record) = event.record().filter(|_| self.route.destination.wants_whole_records()) else {
            return Ok(Some(event.clone()));
        };
        Ok(match self.context.journal.kept_record(topic, record.id).await? {
            Some(kept) => {
                Some(Arc::new(Event { sequence: event.sequence, recorded: event.recorded, ..kept }))
            }
            None => record.action.is_final().then(|| event.clone()),
        })
    }
}
