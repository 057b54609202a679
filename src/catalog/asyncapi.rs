//! The AsyncAPI 3 document of the whole relay, or of one destination's share.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{
    Catalog, example, json_schema,
    message::{Components, Form, Records, Shown, classes, digest, key_from},
};
use crate::{
    config::{Adapter, Config, Destination, Mode},
    event::{Class, Result, Topic},
    share::Share,
};

const DELIVERY: &str = "Every event is a CloudEvent 1.0, and is delivered at least once. \
    Fields may be added at any time, so ignore those that you do not know. The examples are made up.";

/// Each topic as the journal holds it, and what each destination gets.
pub fn contract_of_relay(catalog: &Catalog, config: &Config) -> Result<Value> {
    let mut document = Document::new(catalog, config);
    document.add(&Outlet { destination: None, share: Share::everything() });
    for (name, destination) in &config.destinations {
        document.add(&Outlet::of(name, destination)?);
    }
    Ok(document.finish("Salesforce events from sfrelay"))
}

/// Names no topic, type or field outside the destination's share, and no other destination.
pub fn contract_of_destination(catalog: &Catalog, config: &Config, name: &str) -> Result<Value> {
    let mut document = Document::new(catalog, config);
    document.add(&Outlet::of(name, &config.destinations[name])?);
    Ok(document.finish(&format!("Salesforce events for {name}")))
}

/// A destination, or else the journal.
struct Outlet<'a> {
    destination: Option<(&'a str, &'a Destination)>,
    share: Share,
}

impl<'a> Outlet<'a> {
    fn of(name: &'a str, destination: &'a Destination) -> Result<Self> {
        Ok(Self { destination: Some((name, destination)), share: Share::of(name, destination)? })
    }

    fn form(&self) -> Form {
        match self.destination.map(|(_, destination)| &destination.adapter) {
            Some(Adapter::Kafka(kafka)) if kafka.mode == Mode::Binary => Form::KafkaBinary,
            Some(Adapter::Kafka(_)) => Form::KafkaStructured,
            Some(Adapter::Webhook(_)) => Form::Webhook,
            _ => Form::Structured,
        }
    }

    /// The key and the description of the channel that carries this class.
    fn channel(&self, class: &Class) -> (String, Value) {
        let Topic { org, name: topic, .. } = &class.topic;
        let Some((name, destination)) = self.destination else {
            let about =
                format!("{topic} of the org `{org}`, as the journal holds it and `sfrelay tail` prints it.");
            return (key_from(&format!("{org}{topic}")), json!({"address": topic, "description": about}));
        };
        let (mut key, servers) = (format!("to.{name}"), json!([{"$ref": format!("#/servers/{name}")}]));
        let mut channel = json!({"address": null, "servers": servers});
        match &destination.adapter {
            Adapter::Kafka(kafka) => {
                let org = if org.is_empty() { destination.share.ping_org() } else { org };
                let topic = kafka.topic_for(org, &class.name);
                key = format!("{key}.{topic}");
                channel["bindings"] = json!({"kafka": {"topic": topic, "bindingVersion": "0.5.0"}});
                channel["address"] = topic.into();
            }
            Adapter::EventBridge(eventbridge) => {
                channel["address"] = json!(eventbridge.bus);
                channel["description"] = json!(
                    "The payload is the entry's `detail`. Its `type` is also the `detail-type`, and its `source` the `source`."
                );
            }
            Adapter::Webhook(_) => {
                channel["description"] = json!("The path is left out, as it may be secret.")
            }
            Adapter::Stdout => channel["description"] = json!("One event a line."),
        }
        (key, channel)
    }
}

struct Document<'a> {
    catalog: &'a Catalog<'a>,
    config: &'a Config,
    servers: Map<String, Value>,
    channels: Map<String, Value>,
    operations: Map<String, Value>,
    components: Components,
    /// Messages' keys by all that they depend on, since a thousand destinations have few distinct views.
    written: HashMap<String, String>,
}

impl<'a> Document<'a> {
    fn new(catalog: &'a Catalog<'a>, config: &'a Config) -> Self {
        let (servers, channels, operations, components, written) = Default::default();
        Self { catalog, config, servers, channels, operations, components, written }
    }

