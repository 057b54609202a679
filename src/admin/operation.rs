//! One type for each operation gives its route, its client call and its part of the OpenAPI document.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{FromRequest, Query, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Admin, Leader, access::Caller, backup, names::not_found, portal};
use crate::{
    config::Config,
    delivery::Handle,
    event::{Fault, Result},
    health,
};

/// The implementing type is the operation's input, and its doc comment the description.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// Paths under `/api/portal/` take a partner's token, and all others an operator's.
    const PATH: &'static str;
    /// An action is a POST of JSON, and is logged. Anything else is a GET with a query.
    const IS_ACTION: bool = false;
    type Output: Serialize + DeserializeOwned + JsonSchema + Send;

    fn run(self, call: &Call) -> impl Future<Output = Result<Self::Output>> + Send;
}

pub struct Call {
    pub admin: Admin,
    pub caller: Caller,
}

impl Call {
    pub fn config(&self) -> Arc<Config> {
        self.admin.config.borrow().clone()
    }

    pub fn leader(&self) -> Result<Leader> {
        self.admin.leader.borrow().clone().ok_or_else(not_leading)
    }

    pub fn destination(&self, name: &str) -> Result<Handle> {
        self.leader()?
            .destinations
            .get(name)
            .ok_or_else(|| not_found("destination", name, self.config().destinations.keys()))
    }

    /// Of the destinations that have left the configuration and are not forgotten.
    pub fn removed_names(&self) -> impl Iterator<Item = String> + use<> {
        let lines = self.admin.health.destinations.reports().into_iter();
        lines.filter(|line| line.state == health::State::Removed).map(|line| line.facts.name)
    }
}

pub fn not_leading() -> Fault {
    Fault::new(
        "admin.unavailable",
        "the relay does not have its journal open just now",
        "`sfrelay status` says why. Try again in a moment.",
    )
}

pub fn bad_request(message: impl Into<String>, remedy: impl Into<String>) -> Fault {
    Fault::new("admin.bad_request", message, remedy)
}

/// Whether the caller asked for something that makes no sense.
pub fn is_misuse(fault: &Fault) -> bool {
    matches!(fault.code.as_str(), "admin.bad_request" | "resync.impossible")
}

/// A fault as an HTTP answer.
pub struct Refusal(pub Fault);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code.as_str() {
            _ if is_misuse(&self.0) => StatusCode::BAD_REQUEST,
            "admin.unauthorized" => StatusCode::UNAUTHORIZED,
            "admin.forbidden" => StatusCode::FORBIDDEN,
            "admin.not_found" => StatusCode::NOT_FOUND,
            "admin.too_many_requests" | "delivery.too_many_jobs" => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self.0)).into_response()
    }
}

pub struct Operations {
    pub router: Router<Admin>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

impl Operations {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: Map::new(), schemas: settings.into_generator() }
    }

    pub fn with<O: Operation>(mut self) -> Self {
        self.router =
            self.router.route(O::PATH, if O::IS_ACTION { post(serve::<O>) } else { get(serve::<O>) });

        let content = |schema| json!({"application/json": {"schema": schema}});
        let input = O::json_schema(&mut self.schemas).to_value();
        let mut operation = json!({
            "operationId": O::schema_name(),
            "description": input["description"],
            "responses": {
                "200": {"description": "Done.", "content": content(self.schemas.subschema_for::<O::Output>().to_value())},
                "default": {"description": "Refused, or failed.", "content": content(self.schemas.subschema_for::<Fault>().to_value())},
            },
        });
        if O::IS_ACTION {
            operation["requestBody"] = json!({"required": true, "content": content(input)});
        } else {
            let is_required =
                |name: &str| input["required"].as_array().is_some_and(|names| names.contains(&name.into()));
            let parameters = input["properties"].as_object().into_iter().flatten();
            let parameters = parameters.map(|(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema}));
            operation["parameters"] = parameters.collect();
        }
        self.paths
            .insert(O::PATH.to_owned(), json!({(if O::IS_ACTION { "post" } else { "get" }): operation}));
        self
    }

    /// The one answer that is a stream of bytes.
    pub fn with_backup(mut self) -> Self {
        self.router = self.router.route(backup::PATH, get(backup::serve));
        let done = json!({"description": "Done.", "content": {"application/octet-stream": {}}});
        let operation = json!({"operationId": "GetBackup", "description": backup::DESCRIPTION, "responses": {"200": done}});
        self.paths.insert(backup::PATH.to_owned(), json!({"get": operation}));
        self
    }

    pub fn openapi(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "sfrelay admin API", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": self.schemas.take_definitions(true),
            },
        })
    }
}

async fn serve<O: Operation>(
    State(admin): State<Admin>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Json<O::Output>, Refusal> {
    let name = caller.admitted_to(O::PATH).map_err(Refusal)?;
    let input = if O::IS_ACTION {
        Json::<O>::from_request(request, &())
            .await
            .map(|json| json.0)
            .map_err(|rejection| rejection.body_text())
    } else {
        Query::<O>::try_from_uri(request.uri())
            .map(|query| query.0)
            .map_err(|rejection| rejection.body_text())
    };
    let input =
        input.map_err(|cause| Refusal(bad_request(cause, "/api/openapi.json describes each operation.")))?;

    let (described, is_partner) = (json!(input), matches!(caller, Caller::Partner(_)));
    // An action is finished and logged even if its caller hangs up.
    let run = async move {
        let output = input.run(&Call { admin, caller }).await;
        if O::IS_ACTION {
            let outcome = output.as_ref().map_or_else(|fault| fault.code.as_str(), |_| "done");
            tracing::info!(target: "sfrelay::audit", token = name, action = O::PATH, input = %described, outcome, "admin action");
        }
        output
    };
    let output =
        if O::IS_ACTION { tokio::spawn(run).await.unwrap_or_else(|_| Err(not_leading())) } else { run.await };
    output.map(Json).map_err(|fault| Refusal(if is_partner { portal::refusal(fault) } else { fault }))
}
