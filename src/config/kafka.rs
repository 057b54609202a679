//! A Kafka or Redpanda cluster.

use std::collections::BTreeMap;

use rdkafka::{ClientConfig, error::KafkaError};
use schemars::JsonSchema;

use super::{
    OAuth, Secret,
    eventbridge::parse_region,
    reader::{Setting, Table},
};

/// Produces each event as the CloudEvents Kafka binding specifies.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Kafka {
    /// Each as `host:port`.
    pub brokers: Vec<String>,
    /// `{name}` is `Order__e`, `AccountChangeEvent` or `notices`, and `{org}` is the org's name.
    #[schemars(with = "Option<String>", extend("default" = TOPIC))]
    pub topic: String,
    #[schemars(default)]
    pub mode: Mode,
    /// Commits events and the cursor in one transaction, for `read_committed` consumers.
    #[schemars(default)]
    pub exactly_once: bool,
    /// With `exactly_once`. Without it, `sfrelay.` and the destination's name.
    pub transactional_id: Option<String>,
    /// With `exactly_once`: the compacted topic that holds the cursor.
    #[schemars(with = "Option<String>", extend("default" = CHECKPOINT_TOPIC))]
    pub checkpoint_topic: String,
    #[schemars(default)]
    pub records: Records,
    /// Creates a topic that is missing.
    #[schemars(with = "Option<bool>", extend("default" = true))]
    pub create_topics: bool,
    /// Of a created topic. Without it, the broker's default.
    pub partitions: Option<u32>,
    /// Of a created topic. Without it, the broker's default.
    pub replication_factor: Option<u32>,
    /// Logs in by SASL OAUTHBEARER, with tokens from here.
    pub oauth: Option<OAuth>,
    /// Logs in to Amazon MSK with the AWS SDK's credentials.
    pub msk_iam: Option<MskIam>,
    /// librdkafka's own settings.
    #[schemars(default)]
    pub properties: BTreeMap<String, Secret>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Mode {
    /// The attributes are headers, and the value is the data.
    #[default]
    Binary,
    /// The value is the whole CloudEvent.
    Structured,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Records {
    /// Each change as it happened.
    #[default]
    Changes,
    /// The full record each time, and a tombstone for a delete.
    Whole,
}

#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct MskIam {
    pub region: String,
}

const TOPIC: &str = "salesforce.{name}";
const CHECKPOINT_TOPIC: &str = "sfrelay.checkpoints";

impl Kafka {
    /// The property that holds `name=value,…` to send with a token.
    pub const OAUTH_EXTENSIONS: &str = "sasl.oauthbearer.extensions";

    pub fn topic_for(&self, org: &str, name: &str) -> String {
        fill(&self.topic, org, name)
    }

    /// The `transactional.id` of the destination with this name.
    pub fn transactional_id_for(&self, destination: &str) -> String {
        self.transactional_id.clone().unwrap_or_else(|| format!("sfrelay.{destination}"))
    }

    pub(super) fn read(kafka: &Table) -> Self {
        let brokers = kafka.require("brokers").filled_list();
        let modes = [("binary", Mode::Binary), ("structured", Mode::Structured)];
        let records = [("changes", Records::Changes), ("whole", Records::Whole)];
        let read = Self {
            brokers: brokers.iter().filter_map(|broker| broker.parsed(parse_brokers)).flatten().collect(),
            topic: kafka.get("topic").parsed(parse_template).unwrap_or_else(|| TOPIC.to_owned()),
            mode: kafka.get("mode").choice(&modes).unwrap_or_default(),
            exactly_once: kafka.get("exactly_once").flag().unwrap_or(false),
            transactional_id: kafka.get("transactional_id").text(),
            checkpoint_topic: (kafka.get("checkpoint_topic").parsed(parse_topic))
                .unwrap_or_else(|| CHECKPOINT_TOPIC.to_owned()),
            records: kafka.get("records").choice(&records).unwrap_or_default(),
            create_topics: kafka.get("create_topics").flag().unwrap_or(true),
            partitions: kafka.get("partitions").number(1..=100_000),
            replication_factor: kafka.get("replication_factor").number(1..=100),
            oauth: kafka.get("oauth").optional_table(|oauth| OAuth::read(oauth, false)),
            msk_iam: kafka.get("msk_iam").optional_table(|msk| MskIam {
                region: msk.require("region").parsed(parse_region).unwrap_or_default(),
            }),
            properties: kafka.get("properties").entries().iter().filter_map(property).collect(),
        };
        read.check(kafka);
        read
    }

