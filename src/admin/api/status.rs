//! What the relay says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    admin::operation::{Call, Operation},
    event::Result,
    health::Status,
};

/// Each part's state, figures and problem.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GetStatus {}

impl Operation for GetStatus {
    const PATH: &'static str = "/api/status";
    type Output = Status;

    async fn run(self, call: &Call) -> Result<Status> {
        Ok(call.admin.health.status())
    }
}

/// This document.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GetOpenApi {}

impl Operation for GetOpenApi {
    const PATH: &'static str = "/api/openapi.json";
    type Output = Value;

    async fn run(self, _: &Call) -> Result<Value> {
        Ok(super::operations().openapi())
    }
}
