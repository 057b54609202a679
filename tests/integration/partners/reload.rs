//! Changing the configuration of a running relay.

use sfrelay::simulator::Call;

use super::*;

#[test]
fn partners_come_and_go_without_disturbing_the_stream() {
    let (org, old, late, early) = (Simulator::start(), Partner::start(), Partner::start(), Partner::start());
    let mut relay = relay_orders(&org, json!({"old": hook(&old, ORDERS, json!({}))}));
    let first = order(&org, "1", "");
    relay.wait_for_delivered("old", 1);

    let settings = relay.config["destinations"]["old"].take();
    relay.config["destinations"] = json!({"late": hook(&late, ORDERS, json!({})), "early": hook(&early, ORDERS, json!({"start": "earliest"}))});
    relay.reload();
    let second = order(&org, "1", "");
    assert_eq!(texts(&wait_for_events(&early, 2), "/id"), [first.clone(), second.clone()]);
    assert_eq!(texts(&wait_for_events(&late, 1), "/id"), std::slice::from_ref(&second));
    assert_eq!(leg(&relay, &first, "late")["state"], "before_start");
    relay.wait_for_destination("old", |line| line["state"] == "removed" && line["pending"] == 1);

    relay.config["destinations"] = json!({"old": settings});
    relay.reload();
    assert_eq!(texts(&wait_for_events(&old, 2), "/id"), [first, second]);
    assert_eq!(relay.cli(&["forget", "old"]).code, 2);
    for command in [&["forget", "Late"][..], &["dead-letters", "list", "Late"]] {
        assert!(relay.cli(command).stderr.contains("Did you mean `late`?"), "{command:?}");
    }
    relay.ask(&["forget", "late"]);
    assert_eq!(texts(relay.status()["destinations"].as_array().unwrap(), "/name"), ["early", "old"]);
    assert_eq!((org.calls(Call::Subscribe), org.deliveries(ORDERS)), (1, 2));
}

#[test]
fn a_bad_file_is_rejected_and_the_old_one_keeps_running() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, json!({}))}));
    let problem = |status: &Value| {
        status["components"].as_array().unwrap().iter().find(|line| line["name"] == "configuration").unwrap()
            ["problem"]
            .clone()
    };
    relay.write("sfrelay.yaml", &relay.config.to_string().replace("\"webhook\"", "\"webhok\""));
    let status = relay.wait_for_status("the file is rejected", |status| !problem(status).is_null());
    assert!(problem(&status)["message"].as_str().unwrap().contains("webhok"));
    order(&org, "1", "");
    relay.wait_for_delivered("partner", 1);

    let mut moved = relay.config.clone();
    moved["admin"]["advertise"] = relay.admin_url.as_str().into();
    relay.write("sfrelay.yaml", &moved.to_string());
    relay.wait_for_status("a restart is asked for", |status| {
        problem(status).to_string().contains("admin.advertise cannot change")
    });

    relay.write("sfrelay.yaml", &relay.config.to_string());
    relay.wait_for_status("the problem is gone", |status| problem(status).is_null());
}

#[test]
fn a_rotated_secret_file_is_picked_up() {
    const NEW_SECRET: &str = "whsec_c2Vjb25kIHNlY3JldCwgbG9uZyBlbm91Z2ggdG9v";
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut destination = hook(&partner, ORDERS, json!({}));
    destination["webhook"]["secret"] = json!({"file": "secret"});
    let mut relay = Relay::new(config(&org, json!([ORDERS]), json!({"partner": destination})));
    relay.write("secret", SECRET);
    partner.trust(NEW_SECRET);
    relay.restart();
    relay.wait_for_streams();
    order(&org, "1", "");
    relay.wait_for_destination("partner", |line| line["state"] == "blocked");

    relay.write("secret", &format!("{NEW_SECRET}\n"));
    relay.wait_for_delivered("partner", 1);
    assert!(!relay.logs().contains(&NEW_SECRET[6..]));
}

#[test]
fn a_misspelt_exclusion_blocks_until_it_is_corrected() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = relay_orders(
        &org,
        json!({"partner": hook(&partner, ORDERS, json!({"fields": {"exclude": ["Amont__c"]}}))}),
    );
    org.publish(ORDERS, json!({"Amount__c": 7}));
    relay.wait_for_topic(ORDERS, |line| line["received"] == 1);
    let line = relay.wait_for_destination("partner", |line| line["state"] == "blocked");
    assert_eq!(line["problem"]["remedy"], "Did you mean `Amount__c`?");

    relay.config["destinations"]["partner"]["fields"] = json!({"exclude": ["amount__C"]});
    relay.reload();
    assert_eq!(wait_for_events(&partner, 1)[0]["data"].get("Amount__c"), None);
}
