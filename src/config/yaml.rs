//! YAML as a tree of texts that remember their lines.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use super::Problems;

pub struct Node {
    pub line: u64,
    pub value: Value,
}

pub enum Value {
    Blank,
    Text(String),
    List(Vec<Node>),
    /// Each node has the line of its key.
    Table(Vec<(String, Node)>),
}

pub fn parse(text: &str) -> Result<Node, Problems> {
    let options = serde_saphyr::options! {
        // A snippet could show a secret.
        with_snippet: false,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // A thousand partners may well share one anchor.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 250_000 },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(root) => Ok(Node::new(root, text)),
        Err(error) => {
            // Text pasted from a web page has these, and they look just like spaces.
            let is_pasted = |line: &str| line.starts_with('\u{a0}') || line.contains(":\u{a0}");
            if let Some(index) = text.lines().position(is_pasted) {
                let message = "has a no-break space (U+00A0) where YAML needs an ordinary one".to_owned();
                return Err(Problems::whole(Some(index as u64 + 1), message));
            }
            let message =
                format!("is not valid YAML: {}", error.render_with_formatter(&UserMessageFormatter));
            Err(Problems::whole(error.location().map(|place| place.line()), message))
        }
    }
}

impl Node {
    fn new(parsed: Spanned<Parsed>, source: &str) -> Self {
        let value = match parsed.value {
            Parsed::Null => Value::Blank,
            Parsed::Text(text) => Value::Text(text),
            // As it was typed, so that a password such as 007 or 1e5 survives.
            Parsed::Typed => {
                let span = parsed.defined.span();
                let range =
                    span.byte_offset().zip(span.byte_len()).map(|(at, len)| at as usize..(at + len) as usize);
                Value::Text(range.and_then(|range| source.get(range)).unwrap_or_default().to_owned())
            }
            Parsed::List(items) => {
                Value::List(items.into_iter().map(|item| Self::new(item, source)).collect())
            }
            Parsed::Table(entries) => {
                let entries = entries.into_iter().map(|(key, value)| {
                    (
                        key.value.trim().to_owned(),
                        Self { line: key.referenced.line(), ..Self::new(value, source) },
                    )
                });
                Value::Table(entries.collect())
            }
        };
        Self { line: parsed.referenced.line(), value }
    }
}

enum Parsed {
    Null,
    Text(String),
    /// A number or a boolean.
    Typed,
    List(Vec<Spanned<Parsed>>),
    Table(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a setting")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_i128<E: de::Error>(self, _: i128) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_u128<E: de::Error>(self, _: u128) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Parsed, E> {
        Ok(Parsed::Typed)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(Parsed::Table)
    }
}
