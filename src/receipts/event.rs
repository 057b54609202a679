//! A receipt as the platform event that `config/salesforce` defines.

use crate::{
    event::Fault,
    journal::{Fate, Receipt},
    salesforce::{
        FieldValue::{Checkbox, DateTime, Number, Text},
        Outgoing, Policy, PubSub, Publisher, Refusal,
    },
};

/// Without these a receipt says nothing. An event of the user's own may lack the others.
const ESSENTIAL: [&str; 3] = ["Event_Id__c", "Destination__c", "Outcome__c"];
const DEPLOY: &str =
    "Deploy config/salesforce to the org and assign its permission set, or correct `receipts.topic`.";

/// Fails unless receipts can be published as `topic`. It publishes nothing.
pub async fn publisher(pubsub: &PubSub, topic: &str) -> Result<Publisher, Refusal> {
    let unfit = |message| Policy::Blocked.because(Fault::new("receipts.no_event", message, DEPLOY));
    let publisher =
        Publisher::new(pubsub, topic).await.map_err(|refusal| match refusal.is_topic_unknown() {
            true => unfit(format!("The org has no {topic} to publish receipts as")),
            false => refusal,
        })?;
    match ESSENTIAL.iter().find(|name| publisher.field(name).is_none()) {
        Some(missing) => Err(unfit(format!("{topic} has no field {missing}"))),
        None => Ok(publisher),
    }
}

pub fn outgoing(destination: &str, receipt: &Receipt) -> Outgoing {
    let Receipt { id, event_id, event_type, event_topic, subject, delivery } = receipt.clone();
    let (outcome, detail) = match delivery.fate {
        Fate::Delivered(answer) => ("delivered", Some(answer.to_string())),
        Fate::DeadLettered(code) => ("dead_lettered", Some(code)),
        Fate::Withheld => ("withheld", None),
    };
    let mut fields = vec![
        ("Receipt_Id__c", Text(id.clone())),
        ("Event_Id__c", Text(event_id)),
        ("Event_Type__c", Text(event_type)),
        ("Topic__c", Text(event_topic)),
        ("Destination__c", Text(destination.to_owned())),
        ("Outcome__c", Text(outcome.to_owned())),
        ("Attempts__c", Number(delivery.attempts)),
        ("Settled_At__c", DateTime(delivery.at)),
        ("Resent__c", Checkbox(delivery.again)),
    ];
    fields.extend(subject.map(|subject| ("Subject__c", Text(subject))));
    fields.extend(detail.map(|detail| ("Detail__c", Text(detail))));
    Outgoing { id, fields }
}
