//! `sfrelay check`

use expect_test::expect;
use sfrelay::simulator::{Call, Member};

use super::*;
use crate::support::port::DeadPort;

#[test]
fn a_sound_configuration_passes_and_spends_nothing() {
    let org = Simulator::start();
    org.generate("Order__e", 3);
    let relay = Relay::new(config(&org, json!([{"name": ORDERS, "start": "earliest"}, ACCOUNTS]), screen()));
    assert_eq!(relay.ask(&["check", "--offline"])["ok"], true);
    assert_eq!(org.calls(Call::Login), 0);

    let output = relay.cli(&["check"]);
    expect![[r#"
        ok       configuration: Valid, with 1 org and 1 destination
        ok       org prod: Logged in to 00DSm0000000001MAA as 005Sm0000000001IAA
        ok       topic prod/event/Order__e: Can subscribe; Order__e has 10 fields
        ok       topic prod/data/AccountChangeEvent: Can subscribe; AccountChangeEvent has 70 fields
        ok       resync of prod/data/AccountChangeEvent: Account can be read again
        ok       allocation of prod: 1000000000 of 1000000000 event deliveries are left for 24 hours
        ok       destination screen: standard output
    "#]]
    .assert_eq(&output.stdout);
    assert_eq!((output.code, org.calls(Call::Subscribe)), (0, 0));
    assert!(!relay.path("data").exists());
}

#[test]
fn each_fault_is_named_with_its_remedy() {
    let org = Simulator::start();
    org.define_event("ship__Parcel__e", json!({}));
    org.define_channel("/data/Sales__chn", [Member::new("Account"), Member::new("Opportunity")]);
    org.set_access("Contact", false);
    let keyed = json!({"name": DELIVERIES, "key": "Carier__c"});
    let topics = json!([
        "/event/order__e",
        "/event/Parcel__e",
        keyed,
        "/data/ContactChangeEvent",
        ACCOUNTS,
        "/data/Sales__chn"
    ]);
    let relay = Relay::new(config(&org, topics, json!({"screen": {"stdout": {}, "receipts": true}})));
    let output = relay.cli(&["check"]);
    expect![[r#"
        ok       configuration: Valid, with 1 org and 1 destination
        ok       org prod: Logged in to 00DSm0000000001MAA as 005Sm0000000001IAA
        FAILED   topic prod/event/order__e: /event/order__e has the wrong letter case
                 Write /event/Order__e.
        FAILED   topic prod/event/Parcel__e: /event/Parcel__e lacks its namespace prefix
                 Write /event/ship__Parcel__e.
        FAILED   topic prod/event/Delivery_Status__e: `key` names Carier__c, which Delivery_Status__e does not have
                 Did you mean Carrier__c? Correct or remove `key`.
        FAILED   topic prod/data/ContactChangeEvent: The user may not subscribe to /data/ContactChangeEvent
                 Give the user View All Records on the object.
        ok       topic prod/data/AccountChangeEvent: Can subscribe; AccountChangeEvent has 70 fields
        ok       resync of prod/data/AccountChangeEvent: Account can be read again
        ok       topic prod/data/Sales__chn: Can subscribe
        ok       resync of prod/data/Sales__chn: Account can be read again
        ok       resync of prod/data/Sales__chn: Opportunity can be read again
        warning  org prod: /data/AccountChangeEvent and /data/Sales__chn carry AccountChangeEvent, so each event is charged and delivered more than once
                 Subscribe to one of them, unless their filters never match the same event.
        FAILED   receipts to prod: The org has no /event/Sfrelay_Receipt__e to publish receipts as
                 Deploy config/salesforce to the org and assign its permission set, or correct `receipts.topic`.
        ok       allocation of prod: 1000000000 of 1000000000 event deliveries are left for 24 hours
        ok       destination screen: standard output
    "#]].assert_eq(&output.stdout);
    assert_eq!(output.code, 1);
}

#[test]
fn a_push_topic_and_an_access_token_in_jwt_format_are_explained() {
    let org = Simulator::start();
    let output = Relay::new(config(&org, json!(["/topic/NewOrders"]), screen())).cli(&["check"]);
    assert!(output.code == 2 && output.stderr.contains("PushTopic"), "{output:?}");

    org.configure(|settings| settings.jwt_access_tokens = true);
    let output = Relay::new(config(&org, json!([ORDERS]), screen())).cli(&["check"]);
    assert!(output.code == 1 && output.stdout.contains("opaque tokens"), "{output:?}");
}

#[test]
fn it_is_never_a_second_user_of_a_rotating_refresh_token() {
    let org = Simulator::start();
    org.configure(|settings| settings.rotate_refresh_tokens = true);
    let mut config = config(&org, json!([ORDERS]), screen());
    config["orgs"]["prod"]["auth"] = json!({"sfdx_url": org.sfdx_url()});
    let (nobody, mut relay) = (DeadPort::reserve(), Relay::new(config));
    relay.env.push(("SFRELAY_ADMIN".to_owned(), nobody.url.clone()));
    for _ in 0..2 {
        assert!(relay.ask(&["check"]).to_string().contains("check.token_rotated"));
    }

    relay.restart();
    relay.wait_for_streams();
    assert!(relay.ask(&["check"]).to_string().contains("Can subscribe"));
    let lost = relay.command(&["check"]).env("SFRELAY_ADMIN", &nobody.url).output().unwrap();
    assert!(String::from_utf8(lost.stdout).unwrap().contains("Only the running relay"));
    assert_eq!(org.calls(Call::Login), 3);

    relay.restart();
    relay.wait_for_streams();
}
