//! The stage that reads a large object through Bulk API 2.0.

use std::time::Duration;

use super::{
    job::{BulkPlace, Stage},
    pass::Pass,
};
use crate::{
    event::{Fault, Time},
    health::State,
    journal::{Commit, run_blocking},
    salesforce::{Refusal, records::Page, rest::BulkState},
};

const SLOW_AFTER: Duration = Duration::from_mins(5);
const GIVE_UP_AFTER: Duration = Duration::from_hours(6);

impl Pass {
    pub async fn poll_bulk(&mut self, place: BulkPlace) -> Result<(), Refusal> {
        let age = Time::now().since(place.started);
        tokio::time::sleep((age / 4).clamp(Duration::from_millis(250), Duration::from_mins(1))).await;
        match self.reader.org.rest().bulk_state(&place.job).await? {
            BulkState::Complete { rows } => {
                self.job.total = rows.map(|rows| self.job.read + rows);
                return self
                    .save(Commit::default(), Stage::Bulk(BulkPlace { is_ready: true, ..place }))
                    .await;
            }
            BulkState::Working if age < SLOW_AFTER => self.line.set(State::Running),
            BulkState::Working if age < GIVE_UP_AFTER => {
                let message = format!("Salesforce is still working on Bulk job {}", place.job);
                let remedy = "To have the relay use plain queries instead, abort it under Bulk Data Load Jobs in Setup.";
                self.line.trouble(State::Waiting, Fault::new("resync.bulk_slow", message, remedy));
            }
            BulkState::Working | BulkState::Failed | BulkState::Gone => {
                return self.do_without_bulk(&place).await;
            }
        }
        Ok(())
    }

    /// Journals one page as it arrives. After a break, the page is fetched again and what is done is skipped.
    pub async fn read_bulk(&mut self, mut place: BulkPlace) -> Result<(), Refusal> {
        let (reader, rest) = (self.reader.clone(), self.reader.org.rest());
        let _turn = reader.org.turns.acquire().await;
        let (object, _) = reader.object(self.entity()).await?;
        let Some(mut page) = rest.bulk_page(&place.job, place.locator.as_deref()).await? else {
            return self.do_without_bulk(&place).await;
        };
        let (mut header, mut seen) = (Vec::new(), 0);
        while let Some(block) = page.block().await? {
            let object = object.clone();
            let mut events;
            (events, header) = run_blocking(move || {
                object.events_of_csv(&mut header, &block).map(|events| (events, header))
            })
            .await?;
            let repeated = place.done.saturating_sub(seen).min(events.len() as u64);
            seen += events.len() as u64;
            events.drain(..repeated as usize);
            place.done = place.done.max(seen);
            let mut commit = Commit::default();
            reader.add_page(&mut commit, &mut self.job, Page { events, ..Page::default() }, place.head);
            drop(self.submit(commit, Stage::Bulk(place.clone())).await);
        }
        if page.rows.is_some_and(|rows| rows != seen) {
            let remedy =
                "The relay fetches it again. If this lasts, check for a proxy that cuts replies short.";
            return Err(Fault::new("resync.bulk_short", "A Bulk page lacks some of its rows", remedy).into());
        }
        if page.next.is_some() {
            return self
                .save(Commit::default(), Stage::Bulk(BulkPlace { locator: page.next, done: 0, ..place }))
                .await;
        }
        self.save(Commit::default(), self.after_rows()).await?;
        rest.delete_bulk(&place.job).await;
        Ok(())
    }

    /// Plain queries cost more calls, but hold no state in the org that could fail again.
    async fn do_without_bulk(&mut self, place: &BulkPlace) -> Result<(), Refusal> {
        tracing::warn!(
            job = place.job,
            "A Bulk job failed or expired, so {} is read by plain queries",
            self.entity()
        );
        self.reader.org.rest().delete_bulk(&place.job).await;
        self.save(Commit::default(), Stage::Rows { after: String::new() }).await
    }
}
