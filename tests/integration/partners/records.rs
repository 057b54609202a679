//! Partners that follow whole records.

use std::time::Duration;

use sfrelay::simulator::{Call, Member, Transaction};

use super::*;
use crate::support::partner::Reply;

fn region(partner: &Partner, region: &str) -> Value {
    hook(
        partner,
        DEALS,
        json!({"filter": format!("data.record.Region__c == '{region}'"), "fields": {"exclude": ["Margin__c"]}}),
    )
}

fn deal(org: &Simulator, name: &str, region: &str) -> String {
    org.create("Opportunity", json!({"Name": name, "Region__c": region, "Margin__c": 12.5}))
}

fn actions(events: &[Value]) -> Vec<String> {
    texts(events, "/type").iter().map(|name| name.rsplit('.').next().unwrap().to_owned()).collect()
}

/// The data of the notices of one kind that the partner has accepted.
fn notices(partner: &Partner, kind: &str) -> Vec<Value> {
    let notices =
        partner.accepted().into_iter().filter(|event| event["type"] == format!("sfrelay.notice.{kind}"));
    notices.map(|notice| notice["data"].clone()).collect()
}

#[test]
fn a_record_that_moves_leaves_one_partner_and_reaches_the_other_whole() {
    let (org, east, west) = (Simulator::start(), Partner::start(), Partner::start());
    let destinations = json!({"east": region(&east, "East"), "west": region(&west, "West")});
    let _relay = Relay::streaming(config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations));
    let id = deal(&org, "old name", "East");
    org.update(&id, json!({"Amount": 5, "Margin__c": 13}));
    org.update(&id, json!({"Region__c": "West", "Name": "new name"}));
    org.delete(&id);

    let (left, arrived) = (wait_for_events(&east, 3), wait_for_events(&west, 2));
    assert_eq!(actions(&left), ["created", "updated", "removed"]);
    assert_eq!(actions(&arrived), ["synced", "deleted"]);
    assert_eq!(
        (&left[1]["data"]["record"]["Name"], left[1]["data"]["previous"].get("Amount")),
        (&json!("old name"), Some(&Value::Null))
    );
    assert_eq!(arrived[0]["data"]["fields"]["Amount"], 5.0);
    let (left, arrived) = (json!(left).to_string(), json!(arrived).to_string());
    assert!(["new name", "West", "Margin"].iter().all(|text| !left.contains(text)), "{left}");
    assert!(["old name", "East", "Margin"].iter().all(|text| !arrived.contains(text)), "{arrived}");
}

#[test]
fn a_changed_filter_and_a_new_partner_are_served_from_the_kept_records() {
    let (org, partner, newcomer) = (Simulator::start(), Partner::start(), Partner::start());
    let [east, west, _] = ["East", "West", "North"].map(|region| deal(&org, "", region));
    // Out of reach of the last pass that follows a stream which is slow to answer.
    org.advance(std::time::Duration::from_hours(1));
    let topics = json!([{"name": DEALS, "keep_records": true, "start": "snapshot"}]);
    let mut relay = Relay::streaming(config(
        &org,
        topics,
        json!({"partner": region(&partner, "East"), "screen": {"stdout": {}}}),
    ));
    until("the snapshot is complete", || relay.notices("resync.completed").pop());
    relay.wait_for_status("no resync is left", |status| status["resyncs"] == json!([]));
    assert_eq!(texts(&wait_for_events(&partner, 1), "/subject"), std::slice::from_ref(&east));
    let reads = org.calls(Call::Rows);

    relay.config["destinations"]["partner"] = region(&partner, "West");
    relay.config["destinations"]["newcomer"] = region(&newcomer, "West");
    relay.config["destinations"]["newcomer"]["start"] = "snapshot".into();
    relay.reload();
    let mut changes: Vec<_> = wait_for_events(&partner, 3)[1..].to_vec();
    changes.sort_by_key(|event| event["sequence"].to_string());
    assert_eq!(
        (texts(&changes, "/subject"), actions(&changes)),
        (vec![east, west.clone()], vec!["removed".to_owned(), "synced".to_owned()])
    );
    assert_eq!(texts(&wait_for_events(&newcomer, 1), "/subject"), std::slice::from_ref(&west));
    assert_eq!((org.calls(Call::Rows), relay.wait_for_events(3).len()), (reads, 3));

    relay.wait_for_destination("partner", |line| line["jobs"] == json!([]));
    org.advance(Duration::from_secs(2));
    org.update(&west, json!({"Amount": 1}));
    assert_eq!(actions(&wait_for_events(&partner, 4)[3..]), ["updated"]);
}

#[test]
fn keeping_can_be_turned_on_later() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = Relay::streaming(config(&org, json!([DEALS]), json!({"screen": {"stdout": {}}})));
    let ids: Vec<_> = (0..50).map(|_| deal(&org, "first", "East")).collect();
    relay.wait_for_events(50);

    relay.config["orgs"]["prod"]["topics"] = json!([{"name": DEALS, "keep_records": true}]);
    relay.config["destinations"]["partner"] = region(&partner, "East");
    relay.reload();
    relay.wait_for_streams();
    org.commit(ids.iter().fold(Transaction::new(), |all, id| all.update(id, json!({"Name": "second"}))));
    let synced = wait_for_events(&partner, 50);
    assert_eq!(actions(&synced), ["synced"; 50]);
    assert_eq!(texts(&synced, "/data/fields/Name"), ["second"; 50]);
    assert!(org.calls(Call::Rows) <= 4, "records are read in batches");
    assert!(notices(&partner, "loss").is_empty());
}

