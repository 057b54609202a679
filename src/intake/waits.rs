//! What intake waits for on its way into the journal. Each wait shows on the board once it lasts.

use std::{pin::pin, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout},
};

use super::Intake;
use crate::{
    event::{Fault, Result},
    health::State,
    journal::{Commit, Committed},
};

const LONG_HOLD: Duration = Duration::from_secs(3);
const SLOW_JOURNAL: Duration = Duration::from_secs(10);

impl Intake {
    /// Waits until no resync holds the topic, and keeps any from doing so.
    pub(super) async fn pass(&self) -> OwnedMutexGuard<()> {
        self.wait(self.feed.pass(), LONG_HOLD, held).await
    }

    pub(super) async fn submit(&self, commit: Commit) -> BoxFuture<'static, Result<Committed>> {
        self.wait(self.journal.submit(commit), SLOW_JOURNAL, journal_slow).await.boxed()
    }

    async fn wait<T>(&self, future: impl Future<Output = T>, patience: Duration, cause: fn() -> Fault) -> T {
        let (mut future, began) = (pin!(future), Instant::now());
        loop {
            if let Ok(output) = timeout(Duration::from_millis(250), &mut future).await {
                return output;
            } else if self.journal.is_full() {
                self.part.trouble(State::Blocked, journal_full());
            } else if began.elapsed() > patience {
                self.part.trouble(State::Retrying, cause());
            }
        }
    }
}

fn held() -> Fault {
    Fault::new(
        "intake.held",
        "No events are taken while a resync finishes a step, such as reading a record that keeps changing",
        "The stream goes on when that step ends or fails. If this lasts, see the topic's resyncs and the journal.",
    )
}

fn journal_full() -> Fault {
    Fault::new(
        "intake.journal_full",
        "The journal is full, so no more events are taken",
        "Salesforce keeps them for 72 hours. Raise journal.max_size, or mend, shed or forget the destination \
         that the journal's status names.",
    )
}

fn journal_slow() -> Fault {
    Fault::new(
        "intake.journal_slow",
        "The journal is not keeping up, so no more events are taken",
        "Salesforce keeps them for 72 hours. Check the journal's disk or database.",
    )
}
