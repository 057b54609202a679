use serde_json::json;
use sfrelay::simulator::{Announce, Member, Transaction};

use super::*;

const ACCOUNTS: &str = "/data/AccountChangeEvent";

async fn decoded(org: &Simulator, topic: &str) -> Vec<Value> {
    let mut values = Vec::new();
    for event in retained(org, topic).await {
        values.push(decode(org, &event).await);
    }
    values
}

fn quiet_accounts(org: &Simulator, industries: &[&str]) -> Vec<String> {
    let create =
        |all: Transaction, industry| all.create("Account", json!({"Name": "Birch", "Industry": industry}));
    org.commit(industries.iter().fold(Transaction::new(), create).announce(Announce::Nothing))
}

fn update_all(ids: &[String], fields: &Value) -> Transaction {
    ids.iter().fold(Transaction::new(), |all, id| all.update(id, fields.clone()))
}

#[tokio::test]
async fn bitmaps_name_changed_and_cleared_fields_at_any_width() {
    let org = Simulator::start();
    let mut fields: serde_json::Map<_, _> = (0..200).map(|n| (format!("F{n}__c"), json!("text"))).collect();
    fields.insert("SiteAddress".to_owned(), json!("address"));
    org.define_object("Wide__c", fields.into());
    let id = org.create("Wide__c", json!({"F0__c": "a", "SiteAddress": {"City": "Reno"}}));
    org.update(&id, json!({"F0__c": null, "F199__c": "z", "SiteAddress": {"City": null}}));

    let update = decoded(&org, "/data/Wide__ChangeEvent").await.remove(1);
    // Bit 3 is LastModifiedDate, bit 5 is F0__c and bit 204 is F199__c.
    let top = format!("0x10{}28", "00".repeat(24));
    assert_eq!(update["ChangeEventHeader"]["changedFields"], json!([top, "205-0x02"]));
    assert_eq!(update["ChangeEventHeader"]["nulledFields"], json!(["0x20", "205-0x02"]));
    assert_eq!((&update["F199__c"], &update["SiteAddress"]), (&json!("z"), &Value::Null));
}

#[tokio::test]
async fn like_updates_merge_and_a_filtered_channel_splits_them_under_one_replay_id() {
    let org = Simulator::start();
    org.define_channel(
        "/data/Energy__chn",
        [Member::new("Account").filter("industry = 'ENERGY'").enrich(["Name"])],
    );
    let ids = quiet_accounts(&org, &["Energy", "Steel", "Energy"]);
    org.commit(update_all(&ids, &json!({"Phone": "555-0100"})));

    assert_eq!(decoded(&org, ACCOUNTS).await[0]["ChangeEventHeader"]["recordIds"], json!(ids));
    let split = retained(&org, "/data/Energy__chn").await;
    assert!(split.len() == 2 && split[0].replay_id == split[1].replay_id);
    let last = decode(&org, &split[1]).await;
    assert_eq!(last["ChangeEventHeader"]["recordIds"], json!([ids[2]]));
    assert_eq!([&last["Name"], &last["Industry"], &last["Phone"]], ["Birch", "Energy", "555-0100"]);
}

#[tokio::test]
async fn gaps_overflows_and_wildcards_carry_no_fields() {
    let org = Simulator::start();
    let ids = quiet_accounts(&org, &["Energy", "Steel"]);
    for announce in [Announce::Gap, Announce::Overflow, Announce::Wildcard] {
        org.commit(update_all(&ids, &json!({"Site": format!("{announce:?}")})).announce(announce));
    }
    let summary = |event: &Value| {
        json!([
            event["ChangeEventHeader"]["changeType"],
            event["ChangeEventHeader"]["recordIds"],
            event["Site"]
        ])
    };
    assert_eq!(
        decoded(&org, ACCOUNTS).await.iter().map(summary).collect::<Value>(),
        json!([
            ["GAP_UPDATE", ids, null],
            ["GAP_OVERFLOW", ["000000000000000AAA"], null],
            ["UPDATE", ["001*"], null]
        ])
    );
}

#[tokio::test]
async fn the_standard_channel_omits_forbidden_objects_and_hidden_fields() {
    let org = Simulator::start();
    org.set_access("Contact", false);
    org.set_access("Account.Phone", false);
    org.create("Contact", json!({"Name": {"LastName": "Alder"}}));
    org.create("Account", json!({"Name": {"FirstName": "Hazel", "LastName": "Rowan"}, "Phone": "555-0100"}));

    let events = decoded(&org, "/data/ChangeEvents").await;
    assert_eq!(events.len(), 1);
    assert_eq!((&events[0]["Name"]["LastName"], &events[0]["Phone"]), (&json!("Rowan"), &Value::Null));
}

#[tokio::test]
async fn each_event_keeps_the_schema_that_it_was_written_with() {
    let org = Simulator::start();
    let old = org.schema_id("Order__e");
    assert_ne!(org.alter("Order__e", json!({"Dock__c": "text", "Step__c": null})), old);
    org.publish("/event/Order__e", json!({"Dock__c": "7"}));
    org.publish_as("/event/Order__e", &old, json!({"Step__c": "packed"}));

    let events = decoded(&org, "/event/Order__e").await;
    assert_eq!([&events[0]["Dock__c"], &events[1]["Step__c"]], ["7", "packed"]);
    assert_eq!([events[0].get("Step__c"), events[1].get("Dock__c")], [None, None]);
}

#[tokio::test]
async fn generated_accounts_vary_and_weigh_about_900_bytes() {
    let org = Simulator::start();
    org.generate("Account", 2);
    let events = retained(&org, ACCOUNTS).await;
    let size = events[0].event.as_ref().unwrap().payload.len();
    assert!((850..1_000).contains(&size), "{size} bytes");
    assert_ne!(decode(&org, &events[0]).await["Website"], decode(&org, &events[1]).await["Website"]);
}
