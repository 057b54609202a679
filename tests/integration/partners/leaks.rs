//! Markers are planted where a partner must not look, and sought in everything that it receives.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sfrelay::simulator::{Announce, Transaction};

use super::*;
use crate::support::partner::Reply;

const ACCOUNTS: &str = "/data/AccountChangeEvent";
const MARKER: &str = "MARKER";

/// A whole account. Only what the partner may see of its own is free of markers.
fn account(random: &mut StdRng) -> Value {
    let (carrier, mark) = if random.random() { ("Redrock", "") } else { ("Other", MARKER) };
    let number: u32 = random.random();
    // Long, with one line that changes, so that it comes as a diff.
    let notes = format!("{}{MARKER} {number}", "A line that stays.\n".repeat(100));
    json!({
        "Carrier__c": carrier, "Name": format!("{mark}{number}"), "Description": notes, "Gate_Code__c": format!("{MARKER}{number}"),
        "BillingAddress": {"City": format!("{mark}{number}"), "Street": format!("{MARKER}{number}")},
    })
}

fn no_marker_reaches_a_partner(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let (org, partners) = (Simulator::start(), [Partner::start(), Partner::start()]);
    let lists = [
        (
            json!({"exclude": ["notes__c"]}),
            json!({"exclude": ["description", "GATE_CODE__C", "BillingAddress.street"]}),
        ),
        (json!({"include": ["Order_Number__c"]}), json!({"include": ["name", "billingaddress.city"]})),
    ];
    let destinations =
        partners.iter().zip(lists).enumerate().map(|(index, (partner, (order_fields, account_fields)))| {
            let mut rejections = StdRng::seed_from_u64(seed);
            partner.answer(move |_| Reply::status(if rejections.random_ratio(1, 8) { 413 } else { 200 }));
            let topics = json!([
                {"name": ORDERS, "filter": "data.Carrier__c.startsWith('Red')", "fields": order_fields},
                {"name": ACCOUNTS, "filter": "data.record.Carrier__c == 'Redrock'", "fields": account_fields},
            ]);
            (format!("p{index}"), hook(partner, ORDERS, json!({"topics": topics})))
        });
    let topics =
        json!([{"name": ORDERS, "key": "Order_Number__c"}, {"name": ACCOUNTS, "keep_records": true}]);
    let mut ids: Vec<_> = (0..4).map(|_| org.create("Account", account(&mut random))).collect();
    let relay = Relay::streaming(config(&org, topics, Value::Object(destinations.collect())));

    for _ in 0..80 {
        let announce = *[Announce::Events, Announce::Events, Announce::Events, Announce::Gap]
            .choose(&mut random)
            .unwrap();
        let id = ids.choose(&mut random).unwrap().clone();
        match random.random_range(0..10) {
            0 => ids.push(org.create("Account", account(&mut random))),
            1 => drop(org.commit(Transaction::new().delete(&id).undelete(&id))),
            2..=5 => {
                drop(org.commit(Transaction::new().update(&id, account(&mut random)).announce(announce)))
            }
            6 => drop(org.publish_raw(ORDERS, &org.schema_id("Order__e"), MARKER.as_bytes())),
            _ => {
                let (carrier, number) = *[(Some("Redrock"), "mine"), (Some("Other"), MARKER), (None, MARKER)]
                    .choose(&mut random)
                    .unwrap();
                org.publish(
                    ORDERS,
                    json!({"Carrier__c": carrier, "Order_Number__c": number, "Notes__c": MARKER}),
                );
            }
        }
    }
    relay.ask(&["resync", "prod", ACCOUNTS, "--all"]);
    let last = org.publish(ORDERS, json!({"Carrier__c": "Redrock", "Order_Number__c": "last"}));
    for (name, partner) in ["p0", "p1"].into_iter().zip(&partners) {
        until("the last order is offered", || {
            partner.attempts().into_iter().find(|attempt| attempt.event["id"] == last)
        });
        relay.ask(&["dead-letters", "retry", name]);
        relay.ask(&["replay", name, "--since", "1h"]);
        relay.wait_for_destination(name, |line| line["jobs"] == json!([]) && line["pending"] == 0);
    }
    relay.wait_for_status("every record is read again", |status| status["resyncs"] == json!([]));

    for partner in &partners {
        let attempts = partner.attempts();
        for kind in ["Order__e", "synced", "undecodable"] {
            assert!(
                attempts.iter().any(|attempt| attempt.event["type"].as_str().unwrap().ends_with(kind)),
                "no {kind}, seed {seed}"
            );
        }
        for attempt in attempts {
            let sent = format!("{} {:?}", attempt.event, attempt.headers);
            assert!(!sent.contains(MARKER), "seed {seed}: {sent}");
        }
    }
    assert!(relay.cli(&["tail", "--since", "1h"]).stdout.contains(MARKER));
    assert!(!relay.logs().contains(MARKER), "seed {seed}");
}

#[test]
fn no_hidden_value_reaches_a_partner_on_any_path() {
    (1..=3).for_each(no_marker_reaches_a_partner);
}
