//! What the relay promises its consumers, and how that has changed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    admin::{
        names::not_found,
        operation::{Call, Operation},
    },
    catalog::{self, Catalog, Lineage},
    config::Config,
    event::Result,
    journal::run_blocking,
};

/// The AsyncAPI 3 document, from the schemas that the relay has seen.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAsyncApi {
    /// Shows only this destination's share.
    pub destination: Option<String>,
}

impl Operation for GetAsyncApi {
    const PATH: &'static str = "/api/asyncapi";
    type Output = Value;

    async fn run(self, call: &Call) -> Result<Value> {
        consult(call, move |catalog, config| match &self.destination {
            None => catalog::contract_of_relay(catalog, config),
            Some(name) if config.destinations.contains_key(name) => {
                catalog::contract_of_destination(catalog, config, name)
            }
            Some(name) => Err(not_found("destination", name, config.destinations.keys())),
        })
        .await
    }
}

/// Every version of each event's schema, with the class of each change and the destinations that it affects.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListSchemas {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SchemaList {
    pub schemas: Vec<Lineage>,
}

impl Operation for ListSchemas {
    const PATH: &'static str = "/api/schemas";
    type Output = SchemaList;

    async fn run(self, call: &Call) -> Result<SchemaList> {
        Ok(SchemaList { schemas: consult(call, catalog::lineages).await? })
    }
}

/// Off the async threads, since the work grows with the number of destinations.
async fn consult<T: Send + 'static>(
    call: &Call,
    work: impl FnOnce(&Catalog, &Config) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (journal, config) = (call.leader()?.journal, call.config());
    let (mut topics, versions) = (journal.topics().await?, journal.schemas().await?);
    topics.retain(|topic| !topic.org.is_empty());
    run_blocking(move || work(&Catalog { topics: &topics, versions: &versions }, &config)).await
}
