//! Logs, probes and metrics. None of them carries event data.

mod metrics;

use std::io::{IsTerminal, stderr};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::{config::LogFormat, health::Health};

/// Libraries may log payloads and tokens at finer levels, so `SFRELAY_LOG` sets only our own.
pub fn start_logging(format: LogFormat, default_level: &str) {
    let level =
        std::env::var("SFRELAY_LOG").ok().and_then(|level| level.trim().parse::<tracing::Level>().ok());
    let level = level.map_or_else(|| default_level.to_owned(), |level| level.to_string());
    let filter =
        EnvFilter::new(format!("error,librdkafka=off,rdkafka=off,sfrelay={level},sfrelay::audit=info"));
    let logs = tracing_subscriber::fmt().with_writer(stderr).with_env_filter(filter);
    match format {
        LogFormat::Text => logs.with_target(false).with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// The probes ignore outside outages, which no restart would cure. `ready` fires once, at the first start.
pub fn router(health: Health, ready: CancellationToken) -> Router {
    let readiness = move || async move {
        if ready.is_cancelled() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
        }
    };
    let metrics = |State(health): State<Health>| async move {
        ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics::render(&health.status()))
    };
    Router::new()
        .route("/healthz", get(|| async { "alive\n" }))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(health)
}
