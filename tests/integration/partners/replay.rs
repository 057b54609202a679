//! Reading the journal again.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::Duration,
};

use super::*;

#[test]
fn a_replay_reaches_past_72_hours_survives_a_kill_and_spends_nothing() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = Relay::streaming(config(
        &org,
        json!([ORDERS]),
        json!({"partner": hook(&partner, ORDERS, json!({}))}),
    ));
    let mut times = Vec::new();
    for count in [10, 610, 620] {
        org.generate("Order__e", count - org.event_ids(ORDERS).len());
        relay.wait_for_delivered("partner", count);
        times.push(jiff::Timestamp::now().to_string());
        std::thread::sleep(Duration::from_millis(2));
    }
    relay.ask(&["pause", "partner"]);
    relay.ask(&["replay", "partner", "--since", &times[0], "--until", &times[1]]);
    relay.restart();
    relay.wait_for_streams();
    org.advance(Duration::from_hours(96));
    relay.ask(&["resume", "partner"]);

    relay.wait_for_destination("partner", |line| line["delivered"] == 1220 && line["jobs"] == json!([]));
    let events = events_of(&partner);
    assert_eq!(events[620..], events[10..610]);
    // The kill may cost one: an event's position is stored only once a later one, or a keepalive, follows it.
    assert!((620..=621).contains(&org.deliveries(ORDERS)));
}

#[test]
fn tail_prints_the_past_and_stops_or_follows_the_present() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let share = json!({"fields": {"include": ["Order_Number__c"]}});
    let relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, share)}));
    org.generate("Order__e", 1200);
    relay.wait_for_topic(ORDERS, |line| line["received"] == 1200);
    let tail = |more: &[&str]| -> Vec<Value> {
        let output = relay.cli(&[&["tail", "--since", "1h"], more].concat());
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    assert_eq!(texts(&tail(&[])[1..], "/id"), org.event_ids(ORDERS));
    assert_eq!(tail(&["--topic", "order__E"]).len(), 1201);
    assert_eq!(tail(&["--destination", "partner"])[1]["data"].as_object().unwrap().len(), 1);

    let mut live =
        relay.command(&["tail", "--since", "0s", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(live.stdout.take().unwrap()).lines();
    let reader = std::thread::spawn(move || lines.next().unwrap().unwrap());
    until("tail prints a live event", || {
        order(&org, "live", "");
        reader.is_finished().then_some(())
    });
    live.kill().unwrap();
    live.wait().unwrap();
    assert!(reader.join().unwrap().contains(r#""subject":"live""#));
}
