//! Channels: their members, filters and hidden objects.

use super::*;

const ENERGY: &str = "/data/Energy__chn";

fn in_industry(org: &Org, industry: &str) -> String {
    org.create("Account", json!({"Name": industry, "Industry": industry}))
}

#[test]
fn every_object_of_a_channel_is_read_and_no_other() {
    let org = Simulator::start();
    org.define_channel("/data/Fleet__chn", ["Truck__c", "Contact"].map(Member::new));
    for (topic, members) in
        [("/data/ChangeEvents", &["Account", "Contact"][..]), ("/data/Fleet__chn", &["Contact", "Truck__c"])]
    {
        ["Account", "Contact", "Truck__c"].iter().for_each(|object| org.preload(object, 3));
        let relay = snapshot(&org, topic);
        members.iter().for_each(|object| converge(&relay, &org, object));
        let synced = changes(&relay, "synced");
        assert!(synced.iter().all(|event| members.contains(&event["data"]["entity"].as_str().unwrap())));
        assert!(synced.iter().all(|event| event["source"].as_str().unwrap().ends_with(topic)));
    }
}

#[test]
fn no_account_outside_the_filter_appears_by_any_path() {
    let org = Simulator::start();
    org.define_channel(ENERGY, [Member::new("Account").filter("Industry = 'Energy'")]);
    let [kept, deleted] = ["Energy"; 2].map(|industry| in_industry(&org, industry));
    let others = ["Retail"; 4].map(|industry| in_industry(&org, industry));
    let mut relay = snapshot(&org, ENERGY);
    notice(&relay, "resync.completed");

    let gaps =
        [&kept, &others[0]].iter().fold(Transaction::new(), |all, id| all.update(id, json!({"Fax": "1"})));
    org.commit(gaps.announce(Announce::Gap));
    relay.ask(&["resync", "prod", ENERGY, "--ids", &others[1]]);
    until("the gap is repaired", || {
        changes(&relay, "synced").pop().filter(|event| event["data"]["fields"]["Fax"] == "1")
    });
    outage(&mut relay, &org, || {
        org.delete(&others[2]);
        org.empty_recycle_bin();
        org.commit(
            Transaction::new().delete(&deleted).delete(&others[3]).update(&others[0], json!({"Phone": "1"})),
        );
    });
    until("it is healed", || (relay.notices("resync.completed").len() == 2).then_some(()));
    assert_eq!(subjects(&changes(&relay, "synced")), [&kept, &deleted]);
    assert_eq!(subjects(&changes(&relay, "deleted")), [&deleted]);
    assert!(notice(&relay, "loss")["reason"].as_str().unwrap().contains("purged"));
}

#[test]
fn a_filter_with_quotes_and_compound_parts_stays_a_filter() {
    let org = Simulator::start();
    let filter = r"BillingAddress.City = 'O\'Fallon) OR (x' AND (NOT AnnualRevenue < 10)";
    org.define_channel(ENERGY, [Member::new("Account").filter(filter)]);
    let create = |city, revenue| {
        org.create("Account", json!({"BillingAddress": {"City": city}, "AnnualRevenue": revenue}))
    };
    let ids = [create("O'Fallon) OR (x", 20.0), create("O'Fallon) OR (x", 5.0), create("Reno", 20.0)];
    let relay = snapshot(&org, ENERGY);
    notice(&relay, "resync.completed");
    assert_eq!(subjects(&changes(&relay, "synced")), [&ids[0]]);
}

#[test]
fn nothing_is_read_while_the_filter_cannot_be_applied() {
    type Hinder = fn(&Org);
    let cases: [(&str, Hinder, &str, &str); 3] = [
        ("ChangeEventHeader.changeType = 'CREATE'", |_| {}, "resync.filter", "ChangeEventHeader.changeType"),
        ("Industry = 'Energy'", |org| org.set_access("Account.Industry", false), "resync.filter", "Industry"),
        (
            "Industry = 'Energy'",
            |org| org.configure(|s| s.view_setup = false),
            "salesforce.rest.forbidden",
            "View Setup",
        ),
    ];
    for (filter, hinder, code, detail) in cases {
        let org = Simulator::start();
        org.define_channel(ENERGY, [Member::new("Account").filter(filter)]);
        in_industry(&org, "Retail");
        hinder(&org);
        let relay = snapshot(&org, ENERGY);
        let line = problem(&relay, code);
        assert!(line["state"] == "blocked" && line["problem"].to_string().contains(detail), "{line}");
        assert_eq!(org.calls(Call::Rows), 0);
    }
}

