//! An object's records, as `synced` and `deleted` events of one topic.

mod wide;

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{Table, entity_of, filter, shape::column, visible_schema_id};
use crate::{
    event::{Event, Fault, Time, Topic, full_record_id},
    salesforce::{
        Policy, PubSub, Refusal,
        decode::{Decoder, Schema},
        rest::{DeleteLog, Described, Failure, Member, Rest, Row, quoted, time_literal},
    },
};

const QUERY_ALL: &str = "/queryAll";
const STAMPS: [&str; 3] = ["SystemModstamp", "LastModifiedDate", "CreatedDate"];
const IS_DELETED: &str = "IsDeleted";
/// Bounds a page's memory, however wide the object.
const PAGE_VALUES: usize = 100_000;

/// Which records to read. The channel's filter always applies too.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// Records changed since the first time, or all, and those in the Recycle Bin since the second, or none.
    Window { changed: Option<Time>, deleted: Option<Time> },
    /// At most [`Object::MAX_IDS`], deleted or not.
    Ids(&'a [&'a str]),
}

#[derive(Default)]
pub struct Page {
    pub events: Vec<Event>,
    /// Records that changed between the calls that a wide object takes, so their parts may not belong together.
    pub moved: Vec<String>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

pub struct Object {
    table: Table,
    topic: Topic,
    /// The topic of this object alone.
    own_topic: String,
    filter: Option<String>,
    /// These two are positions among the columns. The ID is first.
    stamp: Option<usize>,
    is_deleted: Option<usize>,
    page_rows: AtomicUsize,
    /// How many columns one call may select.
    call_columns: AtomicUsize,
}

/// The columns that say which record a row is, and when and whether it was deleted.
fn own_columns(described: &Described) -> Vec<&'static str> {
    let is_there = |name: &&str| column(described, name).is_some();
    ["Id"]
        .into_iter()
        .chain(STAMPS.into_iter().find(is_there))
        .chain(Some(IS_DELETED).filter(is_there))
        .collect()
}

impl Object {
    /// So many fit a URL, with room for a filter.
    pub const MAX_IDS: usize = 200;

    pub async fn load(rest: Rest, pubsub: &PubSub, topic: &Topic, member: &Member) -> Result<Self, Refusal> {
        let own_topic = format!("/data/{}", member.event);
        let table = Table::load(rest, pubsub, &own_topic, &entity_of(&member.event), own_columns).await?;
        let filter = member.filter.as_ref().map(|filter| filter::to_soql(filter, &table.described));
        let filter = filter.transpose().map_err(|reason| {
            Policy::Blocked.because(Fault::new(
                "resync.filter",
                format!(
                    "The channel's filter on {} cannot be applied to records: {reason}",
                    table.described.name
                ),
                "Nothing is read, so that no record escapes the filter. Give the user access to the filter's \
                 fields, or rewrite it to compare only fields of the record.",
            ))
        })?;
        let own = own_columns(&table.described);
        Ok(Self {
            topic: topic.clone(),
            own_topic,
            filter,
            stamp: own.iter().position(|name| STAMPS.contains(name)),
            is_deleted: own.iter().position(|name| *name == IS_DELETED),
            page_rows: (PAGE_VALUES / table.shape.columns.len()).clamp(Self::MAX_IDS, 2000).into(),
            call_columns: table.shape.columns.len().into(),
            table,
        })
    }

    pub fn name(&self) -> &str {
        &self.table.described.name
    }

    pub fn schema(&self) -> &Schema {
        &self.table.schema
    }

    pub fn is_filtered(&self) -> bool {
        self.filter.is_some()
    }

    /// Users, for one, cannot be deleted.
    pub fn can_be_deleted(&self) -> bool {
        self.is_deleted.is_some()
    }

    pub fn could_have(&self, id: &str) -> bool {
        self.table.described.key_prefix.as_ref().is_none_or(|prefix| id.starts_with(prefix))
    }

    /// Whether its fields are still those of the events. It costs no API call.
    pub async fn is_current(&self, pubsub: &PubSub) -> Result<bool, Refusal> {
        Ok(visible_schema_id(pubsub, &self.own_topic).await? == self.table.schema.id)
    }

