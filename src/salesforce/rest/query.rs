//! Describing and querying objects.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, Failure, Rest};
use crate::event::Time;

/// Salesforce refuses a URL and headers that pass 16,384 bytes together.
const MAX_QUERY_BYTES: usize = 13_000;

pub type Row = Map<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rows {
    pub total_size: i64,
    pub records: Vec<Row>,
    pub next_records_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Described {
    pub name: String,
    pub key_prefix: Option<String>,
    pub queryable: bool,
    #[serde(default)]
    pub replicateable: bool,
    /// Only those that the user may read.
    pub fields: Vec<DescribedField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribedField {
    pub name: String,
    #[serde(rename = "type")]
    pub field_type: String,
    pub compound_field_name: Option<String>,
}

impl Rest {
    pub(in crate::salesforce) async fn describe(&self, object: &str) -> Result<Described, Failure> {
        self.json(Call::get(&format!("/sobjects/{object}/describe"), &[])).await
    }

    /// The first page of a query that has rows, or else its last. `resource` is `/query`, `/queryAll` or `/tooling/query`.
    pub(in crate::salesforce) async fn query(&self, resource: &str, soql: &str) -> Result<Rows, Failure> {
        let mut rows: Rows = self.json(Call::get(resource, &[("q", soql)])).await?;
        while let Some(next) = rows.next_records_url.take_if(|_| rows.records.is_empty()) {
            rows = self.more_rows(&next).await?;
        }
        Ok(rows)
    }

    pub(in crate::salesforce) async fn more_rows(&self, next_records_url: &str) -> Result<Rows, Failure> {
        self.json(Call::get(next_records_url, &[])).await
    }

    /// Every page of a query whose result is small.
    pub(in crate::salesforce) async fn query_whole(
        &self,
        resource: &str,
        soql: &str,
    ) -> Result<Vec<Row>, Failure> {
        let mut rows = self.query(resource, soql).await?;
        while let Some(next) = rows.next_records_url.take() {
            let more = self.more_rows(&next).await?;
            rows.records.extend(more.records);
            rows.next_records_url = more.next_records_url;
        }
        Ok(rows.records)
    }

    /// Takes any number of fields. A record that is deleted or hidden comes as `None`.
    pub(in crate::salesforce) async fn retrieve(
        &self,
        object: &str,
        ids: &[&str],
        fields: &[&str],
    ) -> Result<Vec<Option<Row>>, Failure> {
        let body = json!({"ids": ids, "fields": fields});
        let rows: Vec<Option<Row>> =
            self.json(Call::post(&format!("/composite/sobjects/{object}"), &body)).await?;
        if rows.len() != ids.len() {
            return Err(Failure::unexpected("does not answer for each record"));
        }
        Ok(rows)
    }

    pub(in crate::salesforce) fn fits_a_url(soql: &str) -> bool {
        url::form_urlencoded::byte_serialize(soql.as_bytes()).map(str::len).sum::<usize>() <= MAX_QUERY_BYTES
    }
}

/// `text` as a string literal of SOQL.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r"))
}

/// Rounded down to the second, like the stamps on records.
pub fn time_literal(time: Time) -> String {
    time.max(Time::default()).timestamp().strftime("%FT%TZ").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal() {
        assert_eq!(quoted("a\\' OR Id != '\n"), r"'a\\\' OR Id != \'\n'");
    }
}