#[test]
fn an_object_that_a_channel_leaves_out_is_reported_and_read_when_it_is_back() {
    let org = Simulator::start();
    let mut settings = config(&org, json!(["/data/ChangeEvents"]), screen());
    settings["orgs"]["prod"]["resync"] = json!({"check_interval": "200ms"});
    let relay = Relay::streaming(settings);
    org.set_access("Contact", false);
    org.generate("Contact", 3);
    let is_reported =
        |status: &Value| status["components"].to_string().contains("The channel leaves out Contact");
    relay.wait_for_status("Contact is missed", is_reported);
    org.generate("Account", 1);
    assert_eq!(relay.wait_for_events(1)[0]["data"]["entity"], "Account");

    org.set_access("Contact", true);
    assert_eq!(notice(&relay, "resync.completed")["cause"], "permission");
    converge(&relay, &org, "Contact");
    relay.wait_for_status("Contact is no longer missed", |status| !is_reported(status));
}

#[test]
fn a_blocked_object_holds_up_no_other_objects_repairs() {
    let org = Simulator::start();
    let members =
        [Member::new("Contact").filter("ChangeEventHeader.changeType = 'CREATE'"), Member::new("Account")];
    org.define_channel(ENERGY, members);
    let relay = streaming(&org, json!([ENERGY]));
    for object in ["Contact", "Account"] {
        org.commit(Transaction::new().create(object, json!({"Phone": "1"})).announce(Announce::Gap));
    }
    assert_eq!(problem(&relay, "resync.filter")["entity"], "Contact");
    assert_eq!(until("the account is read", || changes(&relay, "synced").pop())["data"]["entity"], "Account");

    org.define_channel(ENERGY, ["Contact", "Account"].map(Member::new));
    converge(&relay, &org, "Contact");
}

#[test]
fn an_event_channel_announces_the_loss_of_its_custom_events() {
    let org = Simulator::start();
    org.define_channel("/event/Ops__chn", ["Order__e", "Delivery_Status__e"].map(Member::new));
    let mut relay = streaming(&org, json!(["/event/Ops__chn"]));
    outage(&mut relay, &org, || org.publish("/event/Order__e", json!({})));
    assert!(notice(&relay, "loss")["reason"].as_str().unwrap().contains("Order__e"));
}

#[test]
fn behind_a_filter_the_gap_of_a_delete_is_believed_only_if_the_record_is_purged() {
    let org = Simulator::start();
    org.define_channel(ENERGY, [Member::new("Account").filter("Industry = 'Energy'")]);
    let mut relay = streaming(&org, json!([ENERGY]));
    let [purged, other] = ["Energy", "Retail"].map(|industry| in_industry(&org, industry));
    relay.wait_for_events(1);
    relay.stop();
    org.commit(Transaction::new().delete(&purged).delete(&other).announce(Announce::Gap));
    org.undelete(&other);
    org.empty_recycle_bin();
    relay.restart();
    until("the delete arrives", || changes(&relay, "deleted").pop());
    assert_eq!(subjects(&changes(&relay, "deleted")), [&purged]);
}

#[test]
fn check_finds_beforehand_what_would_block_a_resync() {
    let org = Simulator::start();
    let members = [Member::new("Account").filter("Industry = 'Energy'"), Member::new("Contact")];
    org.define_channel(ENERGY, members);
    let relay = Relay::new(config(&org, json!([ENERGY]), screen()));
    let fails_with = |reasons: &[&str]| {
        let output = relay.cli(&["check"]);
        assert!(
            output.code == 1 && reasons.iter().all(|reason| output.stdout.contains(reason)),
            "{output:?}"
        );
    };
    org.set_access("Account.Industry", false);
    org.set_access("Contact", false);
    fails_with(&["it reads Industry", "View All"]);
    org.configure(|settings| settings.view_setup = false);
    fails_with(&["View Setup"]);
}

#[test]
fn a_channel_that_lists_no_members_holds_its_resync_until_it_does() {
    let org = Simulator::start();
    org.define_channel(ENERGY, []);
    org.preload("Account", 3);
    let relay = snapshot(&org, ENERGY);
    assert_eq!(problem(&relay, "resync.channel_unreadable")["state"], "blocked");
    org.define_channel(ENERGY, [Member::new("Account")]);
    converge(&relay, &org, "Account");
}
