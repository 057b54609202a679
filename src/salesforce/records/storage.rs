//! The stored copies of monitoring events.

use super::Table;
use crate::{
    event::{Event, Time},
    salesforce::{
        PubSub, Refusal,
        decode::{Decoder, Schema},
        rest::{Rest, time_literal},
    },
};

/// Each is `…EventStream`, stored as `…Event`.
const STREAMS: [&str; 8] = ["Api", "LightningUri", "ListView", "Login", "LoginAs", "Logout", "Report", "Uri"];
/// Each is `…Event`, stored as `…EventStore`.
const STORES: [&str; 9] = [
    "ApiAnomaly",
    "BulkApiResult",
    "CredentialStuffing",
    "File",
    "GuestUserAnomaly",
    "LoginAnomaly",
    "PermissionSet",
    "ReportAnomaly",
    "SessionHijacking",
];

pub struct Storage(Table);

impl Storage {
    /// The object in which Salesforce stores `event`, if it does.
    pub fn object_of(event: &str) -> Option<String> {
        let streams = STREAMS.iter().map(|stem| (format!("{stem}EventStream"), format!("{stem}Event")));
        let stores = STORES.iter().map(|stem| (format!("{stem}Event"), format!("{stem}EventStore")));
        streams.chain(stores).find(|(name, _)| name.eq_ignore_ascii_case(event)).map(|(_, object)| object)
    }

    pub async fn load(rest: Rest, pubsub: &PubSub, event: &str, object: &str) -> Result<Self, Refusal> {
        Table::load(rest, pubsub, &format!("/event/{event}"), object, |_| Vec::new()).await.map(Self)
    }

    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// A page of the events from `from` until before `to`, each with its `dedupe_by` key, and the
    /// `cursor` for the next page.
    pub async fn page(
        &self,
        decoder: &mut Decoder,
        (from, to): (Time, Time),
        cursor: Option<&str>,
    ) -> Result<(Vec<(Event, Option<String>)>, Option<String>), Refusal> {
        let Table { rest, schema, described, .. } = &self.0;
        let (columns, from, to) = (self.0.columns().join(","), time_literal(from), time_literal(to));
        let soql = format!(
            "SELECT {columns} FROM {} WHERE EventDate >= {from} AND EventDate < {to}",
            described.name
        );
        let rows = match cursor {
            Some(cursor) => rest.more_rows(cursor).await?,
            None => rest.query("/query", &soql).await?,
        };
        let events = rows.records.into_iter().map(|row| {
            let row = self.0.texts(row);
            decoder
                .stored(schema, &self.0.cells(|column| &row[column])?)
                .map_err(|reason| self.0.misfit(reason))
        });
        let mut events = events.collect::<Result<Vec<_>, _>>()?;
        // Salesforce sorts these objects only newest first.
        events.sort_by_key(|(event, _)| event.time);
        Ok((events, rows.next_records_url))
    }
}
