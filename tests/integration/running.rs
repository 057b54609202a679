//! Starting, stopping and watching the relay.

use serde_json::json;
use sfrelay::simulator::Simulator;

use crate::support::{
    http,
    port::DeadPort,
    relay::{Relay, config, screen},
    server::{Reply, Server},
};

const ORDERS: &str = "/event/Order__e";

#[test]
fn a_stop_drains_and_the_next_start_repeats_nothing() {
    let org = Simulator::start();
    let mut relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
    org.generate("Order__e", 500);
    relay.wait_for_events(1);
    assert_eq!(relay.stop().code(), Some(0));

    relay.restart();
    relay.wait_for_delivered("screen", 500);
    let ids: Vec<_> =
        relay.wait_for_events(500).iter().map(|event| event["id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(ids, org.event_ids(ORDERS));
    assert_eq!(relay.notices("started").len(), 1);
}

#[test]
fn a_second_relay_on_the_same_journal_is_refused() {
    let org = Simulator::start();
    let relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
    let second = relay.cli(&["run"]);
    assert_eq!(second.code, 1);
    assert!(second.stderr.contains("another process has the journal"), "{second:?}");
    assert_eq!(org.open_streams(ORDERS), 1);
}

#[test]
fn status_metrics_and_probes_agree() {
    let org = Simulator::start();
    let relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
    org.generate("Order__e", 3);
    relay.wait_for_delivered("screen", 3);
    relay.wait_for_topic(ORDERS, |line| line["received"] == 3);

    let table = relay.cli(&["status"]).stdout;
    let row = |start| {
        table.lines().find(|line| line.starts_with(start)).unwrap().split_whitespace().collect::<Vec<_>>()
    };
    assert_eq!(row("screen"), ["screen", "stdout", "ok", "0", "0s", "3", "0"]);
    assert_eq!(row("prod")[..5], ["prod", ORDERS, "streaming", "3", "0"]);
    assert!(relay.metrics().contains("sfrelay_destination_delivered_total{destination=\"screen\"} 3\n"));
    assert_eq!(http::get(&format!("{}/healthz", relay.telemetry_url), &[]).0, 200);
}

#[test]
fn a_wrong_configuration_exits_2_with_every_problem_and_its_place() {
    let relay = Relay::new(json!({}));
    let lines = [
        "orgs:",
        "  prod:",
        "    url: https://acme.my.salesforce.com",
        "    auth: {client_credentials: {client_id: a, client_secret: {env: UNSET}}}",
        "    topics: [/event/Order__e]",
        "destinations:",
        "  screen:",
        "    stdout:",
        "    filter: data.A ==",
        "    give_up_aftr: 5m",
    ];
    relay.write("sfrelay.yaml", &lines.join("\n"));
    let output = relay.cli(&["run"]);
    assert_eq!(output.code, 2);
    for expected in [":4", "UNSET", ":9", "not valid CEL", ":10", "give_up_after"] {
        assert!(output.stderr.contains(expected), "{expected} in {}", output.stderr);
    }
}

#[test]
fn a_command_without_a_relay_says_how_to_reach_one() {
    let nobody = DeadPort::reserve();
    let [lost, chatty] =
        [404, 200].map(|status| Server::start(None, move |_| Reply::status(status).body("<html>")));
    for (address, cause) in [
        (nobody.address, "Connection refused"),
        (lost.address, "what is there answers 404 Not Found."),
        (chatty.address, "what is there answers with something else."),
    ] {
        let output = Relay::new(json!({})).cli(&["status", "--admin", &address.to_string()]);
        let start = format!("error: no relay answers at http://{address}/: {cause}");
        assert!(
            output.code == 1 && output.stderr.starts_with(&start) && output.stderr.contains("--admin"),
            "{output:?}"
        );
    }
}
