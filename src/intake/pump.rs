//! Reads a stream and grants it credit, in a task of its own so that decoding never delays either.
//!
//! It never stops reading, since unread responses would fill the window that the org's streams share.
//! What bounds its queue is that it withholds credit.

use std::time::Duration;

use tokio::{
    select,
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    event::Time,
    proto::FetchResponse,
    salesforce::{Refusal, Session, Subscription},
};

/// Salesforce lets no more credit than this be outstanding.
pub const FULL_WINDOW: usize = 100;
const MAX_BACKLOG_BYTES: usize = 2 << 20;
/// Keeps the backlog near 1,000 events, which a crash would have Salesforce deliver and count again.
const LEAST_EVENT_BYTES: usize = 2 << 10;
const LULL: Duration = Duration::from_secs(1);

pub enum Arrival {
    /// The subscription has not been refused, which is all that a quiet topic shows for minutes.
    Accepted,
    Response(Response),
    /// Salesforce has answered, has credit, and sends nothing more.
    Lull,
}

pub struct Response {
    pub body: FetchResponse,
    /// By Salesforce's clock.
    pub received: Time,
    pub share: Share,
}

/// A response's part of the backlog, given back when dropped.
pub struct Share {
    bytes: usize,
    backlog: watch::Sender<usize>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.backlog.send_modify(|backlog| *backlog -= self.bytes);
    }
}

pub struct Pump {
    pub subscription: Subscription,
    pub session: Session,
    /// The credit that the subscription was opened with.
    pub window: usize,
    pub silence_timeout: Duration,
    /// How long to wait for a refusal before [`Arrival::Accepted`].
    pub accept_after: Duration,
    pub arrivals: mpsc::UnboundedSender<Arrival>,
}

impl Pump {
    /// Returns without an error when Salesforce ends the stream cleanly, or on `stop`.
    pub async fn run(mut self, stop: CancellationToken) -> Result<(), Refusal> {
        let (backlog, mut room) = watch::channel(0);
        let has_room = |backlog: &usize| *backlog < MAX_BACKLOG_BYTES;
        let (mut used, mut is_starved) = (0, false);
        let mut waiting_since = Instant::now();
        let mut if_quiet = Some((self.accept_after, Arrival::Accepted));
        loop {
            // Salesforce throttles clients that top up after every event.
            let mut owes_credit = used * 2 >= self.window || (is_starved && used > 0);
            if owes_credit && has_room(&room.borrow()) {
                self.subscription.grant(used.min(self.window));
                (used, owes_credit, waiting_since) = (0, false, Instant::now());
            }
            let quiet_for = if_quiet.as_ref().map_or(self.silence_timeout, |(wait, _)| *wait);
            select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                next = self.subscription.next() => {
                    let Some(body) = next? else { return Ok(()) };
                    used += body.events.len();
                    is_starved = body.pending_num_requested <= 0;
                    (waiting_since, if_quiet) = (Instant::now(), Some((LULL, Arrival::Lull)));
                    let payloads = body.events.iter().flat_map(|event| &event.event).map(|event| event.payload.len());
                    let bytes = payloads.sum::<usize>().max(body.events.len() * LEAST_EVENT_BYTES);
                    backlog.send_modify(|backlog| *backlog += bytes);
                    let share = Share { bytes, backlog: backlog.clone() };
                    self.pass_on(Arrival::Response(Response { body, received: self.session.now(), share }));
                }
                () = async { drop(room.wait_for(has_room).await) }, if owes_credit => {}
                () = sleep_until(waiting_since + quiet_for), if used < self.window => match if_quiet.take() {
                    Some((_, arrival)) => self.pass_on(arrival),
                    None => return Err(self.subscription.abandon(self.silence_timeout)),
                },
            }
        }
    }

    fn pass_on(&self, arrival: Arrival) {
        // Whoever drops the receiver also ends this task.
        self.arrivals.send(arrival).ok();
    }
}
