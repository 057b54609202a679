//! Return receipts.

use std::{collections::HashSet, fs, time::Duration};

use sfrelay::simulator::{ALWAYS, Call, USER_ID};

use super::*;
use crate::support::{
    partner::{self, Partner, Reply},
    until,
};

const RECEIPTS: &str = "/event/Sfrelay_Receipt__e";

/// Defines the event from the metadata that the project ships.
fn deploy(org: &Simulator) -> usize {
    let folder = "config/salesforce/force-app/main/default/objects/Sfrelay_Receipt__e/fields";
    let fields = Value::from_iter(fs::read_dir(folder).unwrap().map(|file| {
        let xml = fs::read_to_string(file.unwrap().path()).unwrap();
        let element =
            |name| xml.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap().to_owned();
        (element("fullName"), element("type").replace("DateTime", "date_time").to_lowercase())
    }));
    org.define_event("Sfrelay_Receipt__e", fields.clone());
    fields.as_object().unwrap().len()
}

fn receipted(org: &Simulator, receipts: Value) -> Relay {
    Relay::streaming(config(org, json!([ORDERS]), json!({"screen": {"stdout": {}, "receipts": receipts}})))
}

fn wait_for_receipts(org: &Simulator, count: usize) -> Vec<Value> {
    until("enough receipts are published", || Some(org.events(RECEIPTS)).filter(|all| all.len() >= count))
}

fn wait_for_component(relay: &Relay, code: &str) -> Value {
    let find = |status: Value| {
        status["components"].as_array().unwrap().iter().find(|line| line["problem"]["code"] == code).cloned()
    };
    until(code, || find(relay.status()))
}

#[test]
fn each_delivery_and_each_dead_letter_gets_a_receipt() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let field_count = deploy(&org);
    partner.answer(|delivery| match delivery.event["subject"].as_str() {
        Some("poison") => Reply::status(500),
        _ => Reply::ok(),
    });
    let webhook = json!({"url": partner.url(), "secret": partner::SECRET});
    let redrock = json!({"webhook": webhook, "topics": [ORDERS], "receipts": true, "give_up_after": "1s"});
    let topics = json!([{"name": ORDERS, "key": "Notes__c"}]);
    let _relay =
        Relay::streaming(config(&org, topics, json!({"redrock": redrock, "screen": {"stdout": {}}})));

    let taken = org.publish(ORDERS, json!({"Notes__c": "é".repeat(300)}));
    let mut receipt = wait_for_receipts(&org, 1).remove(0);
    let fields = receipt.as_object_mut().unwrap();
    assert_eq!(
        fields.iter().filter(|(name, value)| name.ends_with("__c") && !value.is_null()).count(),
        field_count
    );
    assert_eq!(fields.remove("EventUuid"), fields.remove("Receipt_Id__c"));
    fields.retain(|name, _| !["CreatedDate", "Settled_At__c"].contains(&name.as_str()));
    assert_eq!(fields.remove("Attempts__c").unwrap().as_f64(), Some(1.0));
    let expected = json!({
        "CreatedById": USER_ID, "Event_Id__c": taken, "Event_Type__c": "com.salesforce.event.Order__e",
        "Topic__c": ORDERS, "Subject__c": "é".repeat(255), "Destination__c": "redrock",
        "Outcome__c": "delivered", "Detail__c": "HTTP 200", "Resent__c": false,
    });
    assert_eq!(receipt, expected);

    let poison = org.publish(ORDERS, json!({"Notes__c": "poison"}));
    let receipts = wait_for_receipts(&org, 2);
    assert_eq!(texts(&receipts, "/Outcome__c"), ["delivered", "dead_lettered"]);
    assert_eq!(receipts[1]["Event_Id__c"], poison);
}

#[test]
fn receipts_outlast_an_outage_and_a_kill() {
    let org = Simulator::start();
    deploy(&org);
    org.fail_grpc(Call::Publish, ALWAYS, "service.unavailable");
    let mut relay = receipted(&org, json!(true));
    org.generate("Order__e", 450);
    relay.wait_for_delivered("screen", 450);
    assert_eq!(wait_for_component(&relay, "salesforce.unavailable")["name"], "receipts from screen to prod");
    relay.kill();
    org.heal();
    relay.restart();
    // A call that was under way at the kill may still land, and is then repeated.
    let receipted = until("each event has a receipt", || {
        Some(HashSet::<_>::from_iter(texts(&org.events(RECEIPTS), "/Event_Id__c")))
            .filter(|ids| ids.len() >= 450)
    });
    assert_eq!(receipted, org.event_ids(ORDERS).into_iter().collect());
}

#[test]
fn a_wrong_topic_is_shown_and_correcting_it_loses_no_receipt() {
    let org = Simulator::start();
    deploy(&org);
    let mut relay = receipted(&org, json!({"topic": "/event/Reciept__e"}));
    assert_eq!(wait_for_component(&relay, "receipts.no_event")["state"], "blocked");
    org.generate("Order__e", 3);
    relay.wait_for_delivered("screen", 3);
    relay.config["destinations"]["screen"]["receipts"] = json!(true);
    relay.reload();
    assert_eq!(texts(&wait_for_receipts(&org, 3), "/Event_Id__c"), org.event_ids(ORDERS));
}

#[test]
fn receipts_leave_half_the_hourly_limit_to_the_org_across_restarts() {
    let org = Simulator::start();
    deploy(&org);
    org.configure(|settings| settings.hourly_publish_limit = 100);
    let mut relay = receipted(&org, json!(true));
    org.generate("Order__e", 80);
    assert_eq!(wait_for_component(&relay, "receipts.hourly_limit")["state"], "waiting");
    stop_and_restart(&mut relay);
    wait_for_component(&relay, "receipts.hourly_limit");
    assert_eq!(org.events(RECEIPTS).len(), 50);

    org.advance(Duration::from_mins(71));
    assert_eq!(texts(&wait_for_receipts(&org, 80), "/Event_Id__c"), org.event_ids(ORDERS));
}

#[test]
fn of_a_request_that_the_org_takes_in_part_only_the_rest_is_published_again() {
    let org = Simulator::start();
    deploy(&org);
    org.configure(|settings| (settings.view_setup, settings.hourly_publish_limit) = (false, 7));
    let relay = receipted(&org, json!(true));
    org.generate("Order__e", 20);
    wait_for_component(&relay, "salesforce.publish_limit");
    org.configure(|settings| settings.hourly_publish_limit = 1_000);
    assert_eq!(texts(&wait_for_receipts(&org, 20), "/Event_Id__c"), org.event_ids(ORDERS));
}
