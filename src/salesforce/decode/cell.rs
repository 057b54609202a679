//! A record's values by position, as Avro stores them.

use std::borrow::Cow;

#[derive(Clone, Default)]
pub enum Cell<'a> {
    #[default]
    Empty,
    /// Emptied by this change, which a merge patch has to say.
    Cleared,
    Boolean(bool),
    /// Also dates and times, as milliseconds.
    Integer(i64),
    Number(f64),
    Text(Cow<'a, str>),
    Compound(Vec<Self>),
    List(Vec<Self>),
}

impl Cell<'_> {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            _ => None,
        }
    }

    /// Whether there is nothing to say of it. JSON has no NaN or infinity, so they count as empty.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Number(number) => !number.is_finite(),
            Self::Compound(members) => members.iter().all(Self::is_empty),
            _ => false,
        }
    }
}
