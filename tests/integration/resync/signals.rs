//! Gaps, diffs, overflows and changes that cannot be decoded.

use super::*;

#[test]
fn a_text_sent_as_a_diff_arrives_whole_and_the_diff_never_poses_as_it() {
    let org = Simulator::start();
    let relay = streaming(&org, json!([ACCOUNTS]));
    let before = (0..100).map(|line| format!("{line:049}")).collect::<Vec<_>>().join("\n");
    let after = before.replacen(&format!("{:049}", 50), "edited", 1);
    let id = org.create("Account", json!({"Name": "Birch", "Description": before}));
    org.update(&id, json!({"Description": after}));
    converge(&relay, &org, "Account");
    let update = &changes(&relay, "updated")[0]["data"];
    assert!(update["fields"].get("Description").is_none());
    assert!(update["diffs"]["Description"].as_str().unwrap().contains("+edited"));
    assert_eq!(changes(&relay, "synced")[0]["data"]["fields"]["Description"], after);
    assert!(relay.notices("resync.started").is_empty());
}

#[test]
fn the_records_of_gap_events_are_read_in_batches() {
    let org = Simulator::start();
    let relay = streaming(&org, json!([TRUCKS]));
    let creates =
        (0..450).fold(Transaction::new(), |all, n| all.create("Truck__c", json!({"Name": n.to_string()})));
    let stalled = stall(&org, Call::Describe, 0);
    org.commit(creates.announce(Announce::Gap));
    relay.wait_for_events(450);
    drop(stalled);
    converge(&relay, &org, "Truck__c");
    assert!(org.calls(Call::Query) <= 4, "{:?}", org.calls(Call::Query));
}

#[test]
fn a_gap_is_followed_by_deleted_even_if_the_record_is_purged() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    let [purged, deleted] = ["Purged", "Deleted"].map(|name| account(&org, name));
    relay.wait_for_events(2);
    relay.stop();
    org.commit(Transaction::new().delete(&purged).announce(Announce::Gap));
    org.empty_recycle_bin();
    org.advance(HOUR);
    org.purge_delete_log();
    org.commit(Transaction::new().delete(&deleted).announce(Announce::Gap));
    relay.restart();
    converge(&relay, &org, "Account");
    assert_eq!(subjects(&changes(&relay, "deleted")), [purged, deleted]);
}

#[test]
fn events_that_name_no_record_are_covered_by_a_resync() {
    for (announce, cause, synced) in [
        (Announce::Overflow, "overflow", 2),
        (Announce::Wildcard, "wildcard", 2),
        (Announce::Corrupt, "undecodable", 1),
    ] {
        let org = Simulator::start();
        let [_, updated, deleted] = ["Untouched", "Updated", "Deleted"].map(|name| account(&org, name));
        org.advance(HOUR);
        let relay = snapshot(&org, ACCOUNTS);
        notice(&relay, "resync.completed");
        relay.wait_for_streams();
        let before = changes(&relay, "synced").len();
        org.commit(
            Transaction::new().update(&updated, json!({"Phone": "1"})).delete(&deleted).announce(announce),
        );
        assert_eq!(
            until(cause, || relay.notices("resync.completed").get(1).cloned())["data"]["cause"],
            cause
        );
        converge(&relay, &org, "Account");
        assert_eq!(subjects(&changes(&relay, "synced")[before..]).len(), synced, "{cause}");
    }
}

#[test]
fn the_last_event_before_a_reconnect_causes_one_resync_and_the_next_another() {
    for (announce, cause) in [(Announce::Overflow, "overflow"), (Announce::Corrupt, "undecodable")] {
        let org = Simulator::start();
        let id = account(&org, "Birch");
        let mut relay = streaming(&org, json!([ACCOUNTS]));
        // No keepalive may move the position past the event.
        org.configure(|settings| settings.keepalive = HOUR);
        let change = |phone| Transaction::new().update(&id, json!({"Phone": phone})).announce(announce);
        let causes = |relay: &Relay, count| {
            let notices = || Some(relay.notices("resync.completed")).filter(|all| all.len() >= count);
            Vec::from_iter(until(cause, notices).iter().map(|notice| notice["data"]["cause"].clone()))
        };
        org.commit(change("1"));
        causes(&relay, 1);
        relay.stop();
        relay.restart();
        relay.wait_for_topic(ACCOUNTS, |line| line["received"] == 1);

        // It has its turn after any resync that the repeat has caused.
        relay.ask(&["resync", "prod", ACCOUNTS, "--all"]);
        org.commit(change("2"));
        assert_eq!(causes(&relay, 3), [cause, "request", cause]);
    }
}

#[test]
fn a_run_of_undecodable_changes_is_not_a_run_of_queries() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    relay.stop();
    for _ in 0..50 {
        org.commit(
            Transaction::new().create("Account", json!({"Name": "Birch"})).announce(Announce::Corrupt),
        );
    }
    relay.restart();
    converge(&relay, &org, "Account");
    assert!(relay.notices("resync.started").len() <= 3);
}
