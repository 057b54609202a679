//! Adapters on their own, without a relay around them, and events to give them.

use std::{path::Path, sync::Arc};

use aws_credential_types::Credentials;
use sfrelay::{
    config::{Adapter, Config},
    destination::{self, Destination, EventBridge, Outcome},
    event::{Action, Class, Event, Offset, Sequence, Time, Topic},
};

const ORG_ID: &str = "00DAb0000001xYzMAI";

/// The adapter for `kind: settings`, written as YAML.
pub fn adapter(kind: &str, settings: &str) -> Arc<dyn Destination> {
    let yaml = format!(
        "orgs:
  prod:
    url: acme.example
    auth: {{sfdx_url: 'force://a::b@c'}}
    topics: [Order__e, {{name: AccountChangeEvent, keep_records: true}}]
destinations:
  test: {{topics: [Order__e, AccountChangeEvent], {kind}: {settings}}}"
    );
    let config = Config::parse(&yaml, Path::new("")).unwrap();
    match &config.destinations["test"].adapter {
        Adapter::EventBridge(settings) => {
            Arc::new(EventBridge::new(settings, Some(Credentials::new("test", "test", None, None, "test"))))
        }
        _ => destination::build("test", &config.destinations["test"]).unwrap(),
    }
}

/// Platform events `e0`, `e1` and so on, all with one key.
pub fn orders(count: u64) -> Vec<Arc<Event>> {
    (0..count).map(|number| order(number, 0)).collect()
}

/// With about `padding` bytes that do not compress.
pub fn order(number: u64, padding: usize) -> Arc<Event> {
    use rand::{RngExt, SeedableRng, distr::Alphanumeric, rngs::StdRng};
    let noise: String =
        StdRng::seed_from_u64(number).sample_iter(Alphanumeric).take(padding).map(char::from).collect();
    let class = Class::platform(&Topic::new("prod", ORG_ID, "/event/Order__e"), "Order__e", "s1");
    numbered(class, number, "order-1", format!(r#"{{"Step__c":{number},"Note__c":"{noise}"}}"#))
}

pub fn account_change(number: u64, action: Action, data: &str) -> Arc<Event> {
    let topic = Topic::new("prod", ORG_ID, "/data/AccountChangeEvent");
    let class = Class::change(&topic, "AccountChangeEvent", "s2", "Account", action);
    numbered(class, number, "001Ab00000XyZ12IAF", data.to_owned())
}

fn numbered(class: Arc<Class>, number: u64, key: &str, data: String) -> Arc<Event> {
    Arc::new(Event {
        subject: Some(key.to_owned()),
        sequence: Sequence { epoch: 1, offset: Offset(number + 1) },
        ..Event::new(class, format!("e{number}"), Time::now(), data)
    })
}

/// Each outcome as its kind and its fault's code, such as `blocked webhook.gone`.
pub fn summary(outcomes: &[Outcome]) -> Vec<String> {
    let summaries = outcomes.iter().map(|outcome| {
        let kind = match outcome {
            Outcome::Delivered(_) => "delivered",
            Outcome::Unsent => "unsent",
            Outcome::Retry { .. } => "retry",
            Outcome::Failed { .. } => "failed",
            Outcome::Rejected { .. } => "rejected",
            Outcome::Blocked(_) => "blocked",
        };
        outcome.fault().map_or(kind.to_owned(), |fault| format!("{kind} {}", fault.code))
    });
    summaries.collect()
}

/// Sends one event, and sums up its outcome.
pub async fn try_one(adapter: &Arc<dyn Destination>) -> String {
    summary(&adapter.send(&orders(1)).await).concat()
}
