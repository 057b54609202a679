//! An event as a Kafka record, by the CloudEvents binding.

use std::borrow::Cow;

use rdkafka::message::{Header, OwnedHeaders};

use crate::{config::Mode, event::Event};

pub struct Record<'a> {
    pub topic: &'a str,
    /// Without one, the key decides.
    pub partition: Option<i32>,
    pub key: &'a str,
    /// `None` is a tombstone.
    pub value: Option<Cow<'a, [u8]>>,
    pub headers: Option<OwnedHeaders>,
}

impl<'a> Record<'a> {
    pub fn new(topic: &'a str, event: &'a Event, mode: Mode) -> Self {
        let (headers, value) = match mode {
            // Only a record without a value deletes a key, so a tombstone is always binary.
            _ if event.data.is_empty() => (attributes(event), None),
            Mode::Binary => {
                (with(attributes(event), "content-type", "application/json"), Some(event.data[..].into()))
            }
            Mode::Structured => {
                let headers =
                    with(OwnedHeaders::new_with_capacity(1), "content-type", "application/cloudevents+json");
                (headers, Some(event.structured().into()))
            }
        };
        Self { topic, partition: None, key: event.partition_key(), value, headers: Some(headers) }
    }
}

/// A little more than an event takes in a batch, before compression.
pub fn size(event: &Event) -> usize {
    768 + event.data.len() + event.id.len() + 3 * event.partition_key().len()
}

fn attributes(event: &Event) -> OwnedHeaders {
    let mut headers = Some(OwnedHeaders::new_with_capacity(12));
    let mut key = String::with_capacity(24);
    event.attributes(|name, value| {
        key.clear();
        key.extend(["ce_", name]);
        headers = headers.take().map(|headers| with(headers, &key, value));
    });
    headers.expect("each visit puts them back")
}

fn with(headers: OwnedHeaders, key: &str, value: &str) -> OwnedHeaders {
    headers.insert(Header { key, value: Some(value) })
}
