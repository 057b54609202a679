//! What the demo prints.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::cli::output;

#[derive(Clone)]
pub struct Screen {
    /// Fires when nobody reads any more.
    stop: CancellationToken,
}

impl Screen {
    pub fn new(stop: CancellationToken) -> Self {
        Self { stop }
    }

    pub fn print(&self, text: &str) {
        if output::line(&output::printable(text)).is_err() {
            self.stop.cancel();
        }
    }

    pub fn announce(&self, text: &str) {
        self.print(&format!("\n>>> {text}\n"));
    }

    pub fn delivery(&self, partner: &str, status: u16, event: &Value) {
        if let Some((kind, details)) = summary(event) {
            let time = jiff::ZonedDateTime::now().strftime("%T");
            self.print(&format!("{time}  {partner:<9}  {status}  {kind:<16}  {details}"));
        }
    }
}

/// `None` for a routine notice.
fn summary(event: &Value) -> Option<(String, String)> {
    let data = &event["data"];
    let field = |name: &str| plain(&data[name]);
    let kind = event["type"].as_str()?;
    let (kind, details) = match kind.rsplit('.').next()? {
        "Delivery_Status__e" => (
            "shipment",
            format!("{} {}, {}", field("Shipment_Number__c"), field("Status__c"), field("City__c")),
        ),
        "Order__e" => (
            "order",
            format!("{} ${} with {}", field("Order_Number__c"), field("Amount__c"), field("Carrier__c")),
        ),
        "loss" => {
            ("loss notice", format!("{} from {:.10} to {:.10}", field("topic"), field("from"), field("to")))
        }
        "completed" => (
            "resync done",
            format!("{} {} records, cause {}", field("records"), field("entity"), field("cause")),
        ),
        action if kind.starts_with("com.salesforce.change.") => {
            return Some((format!("account {action}"), account(data)));
        }
        _ => return None,
    };
    Some((kind.to_owned(), details))
}

fn account(data: &Value) -> String {
    let name = data["record"]["Name"].as_str().or(data["id"].as_str()).unwrap_or_default();
    let changed = data["changed"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let changes = changed.filter(|path| *path != "LastModifiedDate").map(|path| {
        format!(", {path} is {}", plain(path.split('.').fold(&data["fields"], |value, part| &value[part])))
    });
    std::iter::once(name.to_owned()).chain(changes).collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
    }
}
