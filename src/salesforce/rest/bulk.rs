//! Query jobs of Bulk API 2.0.

use bytes::{Bytes, BytesMut};
use reqwest::{Method, Response};
use serde::Deserialize;
use serde_json::json;

use super::{Call, Failure, MAX_REPLY_BYTES, Rest, TIMEOUT, header};
use crate::{net, salesforce::Refusal};

/// A page is read as it arrives, so its size costs no memory.
const PAGE_ROWS: &str = "50000";
const BLOCK_BYTES: usize = 512 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BulkState {
    Working,
    Complete {
        rows: Option<u64>,
    },
    Failed,
    /// Its results have expired, or somebody has deleted it.
    Gone,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    id: String,
    state: String,
    number_records_processed: Option<u64>,
}

impl Rest {
    /// The new job's ID, or `None` if Bulk will not take the query, as when the org's jobs are spent.
    pub async fn start_bulk(&self, soql: &str) -> Result<Option<String>, Refusal> {
        let body = json!({"operation": "queryAll", "query": soql});
        match self.json::<Job>(Call::post("/jobs/query", &body)).await {
            Ok(job) => Ok(Some(job.id)),
            Err(failure) if failure.is_rejection() => {
                tracing::info!("Reading without Bulk API. {}", Refusal::from(failure).fault.message);
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    pub async fn bulk_state(&self, job: &str) -> Result<BulkState, Refusal> {
        match self.json::<Job>(Call::get(&format!("/jobs/query/{job}"), &[])).await {
            Ok(job) => Ok(match job.state.as_str() {
                "JobComplete" => BulkState::Complete { rows: job.number_records_processed },
                "Failed" | "Aborted" => BulkState::Failed,
                _ => BulkState::Working,
            }),
            Err(failure) if failure.is("NOT_FOUND") => Ok(BulkState::Gone),
            Err(failure) => Err(failure.into()),
        }
    }

    /// `locator` is `None` for the first page. Gives `None` if Salesforce no longer has that page.
    pub async fn bulk_page(&self, job: &str, locator: Option<&str>) -> Result<Option<BulkPage>, Refusal> {
        let locator = locator.map(|locator| ("locator", locator));
        let query: Vec<_> = locator.into_iter().chain([("maxRecords", PAGE_ROWS)]).collect();
        let response = match self.call(Call::get(&format!("/jobs/query/{job}/results"), &query)).await {
            Err(failure) if failure.is_rejection() || failure.is("INVALID_QUERY_LOCATOR") => return Ok(None),
            response => response?,
        };
        let next =
            header(&response, "Sforce-Locator").ok_or_else(|| Failure::unexpected("has no locator"))?;
        Ok(Some(BulkPage {
            next: Some(next.to_owned()).filter(|next| !matches!(next.as_str(), "null" | "")),
            rows: header(&response, "Sforce-NumberOfRecords").and_then(|rows| rows.parse().ok()),
            response,
            lines: Lines::default(),
        }))
    }

    /// Frees the job's share of the org's storage early. If this fails, it goes after seven days.
    pub async fn delete_bulk(&self, job: &str) {
        let path = format!("/jobs/query/{job}");
        let delete = Call { method: Some(&Method::DELETE), ..Call::get(&path, &[]) };
        // Salesforce deletes only a job that has ended.
        if self.call(delete).await.is_err_and(|failure| failure.is("API_ERROR")) {
            let aborted = json!({"state": "Aborted"});
            self.call(Call { method: Some(&Method::PATCH), ..Call::post(&path, &aborted) }).await.ok();
            self.call(delete).await.ok();
        }
    }
}

/// One page of CSV, still arriving.
pub struct BulkPage {
    /// The locator of the page after it.
    pub next: Option<String>,
    pub rows: Option<u64>,
    response: Response,
    lines: Lines,
}

impl BulkPage {
    /// The next few whole rows. The first block starts with the header.
    pub async fn block(&mut self) -> Result<Option<Bytes>, Refusal> {
        while self.lines.whole < BLOCK_BYTES {
            if self.lines.text.len() > MAX_REPLY_BYTES {
                return Err(Failure::unexpected("has a row of over 64 MiB").into());
            }
            let chunk = tokio::time::timeout(TIMEOUT, self.response.chunk()).await;
            match chunk.map_err(|_| Failure::silent())? {
                Ok(Some(chunk)) => self.lines.push(&chunk),
                Ok(None) if self.lines.is_quoted => {
                    return Err(Failure::unexpected("ends inside a row").into());
                }
                Ok(None) => {
                    self.lines.whole = self.lines.text.len();
                    break;
                }
                Err(error) => return Err(Failure::unreachable(net::describe(error)).into()),
            }
        }
        Ok(Some(self.lines.take()).filter(|block| !block.is_empty()))
    }
}

/// Finds where rows end, given that a quoted value can hold line breaks.
#[derive(Default)]
struct Lines {
    text: BytesMut,
    /// The length of the whole rows in `text`.
    whole: usize,
    is_quoted: bool,
}

impl Lines {
    fn push(&mut self, chunk: &[u8]) {
        for (index, byte) in chunk.iter().enumerate() {
            self.is_quoted ^= *byte == b'"';
            if *byte == b'\n' && !self.is_quoted {
                self.whole = self.text.len() + index + 1;
            }
        }
        self.text.extend_from_slice(chunk);
    }

    fn take(&mut self) -> Bytes {
        self.text.split_to(std::mem::take(&mut self.whole)).freeze()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_never_ends_inside_a_value() {
        let rows = ["\"Id\",\"Text\"\n", "\"1\",\"a\"\"\n\"\"b\"\n", "\"2\",\"\n\"\n"];
        let mut lines = Lines::default();
        let blocks = rows.concat().into_bytes().into_iter().map(|byte| {
            lines.push(&[byte]);
            lines.take()
        });
        assert_eq!(blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>(), rows);
    }
}
