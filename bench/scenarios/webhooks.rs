//! Partners that each take every event, and verify its signature.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use aws_lc_rs::hmac;
use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use super::rates;
use crate::{
    Options,
    report::{Goal, Goals, Spread},
    rig::{
        endpoint::Endpoint,
        millis,
        org::{self, SMALL},
        process::Run,
        relay::{self, Relay},
    },
};

const SECRET: &[u8] = b"what the partners and the relay share";
const CROWD: usize = 1_000;
/// One partner in so many hangs.
const HUNG_EVERY: usize = 10;
const INTERVAL: Duration = Duration::from_millis(250);

struct Partners {
    key: hmac::Key,
    some_hang: AtomicBool,
    /// When each verified event was accepted.
    arrivals: Mutex<Vec<Instant>>,
}

struct Rig {
    relay: Relay,
    org: Simulator,
    partners: Arc<Partners>,
    _endpoint: Endpoint,
}

pub fn run(options: &Options) -> Result<()> {
    let goals = Goals::begin();
    let mut busy = Rig::start(100)?;
    let runs = options.repeat(|| busy.catch_up(options.scaled(600), 100))?;
    goals.row("100 partners, signed deliveries a second", rates(&runs), Goal::AtLeast(10_000.0));
    goals.row("100 partners, peak memory, MiB", busy.relay.process.peak_mebibytes()?, Goal::None);
    drop(busy);

    let (mut crowd, events) = (Rig::start(CROWD)?, options.scaled(10));
    let sound = CROWD - CROWD / HUNG_EVERY;
    let before = options.repeat(|| crowd.latency(events, CROWD))?;
    crowd.partners.some_hang.store(true, Relaxed);
    // A backlog first, so that the hung partners have all the requests under way that they may.
    let backlog = crowd.catch_up(options.scaled(100), sound)?;
    let after = options.repeat(|| crowd.latency(events, sound))?;
    goals.row(
        "1,000 partners, publish to delivery, 99th percentile, ms",
        Spread::from_iter(before),
        Goal::None,
    );
    goals.row("The same for the other 900 while 100 hang, ms", Spread::from_iter(after), Goal::None);
    goals.row("Deliveries a second while 100 hang", backlog.per_second, Goal::None);
    goals.row("1,000 partners, peak memory, MiB", crowd.relay.process.peak_mebibytes()?, Goal::Under(256.0));
    Ok(())
}

impl Rig {
    fn start(count: usize) -> Result<Self> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET);
        let partners = Arc::new(Partners { key, some_hang: false.into(), arrivals: Mutex::default() });
        let endpoint =
            Endpoint::serve(Router::new().route("/{number}", post(receive)).with_state(partners.clone()))?;
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(SECRET));
        let destination = |number| {
            let webhook = json!({"url": format!("{}/{number}", endpoint.url), "secret": secret});
            (format!("partner-{number}"), json!({"webhook": webhook, "topics": [SMALL.topic]}))
        };
        let (org, destinations) = (org::start(), (0..count).map(destination).collect::<Value>());
        let relay = Relay::start(&org, &relay::config(&org, json!([SMALL.settings()]), destinations))?;
        Ok(Self { relay, org, partners, _endpoint: endpoint })
    }

    fn catch_up(&mut self, events: usize, answering: usize) -> Result<Run> {
        let arrived = || Ok(self.partners.arrivals.lock().len());
        let fill = || self.org.generate(SMALL.topic, events);
        org::catch_up(&self.org, &mut self.relay.process, events * answering, arrived, fill)
    }

    /// The 99th percentile over events that are published one at a time.
    fn latency(&mut self, events: usize, answering: usize) -> Result<f64> {
        let mut latencies = Vec::new();
        for _ in 0..events {
            thread::sleep(INTERVAL);
            self.partners.arrivals.lock().clear();
            let published = Instant::now();
            self.org.generate(SMALL.topic, 1);
            let arrivals = &self.partners.arrivals;
            self.relay
                .process
                .wait_until("the partners have it", |_| Ok(arrivals.lock().len() >= answering))?;
            latencies.extend(arrivals.lock().iter().map(|&arrived| millis(arrived - published)));
        }
        Ok(Spread::from_iter(latencies).percentile(99))
    }
}

async fn receive(
    State(partners): State<Arc<Partners>>,
    Path(number): Path<usize>,
    headers: HeaderMap,
    body: String,
) -> StatusCode {
    if number.is_multiple_of(HUNG_EVERY) && partners.some_hang.load(Relaxed) {
        return std::future::pending().await;
    }
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let signature = BASE64_STANDARD.encode(hmac::sign(&partners.key, signed.as_bytes()));
    if header("webhook-signature").strip_prefix("v1,") != Some(&signature) {
        return StatusCode::UNAUTHORIZED;
    }
    if !body.contains("sfrelay.notice.") {
        partners.arrivals.lock().push(Instant::now());
    }
    StatusCode::NO_CONTENT
}
