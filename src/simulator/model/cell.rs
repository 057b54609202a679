//! One value of a record or event.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::Value;

use super::Kind;
use crate::simulator::clock::timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Null,
    Text(Cow<'static, str>),
    Bool(bool),
    Number(f64),
    /// An integer, or a date or time in milliseconds.
    Long(i64),
}

impl Cell {
    pub fn text(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn from_json(kind: Kind, value: &Value) -> Result<Self> {
        Ok(match (kind.names().avro, value) {
            (_, Value::Null) => Self::Null,
            // Salesforce trims text, and has no empty string.
            ("string", Value::String(text)) if text.trim().is_empty() => Self::Null,
            ("string", Value::String(text)) => Self::text(text.trim().to_owned()),
            ("string", Value::Number(number)) => Self::text(number.to_string()),
            ("boolean", Value::Bool(value)) => Self::Bool(*value),
            ("double", Value::Number(number)) => Self::Number(number.as_f64().context("not a number")?),
            ("int", Value::Number(number)) => {
                Self::Long(i32::try_from(number.as_i64().context("not an integer")?)?.into())
            }
            ("long", Value::String(text)) => Self::from_time(kind, text)?,
            _ => bail!("{value} is not a {}", kind.names().describe),
        })
    }

    /// Reads `2026-03-04`, `10:15:30Z` or `2026-03-04T10:15:30Z`, as `kind` requires.
    pub fn from_time(kind: Kind, text: &str) -> Result<Self> {
        let full = match kind {
            Kind::Date => format!("{text}T00:00:00Z"),
            Kind::Time => format!("1970-01-01T{text}"),
            _ => text.to_owned(),
        };
        let time: Timestamp =
            full.parse().with_context(|| format!("{text} is not a {}", kind.names().describe))?;
        Ok(Self::Long(time.as_millisecond()))
    }

    /// The value as text, with dates and times in UTC. Null is empty.
    pub fn render(&self, kind: Kind) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) => Cow::Borrowed(text),
            Self::Bool(value) => if *value { "true" } else { "false" }.into(),
            Self::Number(number) => format!("{number:?}").into(),
            Self::Long(number) if kind == Kind::Integer => number.to_string().into(),
            Self::Long(time) => {
                let full = format!("{:.3}", timestamp(*time));
                match (kind, full.split_once('T')) {
                    (Kind::Date, Some((date, _))) => date.to_owned().into(),
                    (Kind::Time, Some((_, time))) => time.to_owned().into(),
                    _ => full.into(),
                }
            }
        }
    }

    pub fn to_json(&self, kind: Kind) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => (*number).into(),
            Self::Long(number) if kind == Kind::Integer => (*number).into(),
            Self::Text(_) | Self::Long(_) => self.render(kind).into(),
        }
    }
}
