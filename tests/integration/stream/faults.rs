//! Streams that stall, break and are refused.

use std::time::Duration;

use sfrelay::simulator::{ALWAYS, Call, Interrupt};

use super::*;
use crate::support::{relay::is_placed, until};

fn impatient(org: &Simulator) -> Relay {
    let mut config = config(org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["silence_timeout"] = json!("3s");
    Relay::streaming(config)
}

#[test]
fn pings_find_a_connection_that_carries_no_bytes() {
    let org = Simulator::start();
    let relay = impatient(&org);
    org.freeze_connections();
    org.generate("Order__e", 50);
    assert_all_orders_arrive(&org, &relay);
    let logs = relay.logs();
    assert!(logs.contains("salesforce.disconnected") || logs.contains("salesforce.silent"), "{logs}");
}

#[test]
fn a_stream_that_answers_only_pings_is_shown_and_replaced() {
    let org = Simulator::start();
    let relay = impatient(&org);
    org.configure(|settings| settings.silent = true);
    org.generate("Order__e", 50);
    assert_eq!(wait_for_problem(&relay, ORDERS, "salesforce.silent")["state"], "retrying");
    org.interrupt(None, Interrupt::Stall);
    org.configure(|settings| settings.silent = false);
    assert_all_orders_arrive(&org, &relay);
    relay.wait_for_topic(ORDERS, |line| line["state"] == "streaming" && line["problem"].is_null());
}

#[test]
fn a_full_journal_stops_the_credit_and_the_topic_resumes_after_the_org_ends_its_stream() {
    let org = Simulator::start();
    org.configure(|settings| settings.zero_credit_timeout = Duration::from_secs(1));
    let mut config = config(&org, json!([ORDERS]), screen());
    config["journal"] = json!({"max_size": "1MiB"});
    let mut relay = Relay::streaming(config);
    relay.ask(&["pause", "screen"]);
    org.generate("Order__e", 20_000);

    assert_eq!(wait_for_problem(&relay, ORDERS, "intake.journal_full")["state"], "blocked");
    until("the org ends the stream", || (org.open_streams(ORDERS) == 0).then_some(()));
    relay.wait_for_topic(ORDERS, |line| org.deliveries(ORDERS) <= line["received"].as_u64().unwrap() + 1_300);
    org.configure(|settings| settings.zero_credit_timeout = Duration::from_mins(1));

    relay.config["journal"]["max_size"] = json!("1GiB");
    relay.reload();
    relay.ask(&["resume", "screen"]);
    relay.wait_for_delivered("screen", 20_000);
    assert_all_orders_arrive(&org, &relay);
    // Each new stream may fetch one event again.
    let reopened = org.calls(Call::Subscribe) - 1;
    assert!(org.deliveries(ORDERS) <= 20_001 + reopened, "what had arrived was fetched again");
}

#[test]
fn batches_of_any_size_arrive_on_one_stream() {
    let org = Simulator::start();
    // Or a jump of the clock would end a stream whose credit is still on its way.
    org.configure(|settings| settings.zero_credit_timeout = Duration::from_hours(1));
    let relay = printing(&org, json!([ORDERS]));
    for (round, batch_size) in [1, 37, 100].into_iter().enumerate() {
        org.configure(|settings| settings.batch_size = batch_size);
        org.generate("Order__e", 350);
        relay.wait_for_events(350 * (round + 1));
        // Makes a keepalive fall due.
        org.advance(Duration::from_secs(120));
    }
    assert_all_orders_arrive(&org, &relay);
    assert_eq!((org.calls(Call::Subscribe), org.deliveries(ORDERS)), (1, 1_051));
}

#[test]
fn every_passing_error_is_resumed_from_the_stored_position() {
    let org = Simulator::start();
    let relay = printing(&org, json!([ORDERS]));
    let codes = [
        "service.unavailable",
        "subscription.internal.error",
        "subscription.fetch.replay.repeated",
        "subscription.fetch.overflow",
        "service.protection.triggered",
        "service.tenant.license",
        "service.auth.error",
    ];
    let interrupts = codes.map(|code| Interrupt::Fail(code.to_owned())).into_iter().chain([Interrupt::End]);
    for interrupt in interrupts {
        org.interrupt(None, interrupt);
        org.generate("Order__e", 120);
        assert_all_orders_arrive(&org, &relay);
    }
    org.drop_connections();
    assert_all_orders_arrive(&org, &relay);
    assert!(relay.notices("loss").is_empty());
}

#[test]
fn a_topic_that_is_refused_says_why_and_stops_no_other() {
    let org = Simulator::start();
    org.set_access("Account", false);
    let relay = Relay::start(config(&org, json!([ORDERS, ACCOUNTS, "/event/Nothing__e"]), screen()));
    assert_eq!(
        wait_for_problem(&relay, "/event/Nothing__e", "salesforce.topic_not_found")["state"],
        "blocked"
    );
    assert_says(&wait_for_problem(&relay, ACCOUNTS, "salesforce.forbidden")["problem"]["remedy"], "View All");
    relay.wait_for_topic(ORDERS, is_placed);
    assert_all_orders_arrive(&org, &relay);

    org.set_access("Account", true);
    relay.wait_for_topic(ACCOUNTS, |line| line["state"] == "streaming");
}

#[test]
fn subscribes_that_are_all_unauthenticated_cause_no_login_storm() {
    let org = Simulator::start();
    org.fail_grpc(Call::Subscribe, ALWAYS, "service.auth.error");
    let began = std::time::Instant::now();
    let relay = Relay::start(config(&org, json!([ORDERS, DELIVERIES, ACCOUNTS]), screen()));
    let remedy = &wait_for_problem(&relay, ORDERS, "salesforce.unauthenticated")["problem"]["remedy"];
    for cause in ["opaque", "IP address", "API Enabled"] {
        assert_says(remedy, cause);
    }
    until("many subscribes are refused", || (org.calls(Call::Subscribe) >= 15).then_some(()));
    // Two logins are free, and then the waits double from a second.
    let logins = org.calls(Call::Login);
    assert!(logins <= 2 + u64::from((began.elapsed().as_secs() + 1).ilog2()), "{logins} logins");
}

#[test]
fn a_reload_disturbs_only_the_topics_that_it_changes() {
    let org = Simulator::start();
    let mut relay = printing(&org, json!([ORDERS, DELIVERIES, "/event/LoginEventStream"]));
    let keyed = json!({"name": DELIVERIES, "key": "carrier__C"});
    relay.config["orgs"]["prod"]["topics"] = json!([ORDERS, keyed, ACCOUNTS]);
    relay.reload();
    relay.wait_for_streams();
    until("the removed topic is closed", || (org.open_streams("/event/LoginEventStream") == 0).then_some(()));
    org.publish(DELIVERIES, json!({"Carrier__c": "Redrock"}));
    assert_eq!(relay.wait_for_events(1)[0]["partitionkey"], "Redrock");
    assert_eq!((org.calls(Call::Subscribe), org.calls(Call::Login)), (5, 1));
}
