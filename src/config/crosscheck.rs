//! Settings that are each readable, but do not fit together.

use std::collections::{HashMap, HashSet};

use super::{
    Adapter, Config, Destination, DestinationStart, Problems, Receipts, Secret, Share, problems::suggest,
};
use crate::event::topic_key;

pub fn check(config: &Config, problems: &mut Problems) {
    subscriptions(config, problems);
    for (name, destination) in &config.destinations {
        let path = format!("destinations.{name}");
        references(config, &destination.share, &path, problems);
        scope(config, destination, &path, problems);
        records(config, destination, &path, problems);
        hidden_keys(config, &destination.share, &path, problems);
    }
    transactional_ids(config, problems);
    access(config, problems);
}

/// Each topic has one subscriber, and receipts never come back in.
fn subscriptions(config: &Config, problems: &mut Problems) {
    let receipts = config.destinations.values().filter_map(|destination| destination.receipts.as_ref());
    let receipts = receipts.map(|receipts| receipts.topic.as_str()).chain([Receipts::DEFAULT_TOPIC]);
    let receipts: HashSet<_> = receipts.map(topic_key).collect();
    let mut subscribers = HashMap::new();
    for (name, org) in &config.orgs {
        // Every org can log in at these hosts, so there the URL does not tell orgs apart.
        let is_shared = matches!(org.url.host_str(), Some("login.salesforce.com" | "test.salesforce.com"));
        let is_known = !is_shared && problems.is_readable(&format!("orgs.{name}.url"));
        let identity = if is_known { org.url.as_str() } else { name };
        for (index, topic) in org.topics.iter().enumerate().filter(|(_, topic)| !topic.name.is_empty()) {
            let (path, key) = (format!("orgs.{name}.topics[{index}]"), topic_key(&topic.name));
            if receipts.contains(&key) {
                problems.add(&path, "is where receipts are published. Subscribing to it would make a loop");
            }
            match subscribers.insert((identity, key), name) {
                Some(other) if other == name => {
                    problems.add(path, format!("`{}` is listed twice", topic.name))
                }
                Some(other) => problems.add(
                    path,
                    format!("`{other}` has the same URL and topic, so each event would be counted twice"),
                ),
                None => {}
            }
        }
    }
}

fn references(config: &Config, share: &Share, path: &str, problems: &mut Problems) {
    let orgs: Vec<_> = config.orgs.keys().map(String::as_str).collect();
    for (index, org) in share.orgs.iter().enumerate().filter(|(_, org)| !config.orgs.contains_key(*org)) {
        problems.add(
            format!("{path}.orgs[{index}]"),
            format!("there is no org `{org}`. {}", suggest(org, &orgs)),
        );
    }
    let taken = config.orgs.iter().filter(|(name, _)| share.takes_org(name));
    let subscribed: Vec<_> =
        taken.flat_map(|(_, org)| &org.topics).map(|topic| topic.name.as_str()).collect();
    // Without them all, the fault lies elsewhere and has been reported.
    let are_all_known = !subscribed.is_empty() && !subscribed.contains(&"");
    let mut listed = HashSet::new();
    for (index, topic) in share.topics.iter().enumerate().filter(|(_, topic)| !topic.name.is_empty()) {
        let (path, name) = (format!("{path}.topics[{index}]"), &topic.name);
        if !listed.insert(topic_key(name)) {
            problems.add(path, format!("`{name}` is listed twice"));
        } else if are_all_known && !subscribed.iter().any(|topic| topic.eq_ignore_ascii_case(name)) {
            problems.add(
                path,
                format!("none of its orgs subscribes to `{name}`. {}", suggest(name, &subscribed)),
            );
        }
    }
    for (index, pattern) in share.types.iter().enumerate() {
        let start = pattern.split(['*', '?']).next().unwrap_or_default().to_ascii_lowercase();
        let can_match = |prefix: &&str| start.starts_with(prefix) || prefix.starts_with(&start);
        if !["com.salesforce.event.", "com.salesforce.change.", "sfrelay.notice."].iter().any(can_match) {
            let examples = "com.salesforce.event.Order__e or com.salesforce.change.Account.*";
            problems.add(
                format!("{path}.types[{index}]"),
                format!("`{pattern}` matches no type, such as {examples}"),
            );
        }
    }
}

