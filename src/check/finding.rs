//! One line of `sfrelay check`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Fault, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// The relay will run, but not as well as it could.
    Warning,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// What was checked, such as `topic prod/event/Order__e`.
    pub subject: String,
    pub verdict: Verdict,
    pub message: String,
    pub code: Option<String>,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(subject: String, message: impl Into<String>) -> Self {
        Self { subject, verdict: Verdict::Ok, message: message.into(), code: None, remedy: None }
    }

    pub fn warning(subject: String, fault: Fault) -> Self {
        Self { verdict: Verdict::Warning, ..Self::failed(subject, fault) }
    }

    pub fn failed(subject: String, Fault { code, message, remedy }: Fault) -> Self {
        Self { subject, verdict: Verdict::Failed, message, code: Some(code), remedy: Some(remedy) }
    }

    pub fn of(subject: String, outcome: Result<String>) -> Self {
        match outcome {
            Ok(message) => Self::ok(subject, message),
            Err(fault) => Self::failed(subject, fault),
        }
    }
}
