//! `query` and `queryAll`, with their cursors.

use std::sync::Arc;

use axum::{Json, extract::Path, response::Response};
use serde_json::{Value, json};

use super::{Failure, Named, Request, keep, rows::Rows};
use crate::simulator::{
    Call,
    clock::{Millis, millis},
};

#[derive(Clone)]
pub struct Cursor {
    rows: Arc<Rows>,
    page_size: usize,
    opened: Millis,
    token: String,
}

pub async fn live(request: Request) -> Response {
    request.answer(Call::Query, |request| first_page(request, false)).await
}

pub async fn all(request: Request) -> Response {
    request.answer(Call::Query, |request| first_page(request, true)).await
}

fn first_page(request: &Request, with_deleted: bool) -> Result<Json<Value>, Failure> {
    let mut guard = request.org.state();
    let state = &mut *guard;
    let rows = Rows::query(state, &request.parameter("q").unwrap_or_default(), with_deleted)?;
    if rows.columns.is_empty() {
        return Ok(Json(json!({"totalSize": rows.records.len(), "done": true, "records": []})));
    }
    let page_size = batch_size_hint(request).unwrap_or(usize::MAX).min(state.settings.page_size).max(1);
    let cursor = Cursor {
        rows: Arc::new(rows),
        page_size,
        opened: state.clock.now(),
        token: request.token().to_owned(),
    };
    let first_rows = if state.settings.empty_first_page { 0 } else { page_size };
    let needed = cursor.rows.records.len() > first_rows;
    let id = needed.then(|| keep(&mut state.rest.cursors, &mut state.rest.ids_issued, "01g", cursor.clone()));
    drop(guard);
    Ok(cursor.page(request, &id.unwrap_or_default(), 0, first_rows))
}

fn batch_size_hint(request: &Request) -> Option<usize> {
    let options = request.headers.get("sforce-query-options")?.to_str().ok()?;
    Some(options.strip_prefix("batchSize=")?.parse::<usize>().ok()?.max(200))
}

pub async fn next_page(request: Request, Path((_, locator)): Named) -> Response {
    request
        .answer(Call::Query, move |request| {
            let invalid = || Failure::bad("INVALID_QUERY_LOCATOR", "invalid query locator");
            let (id, start) = locator.split_once('-').ok_or_else(invalid)?;
            let start = start.parse().map_err(|_| invalid())?;
            let state = request.org.state();
            let alive =
                |cursor: &&Cursor| state.clock.now() - cursor.opened < millis(state.settings.cursor_lifetime);
            let cursor = state.rest.cursors.get(id).filter(alive).ok_or_else(invalid)?.clone();
            if state.settings.cursors_die_with_session && cursor.token != request.token() {
                return Err(Failure::bad_session());
            }
            drop(state);
            Ok(cursor.page(request, id, start, cursor.page_size))
        })
        .await
}

impl Cursor {
    fn page(&self, request: &Request, id: &str, start: usize, rows: usize) -> Json<Value> {
        let (base, total) = (request.base(), self.rows.records.len());
        let end = start.saturating_add(rows);
        let mut page = json!({"totalSize": total, "done": end >= total});
        if end < total {
            page["nextRecordsUrl"] = format!("{base}/query/{id}-{end}").into();
        }
        let records = self.rows.records.iter().skip(start).take(rows);
        page["records"] = records.map(|record| self.rows.to_json(record, base)).collect();
        Json(page)
    }
}
