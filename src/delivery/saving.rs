//! Moves the cursor, and writes it together with all that it has passed.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::time::Instant;

use super::worker::Worker;
use crate::{event::Result, journal::RELAY};

/// How often the cursor is written while events are settled, and while they are only passed over.
const SAVE_EVERY: Duration = Duration::from_millis(100);
const IDLE_SAVE_EVERY: Duration = Duration::from_secs(1);

impl Worker {
    /// Brings the cursor and the plan up to what has been settled.
    fn advance(&mut self) {
        let oldest =
            self.window.oldest(true).map(|slot| (slot.original.offset().previous(), slot.original.recorded));
        (self.cursor.through, self.cursor.time) = oldest.unwrap_or((self.read, self.read_time));
        self.cursor.furthest = self.cursor.furthest.max(self.ledger.furthest_live);
        self.cursor.delivered = self.saved.0.delivered + self.ledger.delivered;
        if let (Some(job), Some(read)) = (self.plan.jobs.front_mut(), self.job_read) {
            job.after = self.window.oldest(false).map_or(read, |slot| slot.original.offset().previous());
            if job.after >= job.through {
                self.plan.jobs.pop_front();
                self.job_read = None;
            }
        }
        if self.plan.formers_until.is_some_and(|until| self.cursor.through >= until) {
            (self.plan.formers, self.plan.formers_until) = Default::default();
            self.share = Arc::new(self.share.changing_from(&[]).expect("it has been compiled before"));
        }
    }

    pub fn save_due(&mut self) -> Option<Instant> {
        self.advance();
        match self.saving {
            Some(_) => None,
            None if self.ledger.settled() > 0 || self.plan != self.saved.1 => {
                Some(self.saved_at + SAVE_EVERY)
            }
            None => (self.cursor != self.saved.0).then(|| self.saved_at + IDLE_SAVE_EVERY),
        }
    }

    pub async fn start_saving(&mut self) -> Result<()> {
        self.advance();
        let ledger = std::mem::take(&mut self.ledger);
        let (settled, has_dead_letters) = (ledger.settled(), ledger.has_dead_letters);
        let mut commit = ledger.into_commit(&self.route);
        commit.put(RELAY, &self.route.name, &self.cursor);
        if self.plan != self.saved.1 {
            commit.put(RELAY, &self.route.name, &self.plan);
            self.saved.1 = self.plan.clone();
        }
        (self.saved.0, self.saved_at) = (self.cursor.clone(), Instant::now());
        let saving = self.context.journal.submit(commit).await.boxed().shared();
        if has_dead_letters && self.fence.is_some() {
            saving.clone().await?;
        }
        self.saving = Some((saving, settled));
        Ok(())
    }

    pub async fn save(&mut self) -> Result<()> {
        self.start_saving().await?;
        self.saving.take().expect("it was just started").0.await?;
        self.report();
        Ok(())
    }
}
