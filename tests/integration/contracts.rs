//! The AsyncAPI documents and the list of schema changes. The harness also holds every event that a relay
//! prints or sends to a partner, in any test, to that relay's document.

use std::{collections::BTreeSet, fs};

use rdkafka::mocking::MockCluster;
use serde_json::{Value, json};
use sfrelay::simulator::{Announce, Simulator, Transaction};

use crate::support::{
    contract::{Contract, validator},
    kafka::read_topic,
    relay::{Relay, config, screen},
    until,
};

const ORDERS: &str = "/event/Order__e";
const ACCOUNTS: &str = "/data/AccountChangeEvent";

fn kept_accounts() -> Value {
    json!({"name": ACCOUNTS, "keep_records": true})
}

fn messages(document: &Value) -> impl Iterator<Item = &Value> {
    document["components"]["messages"].as_object().unwrap().values()
}

fn types<'a>(events: impl IntoIterator<Item = &'a Value>, key: &str) -> BTreeSet<&'a str> {
    events.into_iter().map(|event| event[key].as_str().unwrap().rsplit('.').next().unwrap()).collect()
}

#[test]
fn each_kind_of_change_matches_the_document_of_its_own_destination() {
    let org = Simulator::start();
    let share = json!({"stdout": {}, "filter": "data.record.Carrier__c == 'Redrock'", "fields": {"exclude": ["Margin__c"]}});
    let relay = Relay::streaming(config(&org, json!([kept_accounts()]), json!({"screen": share})));
    let fields = json!({"Name": {"LastName": "Ash"}, "Carrier__c": "Redrock", "Docks__c": 2, "Phone": "1",
        "BillingAddress": {"City": "Paris"}, "Dock_Opens__c": "10:15:30.000Z", "Contract_End__c": "2026-03-04"});
    let id = org.create("Account", fields);
    org.update(&id, json!({"Phone": null, "BillingAddress": {"City": null}}));
    for carrier in ["Bluewater", "Redrock"] {
        org.update(&id, json!({"Carrier__c": carrier}));
    }
    org.delete(&id);
    org.undelete(&id);
    let events = relay.wait_for_events(6);
    assert_eq!(
        types(&events, "type"),
        ["created", "updated", "removed", "synced", "deleted", "undeleted"].into()
    );

    let mut contract = Contract::new(relay.ask(&["asyncapi", "--destination", "screen"]));
    for event in relay.printed() {
        assert_eq!(contract.breach(&event), None);
    }
    for (pointer, wrong) in [
        ("/data/fields/Docks__c", json!("2")),
        ("/data/fields/Phone", Value::Null),
        ("/data/fields/Contract_End__c", json!("4 March")),
        ("/data/record/BillingAddress/City", json!(75)),
        ("/sequence", json!("1")),
        ("/dataschema", json!("urn:salesforce:schema:other")),
    ] {
        let mut event = events[0].clone();
        *event.pointer_mut(pointer).unwrap() = wrong;
        assert!(contract.breach(&event).is_some(), "{pointer}");
    }
}

#[test]
fn gaps_and_undecodable_events_on_a_channel_match_the_document() {
    let org = Simulator::start();
    let relay = Relay::streaming(config(&org, json!(["/data/ChangeEvents"]), screen()));
    let id = org.create("Account", json!({"Name": "Birch"}));
    org.create("Contact", json!({"Name": {"LastName": "Ash"}}));
    for (phone, announce) in [("1", Announce::Gap), ("2", Announce::Corrupt)] {
        org.commit(Transaction::new().update(&id, json!({"Phone": phone})).announce(announce));
    }
    let wanted = BTreeSet::from(["gap", "synced", "undecodable", "completed"]);
    let events = until("all are printed", || {
        Some(relay.printed()).filter(|all| types(all, "type").is_superset(&wanted))
    });
    let mut contract = Contract::new(relay.ask(&["asyncapi"]));
    assert_eq!(events.iter().find_map(|event| contract.breach(event)), None);
}

#[test]
fn kafka_records_match_one_message_of_the_document() {
    let (org, kafka) = (Simulator::start(), MockCluster::new(1).unwrap());
    let brokers = kafka.bootstrap_servers();
    // The mock cannot say whether a topic is compacted, which plain changes need to know.
    let forms = [
        ("a", "binary", "Order__e"),
        ("b", "binary", "AccountChangeEvent"),
        ("c", "structured", "AccountChangeEvent"),
    ];
    let mut destinations = json!({});
    for (name, mode, event) in forms {
        for kind in ["notices", event] {
            kafka.create_topic(&format!("{name}.{kind}"), 1, 1).unwrap();
        }
        let (taken, records) = if name == "a" { (ORDERS, "changes") } else { (ACCOUNTS, "whole") };
        let topic = format!("{name}.{{name}}");
        let settings = json!({"brokers": [brokers], "topic": topic, "mode": mode, "records": records, "create_topics": false});
        destinations[name] = json!({"kafka": settings, "topics": [taken]});
    }
    let relay = Relay::streaming(config(&org, json!([ORDERS, kept_accounts()]), destinations));
    org.generate("Order__e", 3);
    let id = org.create("Account", json!({"Name": "Birch"}));
    org.update(&id, json!({"Phone": "1"}));
    org.delete(&id);

    for (name, _, event) in forms {
        relay.wait_for_delivered(name, 3);
        let document = relay.ask(&["asyncapi", "--destination", name]);
        let schema =
            |part: &Value| validator(&document, if part.is_null() { &Value::Bool(true) } else { part });
        let schemas: Vec<_> =
            messages(&document).map(|one| (schema(&one["headers"]), schema(&one["payload"]))).collect();
        let address =
            |kind| document["channels"][format!("to.{name}.{name}.{kind}")]["address"].as_str().unwrap();
        let records = ["notices", event].map(|kind| read_topic(&brokers, address(kind))).concat();
        assert_eq!(records.last().unwrap().value.is_none(), name != "a");
        for record in records {
            let value =
                record.value.as_ref().map_or(Value::Null, |value| serde_json::from_slice(value).unwrap());
            let fits = schemas.iter().filter(|(headers, payload)| {
                headers.is_valid(&json!(record.headers)) && payload.is_valid(&value)
            });
            assert_eq!(fits.count(), 1, "{name}: {}", record.event());
        }
    }
}

