//! The control API: `POST /sim/<command>` with a JSON body drives the org from outside the process.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::{
    Json, Router,
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::simulator::{
    ALWAYS, Call, Interrupt, Member, Org, Transaction,
    clock::{millis, timestamp},
    model::Class,
    script::Refusal,
    settings::duration,
};

const MAX_COUNT: usize = 50_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Command {
    Publish {
        topic: String,
        fields: Value,
    },
    Commit(Transaction),
    Generate {
        name: String,
        count: usize,
        per_second: Option<u32>,
    },
    Preload {
        object: String,
        count: usize,
    },
    DefineObject {
        name: String,
        fields: Value,
    },
    DefineEvent {
        name: String,
        fields: Value,
    },
    DefineChannel {
        topic: String,
        members: Vec<Member>,
    },
    Alter {
        name: String,
        fields: Value,
    },
    Access {
        name: String,
        allowed: bool,
    },
    Advance {
        #[serde(with = "duration")]
        by: Duration,
    },
    Settings(Map<String, Value>),
    Fail {
        call: Call,
        times: Option<usize>,
        with: Refusal,
    },
    Heal {},
    Interrupt {
        topic: Option<String>,
        with: Interrupt,
    },
    DropConnections {},
    FreezeConnections {},
    RevokeTokens {},
    ResetReplayIds {},
    PurgeDeletes {},
}

pub fn routes(org: &Org) -> Router {
    Router::new()
        .route("/status", get(status))
        .route("/records/{object}", get(records))
        .route("/{command}", post(command))
        .with_state(org.clone())
}

fn reply(result: Result<Value>) -> Response {
    match result {
        Ok(value) => Json(value).into_response(),
        Err(error) => (StatusCode::BAD_REQUEST, Json(json!({"error": format!("{error:#}")}))).into_response(),
    }
}

async fn status(State(org): State<Org>) -> Json<Value> {
    let state = org.state();
    let topics = state.bus.topics.iter().map(|(topic, log)| {
        let figures = json!({"published": log.end(), "deliveries": log.delivered, "open_streams": state.bus.open_streams(topic)});
        (topic.to_string(), figures)
    });
    let mut topics: Map<_, _> = topics.collect();
    topics.sort_keys();
    Json(
        json!({"now": timestamp(state.clock.now()), "topics": topics, "calls": state.script.calls, "settings": state.settings}),
    )
}

async fn records(State(org): State<Org>, Path(object): Path<String>) -> Response {
    reply(org.state().catalogue.named(&object).map(|entity| json!(entity.live_records())))
}

async fn command(State(org): State<Org>, Path(name): Path<String>, Json(body): Json<Value>) -> Response {
    let run = move || run(&org, serde_json::from_value(json!({name: body}))?);
    reply(tokio::task::spawn_blocking(run).await.unwrap_or_else(|error| Err(error.into())))
}

fn run(org: &Org, command: Command) -> Result<Value> {
    if let Command::Generate { count, .. } | Command::Preload { count, .. } = command {
        ensure!(count <= MAX_COUNT, "count is at most {MAX_COUNT}");
    }
    match command {
        Command::Publish { topic, fields } => {
            return Ok(json!({"id": org.state().publish(&topic, None, &fields)?}));
        }
        Command::Commit(transaction) => return Ok(json!({"ids": org.state().commit(transaction)?})),
        Command::Alter { name, fields } => {
            return Ok(json!({"schema_id": org.state().catalogue.alter(&name, &fields)?}));
        }
        Command::Generate { name, count, per_second: None } => org.try_generate(&name, count)?,
        Command::Generate { name, count, per_second: Some(rate) } => {
            generate_steadily(org, &name, count, rate)?
        }
        Command::Preload { object, count } => org.state().preload(&object, count)?,
        Command::DefineObject { name, fields } => org.state().define(&name, Class::Object, &fields)?,
        Command::DefineEvent { name, fields } => org.state().define(&name, Class::Event, &fields)?,
        Command::DefineChannel { topic, members } => org.state().define_channel(&topic, members)?,
        Command::Access { name, allowed } => org.state().catalogue.set_access(&name, allowed)?,
        Command::Advance { by } => org.state().jump(millis(by)),
        Command::Settings(changes) => change_settings(org, changes)?,
        Command::Fail { call, times, with } => org.refuse(call, times.unwrap_or(ALWAYS), with)?,
        Command::Heal {} => org.heal(),
        Command::Interrupt { topic, with } => org.try_interrupt(topic.as_deref(), with)?,
        Command::DropConnections {} => org.drop_connections(),
        Command::FreezeConnections {} => org.freeze_connections(),
        Command::RevokeTokens {} => org.revoke_access_tokens(),
        Command::ResetReplayIds {} => org.reset_replay_ids(),
        Command::PurgeDeletes {} => {
            org.empty_recycle_bin();
            org.purge_delete_log();
        }
    }
    Ok(json!({}))
}

fn change_settings(org: &Org, changes: Map<String, Value>) -> Result<()> {
    let mut state = org.state();
    let mut settings = serde_json::to_value(&state.settings)?;
    for (name, value) in changes {
        settings[name] = value;
    }
    state.settings = serde_path_to_error::deserialize(settings)?;
    state.bus.wake_all();
    Ok(())
}

fn generate_steadily(org: &Org, name: &str, count: usize, per_second: u32) -> Result<()> {
    ensure!(per_second > 0, "per_second is at least 1");
    let (start, mut done) = (Instant::now(), 0);
    while done < count {
        let next = Duration::from_secs(done as u64) / per_second;
        std::thread::sleep(next.saturating_sub(start.elapsed()));
        let due = (start.elapsed().as_secs_f64() * f64::from(per_second)) as usize + 1;
        let due = due.clamp(done + 1, count);
        org.try_generate(name, due - done)?;
        done = due;
    }
    Ok(())
}
