//! A record that is read looks like one that is streamed.

use super::*;

/// Reads everything again, and compares each `synced` event with the record's `created` one, as text.
fn assert_synced_like_created(relay: &Relay, topic: &str, count: usize) {
    let created = relay.wait_for_events(count);
    relay.ask(&["resync", "prod", topic, "--all"]);
    notice(relay, "resync.completed");
    let synced = changes(relay, "synced");
    for created in created {
        let synced = synced.iter().find(|event| event["subject"] == created["subject"]).unwrap();
        assert_eq!(synced["data"]["fields"].to_string(), created["data"]["fields"].to_string());
        for same in ["source", "dataschema", "partitionkey", "time"] {
            assert_eq!(synced[same], created[same], "{same}");
        }
        assert!(synced["data"]["transaction"].is_null() && synced.get("replayid").is_none());
    }
}

const AWKWARD: &str = "Zürich \"Nord\", O'Neil \\ 東京\r\n\"\",\n=1+1";

#[test]
fn every_type_of_field_is_the_same_by_query() {
    let org = Simulator::start();
    let relay = streaming(&org, json!([ACCOUNTS]));
    org.generate("Account", 20);
    org.create("Account", json!({"Name": {"Salutation": "Dr.", "FirstName": "Ann", "LastName": "Birch"}, "PersonBirthdate": "1961-02-28"}));
    org.create("Account", json!({
        "Name": "Birch Ltd", "Description": AWKWARD, "BillingAddress": {"Latitude": -0.5}, "NumberOfEmployees": 0,
        "Depot__c": {"Latitude": 1.0, "Longitude": 1e-7}, "AnnualRevenue": 1.5e17, "Dock_Opens__c": "00:00:00.000Z",
    }));
    assert_synced_like_created(&relay, ACCOUNTS, 22);
}

#[test]
fn every_type_of_field_is_the_same_by_bulk() {
    let org = Simulator::start();
    org.define_object("Every__c", json!({}));
    org.preload("Every__c", 10_000);
    let types = "text long_text email phone url picklist multi_picklist reference checkbox integer number currency \
                 percent date date_time time address location";
    let mut fields: Value =
        types.split(' ').map(|name| (format!("A{}__c", name.replace('_', "")), name)).collect();
    fields["Name"] = json!("account_name");
    org.alter("Every__c", fields);
    let relay = streaming(&org, json!(["/data/Every__ChangeEvent"]));
    org.generate("Every__c", 20);
    org.create(
        "Every__c",
        json!({"Name": {"LastName": "Birch"}, "Alongtext__c": AWKWARD, "Anumber__c": 1.5e17}),
    );
    assert_synced_like_created(&relay, "/data/Every__ChangeEvent", 21);
    assert_eq!(org.calls(Call::BulkResults), 1);
}

#[test]
fn a_contacts_name_is_in_parts_and_a_hidden_field_is_left_out() {
    let org = Simulator::start();
    org.set_access("Contact.Email", false);
    let relay = streaming(&org, json!(["/data/ContactChangeEvent"]));
    org.generate("Contact", 5);
    assert_synced_like_created(&relay, "/data/ContactChangeEvent", 5);
    let fields = &changes(&relay, "synced")[0]["data"]["fields"];
    assert!(fields["Name"]["LastName"].is_string() && fields.get("Email").is_none());
}

#[test]
fn an_object_too_wide_for_a_url_is_read() {
    let org = Simulator::start();
    org.define_object(
        "Wide__c",
        (0..800).map(|n| (format!("A_Field_With_A_Long_Name_{n}__c"), "number")).collect(),
    );
    let relay = streaming(&org, json!(["/data/Wide__ChangeEvent"]));
    org.generate("Wide__c", 4);
    assert_synced_like_created(&relay, "/data/Wide__ChangeEvent", 4);
    assert_eq!(org.calls(Call::Retrieve), 1);
    // An answer that leaves records out is asked for again.
    org.fail_http(Call::Retrieve, 1, 200, json!([]));
    relay.ask(&["resync", "prod", "/data/Wide__ChangeEvent", "--all"]);
    assert_eq!(org.calls(Call::Retrieve), 3);
    org.commit(
        Transaction::new().delete(org.records("Wide__c").keys().next().unwrap()).announce(Announce::Gap),
    );
    converge(&relay, &org, "Wide__c");
}

#[test]
fn a_new_field_is_in_the_next_record_that_is_read() {
    let org = Simulator::start();
    let relay = streaming(&org, json!([TRUCKS]));
    let gap = |transaction: Transaction| org.commit(transaction.announce(Announce::Gap)).remove(0);
    let id = gap(Transaction::new().create("Truck__c", json!({"Name": "T1"})));
    converge(&relay, &org, "Truck__c");
    org.alter("Truck__c", json!({"Axles__c": "number"}));
    gap(Transaction::new().update(&id, json!({"Axles__c": 5.0})));
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_schema_that_a_row_shows_first_is_announced_once_and_ahead_of_it() {
    let org = Simulator::start();
    org.preload("Account", 1);
    let relay = snapshot(&org, "/data/ChangeEvents");
    converge(&relay, &org, "Account");
    let schema_id = org.alter("Account", json!({"Axles__c": "number"}));
    relay.ask(&["resync", "prod", "/data/ChangeEvents", "--all"]);
    org.generate("Account", 1);
    until("it is streamed", || changes(&relay, "created").pop());

    assert_eq!(relay.notices("schema").len(), 1);
    let first = relay.printed().into_iter().find(|event| event.to_string().contains(&schema_id)).unwrap();
    assert_eq!(first["data"]["added"], json!(["Axles__c"]));
}
