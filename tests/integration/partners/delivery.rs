//! Order, independence and patience.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::support::partner::Reply;

#[test]
fn each_key_arrives_in_order_through_failures_and_kills() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut random = StdRng::seed_from_u64(11);
    partner.answer(move |_| match random.random_range(0..40) {
        0 => Reply::status(500),
        1 => Reply::status(503),
        delay => Reply::ok().after(Duration::from_millis(delay % 4)),
    });
    let mut relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, json!({}))}));
    let ids: Vec<_> = (0..600).map(|number| order(&org, &format!("key {}", number % 13), "")).collect();
    for count in [100, 300] {
        wait_for_events(&partner, count);
        relay.restart();
    }
    assert_eq!(relay.wait_for_delivered("partner", 600)["delivered"], 600);

    let mut arrivals = BTreeMap::<String, indexmap::IndexSet<String>>::new();
    for event in events_of(&partner) {
        arrivals
            .entry(event["subject"].as_str().unwrap().to_owned())
            .or_default()
            .insert(event["id"].as_str().unwrap().to_owned());
    }
    for key in 0..13 {
        assert!(arrivals[&format!("key {key}")].iter().eq(ids.iter().skip(key).step_by(13)), "key {key}");
    }
}

#[test]
fn a_hung_webhook_delays_no_other_and_catches_up() {
    let (org, hung, quick) = (Simulator::start(), Partner::start(), Partner::start());
    hung.answer(|_| Reply::hang());
    let rare = json!({"filter": "id.endsWith('00')"});
    let mut destinations = json!({"hung": hook(&hung, ORDERS, rare.clone()), "quick": hook(&quick, ORDERS, rare), "screen": {"stdout": {}}});
    destinations["hung"]["webhook"]["timeout"] = "1s".into();
    let relay = relay_orders(&org, destinations);
    org.generate("Order__e", 100_000);
    let share = org.event_ids(ORDERS).iter().filter(|id| id.ends_with("00")).count();
    assert!(share > 256, "more than one window: {share}");

    relay.wait_for_delivered("screen", 100_000);
    relay.wait_for_delivered("quick", share);
    let line = relay
        .wait_for_destination("hung", |line| line["state"] == "retrying" && line["pending"] == share + 1);
    assert_eq!(line["delivered"], 0);

    hung.answer(|_| Reply::ok());
    relay.ask(&["resume", "hung"]);
    let line = relay.wait_for_delivered("hung", share);
    assert_eq!((&line["state"], &line["dead_letters"]), (&json!("ok"), &json!(0)));
    assert_eq!(org.deliveries(ORDERS), 100_000);
}

#[test]
fn a_paused_partner_shows_its_backlog_and_gets_it_four_days_later() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let topics = json!([ORDERS, "/event/Delivery_Status__e"]);
    let mut relay =
        Relay::streaming(config(&org, topics, json!({"partner": hook(&partner, ORDERS, json!({}))})));
    wait_for_first_notice(&relay, &partner, "partner");
    relay.ask(&["pause", "partner"]);
    org.generate("Order__e", 500);
    org.generate("Delivery_Status__e", 700);
    relay.wait_for_topic("/event/Delivery_Status__e", |line| line["received"] == 700);
    relay.wait_for_topic(ORDERS, |line| line["received"] == 500);
    let is_waiting = |line: &Value| line["state"] == "paused" && line["pending"] == 500;
    relay.wait_for_destination("partner", is_waiting);
    assert_eq!(leg(&relay, &org.event_ids(ORDERS)[499], "partner")["state"], "pending");
    assert_eq!(
        leg(&relay, &org.event_ids("/event/Delivery_Status__e")[0], "partner")["state"],
        "not_selected"
    );

    relay.restart();
    relay.wait_for_destination("partner", is_waiting);
    assert_eq!(events_of(&partner).len(), 0);
    let ids = org.event_ids(ORDERS);
    org.advance(Duration::from_hours(96));
    relay.ask(&["resume", "partner"]);
    assert_eq!(texts(&wait_for_events(&partner, 500), "/id"), ids);
}

#[test]
fn retry_after_is_waited_out() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, json!({}))}));
    relay.wait_for_delivered("partner", 0);
    let mut throttled_at: Option<Instant> = None;
    partner.answer(move |delivery| match throttled_at {
        _ if is_notice(&delivery.event) => Reply::ok(),
        Some(at) if delivery.at - at >= Duration::from_secs(2) => Reply::ok(),
        Some(_) => Reply::status(500),
        None => {
            throttled_at = Some(delivery.at);
            Reply::status(429).header("retry-after", 2)
        }
    });
    let id = order(&org, "1", "");
    relay.wait_for_delivered("partner", 1);
    let leg = leg(&relay, &id, "partner");
    assert_eq!(
        (&leg["attempts"], &leg["settlements"][0]["answer"]),
        (&json!(2), &json!({"http": {"status": 200}}))
    );
}

#[test]
fn an_outage_or_a_wrong_credential_makes_no_dead_letter() {
    let org = Simulator::start();
    let partners = [500, 503, 401, 410].map(|status| {
        let partner = Partner::start();
        partner.answer(move |_| Reply::status(status));
        (status.to_string(), partner)
    });
    let destinations = partners
        .iter()
        .map(|(name, partner)| (name.clone(), hook(partner, ORDERS, json!({"give_up_after": "10ms"}))));
    let relay = relay_orders(&org, Value::Object(destinations.collect()));
    org.generate("Order__e", 5);
    for ((name, partner), state) in partners.iter().zip(["retrying", "retrying", "blocked", "blocked"]) {
        let line = relay.wait_for_destination(name, |line| {
            line["failed_attempts"].as_u64() >= Some(4) && line["pending"] == 6
        });
        assert_eq!(line["state"], state);
        assert!(line["problem"]["message"].as_str().unwrap().contains(name), "{line}");
        partner.answer(|_| Reply::ok());
        relay.ask(&["resume", name]);
        assert_eq!(relay.wait_for_delivered(name, 5)["dead_letters"], 0);
    }
}
