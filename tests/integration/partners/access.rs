//! Who may use the admin API, and what is logged of it.

use super::*;
use crate::support::{http, relay::screen};

#[test]
fn a_page_on_another_origin_can_neither_read_nor_change_anything() {
    let org = Simulator::start();
    let relay = relay_orders(&org, screen());
    let url = |path| format!("{}/api/{path}", relay.admin_url);
    let foreign = [
        ("origin", "https://elsewhere.example"),
        ("origin", "null"),
        ("host", "rebound.example"),
        ("sec-fetch-site", "cross-site"),
    ];
    for header in foreign {
        assert_eq!(http::get(&url("status"), &[header]).0, 403, "{header:?}");
        assert_eq!(
            http::post(&url("pause"), &[header], &json!({"destination": "screen"})).0,
            403,
            "{header:?}"
        );
    }
    assert_eq!(relay.status()["destinations"][0]["state"], "ok");
    assert_eq!(
        http::post(&url("pause"), &[("origin", &relay.admin_url)], &json!({"destination": "screen"})).0,
        200
    );
    assert_eq!(
        relay.cli(&["pause", "scren"]).stderr,
        "error: no destination is called `scren`. Did you mean `screen`?\n"
    );
}

#[test]
fn actions_are_logged_by_token_name_and_deliveries_without_their_data() {
    let org = Simulator::start();
    let mut settings = config(&org, json!([{"name": ORDERS, "key": "Order_Number__c"}]), screen());
    settings["admin"] = json!({"listen": "127.0.0.1:0", "token": "the-admin-token-0123456789", "tokens": {"on-call": "the-on-call-token-0123456789"}});
    settings["telemetry"] = json!({"listen": "127.0.0.1:0", "log_format": "json", "audit_deliveries": true});
    let relay = Relay::streaming(settings);
    let id = order(&org, "marker", "marker");
    relay.wait_for_delivered("screen", 1);

    let pause = |token| {
        http::post(
            &format!("{}/api/pause", relay.admin_url),
            &[("authorization", token)],
            &json!({"destination": "screen"}),
        )
        .0
    };
    assert_eq!(["", "Bearer wrong", "Bearer the-on-call-token-0123456789"].map(pause), [401, 401, 200]);
    let logs = relay.logs();
    let lines: Vec<Value> = logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["token"] == "on-call" && line["action"] == "/api/pause"), "{logs}");
    assert!(
        lines.iter().any(|line| line["event"] == id && line["outcome"] == "delivered: written"),
        "{logs}"
    );
    assert!(!logs.contains("marker") && !logs.contains("0123456789"), "{logs}");
}