#[test]
fn a_destinations_document_shows_only_its_share_and_no_real_data() {
    let org = Simulator::start();
    let narrow = json!({"stdout": {}, "owner": "Redrock IT", "topics": [ACCOUNTS], "types": ["*.created"],
        "fields": {"include": ["Name", "BillingAddress.City"]}, "filter": "subject != 'a-private-rule'"});
    let destinations = json!({"narrow": narrow, "neighbour": {"stdout": {}, "owner": "Billing"}});
    let relay = Relay::streaming(config(&org, json!([ORDERS, ACCOUNTS]), destinations));
    org.create("Account", json!({"Name": "A real customer"}));
    relay.wait_for_events(2);

    let (own, whole) = (relay.ask(&["asyncapi", "--destination", "narrow"]), relay.ask(&["asyncapi"]));
    for hidden in ["Margin__c", "PostalCode", "Order__e", "Account.updated", "neighbour"] {
        assert!(whole.to_string().contains(hidden) && !own.to_string().contains(hidden), "{hidden}");
    }
    assert!(!whole.to_string().contains("A real customer") && !whole.to_string().contains("a-private-rule"));
    assert!(own.to_string().contains("City"));
    assert_eq!(own["operations"]["to.narrow"]["x-owner"], "Redrock IT");
    assert_eq!(whole["operations"]["to.neighbour"]["x-owner"], "Billing");
    for message in messages(&whole) {
        let example = &message["examples"][0]["payload"];
        assert!(validator(&whole, &message["payload"]).is_valid(example), "{example}");
    }

    let output = relay.cli(&["asyncapi", "--destination", "narow"]);
    assert!(output.code == 1 && output.stderr.contains("Did you mean `narrow`"), "{output:?}");
}

#[test]
fn each_schema_change_is_classed_for_the_destinations_that_see_it() {
    let org = Simulator::start();
    let destinations = json!({
        "all": {"stdout": {}, "owner": "Billing"},
        "blind": {"stdout": {}, "fields": {"include": ["Step__c"]}},
        "elsewhere": {"stdout": {}, "topics": [ACCOUNTS]},
        "spared": {"stdout": {}, "fields": {"exclude": ["Amount__c"]}},
    });
    let relay = Relay::streaming(config(&org, json!([ORDERS, ACCOUNTS]), destinations));
    let changes = [json!({"Depot__c": "text"}), json!({"Amount__c": "text", "Bay__c": "text"})];
    for (index, fields) in changes.into_iter().enumerate() {
        org.alter("Order__e", fields);
        org.generate("Order__e", 1);
        relay.wait_for_delivered("all", index + 1);
    }

    let list = relay.ask(&["schemas"]);
    let versions = &list["schemas"].as_array().unwrap().iter().find(|one| one["name"] == "Order__e").unwrap()
        ["versions"];
    assert_eq!([0, 1, 2].map(|index| &versions[index]["class"]), ["breaking", "safe", "first"]);
    assert_eq!([&versions[0]["added"], &versions[0]["retyped"]], [&json!(["Bay__c"]), &json!(["Amount__c"])]);
    let affected = json!([
        {"destination": "all", "owner": "Billing", "class": "breaking"},
        {"destination": "spared", "owner": null, "class": "safe"},
    ]);
    assert_eq!(versions[0]["affects"], affected);
    assert!(relay.cli(&["schemas"]).stdout.contains("+Bay__c, ~Amount__c  all (breaking), spared (safe)"));

    let document = relay.ask(&["asyncapi", "--destination", "all"]);
    let orders = messages(&document).filter(|message| message["name"] == "com.salesforce.event.Order__e");
    assert_eq!(orders.map(|message| &message["x-current"]).collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn init_writes_the_commented_configuration_and_never_overwrites() {
    let relay = Relay::new(json!({}));
    let output = relay.cli(&["init"]);
    assert!(output.code == 1 && output.stderr.contains("exists already"), "{output:?}");
    assert_eq!(fs::read_to_string(relay.path("sfrelay.yaml")).unwrap(), "{}");

    assert_eq!(relay.cli(&["init", "-c", "new.yaml"]).code, 0);
    assert_eq!(
        fs::read_to_string(relay.path("new.yaml")).unwrap(),
        include_str!("../../config/sfrelay.yaml")
    );
}
