//! Where a topic starts and resumes, and what it drops as a repeat.

use std::{collections::HashSet, time::Duration};

use sfrelay::simulator::Call;

use super::*;
use crate::support::until;

const DAY: Duration = Duration::from_hours(24);

fn time(value: &Value) -> jiff::Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn each_start_begins_where_it_says() {
    let org = Simulator::start();
    org.rewind(DAY);
    let old = org.publish(ORDERS, json!({}));
    org.advance(DAY - Duration::from_mins(10));
    let recent = org.publish(ORDERS, json!({}));
    org.advance(Duration::from_mins(10));

    let starts = [json!("earliest"), json!({"since": "1h"}), json!("latest")];
    let relays = starts.map(|start| printing(&org, json!([{"name": ORDERS, "start": start}])));
    let all = [old, recent, org.publish(ORDERS, json!({}))];
    for (skipped, relay) in relays.iter().enumerate() {
        assert_eq!(texts(&relay.wait_for_events(3 - skipped), "/id"), all[skipped..]);
        assert_eq!(relay.printed()[0]["type"], "sfrelay.notice.started");
        assert!(relay.notices("loss").is_empty());
    }
}

#[test]
fn keepalives_keep_a_quiet_topic_s_position_for_five_days() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS]));
    org.publish(ORDERS, json!({}));
    relay.wait_for_events(1);
    for _ in 0..2 {
        // The age falls back to nothing only by a keepalive from after the jump.
        org.configure(|settings| settings.silent = true);
        relay.wait_for_topic(ORDERS, |line| line["position_age_seconds"].as_u64() >= Some(1));
        org.advance(DAY * 5 / 2);
        org.configure(|settings| settings.silent = false);
        relay.wait_for_topic(ORDERS, |line| line["position_age_seconds"] == 0);
    }
    stop_and_restart(&mut relay);
    let next = org.publish(ORDERS, json!({}));
    assert_eq!(relay.wait_for_events(2)[1]["id"], next);
    assert!(relay.notices("loss").is_empty());
    assert_eq!((org.deliveries(ORDERS), org.calls(Call::Subscribe)), (2, 2));
}

#[test]
fn a_kill_in_a_burst_loses_nothing() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS]));
    org.configure(|settings| settings.round_trip = Duration::from_millis(10));
    org.generate("Order__e", 20_000);
    for passed in [3_000, 9_000] {
        until("it is midway", || (org.deliveries(ORDERS) > passed).then_some(()));
        relay.restart();
    }
    let published = org.event_ids(ORDERS);
    let first_arrivals = until("all have arrived", || {
        let (mut ids, mut seen) = (texts(&relay.wait_for_events(20_000), "/id"), HashSet::new());
        ids.retain(|id| seen.insert(id.clone()));
        (ids.last() == published.last()).then_some(ids)
    });
    assert!(first_arrivals == published);
    let status = relay
        .wait_for_status("all are counted", |status| status["journal"]["events"].as_u64() > Some(20_000));
    assert_eq!(status["journal"]["events"], 20_001, "each is journaled once, after the notice");
}

#[test]
fn the_same_event_under_a_new_replay_id_is_delivered_once() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS]));
    let repeated = org.publish(ORDERS, json!({}));
    org.republish(ORDERS, &repeated);
    relay.wait_for_topic(ORDERS, |line| line["duplicates"] == 1);
    stop_and_restart(&mut relay);
    org.republish(ORDERS, &repeated);
    let last = org.publish(ORDERS, json!({}));
    assert_eq!(texts(&relay.wait_for_events(2), "/id"), [repeated, last]);
}

#[test]
fn an_expired_position_is_announced_and_recovered_as_configured() {
    for (choice, takes_backlog) in [("earliest", true), ("latest", false)] {
        let org = Simulator::start();
        let mut relay = printing(&org, json!([{"name": ORDERS, "on_lost_position": choice}]));
        relay.stop();
        let lost_at = org.now();
        org.publish(ORDERS, json!({}));
        org.advance(DAY * 4);
        let retained = org.publish(ORDERS, json!({}));
        relay.restart();

        let loss = until("the loss is announced", || relay.notices("loss").pop());
        assert!(
            time(&loss["data"]["from"]) <= lost_at && time(&loss["data"]["to"]) >= lost_at + DAY * 3,
            "{loss}"
        );
        relay.wait_for_streams();
        let mut expected = Vec::from_iter(takes_backlog.then_some(retained));
        expected.push(org.publish(ORDERS, json!({})));
        assert_eq!(texts(&relay.wait_for_events(expected.len()), "/id"), expected);
        assert_eq!(org.deliveries(ORDERS), expected.len() as u64);
        assert_eq!(
            (relay.notices("loss").len(), &relay.status()["topics"][0]["lost_positions"]),
            (1, &json!(1))
        );
    }
}

#[test]
fn a_first_stream_that_never_gave_a_position_is_recovered_without_older_events() {
    let org = Simulator::start();
    org.publish(ORDERS, json!({}));
    org.advance(Duration::from_mins(5));
    org.configure(|settings| settings.silent = true);
    let mut relay = Relay::start(config(&org, json!([ORDERS]), screen()));
    relay.wait_for_topic(ORDERS, |line| line["state"] == "streaming");
    relay.stop();
    let missed = org.publish(ORDERS, json!({}));
    org.configure(|settings| settings.silent = false);
    relay.restart();
    assert_eq!(texts(&relay.wait_for_events(1), "/id"), [missed]);
    assert_eq!(relay.notices("loss").len(), 1);
}

#[test]
fn many_refused_latest_streams_make_one_loss_notice() {
    let org = Simulator::start();
    org.fail_grpc(Call::Subscribe, 4, "service.unavailable");
    let relay = printing(&org, json!([{"name": ORDERS, "on_lost_position": "latest"}]));
    assert_all_orders_arrive(&org, &relay);
    let [started, loss] = ["started", "loss"].map(|kind| relay.notices(kind));
    assert_eq!(loss.len(), 1);
    assert_eq!(loss[0]["data"]["from"], started[0]["data"]["from"]);
}

#[test]
fn five_destinations_share_one_stream_and_one_charge() {
    let org = Simulator::start();
    let names = ["a", "b", "c", "d", "e"];
    let destinations = Value::from_iter(names.map(|name| (name, json!({"stdout": {}}))));
    let relay = Relay::streaming(config(&org, json!([ORDERS]), destinations));
    org.generate("Order__e", 300);
    for name in names {
        relay.wait_for_delivered(name, 300);
    }
    assert_eq!((org.open_streams(ORDERS), org.deliveries(ORDERS)), (1, 300));
}
