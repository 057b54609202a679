//! Faults that must meet in a way that a short plan seldom draws.

use std::{process::Command, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use sfrelay::simulator::Simulator;

use super::{machine::Machine, traffic::ORDERS};
use crate::support::{
    relay::{Relay, config, screen},
    until,
};

#[test]
fn a_clock_that_was_once_ahead_hides_no_later_loss() {
    let (org, machine) = (Simulator::start(), Machine::new());
    let mut relay = Relay::new(config(&org, json!([ORDERS]), screen()));
    relay.env = machine.env();
    relay.restart();
    relay.wait_for_streams();
    machine.set_clock(24 * 3600);
    // Long enough for keepalives, whose positions are dated by what the relay takes for Salesforce's clock.
    let began = org.now();
    until("a second has passed", || (org.now().duration_since(began).as_secs() >= 1).then_some(()));
    relay.kill();
    machine.set_clock(0);

    org.publish(ORDERS, json!({}));
    let lost_at = org.now();
    org.reset_replay_ids();
    let kept = org.publish(ORDERS, json!({}));
    relay.restart();
    let notice = until("the loss is announced", || relay.notices("loss").pop());
    assert!(notice["data"]["from"].as_str().unwrap().parse::<Timestamp>().unwrap() <= lost_at, "{notice}");
    assert_eq!(relay.wait_for_events(1)[0]["id"], kept);
}

#[test]
fn an_org_whose_clock_was_set_back_has_its_new_events_taken_after_a_lost_position() {
    let org = Simulator::start();
    let mut relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
    relay.kill();
    org.rewind(Duration::from_hours(1));
    org.reset_replay_ids();
    let kept = org.publish(ORDERS, json!({}));
    relay.restart();
    assert_eq!(relay.wait_for_events(1)[0]["id"], kept);
}

#[test]
fn an_event_from_while_the_orgs_clock_was_behind_the_first_start_is_recovered() {
    let org = Simulator::start();
    let mut relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
    relay.kill();
    org.rewind(Duration::from_mins(5));
    org.reset_replay_ids();
    let early = org.publish(ORDERS, json!({}));
    org.advance(Duration::from_mins(10));
    org.publish(ORDERS, json!({}));
    relay.restart();
    assert_eq!(relay.wait_for_events(1)[0]["id"], early);
}

#[test]
fn a_clock_that_was_set_back_moves_the_window_of_a_stream_that_never_gave_a_position() {
    const HOUR: Duration = Duration::from_hours(1);
    let (org, machine) = (Simulator::start(), Machine::new());
    org.publish(ORDERS, json!({"CreatedDate": org.now() - 2 * HOUR}));
    org.configure(|settings| settings.silent = true);
    let mut relay = Relay::new(config(&org, json!([ORDERS]), screen()));
    relay.env = machine.env();
    relay.restart();
    relay.wait_for_topic(ORDERS, |line| line["state"] == "streaming");
    relay.kill();

    org.rewind(HOUR);
    let (early, published) = (org.publish(ORDERS, json!({})), org.now());
    org.advance(2 * HOUR);
    machine.set_clock(2 * 3600);
    org.publish(ORDERS, json!({}));
    org.configure(|settings| settings.silent = false);
    relay.restart();
    assert_eq!(relay.wait_for_events(1)[0]["id"], early);
    let notice = until("the loss is announced", || relay.notices("loss").pop());
    assert!(notice["data"]["from"].as_str().unwrap().parse::<Timestamp>().unwrap() <= published, "{notice}");
}

#[test]
fn a_stop_does_not_wait_for_an_output_that_nobody_reads() {
    let org = Simulator::start();
    let mut relay = Relay::new(config(&org, json!([ORDERS]), screen()));
    assert!(Command::new("mkfifo").arg(relay.path("stdout")).status().unwrap().success());
    let _unread = std::fs::File::options().read(true).write(true).open(relay.path("stdout")).unwrap();
    relay.restart();
    relay.wait_for_streams();
    org.generate(ORDERS, 3000);
    relay.wait_for_destination("screen", |line| line["lag_seconds"].as_u64() >= Some(2));
    assert!(relay.stop().success());
}
