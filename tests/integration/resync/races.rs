//! Reading beside the live stream, and through kills.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::*;

fn small_org(records: usize) -> Simulator {
    let org = Simulator::start();
    org.define_object("Pin__c", json!({"Name": "text", "Note__c": "text"}));
    org.preload("Pin__c", records);
    org.advance(HOUR);
    org
}

/// How many rows the journal has taken in the end. A kill can repeat a delivery, but under the same `sequence`.
fn journaled(relay: &Relay) -> usize {
    notice(relay, "resync.completed");
    let synced = changes(relay, "synced");
    synced.iter().map(|event| &event["sequence"]).collect::<std::collections::HashSet<_>>().len()
}

const PINS: &str = "/data/Pin__ChangeEvent";

#[test]
fn a_late_commit_behind_the_rows_already_read_is_not_missed() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    let ids: Vec<_> = (0..6).map(|_| account(&org, "Birch")).collect();
    relay.wait_for_events(6);
    org.configure(|settings| settings.page_size = 2);
    let stalled = stall(&org, Call::Query, 2);
    outage(&mut relay, &org, || ids.iter().for_each(|id| org.update(id, json!({"Phone": "missed"}))));
    stalled();
    let late = Transaction::new().stamped_ago(FOUR_DAYS + Duration::from_mins(5));
    let late = late.update(&ids[0], json!({"Fax": "late"})).update(&ids[5], json!({"Fax": "late"}));
    org.commit(late.create("Account", json!({"Name": "Late"})));
    drop(stalled);
    converge(&relay, &org, "Account");
}

#[test]
fn a_row_never_lands_on_a_change_made_after_its_read() {
    for (records, call, skipped) in [(2, Call::Query, 1), (10_001, Call::BulkResults, 0)] {
        let org = small_org(records);
        let ids: Vec<_> = org.records("Pin__c").into_keys().take(2).collect();
        let stalled = stall(&org, call, skipped);
        let relay = snapshot(&org, PINS);
        stalled();
        relay.wait_for_streams();
        org.commit(Transaction::new().update(&ids[0], json!({"Note__c": "newer"})).delete(&ids[1]));
        relay.wait_for_events(2);
        drop(stalled);
        converge(&relay, &org, "Pin__c");
        let synced = changes(&relay, "synced");
        let notes = synced.iter().filter(|event| event["subject"] == ids[0]);
        let mut notes: Vec<_> = notes.map(|event| &event["data"]["fields"]["Note__c"]).collect();
        // After a stream that was slow to answer, a last pass reads it once more.
        notes.dedup();
        assert_eq!(notes, ["newer"]);
        assert!(!subjects(&synced).contains(&ids[1].as_str()));
    }
}

#[test]
fn five_thousand_records_with_one_stamp_survive_a_kill_after_the_first_page() {
    let org = small_org(5000);
    let stalled = stall(&org, Call::Query, 2);
    let mut relay = snapshot(&org, PINS);
    stalled();
    relay.wait_for_streams();
    relay.restart();
    drop(stalled);
    assert_eq!(notice(&relay, "resync.completed")["records"], 5000);
    converge(&relay, &org, "Pin__c");
    assert_eq!(journaled(&relay), 5000);
}

#[test]
fn a_bulk_job_goes_on_from_its_page_after_a_kill() {
    let org = small_org(10_001);
    org.configure(|settings| (settings.bulk_page_size, settings.bulk_polls) = (4000, 2));
    let stalled = stall(&org, Call::BulkResults, 1);
    let mut relay = snapshot(&org, PINS);
    stalled();
    relay.wait_for_streams();
    relay.restart();
    drop(stalled);
    assert_eq!(notice(&relay, "resync.completed")["records"], 10_001);
    converge(&relay, &org, "Pin__c");
    assert_eq!([Call::BulkCreate, Call::BulkResults, Call::BulkEnd].map(|call| org.calls(call)), [1, 4, 1]);
    // The count, and a last pass if the stream was slow to answer. The rows would take six more.
    assert!(org.calls(Call::Query) <= 3, "{:?}", org.requests());
}

