//! Channel metadata, through the Tooling API's query.

use std::sync::Arc;

use axum::{Json, response::Response};
use serde_json::{Value, json};

use super::{Failure, Request, rows::Rows};
use crate::simulator::{
    Call,
    bus::STANDARD_CHANNEL,
    model::{Cell, Class, Column, Layout, Record, id},
    soql::{self, Select},
    state::State,
};

/// Each row's ID and fields.
type Table = Vec<(String, Value)>;

pub async fn query(request: Request) -> Response {
    request
        .answer(Call::Tooling, |request| {
            let select = Select::parse(&request.parameter("q").unwrap_or_default())?;
            let (layout, records) = load(&request.org.state(), &select.object)?;
            let query = select.resolve(&Column::for_rest(&layout, layout.fields.iter()))?;
            let rows = Rows::select(&layout, records.iter(), query);
            let with_metadata = rows.columns.iter().any(|column| column.name == "Metadata");
            if with_metadata && rows.records.len() > 1 {
                return Err(
                    soql::Error::malformed("A query for Metadata must select at most one row.").into()
                );
            }
            let base = format!("{}/tooling", request.base());
            let mut records: Vec<Value> =
                rows.records.iter().map(|record| rows.to_json(record, &base)).collect();
            for metadata in records.iter_mut().filter_map(|record| record.get_mut("Metadata")) {
                *metadata = serde_json::from_str(metadata.as_str().unwrap_or_default()).unwrap_or_default();
            }
            Ok(Json(json!({"totalSize": records.len(), "done": true, "records": records})))
        })
        .await
}

/// A Tooling object as an ordinary table, so that ordinary SOQL runs on it.
fn load(state: &State, object: &str) -> Result<(Arc<Layout>, Vec<Arc<Record>>), Failure> {
    const SOUND: &str = "Tooling rows fit their tables";
    let (fields, table) = match object {
        _ if !state.settings.view_setup => return Err(Failure::unknown_type(object)),
        "PlatformEventChannel" => (
            json!({"DeveloperName": "text", "NamespacePrefix": "text", "ChannelType": "text"}),
            channels(state),
        ),
        "PlatformEventChannelMember" => (
            json!({"EventChannel": "text", "SelectedEntity": "text", "FilterExpression": "long_text", "Metadata": "long_text"}),
            members(state),
        ),
        _ => return Err(Failure::unknown_type(object)),
    };
    let layout = Layout::new(object, Class::Storage, &fields).expect(SOUND);
    let record = |(id, fields): (String, Value)| {
        let mut cells = vec![Cell::Null; layout.width()];
        layout.write(&fields, &mut cells).expect(SOUND);
        Arc::new(Record::new(id.into(), 0, cells))
    };
    let records = table.into_iter().map(record).collect();
    Ok((Arc::new(layout), records))
}

/// The standard channel has no row.
fn channels(state: &State) -> Table {
    let rows = state.bus.channels.iter().filter_map(|(topic, channel)| {
        let (kind, name) = topic.strip_prefix('/')?.strip_suffix("__chn")?.split_once('/')?;
        let (namespace, name) =
            name.split_once("__").map_or((None, name), |(namespace, name)| (Some(namespace), name));
        let fields = json!({"DeveloperName": name, "NamespacePrefix": namespace, "ChannelType": kind});
        Some((id::numbered("0YL", channel.number), fields))
    });
    rows.collect()
}

fn members(state: &State) -> Table {
    let mut table = Table::new();
    for (topic, channel) in &state.bus.channels {
        let name = topic.rsplit('/').next().unwrap_or_default();
        let reference =
            if **topic == *STANDARD_CHANNEL { name.to_owned() } else { id::numbered("0YL", channel.number) };
        for route in &channel.routes {
            let (layout, member) = (&state.catalogue.entities[route.entity].layout, &route.member);
            // What is custom is named by its ID, except in `Metadata`.
            let selected = if layout.name.contains("__") {
                id::numbered("01I", route.entity as u64)
            } else {
                layout.event_name()
            };
            let metadata = json!({
                "eventChannel": name,
                "selectedEntity": layout.event_name(),
                "filterExpression": member.filter,
                "enrichedFields": member.enrich.iter().map(|name| json!({"name": name})).collect::<Value>(),
            });
            let fields = json!({
                "EventChannel": reference,
                "SelectedEntity": selected,
                "FilterExpression": member.filter,
                "Metadata": metadata.to_string(),
            });
            table.push((id::numbered("0v8", channel.number * 1_000_000 + route.entity as u64), fields));
        }
    }
    table
}
