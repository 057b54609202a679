//! Fills the window: with live events, leaving room for a job's.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{window::Lane, worker::Worker};
use crate::{
    event::{Answer, Event, Notice, Offset, Result, Sequence, Time},
    health::State,
    journal::{DeadLetter, Head},
    share::View,
};

const REREAD_JOURNAL_AFTER: Duration = Duration::from_secs(1);
const COUNTING_PAGE: usize = 2048;

/// The events beyond the window that a stalled destination will select, as far as they are counted.
#[derive(Default)]
pub struct Backlog {
    through: Offset,
    selected: u64,
}

impl Backlog {
    pub fn estimate(&self, read: Offset, head: &Head) -> u64 {
        let read = read.max(head.first.previous());
        self.selected.min(self.through.since(read)) + head.last.since(self.through.max(read))
    }
}

impl Worker {
    /// Reads one page for each lane that has room. Returns whether reading more at once would help.
    pub async fn read_more(&mut self) -> bool {
        if self.unreadable.as_ref().is_some_and(|(_, retry_at)| *retry_at > Instant::now()) {
            return false;
        }
        let result = self.try_read_more().await;
        self.unreadable = result.clone().err().map(|fault| (fault, Instant::now() + REREAD_JOURNAL_AFTER));
        result.unwrap_or(false)
    }

    async fn try_read_more(&mut self) -> Result<bool> {
        // Nothing past this is read, so every schema that it could need is in the check below.
        let head = self.context.journal.head();
        self.check_names().await?;
        if self.is_blocked_by_names() || self.fence.as_ref().is_some_and(|fence| fence.needs_recovery()) {
            return Ok(false);
        }
        let room = self.window.room();
        if room == 0 {
            return self.count_backlog(head.last).await;
        }
        let job =
            self.plan.jobs.front().filter(|job| self.job_read.is_none_or(|read| read < job.through)).cloned();
        let share_of_room = if job.is_some() { room.div_ceil(2) } else { room };
        if let Some(job) = &job {
            let after = self.job_read.unwrap_or(job.after);
            let last = if job.dead_letters {
                self.read_retry(job, after, share_of_room).await?
            } else {
                self.read_replay(job, after, share_of_room).await?
            };
            self.job_read = Some(last.unwrap_or(job.through));
        }
        if self.read < head.last {
            self.read_live(share_of_room.min(head.last.since(self.read) as usize), head.last).await?;
        }
        Ok(job.is_some() || self.read < head.last)
    }

    async fn check_names(&mut self) -> Result<()> {
        let Some(mut schemas) = self.schemas.clone().filter(|schemas| schemas.has_changed().unwrap_or(false))
        else {
            return Ok(());
        };
        schemas.mark_unchanged();
        let versions = self.context.journal.schemas().await?;
        self.finding = self.share.check_names(&versions);
        self.schemas = Some(schemas);
        Ok(())
    }

    async fn read_live(&mut self, most: usize, through: Offset) -> Result<()> {
        let journal = self.context.journal.clone();
        let mut page = journal.read_after(self.read, most).await?;
        let resumes_after = page.first().map_or(journal.head().first, |event| event.offset()).previous();
        if resumes_after > self.read {
            self.announce_shed(resumes_after, page.first()).await?;
        }
        page.retain(|event| event.offset() <= through);

        // Events settle out of order, so some past a restarted cursor may be settled already.
        let unsure: Vec<_> = page
            .iter()
            .map(|event| event.offset())
            .take_while(|&offset| offset <= self.cursor.furthest)
            .collect();
        let settled = if unsure.is_empty() {
            Vec::new()
        } else {
            journal.deliveries_of(&self.route.name, &unsure).await?
        };
        let settled: HashSet<_> =
            settled.iter().filter(|delivery| !delivery.again).map(|delivery| delivery.offset).collect();
        for event in page {
            (self.read, self.read_time) = (event.offset(), event.recorded);
            let view = self.share.view(&event);
            if event.offset() <= self.backlog.through && matches!(view, View::Send(_)) {
                self.backlog.selected = self.backlog.selected.saturating_sub(1);
            }
            if !settled.contains(&event.offset()) {
                self.offer(Lane::Live, event, view);
            }
        }
        self.settle_committed();
        Ok(())
    }

    /// Settles the events that an exactly-once destination's checkpoint shows it to have.
    pub fn settle_committed(&mut self) {
        let Some(committed) = self.fence.as_ref().map(|fence| fence.committed()) else { return };
        if self.window.oldest(true).is_some_and(|slot| slot.original.offset() <= committed) {
            for slot in
                self.window.remove_idle(|slot| slot.lane == Lane::Live && slot.original.offset() <= committed)
            {
                self.ledger.deliver(&self.route, slot, Answer::Written, Time::now());
            }
        }
    }

    pub fn offer(&mut self, lane: Lane, original: Arc<Event>, view: View) {
        match view {
            View::Nothing => {}
            View::Send(event) => self.window.push(lane, original, event),
            View::Withheld(fault) => {
                let letter = DeadLetter {
                    event: original,
                    at: Time::now(),
                    attempts: 0,
                    fault,
                    reply: None,
                    withheld: true,
                };
                self.ledger.dead_letter(&self.route, lane, letter);
            }
        }
    }

    /// The notices take the place of the last event that was shed, so the cursor waits for them.
    async fn announce_shed(&mut self, through: Offset, next: Option<&Arc<Event>>) -> Result<()> {
        let (head, topics) = (self.context.journal.head(), self.context.journal.topics().await?);
        let (epoch, to) =
            next.map_or((head.epoch, head.recorded), |next| (next.sequence.epoch, next.recorded));
        let reason = "the relay's journal was full, and dropped this destination's backlog".to_owned();
        tracing::warn!(events = through.since(self.read), "{reason}");
        let notice = Notice::Loss { from: self.read_time, to, reason };
        for topic in topics.iter().filter(|topic| self.share.takes(topic)) {
            let sequence = Sequence { epoch, offset: through };
            let event = Arc::new(Event { sequence, recorded: self.read_time, ..notice.about(topic) });
            self.window.push(Lane::Live, event.clone(), event);
        }
        match self.cursor.shed.last_mut() {
            Some((_, last)) if *last >= self.read => *last = through,
            _ => self.cursor.shed.push((self.read, through)),
        }
        (self.read, self.backlog) = (through, Backlog::default());
        Ok(())
    }

    /// Counting reads everything twice, so it is done only while nothing is being delivered.
    async fn count_backlog(&mut self, last: Offset) -> Result<bool> {
        if self.backlog.through <= self.read {
            self.backlog = Backlog { through: self.read, selected: 0 };
        }
        if self.backlog.through >= last || self.part.state() == State::Ok {
            return Ok(false);
        }
        let page = self.context.journal.read_after(self.backlog.through, COUNTING_PAGE).await?;
        self.backlog.through = page.last().map_or(last, |event| event.offset());
        self.backlog.selected +=
            page.iter().filter_map(|event| self.share.view(event).event()).count() as u64;
        Ok(true)
    }
}
