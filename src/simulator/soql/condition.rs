//! A `WHERE` clause or channel filter, and what it says of a record.

use std::cmp::Ordering;

use crate::simulator::model::{Cell, Column, Kind, Source};

#[derive(Debug)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Term(Column, Test),
}

#[derive(Debug)]
pub enum Test {
    OneOf(Vec<Cell>),
    /// The value compares to the bound in one of these ways.
    Range(&'static [Ordering], Cell),
    Like(Vec<Piece>),
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Char(char),
    AnyChar,
    AnyRun,
}

impl Condition {
    pub fn holds(&self, read: &dyn Fn(Source) -> Cell) -> bool {
        match self {
            Self::All(all) => all.iter().all(|condition| condition.holds(read)),
            Self::Any(any) => any.iter().any(|condition| condition.holds(read)),
            Self::Not(condition) => !condition.holds(read),
            Self::Term(column, test) => test.passes(column.kind, &read(column.source)),
        }
    }

    pub fn columns(&self) -> Vec<&Column> {
        match self {
            Self::All(list) | Self::Any(list) => list.iter().flat_map(Self::columns).collect(),
            Self::Not(condition) => condition.columns(),
            Self::Term(column, _) => vec![column],
        }
    }

    pub fn slots(&self) -> Vec<usize> {
        let slot = |column: &Column| if let Source::Slot(slot) = column.source { Some(slot) } else { None };
        self.columns().into_iter().filter_map(slot).collect()
    }

    /// Whether it only ever narrows, with no `OR`, `NOT` or `!=`.
    pub fn only_narrows(&self) -> bool {
        match self {
            Self::All(all) => all.iter().all(Self::only_narrows),
            Self::Any(_) | Self::Not(_) => false,
            Self::Term(..) => true,
        }
    }
}

impl Test {
    pub fn like(pattern: &str) -> Self {
        let lower = pattern.to_lowercase();
        let mut chars = lower.chars();
        let piece = || match chars.next()? {
            '%' => Some(Piece::AnyRun),
            '_' => Some(Piece::AnyChar),
            '\\' => chars.next().map(Piece::Char),
            c => Some(Piece::Char(c)),
        };
        Self::Like(std::iter::from_fn(piece).collect())
    }

    fn passes(&self, kind: Kind, value: &Cell) -> bool {
        let value = if kind == Kind::Checkbox && value.is_null() { &Cell::Bool(false) } else { value };
        match self {
            Self::OneOf(wanted) => wanted.iter().any(|wanted| compare(kind, value, wanted).is_eq()),
            Self::Range(orderings, bound) => {
                !value.is_null() && orderings.contains(&compare(kind, value, bound))
            }
            Self::Like(pattern) => value.as_str().is_some_and(|text| is_like(&text.to_lowercase(), pattern)),
        }
    }
}

fn is_like(text: &str, pattern: &[Piece]) -> bool {
    // Entry `n`: the first `n` pieces match the text so far.
    let mut matched: Vec<bool> =
        (0..=pattern.len()).map(|n| pattern[..n].iter().all(|piece| *piece == Piece::AnyRun)).collect();
    for c in text.chars() {
        let mut next = vec![false];
        for (n, piece) in pattern.iter().enumerate() {
            next.push(match piece {
                Piece::AnyRun => next[n] || matched[n + 1],
                Piece::AnyChar => matched[n],
                Piece::Char(wanted) => matched[n] && c == *wanted,
            });
        }
        matched = next;
    }
    matched[pattern.len()]
}

/// Nulls come first. Text ignores case, but IDs do not.
pub fn compare(kind: Kind, left: &Cell, right: &Cell) -> Ordering {
    match (left, right) {
        (Cell::Text(left), Cell::Text(right)) if kind == Kind::Reference => left.cmp(right),
        (Cell::Text(left), Cell::Text(right)) => left.to_lowercase().cmp(&right.to_lowercase()),
        (Cell::Number(left), Cell::Number(right)) => left.total_cmp(right),
        (Cell::Long(left), Cell::Long(right)) => left.cmp(right),
        (Cell::Bool(left), Cell::Bool(right)) => left.cmp(right),
        _ => right.is_null().cmp(&left.is_null()),
    }
}
