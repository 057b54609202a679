//! The partners' webhook endpoints.

use std::{collections::BTreeMap, net::Ipv4Addr, sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::post,
};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Screen;

pub struct Partners {
    url: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    screen: Screen,
    started: Instant,
    /// Billing's copy of each account: the last `sequence` applied, and the record unless it is deleted.
    accounts: Mutex<BTreeMap<String, (String, Option<Value>)>>,
}

impl Partners {
    pub async fn start(screen: Screen) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Arc::new(Shared { screen, started: Instant::now(), accounts: Mutex::default() });
        let routes = Router::new().route("/{partner}", post(receive)).with_state(shared.clone());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, shared, _server: AbortOnDropHandle::new(server) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The accounts that billing holds, by ID.
    pub fn billing_accounts(&self) -> BTreeMap<String, Value> {
        let accounts = self.shared.accounts.lock();
        accounts.iter().filter_map(|(id, (_, record))| Some((id.clone(), record.clone()?))).collect()
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    Path(partner): Path<String>,
    Json(event): Json<Value>,
) -> StatusCode {
    let is_down = partner == "bluewater" && (4..10).contains(&(shared.started.elapsed().as_secs() % 40));
    let status = if is_down { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    shared.screen.delivery(&partner, status.as_u16(), &event);
    if partner == "billing" {
        shared.apply(&event);
    }
    status
}

impl Shared {
    /// A consumer of whole records: the highest `sequence` wins.
    fn apply(&self, event: &Value) {
        let text = |name: &str| event[name].as_str().unwrap_or_default().to_owned();
        let record = match (&event["data"]["record"], text("type").ends_with(".deleted")) {
            (_, true) => None,
            (Value::Object(record), _) => Some(record.clone().into()),
            _ => return,
        };
        let mut accounts = self.accounts.lock();
        let held = accounts.entry(text("subject")).or_default();
        if text("sequence") > held.0 {
            *held = (text("sequence"), record);
        }
    }
}
