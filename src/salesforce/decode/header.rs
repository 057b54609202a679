//! The `ChangeEventHeader` that opens every change event.

use super::{Cell, Undecodable, schema::unusable};
use crate::event::{Action, Field, Time};

const MEMBERS: [&str; 12] = [
    "entityName",
    "recordIds",
    "changeType",
    "changeOrigin",
    "transactionKey",
    "sequenceNumber",
    "commitTimestamp",
    "commitNumber",
    "commitUser",
    "nulledFields",
    "diffFields",
    "changedFields",
];
const OVERFLOW_ID: &str = "000000000000000AAA";

/// Where one schema puts each of `MEMBERS`.
pub struct Layout([usize; MEMBERS.len()]);

impl Layout {
    pub fn of(members: &[Field]) -> Result<Self, Undecodable> {
        let mut positions = [0; MEMBERS.len()];
        for (position, name) in positions.iter_mut().zip(MEMBERS) {
            *position = members
                .iter()
                .position(|member| member.name == name)
                .ok_or_else(|| unusable(format!("its header has no {name}")))?;
        }
        Ok(Self(positions))
    }

    pub fn read<'a>(&self, header: &'a Cell<'a>) -> Result<Header<'a>, Undecodable> {
        let wrong = |name| Undecodable::new(format!("the header's {name} is not valid"));
        let Cell::Compound(cells) = header else { return Err(wrong("content")) };
        let [entity, ids, kind, origin, key, sequence, time, number, user, nulled, diffs, changed] =
            self.0.map(|position| cells.get(position).unwrap_or(&Cell::Empty));
        let text = |cell: &'a Cell<'a>| cell.text().unwrap_or_default();
        let list = |cell: &'a Cell<'a>| match cell {
            Cell::List(items) => items.as_slice(),
            _ => &[],
        };
        Ok(Header {
            entity: entity.text().filter(|name| is_api_name(name)).ok_or_else(|| wrong("entityName"))?,
            ids: Some(list(ids))
                .filter(|ids| ids.iter().all(|id| id.text().is_some_and(is_record_id)))
                .ok_or_else(|| wrong("recordIds"))?,
            change_type: text(kind),
            origin: text(origin),
            transaction_key: text(key),
            sequence: sequence.integer().ok_or_else(|| wrong("sequenceNumber"))?,
            time: time.integer().and_then(Time::from_millis).ok_or_else(|| wrong("commitTimestamp"))?,
            commit_number: number.integer().unwrap_or_default(),
            user: text(user),
            nulled: list(nulled),
            diffs: list(diffs),
            changed: list(changed),
        })
    }
}

/// Whether `name` could name an object or a field, and so is safe in a query or a path.
pub fn is_api_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A wildcard such as `001*` passes too.
fn is_record_id(id: &str) -> bool {
    (1..=18).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'*')
}

pub struct Header<'a> {
    pub entity: &'a str,
    ids: &'a [Cell<'a>],
    pub change_type: &'a str,
    pub origin: &'a str,
    pub transaction_key: &'a str,
    pub sequence: i64,
    pub time: Time,
    pub commit_number: i64,
    pub user: &'a str,
    pub nulled: &'a [Cell<'a>],
    pub diffs: &'a [Cell<'a>],
    pub changed: &'a [Cell<'a>],
}

impl Header<'_> {
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ids.iter().map(|id| id.text().unwrap_or_default())
    }

    pub fn is_overflow(&self) -> bool {
        self.change_type == "GAP_OVERFLOW" || self.ids().any(|id| id == OVERFLOW_ID)
    }

    pub fn names_records(&self) -> bool {
        !self.is_overflow() && !self.ids.is_empty() && !self.ids().any(|id| id.contains('*'))
    }

    /// A type that is new to us counts as a gap, so that its records are read.
    pub fn action(&self) -> Action {
        match self.change_type {
            "CREATE" => Action::Created,
            "UPDATE" => Action::Updated,
            "DELETE" => Action::Deleted,
            "UNDELETE" => Action::Undeleted,
            _ => Action::Gap,
        }
    }
}