#[test]
fn a_kill_in_the_middle_of_a_bulk_page_neither_loses_nor_repeats_a_row() {
    let org = Simulator::start();
    org.preload("Truck__c", 10_001);
    org.advance(HOUR);
    let mut relay = snapshot(&org, TRUCKS);
    until("a row is journaled", || {
        (relay.status()["resyncs"][0]["read"].as_u64() > Some(0) || !changes(&relay, "synced").is_empty())
            .then_some(())
    });
    relay.wait_for_streams();
    relay.restart();
    assert_eq!(journaled(&relay), 10_001);
    assert_eq!(subjects(&changes(&relay, "synced")).len(), 10_001);
}

#[test]
fn a_record_that_never_rests_is_read_while_intake_is_held() {
    let org = Simulator::start();
    let id = account(&org, "Restless");
    let relay = streaming(&org, json!([ACCOUNTS]));
    let (is_restless, mut count) = (Arc::new(AtomicBool::new(true)), 0);
    let (hook_is_restless, hook_id, status_url) =
        (is_restless.clone(), id.clone(), format!("{}/api/status", relay.admin_url));
    // Two replies wait until the relay has a newer change. By the third it must take none.
    org.before_reply(Call::Query, ALWAYS, move |org| {
        let received = || {
            serde_json::from_str::<Value>(&crate::support::http::get(&status_url, &[]).1).unwrap()["topics"]
                [0]["received"]
                .as_u64()
                .unwrap()
        };
        if hook_is_restless.load(Relaxed) {
            count += 1;
            let patience = if count <= 2 { crate::support::PATIENCE } else { Duration::from_secs(3) };
            let began = std::time::Instant::now();
            org.update(&hook_id, json!({"Phone": count.to_string()}));
            // The gap was the first event.
            while received() < 1 + count && began.elapsed() < patience {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    });
    org.commit(Transaction::new().update(&id, json!({"Fax": "1"})).announce(Announce::Gap));
    until("it is read", || changes(&relay, "synced").pop());
    is_restless.store(false, Relaxed);
    converge(&relay, &org, "Account");
    assert_eq!(org.calls(Call::Query), 3);
}

#[test]
fn a_topic_says_so_while_a_slow_read_holds_its_intake() {
    let org = Simulator::start();
    let id = account(&org, "Restless");
    let relay = streaming(&org, json!([ACCOUNTS]));
    let [first, second, held] = [(); 3].map(|()| stall(&org, Call::Query, 0));
    org.commit(Transaction::new().update(&id, json!({"Fax": "1"})).announce(Announce::Gap));
    for (overtaken, events) in [(first, 2), (second, 3)] {
        overtaken();
        org.update(&id, json!({"Phone": events.to_string()}));
        relay.wait_for_events(events);
    }
    held();
    let line = relay.wait_for_topic(ACCOUNTS, |line| line["state"] != "streaming");
    assert_eq!((&line["state"], &line["problem"]["code"]), (&json!("retrying"), &json!("intake.held")));
    drop(held);
    relay.wait_for_topic(ACCOUNTS, |line| line["state"] == "streaming" && line["problem"].is_null());
    converge(&relay, &org, "Account");
}

#[test]
fn a_change_that_a_new_stream_misses_is_caught_by_the_last_pass() {
    let org = small_org(3);
    org.configure(|settings| settings.silent = true);
    let relay = snapshot(&org, PINS);
    relay.wait_for_events(3);
    assert_eq!(problem(&relay, "resync.stream_unanswered")["state"], "waiting");
    let ids: Vec<_> = org.records("Pin__c").into_keys().collect();
    let missed = Transaction::new().update(&ids[0], json!({"Note__c": "missed"})).delete(&ids[1]);
    org.commit(missed.announce(Announce::Nothing));
    org.configure(|settings| settings.silent = false);
    converge(&relay, &org, "Pin__c");
    assert_eq!(
        (notice(&relay, "resync.completed")["records"].clone(), relay.notices("resync.started").len()),
        (json!(5), 1)
    );
}

#[test]
fn plain_queries_take_over_when_bulk_fails() {
    let org = small_org(10_001);
    org.configure(|settings| settings.bulk_jobs_fail = true);
    let relay = snapshot(&org, PINS);
    assert_eq!(notice(&relay, "resync.completed")["records"], 10_001);
    assert_eq!((org.calls(Call::BulkCreate), org.calls(Call::BulkResults)), (1, 0));
}
