//! What the relay spends of an org's event allocations, and how long they will last.

mod forecast;
mod meter;
mod report;

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, OnceCell};

pub use meter::{Meter, Spent};
pub use report::{spent, unknown};

use self::meter::{DAY, HOUR};
use crate::{
    event::{Result, Time, topic_key},
    journal::Journal,
    salesforce::{
        Refusal,
        rest::{Limit, Rest},
    },
};

/// Its name in `/limits`.
pub const DELIVERIES_LIMIT: &str = "DailyDeliveredPlatformEvents";
/// `/limits` lags by up to five minutes, and each call counts against the org's API quota.
const READ_EVERY: Duration = Duration::from_mins(10);
/// A Developer Edition org's, the lowest there is.
const ASSUMED_HOURLY_PUBLISHES: u64 = 50_000;

/// One org's. Clones share it.
#[derive(Clone)]
pub struct Allocation(Arc<Shared>);

struct Shared {
    org: String,
    journal: Journal,
    rest: Rest,
    meter: OnceCell<Meter>,
    reading: Mutex<Option<Reading>>,
}

/// One answer from `/limits`.
#[derive(Clone)]
struct Reading {
    at: Time,
    deliveries: Option<Gauge>,
    publishes: Option<Gauge>,
    failure: Option<Refusal>,
}

#[derive(Clone, Copy)]
struct Gauge {
    limit: u64,
    used: u64,
    /// The relay's own count for the same window, at the time.
    ours: u64,
}

impl Gauge {
    fn new(Limit { max, remaining }: Limit, ours: u64) -> Self {
        let whole = |number: i64| number.max(0).unsigned_abs();
        Self { limit: whole(max), used: whole(max.saturating_sub(remaining)), ours }
    }

    /// The org's use by now, if the relay's own count is `ours` and nobody else's has moved.
    fn used_with(self, ours: u64) -> u64 {
        self.others() + ours
    }

    fn others(self) -> u64 {
        self.used.saturating_sub(self.ours)
    }
}

impl Spent {
    /// Salesforce's own events, such as `LoginEventStream`, are free.
    fn is_charged_delivery(&self) -> bool {
        let Self::Deliveries { topic } = self else { return false };
        let topic = topic_key(topic);
        topic.starts_with("/data/") || topic.ends_with("__e") || topic.ends_with("__chn")
    }

    fn is_publish(&self) -> bool {
        matches!(self, Self::Receipts { .. })
    }
}

impl Allocation {
    pub fn new(org: &str, journal: Journal, rest: Rest) -> Self {
        let (meter, reading) = Default::default();
        Self(Arc::new(Shared { org: org.to_owned(), journal, rest, meter, reading }))
    }

    pub async fn meter(&self) -> Result<&Meter> {
        self.0.meter.get_or_try_init(|| Meter::load(&self.0.journal, &self.0.org)).await
    }

    /// How many more events the relay may publish in this hour. Past the limit the org's own publishers
    /// would fail too, so the relay takes at most half of it, and none of the last fifth.
    pub async fn publishes_left(&self) -> Result<u64> {
        let meter = self.meter().await?;
        let gauge = self.reading(meter, READ_EVERY).await.publishes;
        let ours = meter.total(self.0.rest.now() - HOUR, Spent::is_publish);
        let (limit, used) =
            gauge.map_or((ASSUMED_HOURLY_PUBLISHES, ours), |gauge| (gauge.limit, gauge.used_with(ours)));
        Ok((limit / 2).saturating_sub(ours).min((limit - limit / 5).saturating_sub(used)))
    }

    /// The org's figures, no older than `max_age`.
    async fn reading(&self, meter: &Meter, max_age: Duration) -> Reading {
        let Shared { rest, reading, .. } = &*self.0;
        let mut reading = reading.lock().await;
        if let Some(recent) = reading.as_ref().filter(|reading| rest.now().since(reading.at) < max_age) {
            return recent.clone();
        }
        // Counted first, so that what arrives during the call is counted twice rather than not at all.
        let delivered = meter.total(rest.now() - DAY, Spent::is_charged_delivery);
        let published = meter.total(rest.now() - HOUR, Spent::is_publish);
        let limits = rest.limits().await;
        let at = rest.now();
        let next = match (limits, reading.take()) {
            (Ok(limits), _) => {
                let gauge = |name: &str, ours| limits.get(name).map(|limit| Gauge::new(*limit, ours));
                Reading {
                    at,
                    deliveries: gauge(DELIVERIES_LIMIT, delivered),
                    publishes: gauge("HourlyPublishedPlatformEvents", published),
                    failure: None,
                }
            }
            (Err(refusal), Some(last)) => Reading { at, failure: Some(refusal), ..last },
            (Err(refusal), None) => Reading { at, deliveries: None, publishes: None, failure: Some(refusal) },
        };
        reading.insert(next).clone()
    }
}
