//! One journal, from empty to ten million events.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::{Pipeline, rates};
use crate::{
    Options,
    report::{Goal, Goals, Spread},
    rig::{
        millis,
        org::{self, SMALL},
        relay::{PARTNER_TOKEN, finish},
    },
};

const BACKLOGS: usize = 20;
/// The first and the last backlogs, whose rates are compared.
const COMPARED: usize = 3;
const CALLS: usize = 9;
/// What the pages of the console and the portal ask for.
const PAGES: [&str; 11] = [
    "/api/status",
    "/api/history",
    "/api/tail",
    "/api/tail?after=1000",
    "/api/dead-letters?destination=kafka",
    "/api/schemas",
    "/api/asyncapi",
    "/api/portal/status",
    "/api/portal/deliveries",
    "/api/portal/dead-letters",
    "/api/portal/asyncapi",
];

pub fn run(options: &Options) -> Result<()> {
    let mut pipeline = Pipeline::start(org::start(), vec![SMALL.settings()], |config| {
        config["destinations"]["kafka"]["portal_token"] = PARTNER_TOKEN.into();
    })?;
    let backlog = options.scaled(10_000_000 / BACKLOGS);
    let runs = (0..BACKLOGS).map(|_| pipeline.catch_up(backlog)).collect::<Result<Vec<_>>>()?;
    let (empty, full) = (rates(&runs[..COMPARED]), rates(&runs[BACKLOGS - COMPARED..]));
    let kept = 100.0 * full.median() / empty.median();

    let goals = Goals::begin();
    goals.row("Small events a second, the first 15%", empty, Goal::None);
    goals.row("Small events a second, the last 15%", full, Goal::None);
    goals.row("The last, % of the first", kept, Goal::AtLeast(80.0));
    goals.row("Peak memory, MiB", pipeline.relay.process.peak_mebibytes()?, Goal::Under(128.0));
    let status: Value = serde_json::from_str(&pipeline.relay.get("/api/status")?.0)?;
    let bytes = status["journal"]["bytes"].as_f64().unwrap_or_default();
    goals.row("Journal, bytes for each event", bytes / pipeline.published as f64, Goal::None);

    admin_calls(&mut pipeline, &goals)?;
    let restarts = options.repeat(|| restart(&mut pipeline, backlog / 5))?;
    goals.row("Start to first delivery after SIGKILL, ms", Spread::from_iter(restarts), Goal::Under(2_000.0));
    pipeline.finish().map(drop)
}

fn admin_calls(pipeline: &mut Pipeline, goals: &Goals) -> Result<()> {
    let row = |name: &str, call: &mut dyn FnMut() -> Result<Duration>| {
        let times = (0..CALLS).map(|_| call().map(millis)).collect::<Result<Spread>>()?;
        goals.row(&format!("{name}, ms"), times, Goal::Under(100.0));
        anyhow::Ok(())
    };
    let (ids, relay) = (pipeline.org.event_ids(SMALL.topic), &mut pipeline.relay);
    row("`sfrelay status`", &mut || Ok(finish(&mut relay.command(&["status"])?)?.1))?;
    row("`sfrelay trace` of an event picked at random", &mut || {
        let id = ids.choose(&mut rand::rng()).expect("there are events");
        let (history, time) = finish(&mut relay.command(&["trace", id])?)?;
        ensure!(history.contains("delivered"), "the trace lacks the delivery: {history}");
        Ok(time)
    })?;
    PAGES.iter().try_for_each(|path| row(&format!("`GET {path}`"), &mut || Ok(relay.get(path)?.1)))
}

/// Kills the relay in the midst of a backlog, and times the next one until Kafka gets something from it.
fn restart(pipeline: &mut Pipeline, backlog: usize) -> Result<f64> {
    let Pipeline { relay, org, topics, published, .. } = pipeline;
    org.configure(|settings| settings.silent = true);
    org.generate(SMALL.topic, backlog);
    *published += backlog;
    let halfway = topics.count()? + backlog / 2;
    org.configure(|settings| settings.silent = false);
    relay.process.wait_until("half has arrived", |_| Ok(topics.count()? >= halfway))?;
    relay.process.kill();

    org.generate(SMALL.topic, 1);
    *published += 1;
    // Whatever the broker had received by the kill must not count as the successor's.
    thread::sleep(Duration::from_millis(300));
    let (before, began) = (topics.count()?, Instant::now());
    relay.respawn()?;
    relay.process.wait_until("an event arrives", |_| Ok(topics.count()? > before))?;
    let time = began.elapsed();
    relay.process.wait_until("the backlog arrives", |_| Ok(topics.count()? >= *published))?;
    Ok(millis(time))
}