#[test]
fn a_partner_gets_a_loss_notice_and_its_records_when_keeping_is_turned_on_again() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let destinations = json!({"partner": region(&partner, "East"), "screen": {"stdout": {}}});
    let keeping = config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations);
    let mut relay = Relay::streaming(keeping.clone());
    let [stays, leaves, _] = ["East", "East", "West"].map(|region| deal(&org, "before", region));
    relay.wait_for_delivered("partner", 2);

    relay.config = config(&org, json!([DEALS]), json!({"screen": {"stdout": {}}}));
    relay.reload();
    org.advance(Duration::from_secs(5));
    let changed_at = org.now();
    org.update(&stays, json!({"Name": "meanwhile"}));
    org.update(&leaves, json!({"Region__c": "West"}));
    relay.wait_for_events(5);
    org.advance(Duration::from_mins(1));
    relay.config = keeping;
    relay.restart();

    let synced = &wait_for_events(&partner, 3)[2..];
    assert_eq!(texts(synced, "/subject"), [stays]);
    assert_eq!(texts(synced, "/data/fields/Name"), ["meanwhile"]);
    until("the snapshot is complete", || notices(&partner, "resync.completed").pop());
    let loss = notices(&partner, "loss").remove(0);
    let time = |name: &str| loss[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!((time("from")..time("to")).contains(&changed_at), "{loss}");
    until("the snapshot is printed", || relay.notices("resync.completed").pop());
    assert!(relay.notices("loss").is_empty(), "the others have missed nothing");
}

#[test]
fn a_record_that_changed_while_keeping_was_off_is_not_patched() {
    let org = Simulator::start();
    let topics = |keep: bool| json!([{"name": DEALS, "keep_records": keep}]);
    let mut relay = Relay::streaming(config(&org, topics(true), json!({"screen": {"stdout": {}}})));
    let id = deal(&org, "deal", "East");
    relay.wait_for_delivered("screen", 1);

    for (keep, change, count) in [(false, json!({"Region__c": "West"}), 2), (true, json!({"Amount": 7}), 3)] {
        relay.config["orgs"]["prod"]["topics"] = topics(keep);
        relay.reload();
        org.update(&id, change);
        relay.wait_for_events(count);
    }
    let record = until("the whole record follows", || {
        let mut records = relay.printed().into_iter().map(|event| event["data"]["record"].clone());
        records.find(|record| record["Amount"] == 7.0)
    });
    assert_eq!(record["Region__c"], "West");
}

#[test]
fn a_pending_deletion_shows_nothing_of_a_record_that_a_changed_filter_leaves_out() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let destinations = json!({"partner": region(&partner, "East"), "screen": {"stdout": {}}});
    let mut relay =
        Relay::streaming(config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations));
    relay.ask(&["pause", "partner"]);
    org.delete(&deal(&org, "private", "East"));
    relay.wait_for_events(2);

    relay.config["destinations"]["partner"] = region(&partner, "West");
    relay.reload();
    relay.ask(&["resume", "partner"]);
    let events = wait_for_events(&partner, 1);
    assert_eq!(actions(&events), ["removed"]);
    assert!(!json!(events).to_string().contains("private"));
}

#[test]
fn a_removal_that_a_changed_filter_caused_can_be_retried() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let destinations = json!({"partner": region(&partner, "East")});
    let mut relay =
        Relay::streaming(config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations));
    deal(&org, "deal", "East");
    relay.wait_for_delivered("partner", 1);

    partner.answer(|_| Reply::status(413));
    relay.config["destinations"]["partner"] = region(&partner, "West");
    relay.reload();
    relay.wait_for_destination("partner", |line| line["dead_letters"] == 1 && line["jobs"] == json!([]));
    partner.answer(|_| Reply::ok());
    relay.ask(&["dead-letters", "retry", "partner"]);
    assert_eq!(actions(&wait_for_events(&partner, 2)), ["created", "removed"]);
}

#[test]
fn correcting_a_misspelt_filter_reveals_no_other_record() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let misspelt = hook(&partner, DEALS, json!({"filter": "data.record.Regoin__c != 'West'"}));
    let mut relay = Relay::streaming(config(
        &org,
        json!([{"name": DEALS, "keep_records": true}]),
        json!({"partner": misspelt}),
    ));
    let [_, east] = ["West", "East"].map(|region| deal(&org, "", region));
    relay.wait_for_topic(DEALS, |line| line["received"] == 2);
    relay.wait_for_destination("partner", |line| line["state"] == "blocked");

    relay.config["destinations"]["partner"] = region(&partner, "East");
    relay.reload();
    relay.wait_for_destination("partner", |line| {
        line["delivered"] != 0 && line["pending"] == 0 && line["jobs"] == json!([])
    });
    assert_eq!(texts(&events_of(&partner), "/subject"), [east]);
}

