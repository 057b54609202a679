//! The CloudEvents 1.0 form of an event.

use std::fmt::{Display, Write};

use super::Event;

impl Event {
    /// Visits each CloudEvents attribute but `datacontenttype`, which the bindings place differently.
    pub fn attributes(&self, mut visit: impl FnMut(&'static str, &str)) {
        visit("specversion", "1.0");
        visit("id", &self.id);
        visit("source", &self.class.topic.source);
        visit("type", &self.class.event_type);
        if let Some(subject) = &self.subject {
            visit("subject", subject);
        }
        visit("partitionkey", self.partition_key());
        if let Some(dataschema) = &self.class.dataschema {
            visit("dataschema", dataschema);
        }
        let mut text = String::with_capacity(32);
        let mut visit_shown = |name, value: &dyn Display| {
            text.clear();
            write!(text, "{value}").expect("a string takes any text");
            visit(name, &text);
        };
        visit_shown("time", &self.time);
        visit_shown("sequence", &self.sequence);
        visit_shown("recordedtime", &self.recorded);
        if let Some(replay_id) = &self.replay_id {
            visit_shown("replayid", replay_id);
        }
    }

    /// The whole event as one line of JSON.
    pub fn structured(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(640 + self.data.len());
        json.push(b'{');
        self.attributes(|name, value| {
            json.push(b'"');
            json.extend_from_slice(name.as_bytes());
            json.extend_from_slice(b"\":");
            serde_json::to_writer(&mut json, value).expect("a vector takes any bytes");
            json.push(b',');
        });
        json.extend_from_slice(br#""datacontenttype":"application/json""#);
        if !self.data.is_empty() {
            json.extend_from_slice(br#","data":"#);
            json.extend_from_slice(&self.data);
        }
        json.push(b'}');
        json
    }
}

#[cfg(test)]
mod tests {
    use cloudevents::AttributesReader;

    use crate::event::*;

    #[test]
    fn is_a_cloudevent() {
        let topic = Topic::new("prod", "00DAb0000001xYzMAI", "/event/Order__e");
        let time = Time::from_millis(1_772_619_330_000).unwrap();
        let event = Event {
            subject: Some("a \"quoted\" key".into()),
            replay_id: Some(ReplayId(vec![0, 1, 255].into())),
            sequence: Sequence { epoch: 0xabc, offset: Offset(17) },
            ..Event::new(Class::platform(&topic, "Order__e", "s1"), "id-1".into(), time, r#"{"A":1}"#)
        };
        expect_test::expect![[r#"{"specversion":"1.0","id":"id-1","source":"/salesforce/00DAb0000001xYzMAI/event/Order__e","type":"com.salesforce.event.Order__e","subject":"a \"quoted\" key","partitionkey":"a \"quoted\" key","dataschema":"urn:salesforce:schema:s1","time":"2026-03-04T10:15:30.000Z","sequence":"0000000000000abc0000000000000011","recordedtime":"2026-03-04T10:15:30.000Z","replayid":"AAH/","datacontenttype":"application/json","data":{"A":1}}"#]]
            .assert_eq(str::from_utf8(&event.structured()).unwrap());
        let parsed: cloudevents::Event = serde_json::from_slice(&event.structured()).unwrap();
        assert_eq!(parsed.subject(), event.subject.as_deref());
    }
}
