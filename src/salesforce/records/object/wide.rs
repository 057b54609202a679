//! Objects whose fields do not fit one query.

use std::sync::atomic::Ordering::Relaxed;

use super::{Object, own_columns};
use crate::salesforce::rest::{Failure, Row};

impl Object {
    /// Retrieves the fields of rows that have only their own columns. Returns the IDs that are [`super::Page::moved`].
    pub(super) async fn fill(&self, rows: &mut Vec<Vec<String>>) -> Result<Vec<String>, Failure> {
        let is_live = |row: &Vec<String>| self.is_deleted.is_none_or(|column| row[column] != "true");
        let (live, deleted): (Vec<_>, _) = rows.drain(..).partition(is_live);
        *rows = deleted;
        let ids: Vec<_> = live.iter().map(|row| row[0].as_str()).collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let stamp = self.stamp.map(|stamp| &self.table.shape.columns[stamp]);
        let stamp_of = |part: &Row| part.get(stamp?).cloned();
        let mut moved = Vec::new();
        for (queried, parts) in live.iter().zip(self.retrieve_in_parts(&ids).await?) {
            // One that has just been deleted is missing, and the stream tells of that.
            let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else { continue };
            let is_torn = parts.windows(2).any(|pair| stamp_of(&pair[0]) != stamp_of(&pair[1]));
            let row = self.table.texts(parts.into_iter().flatten().collect());
            let may_have_left =
                self.is_filtered() && self.stamp.is_some_and(|stamp| row[stamp] != queried[stamp]);
            if is_torn || may_have_left {
                moved.push(queried[0].clone());
            } else {
                rows.push(row);
            }
        }
        Ok(moved)
    }

    /// For each ID, its answer from each call. Every part has the record's own columns.
    async fn retrieve_in_parts(&self, ids: &[&str]) -> Result<Vec<Vec<Option<Row>>>, Failure> {
        let (columns, own) = (self.table.columns(), own_columns(&self.table.described));
        let mut records = vec![Vec::new(); ids.len()];
        for part in columns.chunks(self.call_columns.load(Relaxed)) {
            let fields: Vec<_> =
                own.iter().chain(part.iter().filter(|name| !own.contains(name))).copied().collect();
            for (parts, row) in
                records.iter_mut().zip(self.table.rest.retrieve(self.name(), ids, &fields).await?)
            {
                parts.push(row);
            }
        }
        Ok(records)
    }
}
