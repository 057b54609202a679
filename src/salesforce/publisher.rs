//! Publishes custom platform events.

use std::time::{Duration, Instant};

use apache_avro::{Schema, types::Value, writer::datum::GenericDatumWriter};

use super::{Policy, PubSub, Refusal};
use crate::{
    event::{Fault, Time},
    proto::ProducerEvent,
};

/// Salesforce's advice for one request.
pub const MAX_PUBLISH_EVENTS: usize = 200;
/// The longest that a Text field can be.
const MAX_TEXT_CHARS: usize = 255;

pub enum FieldValue {
    Text(String),
    Number(u32),
    Checkbox(bool),
    DateTime(Time),
}

pub struct Outgoing {
    /// Its EventUuid.
    pub id: String,
    /// By API name, without a namespace prefix. Those that the event lacks are left out.
    pub fields: Vec<(&'static str, FieldValue)>,
}

/// One topic, with the schema that it had when this was made.
pub struct Publisher {
    pubsub: PubSub,
    topic: String,
    schema_id: String,
    schema: Schema,
    made: Instant,
}

impl Publisher {
    pub async fn new(pubsub: &PubSub, topic: &str) -> Result<Self, Refusal> {
        let info = pubsub.topic(topic).await?;
        if !info.can_publish {
            return Err(Policy::Blocked.because(Fault::new(
                "salesforce.cannot_publish",
                format!("The user may not publish {topic}"),
                "Give the user Read and Create on that platform event.",
            )));
        }
        let schema =
            Schema::parse_str(&pubsub.schema_json(&info.schema_id).await?).map_err(|_| unfit(topic))?;
        Ok(Self {
            pubsub: pubsub.clone(),
            topic: topic.to_owned(),
            schema_id: info.schema_id,
            schema,
            made: Instant::now(),
        })
    }

    /// Whether it is time to look for a newer schema.
    pub fn is_stale(&self) -> bool {
        self.made.elapsed() > Duration::from_mins(10)
    }

    /// The event's own name for a field, which has a prefix in an org with a namespace.
    pub fn field(&self, name: &str) -> Option<&str> {
        let Schema::Record(record) = &self.schema else { return None };
        let is_named = |own: &str| own.eq_ignore_ascii_case(name);
        let mut names = record.fields.iter().map(|field| field.name.as_str());
        names.find(|own| is_named(own) || own.split_once("__").is_some_and(|(_, rest)| is_named(rest)))
    }

    /// One outcome for each event, in order.
    pub async fn publish(&self, events: Vec<Outgoing>) -> Result<Vec<Result<(), Refusal>>, Refusal> {
        let session = self.pubsub.session();
        let (user_id, now, count) = (session.token().await?.user_id.clone(), session.now(), events.len());
        let encoded = events.into_iter().map(|Outgoing { id, mut fields }| {
            fields.push(("CreatedDate", FieldValue::DateTime(now)));
            fields.push(("CreatedById", FieldValue::Text(user_id.clone())));
            let payload = self.encode(fields).map_err(|_| unfit(&self.topic))?.into();
            Ok(ProducerEvent { id, schema_id: self.schema_id.clone(), payload })
        });
        let results = self.pubsub.publish(&self.topic, encoded.collect::<Result<_, Refusal>>()?).await?;
        let outcomes = (0..count).map(|index| match results.get(index).map(|result| &result.error) {
            Some(None) => Ok(()),
            Some(Some(error)) => Err(not_published(&error.msg)),
            None => Err(not_published("the answer has no result for it")),
        });
        Ok(outcomes.collect())
    }

    fn encode(&self, fields: Vec<(&str, FieldValue)>) -> apache_avro::AvroResult<Vec<u8>> {
        let fields = fields.into_iter().filter_map(|(name, value)| {
            let value = match value {
                FieldValue::Text(text) => Value::String(text.chars().take(MAX_TEXT_CHARS).collect()),
                FieldValue::Number(number) => Value::Double(number.into()),
                FieldValue::Checkbox(is_set) => Value::Boolean(is_set),
                FieldValue::DateTime(time) => Value::Long(time.millis()),
            };
            Some((self.field(name)?.to_owned(), value))
        });
        let record = Value::Record(fields.collect()).resolve(&self.schema)?;
        GenericDatumWriter::builder(&self.schema).build()?.write_value_to_vec(record)
    }
}

/// The library's own message would quote the values.
fn unfit(topic: &str) -> Refusal {
    Policy::Blocked.because(Fault::new(
        "salesforce.event_unfit",
        format!("A field of {topic} has another type than the relay writes"),
        "Define the event as config/salesforce does.",
    ))
}

fn not_published(reason: &str) -> Refusal {
    let message = format!("Salesforce did not publish an event: {}", reason.trim_end_matches('.'));
    match reason.contains("LIMIT_EXCEEDED") {
        true => Policy::Wait.because(Fault::new(
            "salesforce.publish_limit",
            message,
            "The relay tries again as the org's hourly publishing limit frees up.",
        )),
        false => Policy::Retry.because(Fault::new(
            "salesforce.publish_failed",
            message,
            "The relay keeps trying. If this lasts, check the event's definition and the user's access to it.",
        )),
    }
}