#[test]
fn notices_tell_a_partner_nothing_of_what_is_beyond_its_share() {
    const CHANNEL: &str = "/data/Sales__chn";
    let org = Simulator::start();
    org.define_channel(CHANNEL, ["Opportunity", "Account"].map(Member::new));
    let limits = [
        json!({"filter": "data.record.Name == 'mine'"}),
        json!({"fields": {"include": ["Name"]}}),
        json!({"types": ["com.salesforce.change.Opportunity.*"]}),
        json!({}),
    ];
    let partners = limits.each_ref().map(|_| Partner::start());
    let destinations = partners.iter().zip(limits).enumerate();
    let destinations =
        destinations.map(|(index, (partner, limit))| (format!("p{index}"), hook(partner, CHANNEL, limit)));
    for name in ["mine", "theirs", "theirs"] {
        deal(&org, name, "East");
    }
    org.create("Account", json!({"Name": "theirs"}));
    let topics = json!([{"name": CHANNEL, "keep_records": true, "start": "snapshot"}]);
    let _relay = Relay::streaming(config(&org, topics, destinations.collect()));
    let completed = |partner| {
        until("the snapshot is complete", || {
            let all = Some(notices(partner, "resync.completed")).filter(|all| all.len() >= 2)?;
            all.into_iter().find(|data| data["entity"] == "Opportunity")
        })
    };
    let counts = partners.each_ref().map(|partner| completed(partner).get("records").cloned());
    assert!(matches!(&counts, [None, None, None, Some(count)] if count.as_u64() >= Some(3)), "{counts:?}");

    org.alter("Account", json!({"Rival__c": "text"}));
    org.create("Account", json!({"Name": "theirs"}));
    org.alter("Opportunity", json!({"Lane__c": "text"}));
    deal(&org, "theirs", "East");
    org.publish_raw(CHANNEL, &org.schema_id("Account"), b"\xff");
    let reasons = partners
        .each_ref()
        .map(|partner| until("it is told", || notices(partner, "undecodable").pop())["reason"].clone());
    assert_eq!(reasons.map(|reason| reason == "the event could not be decoded"), [true, true, true, false]);
    let added = |partner| texts(&notices(partner, "schema"), "/added/0");
    assert_eq!(added(&partners[2]), ["Lane__c"]);
    assert_eq!(added(&partners[3]), ["Rival__c", "Lane__c"]);
}

#[test]
fn an_erased_record_is_removed_from_a_partner_that_takes_no_synced() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut east = region(&partner, "East");
    east["types"] = json!(["*.created", "*.removed"]);
    let topics = json!([{"name": DEALS, "keep_records": true}]);
    let relay = Relay::streaming(config(&org, topics, json!({"east": east})));
    let id = deal(&org, "private", "East");
    relay.wait_for_delivered("east", 1);
    relay.ask(&["erase", &id]);
    assert_eq!(actions(&wait_for_events(&partner, 2)), ["created", "removed"]);
}

#[test]
fn an_erased_record_is_removed_from_the_partners_that_had_it_and_named_to_no_other() {
    let (org, east, west) = (Simulator::start(), Partner::start(), Partner::start());
    let destinations = json!({"east": region(&east, "East"), "west": region(&west, "West")});
    let relay = Relay::streaming(config(&org, json!([{"name": DEALS, "keep_records": true}]), destinations));
    let [done, refused, pending, moved, alive, stays] = [(); 6].map(|()| deal(&org, "private", "East"));
    org.delete(&done);
    relay.wait_for_delivered("east", 7);
    east.answer(|_| Reply::status(413));
    org.delete(&refused);
    relay.wait_for_destination("east", |line| line["dead_letters"] == 1);
    east.answer(|_| Reply::ok());
    relay.ask(&["pause", "east"]);
    org.delete(&pending);
    org.update(&moved, json!({"Region__c": "North"}));
    org.update(&stays, json!({"Amount": 1}));
    relay.wait_for_topic(DEALS, |line| line["received"] == 11);

    let event_id = |record: &str, index: usize| {
        relay.ask(&["trace", record])["events"][index]["id"].as_str().unwrap().to_owned()
    };
    for name in [&done, &refused, &pending, &event_id(&moved, 1), &event_id(&stays, 1)] {
        relay.ask(&["erase", name]);
    }
    assert_eq!(relay.ask(&["erase", &alive])["events"], 1);
    org.delete(&alive);
    relay.ask(&["resume", "east"]);
    let last = deal(&org, "last", "West");
    assert_eq!(texts(&wait_for_events(&west, 1), "/subject"), [last]);
    relay.wait_for_delivered("east", 11);
    let removals = &events_of(&east)[7..];
    let mut subjects = texts(removals, "/subject");
    subjects.sort();
    assert_eq!(subjects, [refused, pending, moved, alive]);
    assert_eq!(actions(removals), ["removed"; 4]);
    assert!(!json!(removals).to_string().contains("private"));
}
