//! Bulk API 2.0 query jobs.

use std::sync::Arc;

use axum::{Json, extract::Path, response::Response};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Failure, Named, Request, keep, rows::Rows};
use crate::simulator::{
    Call,
    clock::{DAY, Millis},
    model::{Record, Source},
    state::State,
};

const RESULTS_KEPT: Millis = 7 * DAY;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Operation {
    Query,
    QueryAll,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
enum Stage {
    UploadComplete,
    InProgress,
    JobComplete,
    Failed,
    Aborted,
}

#[derive(Deserialize)]
pub struct Order {
    operation: Operation,
    query: String,
}

pub struct Job {
    operation: Operation,
    rows: Arc<Rows>,
    stage: Stage,
    polls: u32,
    created: Millis,
    /// Results are served under this API version alone.
    base: String,
}

impl Job {
    fn to_json(&self, id: &str) -> Json<Value> {
        Json(json!({
            "id": id,
            "operation": self.operation,
            "object": self.rows.layout.name,
            "state": self.stage,
            "contentType": "CSV",
            "lineEnding": "LF",
            "columnDelimiter": "COMMA",
            "numberRecordsProcessed": if self.stage == Stage::JobComplete { self.rows.records.len() } else { 0 },
            "errorMessage": (self.stage == Stage::Failed).then_some("QUERY_TIMEOUT: Your query request was running for too long."),
        }))
    }
}

fn find<'a>(state: &'a mut State, id: &str) -> Result<&'a mut Job, Failure> {
    let now = state.clock.now();
    state.rest.jobs.get_mut(id).filter(|job| now - job.created < RESULTS_KEPT).ok_or_else(Failure::not_found)
}

pub async fn create(request: Request, Json(order): Json<Order>) -> Response {
    request
        .answer(Call::BulkCreate, move |request| {
            let state = &mut *request.org.state();
            let rows = Rows::query(state, &order.query, order.operation == Operation::QueryAll)?;
            if rows.columns.is_empty() {
                return Err(Failure::bad("API_ERROR", "Aggregate Relationships not supported in Bulk Query"));
            }
            if rows.columns.iter().any(|column| matches!(column.source, Source::Compound { .. })) {
                return Err(Failure::bad("API_ERROR", "Selecting compound data not supported in Bulk Query"));
            }
            let job = Job {
                operation: order.operation,
                rows: Arc::new(rows),
                stage: Stage::UploadComplete,
                polls: 0,
                created: state.clock.now(),
                base: request.base().to_owned(),
            };
            let id = keep(&mut state.rest.jobs, &mut state.rest.ids_issued, "750", job);
            Ok(find(state, &id)?.to_json(&id))
        })
        .await
}

pub async fn status(request: Request, Path((_, id)): Named) -> Response {
    request
        .answer(Call::BulkStatus, move |request| {
            let state = &mut *request.org.state();
            let (polls, fails) = (state.settings.bulk_polls, state.settings.bulk_jobs_fail);
            let job = find(state, &id)?;
            job.polls += 1;
            job.stage = match job.stage {
                Stage::UploadComplete | Stage::InProgress if job.polls <= polls => Stage::InProgress,
                Stage::UploadComplete | Stage::InProgress if fails => Stage::Failed,
                Stage::UploadComplete | Stage::InProgress => Stage::JobComplete,
                ended => ended,
            };
            Ok(job.to_json(&id))
        })
        .await
}

pub async fn abort(request: Request, Path((_, id)): Named) -> Response {
    request
        .answer(Call::BulkEnd, move |request| {
            let state = &mut *request.org.state();
            let job = find(state, &id)?;
            job.stage = Stage::Aborted;
            Ok(job.to_json(&id))
        })
        .await
}

pub async fn delete(request: Request, Path((_, id)): Named) -> Response {
    request
        .answer(Call::BulkEnd, move |request| {
            let state = &mut *request.org.state();
            if matches!(find(state, &id)?.stage, Stage::UploadComplete | Stage::InProgress) {
                return Err(Failure::bad("API_ERROR", "The job is not terminated"));
            }
            state.rest.jobs.shift_remove(&id);
            Ok(StatusCode::NO_CONTENT)
        })
        .await
}

pub async fn results(request: Request, Path((_, id)): Named) -> Response {
    request
        .answer(Call::BulkResults, move |request| {
            let mut state = request.org.state();
            let most = state.settings.bulk_page_size;
            let job = find(&mut state, &id)?;
            if job.base != request.base() {
                return Err(Failure::new(
                    StatusCode::CONFLICT,
                    "API_ERROR",
                    "The job was created with another API version",
                ));
            }
            if job.stage != Stage::JobComplete {
                return Err(Failure::bad("INVALIDJOBSTATE", "The job is not complete"));
            }
            let rows = job.rows.clone();
            drop(state);

            let start = number(request, "locator")?.unwrap_or(0);
            let rest =
                rows.records.get(start..).ok_or_else(|| Failure::bad("API_ERROR", "Invalid locator"))?;
            let count = number(request, "maxRecords")?.unwrap_or(most).min(most).max(1).min(rest.len());
            let headers = [
                ("content-type", "text/csv".to_owned()),
                ("sforce-numberofrecords", count.to_string()),
                (
                    "sforce-locator",
                    if count < rest.len() { (start + count).to_string() } else { "null".to_owned() },
                ),
            ];
            Ok((headers, to_csv(&rows, &rest[..count])))
        })
        .await
}

fn number(request: &Request, name: &str) -> Result<Option<usize>, Failure> {
    let parsed = request.parameter(name).map(|text| text.parse()).transpose();
    parsed.map_err(|_| Failure::bad("API_ERROR", format!("Invalid {name}")))
}

fn to_csv(rows: &Rows, records: &[Arc<Record>]) -> Vec<u8> {
    const IN_MEMORY: &str = "rows of equal length are written to memory";
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    csv.write_record(rows.columns.iter().map(|column| &column.name)).expect(IN_MEMORY);
    for record in records {
        for column in &rows.columns {
            let cell = record.read(&rows.layout, column.source);
            csv.write_field(cell.render(column.kind).as_bytes()).expect(IN_MEMORY);
        }
        csv.write_record(None::<&[u8]>).expect(IN_MEMORY);
    }
    csv.into_inner().expect(IN_MEMORY)
}