    /// `None` if there are too many to count in time.
    pub async fn count(&self, selection: Selection<'_>) -> Result<Option<u64>, Refusal> {
        match self.table.rest.query(QUERY_ALL, &self.soql(&["COUNT()"], self.conditions(selection))).await {
            Ok(rows) => Ok(rows.total_size.try_into().ok()),
            Err(failure) if failure.is_too_much() => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    /// The records whose IDs follow `after`, which is empty at first. No cursor is held, so none can expire.
    pub async fn page(&self, selection: Selection<'_>, after: &str) -> Result<Page, Refusal> {
        loop {
            let (limit, width) = (self.page_rows.load(Relaxed), self.call_columns.load(Relaxed));
            match self.page_of(limit, selection, after).await {
                Err(failure) if failure.is_too_much() && limit > 1 => {
                    self.page_rows.store(limit.div_ceil(4), Relaxed)
                }
                // Salesforce expands every formula field, and limits the size of the result.
                Err(failure) if failure.is("QUERY_TOO_COMPLICATED") && width > 1 => {
                    self.call_columns.store(width.div_ceil(2), Relaxed)
                }
                page => return Ok(page?),
            }
        }
    }

    async fn page_of(&self, limit: usize, selection: Selection<'_>, after: &str) -> Result<Page, Failure> {
        let mut conditions = self.conditions(selection);
        conditions.extend((!after.is_empty()).then(|| format!("Id > {}", quoted(after))));
        let soql = |columns| format!("{} ORDER BY Id LIMIT {limit}", self.soql(columns, conditions.clone()));
        let (columns, own) = (self.table.columns(), own_columns(&self.table.described));
        let is_wide = self.call_columns.load(Relaxed) < columns.len() || !Rest::fits_a_url(&soql(&columns));
        let reply = self.table.rest.query(QUERY_ALL, &soql(if is_wide { &own } else { &columns })).await?;
        let is_last = reply.next_records_url.is_none() && reply.records.len() < limit;
        let mut rows: Vec<_> = reply.records.into_iter().map(|row| self.table.texts(row)).collect();
        let next = (!is_last).then(|| rows.last().map(|row| row[0].clone()));
        let next =
            next.map(|next| next.ok_or_else(|| Failure::unexpected("has an empty page"))).transpose()?;
        let moved = if is_wide { self.fill(&mut rows).await? } else { Vec::new() };
        let mut decoder = self.decoder();
        let events = rows.iter().map(|row| self.event(&mut decoder, |column| &row[column]));
        Ok(Page { events: events.collect::<Result<_, _>>()?, moved, next })
    }

    /// Without an order, which would keep Salesforce from splitting the job.
    pub fn bulk_query(&self, selection: Selection<'_>) -> String {
        self.soql(&self.table.columns(), self.conditions(selection))
    }

    /// One event for each row of a block of a Bulk page. `header` is empty before the page's first block.
    pub fn events_of_csv(&self, header: &mut Vec<String>, block: &[u8]) -> Result<Vec<Event>, Refusal> {
        let malformed = || Failure::unexpected("is not the CSV that was expected");
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(block);
        let mut row = csv::StringRecord::new();
        if header.is_empty() {
            reader.read_record(&mut row).map_err(|_| malformed())?;
            header.extend(row.iter().map(str::to_ascii_lowercase));
        }
        // The job may be older than a new field. Records that have a value in it have changed since.
        let places: HashMap<_, _> = header.iter().zip(0..).collect();
        let places: Vec<_> =
            self.table.shape.columns.iter().map(|name| places.get(&name.to_ascii_lowercase())).collect();
        let (mut decoder, mut events) = (self.decoder(), Vec::new());
        while reader.read_record(&mut row).map_err(|_| malformed())? {
            if row.len() != header.len() {
                return Err(malformed().into());
            }
            events.push(self.event(&mut decoder, |column| places[column].map_or("", |&place| &row[place]))?);
        }
        Ok(events)
    }

    /// `None` if Salesforce keeps no such log for this object.
    pub async fn delete_log(&self, from: Time, to: Time) -> Result<Option<DeleteLog>, Refusal> {
        if !self.table.described.replicateable {
            return Ok(None);
        }
        self.table.rest.deleted(self.name(), from, to).await.map(Some)
    }

    /// The stamps of those of `ids` that still exist, in the Recycle Bin or out of it, whatever the filter.
    pub async fn stamps(&self, ids: &[&str]) -> Result<HashMap<String, Option<Time>>, Refusal> {
        let soql = self.soql(&own_columns(&self.table.described), vec![among(ids)]);
        let stamp = |row: Row| {
            let mut row = self.table.texts(row);
            (std::mem::take(&mut row[0]), self.stamp.and_then(|stamp| row[stamp].parse().ok()))
        };
        Ok(self.table.rest.query_whole(QUERY_ALL, &soql).await?.into_iter().map(stamp).collect())
    }

    pub fn deleted_event(&self, id: &str, time: Time) -> Result<Event, Refusal> {
        let event = self.decoder().reread(&self.table.schema, self.name(), &self.checked(id)?, time, None);
        event.map_err(|reason| self.table.misfit(reason))
    }

    fn event<'a>(&self, decoder: &mut Decoder, value: impl Fn(usize) -> &'a str) -> Result<Event, Refusal> {
        let time =
            self.stamp.and_then(|stamp| value(stamp).parse().ok()).unwrap_or_else(|| self.table.rest.now());
        let is_live = self.is_deleted.is_none_or(|column| value(column) != "true");
        let cells = is_live.then(|| self.table.cells(&value)).transpose()?;
        let event =
            decoder.reread(&self.table.schema, self.name(), &self.checked(value(0))?, time, cells.as_deref());
        event.map_err(|reason| self.table.misfit(reason))
    }

    fn checked(&self, id: &str) -> Result<String, Refusal> {
        full_record_id(id).ok_or_else(|| self.table.misfit("its ID is not valid"))
    }

    fn decoder(&self) -> Decoder {
        Decoder::new(self.topic.clone(), None, Vec::new())
    }

    fn soql(&self, columns: &[&str], conditions: Vec<String>) -> String {
        let clause = if conditions.is_empty() { "" } else { " WHERE " };
        format!("SELECT {} FROM {}{clause}{}", columns.join(","), self.name(), conditions.join(" AND "))
    }

    fn conditions(&self, selection: Selection<'_>) -> Vec<String> {
        let since = |time: Option<Time>| {
            Some(format!("{} >= {}", self.table.shape.columns[self.stamp?], time_literal(time?)))
        };
        let selected = match selection {
            Selection::Ids(ids) => Some(among(ids)),
            Selection::Window { changed, deleted } => since(changed).or_else(|| match since(deleted) {
                _ if !self.can_be_deleted() => None,
                Some(recent) => Some(format!("({IS_DELETED} = false OR {recent})")),
                None => deleted.is_none().then(|| format!("{IS_DELETED} = false")),
            }),
        };
        selected.into_iter().chain(self.filter.clone()).collect()
    }
}

fn among(ids: &[&str]) -> String {
    format!("Id IN ({})", ids.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(","))
}
