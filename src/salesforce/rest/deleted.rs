//! An object's delete log, which also lists records that have left the Recycle Bin.

use std::time::Duration;

use serde::Deserialize;

use super::{Call, Failure, Rest};
use crate::{event::Time, salesforce::Refusal};

/// Salesforce keeps 15 days.
const REACH: Duration = Duration::from_hours(15 * 24 - 1);
const MINUTE: Duration = Duration::from_mins(1);
/// Salesforce drops the seconds, and then wants the bounds over a minute apart.
const SHORTEST: Duration = Duration::from_mins(2);

/// A stretch of the log.
#[derive(Debug)]
pub struct DeleteLog {
    /// Each record's ID and the time of its deletion, in order of ID.
    pub records: Vec<(String, Time)>,
    /// Later than was asked for if the log no longer reaches back so far.
    pub from: Time,
    /// Earlier than was asked for if there is too much for one call.
    pub to: Time,
    /// Deletes after this may still be added.
    pub settled: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    deleted_records: Vec<Deleted>,
    earliest_date_available: Option<Time>,
    latest_date_covered: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deleted {
    id: String,
    deleted_date: Time,
}

impl Rest {
    /// As much of the log from `from` to `to` as one call can give.
    pub(in crate::salesforce) async fn deleted(
        &self,
        object: &str,
        from: Time,
        to: Time,
    ) -> Result<DeleteLog, Refusal> {
        let (mut from, mut to) = (from.max(self.now() - REACH).min(to), to);
        // Set while searching for the point up to which the log has been purged.
        let mut purged: Option<Time> = None;
        let mut may_go_back = true;
        loop {
            let half = to.since(from) / 2;
            match self.deleted_once(object, from, to).await {
                Ok(Reply { earliest_date_available: Some(earliest), .. })
                    if may_go_back
                        && purged.is_some_and(|purged| purged <= earliest)
                        && earliest + MINUTE < from =>
                {
                    (from, may_go_back) = (earliest + MINUTE, false);
                }
                Ok(reply) => {
                    let mut records: Vec<_> = reply
                        .deleted_records
                        .into_iter()
                        .map(|record| (record.id, record.deleted_date))
                        .collect();
                    records.sort_unstable();
                    records.dedup_by(|later, earlier| later.0 == earlier.0);
                    // An answer alone does not prove that the log reaches back.
                    let from = from.max(reply.earliest_date_available.unwrap_or(from)).min(to);
                    return Ok(DeleteLog {
                        records,
                        from,
                        to,
                        settled: reply.latest_date_covered.unwrap_or(to),
                    });
                }
                Err(failure) if failure.is_too_much() && half >= MINUTE => to = from + half,
                Err(failure) if failure.is("INVALID_REPLICATION_DATE") && half >= MINUTE => {
                    (purged, from) = (Some(from), from + half);
                }
                Err(failure) if failure.is("INVALID_REPLICATION_DATE") || failure.is_too_much() => {
                    return Ok(DeleteLog { records: Vec::new(), from: to, to, settled: to });
                }
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    async fn deleted_once(&self, object: &str, from: Time, to: Time) -> Result<Reply, Failure> {
        let bound = |time: Time| time.timestamp().strftime("%FT%H:%M:00+00:00").to_string();
        let end = to + MINUTE;
        let (start, end) = (bound(from.min(end - SHORTEST)), bound(end));
        self.json(Call::get(&format!("/sobjects/{object}/deleted/"), &[("start", &start), ("end", &end)]))
            .await
    }
}
