//! Finds out beforehand what would block a topic's resync.

use crate::{
    config,
    event::{Result, Topic},
    salesforce::{
        PubSub, Refusal,
        records::{Object, Selection, Storage, entity_of},
        rest::{Member, Rest},
    },
};

/// One finding for each object or monitoring event of the topic. It costs about two API calls for each.
pub async fn check(pubsub: &PubSub, topic: &config::Topic) -> Vec<(String, Result<String>)> {
    let rest = Rest::new(pubsub.session().clone());
    let members = match rest.members(topic).await {
        Ok(members) => members,
        // Its events may well be custom ones, for which there is nothing to read.
        Err(_) if !topic.is_change() => return Vec::new(),
        Err(refusal) => return vec![("members".to_owned(), Err(refusal.fault))],
    };
    let mut findings = Vec::new();
    for member in members {
        let finding = match Storage::object_of(&member.event) {
            _ if topic.is_change() => check_object(&rest, pubsub, &member).await,
            Some(object) if member.filter.is_none() => {
                Storage::load(rest.clone(), pubsub, &member.event, &object)
                    .await
                    .map(|_| format!("can be backfilled from {object}"))
            }
            _ => continue,
        };
        findings.push((entity_of(&member.event), finding.map_err(|refusal| refusal.fault)));
    }
    findings
}

async fn check_object(rest: &Rest, pubsub: &PubSub, member: &Member) -> Result<String, Refusal> {
    let object = Object::load(rest.clone(), pubsub, &Topic::relay(), member).await?;
    // A real query, in which Salesforce judges the fields and the filter, for a record that cannot exist.
    object.page(Selection::Ids(&["000000000000000AAA"]), "").await?;
    Ok(format!("can be read again{}", if object.is_filtered() { ", with the channel's filter" } else { "" }))
}