    fn check(&self, kafka: &Table) {
        for key in ["transactional_id", "checkpoint_topic"] {
            if !self.exactly_once && kafka.get(key).is_set() {
                kafka.get(key).problem("has no effect without `exactly_once: true`");
            }
        }
        if self.oauth.is_some() && self.msk_iam.is_some() {
            kafka.get("msk_iam").problem("cannot be set beside `oauth`. Keep one of them");
        }
        if self.records == Records::Whole && !self.topic.contains("{name}") {
            kafka
                .get("topic")
                .problem("needs {name} with `records: whole`, to keep notices out of the table");
        }
        let has_tokens = self.oauth.is_some() || self.msk_iam.is_some();
        let is = |key: &str, wanted: &str| {
            self.properties
                .get(key)
                .is_some_and(|value| value.expose().to_ascii_lowercase().starts_with(wanted))
        };
        if !has_tokens && (is("sasl.mechanism", "oauthbearer") || is("sasl.mechanisms", "oauthbearer")) {
            kafka.get("properties").problem("OAUTHBEARER needs `oauth` or `msk_iam` beside `properties`");
        }
        if self.properties.contains_key("sasl.username") && !is("security.protocol", "sasl") {
            kafka
                .get("properties")
                .problem("`sasl.username` has no effect without `security.protocol: sasl_ssl`");
        }
    }
}

fn fill(template: &str, org: &str, name: &str) -> String {
    template.replace("{org}", org).replace("{name}", name)
}

/// One broker, or several with commas between, as Kafka's own tools take them.
fn parse_brokers(text: &str) -> Result<Vec<String>, String> {
    let brokers = text.split(',').map(str::trim).filter(|broker| !broker.is_empty()).map(|broker| {
        if broker.contains(['/', '@', ' ']) {
            return Err("must be host:port. TLS and logins are set under `properties`".to_owned());
        }
        match broker.rsplit_once(':') {
            Some((_, port)) if port.parse::<u16>().is_err() => Err(format!("`{broker}` is not host:port")),
            Some(_) => Ok(broker.to_owned()),
            None => Ok(format!("{broker}:9092")),
        }
    });
    let brokers = brokers.collect::<Result<Vec<_>, _>>()?;
    if brokers.is_empty() { Err("names no broker".to_owned()) } else { Ok(brokers) }
}

fn parse_template(text: &str) -> Result<String, String> {
    let checked = parse_topic(&fill(text, "org", "name"));
    checked.map(|_| text.to_owned()).map_err(|rule| format!("{rule}, with {{name}} and {{org}} filled in"))
}

fn parse_topic(text: &str) -> Result<String, String> {
    let is_legal = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_legal && text.len() <= 249 && !matches!(text, "." | "..") {
        Ok(text.to_owned())
    } else {
        Err("a Kafka topic has up to 249 letters, digits, `.`, `_` and `-`".to_owned())
    }
}

fn property((key, setting): &(String, Setting)) -> Option<(String, Secret)> {
    let (key, value) = (key.to_ascii_lowercase(), setting.required().secret()?);
    if let Some(reason) = refusal(&key, &value.expose().to_ascii_lowercase()) {
        setting.problem(reason);
    } else if key != Kafka::OAUTH_EXTENSIONS
        && let Err(error) = ClientConfig::new().set(&key, value.expose()).create_native_config()
    {
        setting.problem(match error {
            KafkaError::ClientConfig(_, reason, ..) => {
                format!(
                    "librdkafka refuses it: {}",
                    reason.replace(&format!("\"{}\" for", value.expose()), "for")
                )
            }
            _ => "holds a NUL character".to_owned(),
        });
    }
    Some((key, value))
}

/// Why a property is not the user's to set, if it is not.
fn refusal(key: &str, value: &str) -> Option<&'static str> {
    // librdkafka takes a topic's properties with this prefix too.
    Some(match (key.trim_start_matches("topic."), value) {
        ("enable.idempotence", "true") | ("acks" | "request.required.acks", "all" | "-1") => return None,
        ("acks" | "request.required.acks", _) => {
            "could lose events that were counted as delivered. Remove it"
        }
        ("partitioner", "random")
        | (
            "enable.idempotence"
            | "enable.gapless.guarantee"
            | "retries"
            | "message.send.max.retries"
            | "message.timeout.ms"
            | "delivery.timeout.ms"
            | "queuing.strategy",
            _,
        ) => "could put a key's events out of order. Remove it",
        ("delivery.report.only.error" | "isolation.level" | "allow.auto.create.topics", _) => {
            "is set by the relay. Remove it"
        }
        ("bootstrap.servers" | "metadata.broker.list", _) => "is set by `brokers`",
        ("transactional.id", _) => "is set by `exactly_once` and `transactional_id`",
        (Kafka::OAUTH_EXTENSIONS, _) => return None,
        (key, _) if key.starts_with("sasl.oauthbearer.") => {
            "is set by `oauth` or `msk_iam`, beside `properties`"
        }
        _ => return None,
    })
}