    fn add(&mut self, outlet: &Outlet) {
        let form = outlet.form();
        let mut noticed: Vec<_> =
            self.catalog.topics.iter().filter(|topic| outlet.share.takes(topic)).collect();
        noticed.iter().for_each(|topic| self.add_events(outlet, topic));
        let relay = Topic::relay();
        if let Some((name, destination)) = outlet.destination {
            self.servers.insert(name.to_owned(), server(destination));
            noticed.push(&relay);
        }
        for (notice, meaning) in noticed.into_iter().flat_map(example::notices) {
            let message = self.written.entry(format!("{:?}", (&notice.class, form)));
            let message = message.or_insert_with(|| self.components.notice(&notice, meaning, form)).clone();
            self.carry(outlet, &notice.class, message);
        }
    }

    fn add_events(&mut self, outlet: &Outlet, topic: &Topic) {
        let settings = self.config.orgs.get(&topic.org).and_then(|org| org.topic(&topic.name));
        let records = match outlet.destination {
            Some((_, destination)) if destination.wants_whole_records() => Records::Whole,
            _ if settings.is_some_and(|settings| settings.keep_records) => Records::Kept,
            _ => Records::Changes,
        };
        let (form, mask) = (outlet.form(), outlet.share.mask(&topic.name));
        for versions in self.catalog.events_of(topic) {
            for (age, &version) in versions.iter().rev().enumerate() {
                let show = || {
                    let mut fields = mask.fields(&version.fields);
                    // A kept record holds each value in the type that it had when it was last written.
                    if records != Records::Changes && topic.name.starts_with("/data/") {
                        versions.iter().for_each(|other| json_schema::loosen(&mut fields, &other.fields));
                    }
                    Shown { version, is_current: age == 0, fields, records, form }
                };
                for class in classes(version, records) {
                    if outlet.share.takes_type(&class.event_type) {
                        let message = self.written.entry(format!("{:?}", (&class, form, records, &mask)));
                        let message =
                            message.or_insert_with(|| self.components.event(class.clone(), &show())).clone();
                        self.carry(outlet, &class, message);
                    }
                }
            }
        }
    }

    fn carry(&mut self, outlet: &Outlet, class: &Class, message: String) {
        let (key, channel) = outlet.channel(class);
        if let Some((name, destination)) = outlet.destination {
            self.operations.entry(&key).or_insert_with(|| operation(name, destination, &key));
        }
        let reference = json!({"$ref": format!("#/components/messages/{message}")});
        self.channels.entry(key).or_insert(channel)["messages"][message] = reference;
    }

    fn finish(self, title: &str) -> Value {
        let Components { schemas, messages } = self.components;
        let mut document = json!({"asyncapi": "3.0.0", "info": {"title": title, "description": DELIVERY}});
        document["servers"] = self.servers.into();
        document["channels"] = self.channels.into();
        document["operations"] = self.operations.into();
        document["components"]["messages"] = messages.into();
        document["components"]["schemas"] = schemas.into();
        document["info"]["version"] = digest(&document).into();
        document
    }
}

fn server(destination: &Destination) -> Value {
    let (protocol, host) = match &destination.adapter {
        Adapter::Kafka(kafka) => ("kafka", kafka.brokers[0].clone()),
        Adapter::EventBridge(eventbridge) => {
            let region = eventbridge.region.as_deref().map(|region| format!("{region}.")).unwrap_or_default();
            ("eventbridge", format!("events.{region}amazonaws.com"))
        }
        Adapter::Webhook(webhook) => {
            let url = webhook.url.expose();
            (url.scheme(), url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
        }
        Adapter::Stdout => ("stdout", "localhost".to_owned()),
    };
    json!({"host": host, "protocol": protocol})
}

fn operation(name: &str, destination: &Destination, channel: &str) -> Value {
    let channel = json!({"$ref": format!("#/channels/{channel}")});
    let mut operation = json!({"action": "send", "title": format!("Deliver to {name}"), "channel": channel});
    if let Some(owner) = &destination.owner {
        operation["x-owner"] = json!(owner);
    }
    if let Adapter::Webhook(_) = destination.adapter {
        operation["bindings"] = json!({"http": {"method": "POST", "bindingVersion": "0.3.0"}});
    }
    operation
}
