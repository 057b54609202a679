//! An Amazon EventBridge bus.

use schemars::JsonSchema;
use url::Url;

use super::{reader::Table, schema::Source};

/// Puts each event on a bus. Credentials come from the AWS SDK's usual chain.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct EventBridge {
    /// A name or an ARN.
    pub bus: String,
    /// Without it, the region in the bus's ARN, or else the SDK's.
    pub region: Option<String>,
    /// In place of AWS's own endpoints, such as LocalStack's.
    #[schemars(with = "Option<Source>")]
    pub endpoint_url: Option<Url>,
    /// Permits `http://` beyond loopback.
    #[schemars(default)]
    pub allow_http: bool,
    /// A role to assume.
    pub role_arn: Option<String>,
    /// The external ID that the role's trust policy asks for.
    #[schemars(with = "Option<Source>")]
    pub external_id: Option<String>,
    /// Asks whether the bus exists, since AWS silently discards events for one that does not.
    #[schemars(with = "Option<bool>", extend("default" = true))]
    pub verify_bus: bool,
}

impl EventBridge {
    pub(super) fn read(eventbridge: &Table) -> Self {
        let allow_http = eventbridge.get("allow_http").flag().unwrap_or(false);
        let bus = eventbridge.require("bus").parsed(parse_bus).unwrap_or_default();
        let bus_region = bus.split(':').nth(3).map(str::to_owned);
        let role_arn = eventbridge.get("role_arn").parsed(|text| {
            match text.starts_with("arn:") && text.contains(":role/") {
                true => Ok(text.to_owned()),
                false => {
                    Err(format!("`{text}` is not a role's ARN, such as arn:aws:iam::123456789012:role/relay"))
                }
            }
        });
        let external_id = eventbridge.get("external_id").sourced_text();
        if external_id.is_some() {
            eventbridge.require("role_arn");
        }
        Self {
            region: eventbridge.get("region").parsed(parse_region).or(bus_region),
            bus,
            endpoint_url: eventbridge.get("endpoint_url").url(allow_http),
            allow_http,
            role_arn,
            external_id,
            verify_bus: eventbridge.get("verify_bus").flag().unwrap_or(true),
        }
    }
}

fn parse_bus(text: &str) -> Result<String, String> {
    if text.contains(":event-busv2/") {
        return Err("is a Custom Event Bus (v2), which has another API. Name a classic bus".to_owned());
    }
    let name =
        text.split_once(":event-bus/").filter(|_| text.starts_with("arn:")).map_or(text, |(_, name)| name);
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte)) {
        return Err(format!("`{text}` is neither a bus's name nor its ARN"));
    }
    Ok(text.to_owned())
}

pub(super) fn parse_region(text: &str) -> Result<String, String> {
    match text.contains('-') && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        true => Ok(text.to_ascii_lowercase()),
        false => Err(format!("`{text}` is not a region such as us-east-1")),
    }
}
