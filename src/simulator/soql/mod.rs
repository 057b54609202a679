//! A small, strict SOQL: one object, plain fields, `WHERE`, `ORDER BY`, `LIMIT` and `OFFSET`.

mod condition;
mod parser;
mod token;

pub use condition::{Condition, compare};
pub use parser::{Query, Select, column, parse_filter};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Salesforce's `errorCode`.
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new("MALFORMED_QUERY", message)
    }
}