/// Nothing reaches a partner, and no sandbox mixes in, unasked.
fn scope(config: &Config, destination: &Destination, path: &str, problems: &mut Problems) {
    let mixes_orgs = config.orgs.len() > 1 && destination.share.orgs.is_empty();
    let orgs = format!("{path}.orgs");
    match &destination.adapter {
        Adapter::Webhook(_) => {
            if destination.share.topics.is_empty() {
                problems.add(
                    format!("{path}.topics"),
                    "is missing. A webhook must name the topics that it takes",
                );
            }
            if mixes_orgs {
                problems.add(orgs, "is missing. With several orgs, a webhook must name those that it takes");
            }
        }
        Adapter::Kafka(kafka) if mixes_orgs && !kafka.topic.contains("{org}") => {
            problems.add(
                orgs,
                "is missing. With several orgs, name those that it takes, or put {org} in its topic",
            );
        }
        _ => {}
    }
}

fn records(config: &Config, destination: &Destination, path: &str, problems: &mut Problems) {
    let topics: Vec<_> = config.topics_of(&destination.share).collect();
    let lacks_records =
        !topics.is_empty() && topics.iter().all(|(_, topic)| topic.name.starts_with("/event/"));
    let no_records = "needs a change topic, and this destination takes none";
    if destination.start == DestinationStart::Snapshot && lacks_records {
        problems.add(format!("{path}.start"), format!("`snapshot` {no_records}"));
    }
    if destination.wants_whole_records() {
        let path = format!("{path}.kafka.records");
        if lacks_records {
            problems.add(&path, format!("`whole` {no_records}"));
        }
        for (org, topic) in topics.iter().filter(|(_, topic)| topic.is_change() && !topic.keep_records) {
            problems.add(&path, format!("`whole` needs `keep_records: true` on {} in `{org}`", topic.name));
        }
    }
}

/// A key's value travels as `subject` and `partitionkey`, so it cannot be hidden.
fn hidden_keys(config: &Config, share: &Share, path: &str, problems: &mut Problems) {
    for (org, topic) in config.topics_of(share) {
        let Some(key) = &topic.key else { continue };
        let own =
            share.topics.iter().enumerate().filter(|(_, own)| own.name.eq_ignore_ascii_case(&topic.name));
        let lists = own.map(|(index, own)| (format!("{path}.topics[{index}].fields"), &own.fields));
        for (path, fields) in lists.chain([(format!("{path}.fields"), &share.fields)]) {
            if fields.as_ref().is_some_and(|fields| !fields.shows(key)) {
                let topic = &topic.name;
                problems.add(
                    path,
                    format!("hides `{key}`, but as the key of {topic} in `{org}` it is sent as `subject`. Show it, or choose another key"),
                );
            }
        }
    }
}

fn transactional_ids(config: &Config, problems: &mut Problems) {
    let mut writers = HashMap::new();
    for (name, destination) in &config.destinations {
        if let Adapter::Kafka(kafka) = &destination.adapter
            && kafka.exactly_once
            && let Some(other) = writers.insert((&kafka.brokers, kafka.transactional_id_for(name)), name)
        {
            let path = format!("destinations.{name}.kafka.transactional_id");
            problems.add(path, format!("is also that of `{other}`, so they would fence each other"));
        }
    }
}

fn access(config: &Config, problems: &mut Problems) {
    let admin = &config.admin;
    let portals = config.destinations.iter().filter_map(|(name, destination)| {
        Some((format!("destinations.{name}.portal_token"), destination.portal_token.as_ref()?))
    });
    let portals: Vec<_> = portals.collect();
    if admin.named_tokens().next().is_none() {
        if !admin.listen.ip().is_loopback() {
            problems.add("admin.listen", "is beyond loopback, so `admin` needs `token` or `tokens`");
        } else if let Some((path, _)) = portals.first() {
            problems.add(path, "lets partners reach the admin port, so `admin` needs `token` or `tokens`");
        }
    }
    let single = admin.token.iter().map(|token| ("admin.token".to_owned(), token));
    let named = admin.tokens.iter().map(|(name, token)| (format!("admin.tokens.{name}"), token));
    let mut holders = HashMap::<&Secret, String>::new();
    for (path, token) in single.chain(named).chain(portals).filter(|(_, token)| !token.expose().is_empty()) {
        if !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            problems.add(&path, "must be ASCII without spaces, to fit in an Authorization header");
        }
        if let Some(other) = holders.insert(token, path.clone()) {
            problems.add(path, format!("is the same as {other}. Each needs a token of its own"));
        }
    }
    if admin.listen.port() != 0 && admin.listen == config.telemetry.listen {
        problems.add("telemetry.listen", "is the same as admin.listen. Each needs a port of its own");
    }
}
