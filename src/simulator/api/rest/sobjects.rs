//! Describe, retrieve by ID, and `getDeleted`.

use axum::{Json, extract::Path, response::Response};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Failure, Named, Request,
    rows::{DELETES_KEPT, Rows, check_complexity, queryable, rest_value},
};
use crate::simulator::{
    Call,
    clock::{DAY, MINUTE, Millis, SECOND, millis, truncate},
    model::{Cell, Class, Column, Kind, Source, id},
    soql,
};

const MAX_RETRIEVED: usize = 2_000;
const MAX_DELETED: usize = 600_000;

pub async fn list(request: Request) -> Response {
    request
        .answer(Call::Describe, |request| {
            let state = request.org.state();
            let visible = state.catalogue.entities.iter().filter(|entity| entity.allowed);
            let names = visible.flat_map(|entity| {
                [&*entity.layout.name, entity.topic.rsplit('/').next().unwrap_or_default()]
            });
            let names: IndexSet<_> = names.filter(|name| !name.is_empty()).collect();
            Ok(Json(json!({"sobjects": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()})))
        })
        .await
}

pub async fn describe(request: Request, Path((_, object)): Named) -> Response {
    request
        .answer(Call::Describe, move |request| {
            let state = request.org.state();
            let entity = state
                .catalogue
                .find(&object)
                .filter(|entity| entity.allowed)
                .ok_or_else(Failure::not_found)?;
            let (name, class) = (&entity.layout.name, entity.layout.class);
            Ok(Json(json!({
                "name": name,
                "label": name,
                "keyPrefix": entity.key_prefix,
                "custom": name.contains("__"),
                "queryable": matches!(class, Class::Object | Class::Storage),
                "retrieveable": class == Class::Object,
                "replicateable": class == Class::Object,
                "fields": entity.columns().iter().map(describe_column).collect::<Value>(),
            })))
        })
        .await
}

fn describe_column(column: &Column) -> Value {
    let comparable = !matches!(column.kind, Kind::LongText | Kind::Address | Kind::Location);
    json!({
        "name": column.name,
        "type": if column.source == Source::Id { "id" } else { column.kind.names().describe },
        "compoundFieldName": column.parent,
        "custom": column.name.contains("__"),
        "calculated": false,
        "nillable": !matches!(column.source, Source::Id | Source::Stamp) && column.kind != Kind::Checkbox,
        "filterable": comparable,
        "sortable": comparable,
    })
}

#[derive(Deserialize)]
pub struct Wanted {
    ids: Vec<String>,
    fields: Vec<String>,
}

pub async fn retrieve(request: Request, Path((_, object)): Named, Json(wanted): Json<Wanted>) -> Response {
    request
        .answer(Call::Retrieve, move |request| {
            if wanted.ids.len() > MAX_RETRIEVED {
                return Err(Failure::bad(
                    "EXCEEDED_ID_LIMIT",
                    format!("at most {MAX_RETRIEVED} IDs can be retrieved"),
                ));
            }
            let state = request.org.state();
            let entity = queryable(&state, &object)?;
            check_complexity(&state, wanted.fields.len())?;
            let known = entity.columns();
            let columns = wanted.fields.iter().map(|name| soql::column(name, &object, &known));
            let rows = Rows {
                layout: entity.layout.clone(),
                columns: columns.collect::<Result<_, _>>()?,
                records: Vec::new(),
            };
            let live = |id: &String| {
                entity.records.get(&*id::parse(id)?).filter(|record| record.deleted.is_none()).cloned()
            };
            let found: Vec<_> = wanted.ids.iter().map(live).collect();
            drop(state);
            let rendered = found.iter().map(|record| Some(rows.to_json(record.as_ref()?, request.base())));
            Ok(Json(rendered.collect::<Vec<_>>()))
        })
        .await
}

pub async fn deleted(request: Request, Path((_, object)): Named) -> Response {
    request
        .answer(Call::Deleted, move |request| {
            let state = request.org.state();
            let entity = queryable(&state, &object)?;
            if entity.layout.class != Class::Object {
                return Err(Failure::bad("INVALID_TYPE_FOR_OPERATION", format!("entity type {object} is not replicable")));
            }
            let (now, start, end) = (state.clock.now(), bound(request, "start")?, bound(request, "end")?);
            let earliest = (now - DELETES_KEPT).max(state.catalogue.delete_log_purged.unwrap_or(0));
            if start < now - 30 * DAY || (start < earliest && state.settings.purged_log_refuses) {
                return Err(Failure::bad("INVALID_REPLICATION_DATE", "startDate before org replication enabled date"));
            }
            if end <= start {
                return Err(Failure::bad("INVALID_REPLICATION_DATE", "startDate must be at least one minute before endDate"));
            }
            let window = start.max(now - DELETES_KEPT)..=end;
            let deletes: Vec<_> = entity.delete_log.iter().filter(|(_, time)| window.contains(time)).collect();
            if deletes.len() > MAX_DELETED {
                return Err(Failure::bad("EXCEEDED_ID_LIMIT", format!("more than {MAX_DELETED} IDs")));
            }
            let time = |time: Millis| rest_value(&Cell::Long(time), Kind::DateTime);
            Ok(Json(json!({
                "deletedRecords": deletes.into_iter().map(|(id, at)| json!({"id": id, "deletedDate": time(*at)})).collect::<Value>(),
                "earliestDateAvailable": time(truncate(earliest, SECOND)),
                "latestDateCovered": time(end.min(truncate(now - millis(state.settings.coverage_lag), MINUTE))),
            })))
        })
        .await
}

/// Seconds are dropped.
fn bound(request: &Request, name: &str) -> Result<Millis, Failure> {
    let time = request.parameter(name).and_then(|text| text.parse::<jiff::Timestamp>().ok());
    let time = time
        .ok_or_else(|| Failure::bad("ILLEGAL_QUERY_PARAMETER_VALUE", format!("{name} is not a datetime")))?;
    Ok(truncate(time.as_millisecond(), MINUTE))
}
