//! Catch-up to a stub of EventBridge that takes as long to answer as AWS does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use axum::{Json, Router, body::Bytes, extract::State, routing::post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rates;
use crate::{
    Options,
    report::{Goal, Goals},
    rig::{
        endpoint::Endpoint,
        org::{self, SMALL},
        relay::{self, Relay},
    },
};

const ANSWER_TIME: Duration = Duration::from_millis(30);

/// `PutEvents`, or `DescribeEventBus`, which has no entries.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Call {
    #[serde(default)]
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    detail_type: String,
}

pub fn run(options: &Options) -> Result<()> {
    let accepted = Arc::new(AtomicUsize::new(0));
    let bus = Endpoint::serve(Router::new().route("/", post(answer)).with_state(accepted.clone()))?;
    let settings = json!({"bus": "salesforce", "region": "us-east-1", "endpoint_url": bus.url});
    let (org, count) = (org::start(), options.scaled(30_000));
    let config = relay::config(&org, json!([SMALL.settings()]), json!({"aws": {"eventbridge": settings}}));
    let mut relay = Relay::start(&org, &config)?;
    let runs = options.repeat(|| {
        org::catch_up(
            &org,
            &mut relay.process,
            count,
            || Ok(accepted.load(Relaxed)),
            || org.generate(SMALL.topic, count),
        )
    })?;

    let goals = Goals::begin();
    goals.row("Small events a second", rates(&runs), Goal::AtLeast(5_000.0));
    goals.row("Peak memory, MiB", relay.process.peak_mebibytes()?, Goal::None);
    Ok(())
}

async fn answer(State(accepted): State<Arc<AtomicUsize>>, body: Bytes) -> Json<Value> {
    let Call { entries } = serde_json::from_slice(&body).expect("the SDK sends JSON");
    tokio::time::sleep(ANSWER_TIME).await;
    accepted.fetch_add(
        entries.iter().filter(|entry| !entry.detail_type.starts_with("sfrelay.")).count(),
        Relaxed,
    );
    Json(json!({
        "Arn": "arn:aws:events:us-east-1:000000000000:event-bus/salesforce",
        "FailedEntryCount": 0,
        "Entries": vec![json!({"EventId": "accepted"}); entries.len()],
    }))
}
