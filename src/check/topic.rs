//! Tries one topic, and works out why Salesforce does not know it.

use super::{Finding, OrgCheck};
use crate::{
    config::{self, likely_word},
    event::{Fault, Result},
    intake, resync,
    salesforce::rest::Rest,
};

impl OrgCheck<'_> {
    pub(super) async fn topic(&self, rest: &Rest, topic: &config::Topic) -> Vec<Finding> {
        let subject = format!("topic {}{}", self.name, topic.name);
        let outcome = self.subscribable(rest, topic).await;
        if outcome.is_err() {
            return vec![Finding::of(subject, outcome)];
        }
        let mut findings = vec![Finding::of(subject.clone(), outcome)];
        if topic.is_channel()
            && !topic.is_change()
            && let Err(fault) = self.channel_fields(rest, topic).await
        {
            findings.push(Finding::warning(subject, fault));
        }
        for (object, outcome) in resync::check(self.pubsub, topic).await {
            let subject = format!("resync of {}{}", self.name, topic.name);
            findings.push(match outcome.map(|found| format!("{object} {found}")) {
                // Storing monitoring events is the org's choice.
                Err(fault) if !topic.is_change() => Finding::warning(subject, fault),
                outcome => Finding::of(subject, outcome),
            });
        }
        findings
    }

    async fn subscribable(&self, rest: &Rest, topic: &config::Topic) -> Result<String> {
        let (info, schema) = match intake::describe(self.pubsub, topic).await {
            Ok(described) => described,
            Err(refusal) if refusal.is_topic_unknown() => {
                let names = rest.object_names().await.unwrap_or_default();
                return Err(explain_unknown(&topic.name, &names, refusal.fault));
            }
            Err(refusal) => return Err(refusal.fault),
        };
        if !info.can_subscribe {
            return Err(Fault::new(
                "check.cannot_subscribe",
                format!("The user may not subscribe to {}", topic.name),
                match topic.is_change() {
                    true => "Give the user View All Records on the object.",
                    false => {
                        "Give the user Read on the event. The Pub/Sub API carries no standard-volume events."
                    }
                },
            ));
        }
        let Some(schema) = schema else { return Ok("Can subscribe".to_owned()) };
        let found = format!("Can subscribe; {} has {} fields", schema.name, schema.fields.len());
        intake::missing_field(topic, &schema.name, &schema.fields).map_or(Ok(found), Err)
    }

    /// A channel's `key` and `dedupe_by` apply to those of its events that have the fields.
    async fn channel_fields(&self, rest: &Rest, channel: &config::Topic) -> Result<()> {
        let members = rest.members(channel).await.map_err(|refusal| refusal.fault)?;
        if channel.key.is_none() && channel.dedupe_by.is_empty() {
            return Ok(());
        }
        for member in members {
            let topic = config::Topic { name: format!("/event/{}", member.event), ..channel.clone() };
            self.subscribable(rest, &topic).await?;
        }
        Ok(())
    }
}

/// `names` are the org's objects and events.
fn explain_unknown(topic: &str, names: &[String], refusal: Fault) -> Fault {
    let (folder, wanted) = topic.rsplit_once('/').unwrap_or_default();
    let is_event = |name: &&str| match folder {
        "/data" => name.ends_with("ChangeEvent"),
        _ => name.ends_with("__e") || (name.contains("Event") && !name.ends_with("ChangeEvent")),
    };
    let events = || names.iter().map(String::as_str).filter(is_event);
    let lacks_prefix =
        |name: &&str| name.split_once("__").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(wanted));
    let (message, remedy) = if events().any(|name| name == wanted) && folder == "/event" {
        (
            format!("{wanted} exists, but not on the Pub/Sub API, which carries no standard-volume events"),
            "Migrate it to a high-volume event in Setup, under Platform Events.".to_owned(),
        )
    } else if let Some(name) = events().find(|name| name.eq_ignore_ascii_case(wanted) && *name != wanted) {
        (format!("{topic} has the wrong letter case"), format!("Write {folder}/{name}."))
    } else if let Some(name) = events().find(lacks_prefix) {
        (format!("{topic} lacks its namespace prefix"), format!("Write {folder}/{name}."))
    } else if let Some(name) = likely_word(wanted, events().filter(|name| *name != wanted)) {
        (format!("The org has no {topic}"), format!("Did you mean {folder}/{name}?"))
    } else {
        return refusal;
    };
    Fault { message, remedy, ..refusal }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn says_why_a_topic_is_unknown() {
        let names =
            ["Order", "OrderChangeEvent", "Order__e", "ship__Parcel__e", "Legacy__e"].map(String::from);
        let explain =
            |topic| explain_unknown(topic, &names, Fault::new("code", "Not found", "Look.")).to_string();
        expect_test::expect![[r#"
            /event/order__E has the wrong letter case. Write /event/Order__e.
            /event/Parcel__e lacks its namespace prefix. Write /event/ship__Parcel__e.
            Legacy__e exists, but not on the Pub/Sub API, which carries no standard-volume events. Migrate it to a high-volume event in Setup, under Platform Events.
            The org has no /data/OrdreChangeEvent. Did you mean /data/OrderChangeEvent?
            Not found. Look."#]]
        .assert_eq(
            &["/event/order__E", "/event/Parcel__e", "/event/Legacy__e", "/data/OrdreChangeEvent", "/event/Zzz__e"]
                .map(explain)
                .join("\n"),
        );
    }
}
