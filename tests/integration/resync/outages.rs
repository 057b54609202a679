//! Lost positions and first starts.

use super::*;

#[test]
fn four_days_down_end_with_the_orgs_records_and_a_notice_of_the_lost_events() {
    let org = Simulator::start();
    let untouched = account(&org, "Before the relay");
    org.advance(HOUR);
    let mut relay = streaming(&org, json!([ACCOUNTS, "/event/Order__e"]));
    let [updated, deleted, purged] = ["Updated", "Deleted", "Purged"].map(|name| account(&org, name));
    relay.wait_for_events(3);
    let published = outage(&mut relay, &org, || {
        account(&org, "Created");
        org.update(&updated, json!({"Phone": "1"}));
        org.delete(&purged);
        org.empty_recycle_bin();
        org.delete(&deleted);
        org.publish("/event/Order__e", json!({"Step__c": "lost"}));
        org.now()
    });

    assert_eq!(
        notice(&relay, "resync.completed"),
        json!({"topic": ACCOUNTS, "entity": "Account", "cause": "lost_position", "records": 4})
    );
    let mut wanted = org.records("Account");
    wanted.remove(&untouched);
    assert_eq!(Consumer::of(&relay.printed()).records("Account"), wanted);
    let loss = notice(&relay, "loss");
    let time = |name: &str| loss[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(
        loss["topic"] == "/event/Order__e" && time("from") < published && published < time("to"),
        "{loss}"
    );
    assert_eq!(relay.notices("loss").len(), 1);

    let resumed = org.publish("/event/Order__e", json!({"Step__c": "resumed"}));
    org.update(&updated, json!({"Phone": "2"}));
    until("both streams flow", || {
        let is_there = relay.printed().iter().any(|event| event["id"] == resumed);
        (is_there && changes(&relay, "updated").len() == 1).then_some(())
    });
}

#[test]
fn recovery_from_latest_spends_no_deliveries_on_the_backlog() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([{"name": ACCOUNTS, "on_lost_position": "latest"}]));
    relay.stop();
    org.advance(FOUR_DAYS);
    org.generate("Account", 30);
    relay.restart();
    converge(&relay, &org, "Account");
    assert_eq!(org.deliveries(ACCOUNTS), 0);
}

#[test]
fn a_reset_of_the_replay_ids_is_healed() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    let id = account(&org, "Birch");
    relay.wait_for_events(1);
    relay.stop();
    org.update(&id, json!({"Phone": "1"}));
    org.reset_replay_ids();
    relay.restart();
    converge(&relay, &org, "Account");
}

#[test]
fn deletes_are_found_when_they_do_not_move_the_stamp() {
    let org = Simulator::start();
    org.configure(|settings| settings.deletes_move_stamp = false);
    let [deleted, restored] = ["Deleted", "Restored"].map(|name| account(&org, name));
    org.advance(HOUR);
    let mut relay = snapshot(&org, ACCOUNTS);
    converge(&relay, &org, "Account");
    outage(&mut relay, &org, || {
        org.commit(Transaction::new().delete(&deleted).delete(&restored));
        org.undelete(&restored);
    });
    converge(&relay, &org, "Account");
    assert_eq!(subjects(&changes(&relay, "deleted")), [deleted]);
}

#[test]
fn a_purged_delete_log_is_announced_and_what_is_left_of_it_is_used() {
    for refuses in [false, true] {
        let org = Simulator::start();
        org.configure(|settings| settings.purged_log_refuses = refuses);
        let mut relay = streaming(&org, json!([ACCOUNTS]));
        let [forgotten, logged] = ["Forgotten", "Logged"].map(|name| account(&org, name));
        relay.wait_for_events(2);
        let purged = outage(&mut relay, &org, || {
            org.delete(&forgotten);
            org.advance(HOUR);
            org.purge_delete_log();
            let purged = org.now();
            org.advance(HOUR);
            org.delete(&logged);
            org.empty_recycle_bin();
            purged
        });
        notice(&relay, "resync.completed");
        assert_eq!(subjects(&changes(&relay, "deleted")), [logged], "absence is not deletion");
        let to: jiff::Timestamp = notice(&relay, "loss")["to"].as_str().unwrap().parse().unwrap();
        assert!((-1..=60).contains(&to.duration_since(purged).as_secs()), "{to} and {purged}");
    }
}

#[test]
fn monitoring_events_are_backfilled_once_from_their_storage() {
    const LOGINS: &str = "/event/LoginEventStream";
    let org = Simulator::start();
    org.configure(|settings| settings.page_size = 7);
    let mut relay = streaming(&org, json!([{"name": LOGINS, "key": "Username"}]));
    let login = || org.publish(LOGINS, json!({"Username": "ann@haulage.example", "City": "Reno"}));
    login();
    let streamed = relay.wait_for_events(1).remove(0);
    outage(&mut relay, &org, || (0..20).for_each(|_| drop(login())));
    notice(&relay, "resync.completed");

    let events = relay.wait_for_events(21);
    assert_eq!(events.iter().map(|event| &event["id"]).collect::<std::collections::HashSet<_>>().len(), 21);
    assert!(events.len() == 21 && relay.notices("loss").is_empty());
    let stored = &events[20];
    assert!(
        stored["id"] == stored["data"]["EventIdentifier"] && stored["time"] == stored["data"]["EventDate"]
    );
    for same in ["/type", "/source", "/dataschema", "/partitionkey", "/data/City", "/data/Status"] {
        assert_eq!(stored.pointer(same).unwrap(), streamed.pointer(same).unwrap(), "{same}");
    }
}

#[test]
fn a_monitoring_event_that_is_stored_after_the_backfill_still_arrives() {
    const LOGINS: &str = "/event/LoginEventStream";
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([{"name": LOGINS, "on_lost_position": "latest"}]));
    relay.config["orgs"]["prod"]["resync"] = json!({"overlap": "1s"});
    outage(&mut relay, &org, || org.publish(LOGINS, json!({"City": "Reno"})));
    notice(&relay, "resync.completed");
    // An event of the outage, which only the storage object will show.
    org.interrupt(None, Interrupt::Stall);
    org.publish(LOGINS, json!({"City": "Elko", "EventDate": org.now() - HOUR}));
    relay.wait_for_delivered("screen", 2);
    let cities: Vec<_> = relay.wait_for_events(2).iter().map(|event| event["data"]["City"].clone()).collect();
    assert_eq!(cities, ["Reno", "Elko"]);
    assert_eq!((org.deliveries(LOGINS), relay.notices("resync.started").len()), (0, 1));
    assert!(relay.notices("loss").is_empty());
}

#[test]
fn a_start_from_a_time_reads_what_has_changed_since() {
    let org = Simulator::start();
    let [_old, updated, deleted] = ["Old", "Updated", "Deleted"].map(|name| account(&org, name));
    org.advance(HOUR);
    let since = org.now();
    org.commit(Transaction::new().update(&updated, json!({"Phone": "1"})).delete(&deleted));
    org.advance(FOUR_DAYS);
    let relay = Relay::start(config(&org, json!([{"name": ACCOUNTS, "start": {"since": since}}]), screen()));
    assert_eq!(notice(&relay, "resync.completed")["cause"], "since");
    assert_eq!(subjects(&changes(&relay, "synced")), [updated]);
    assert_eq!(subjects(&changes(&relay, "deleted")), [deleted]);
}

#[test]
fn a_snapshot_has_no_deleted_records_and_is_taken_once() {
    let org = Simulator::start();
    org.preload("Truck__c", 5);
    org.delete(org.records("Truck__c").keys().next().unwrap());
    org.advance(HOUR);
    let mut relay = snapshot(&org, TRUCKS);
    assert_eq!(notice(&relay, "resync.completed")["records"], 4);
    relay.stop();
    relay.restart();
    org.generate("Truck__c", 1);
    converge(&relay, &org, "Truck__c");
    assert_eq!((relay.wait_for_events(5).len(), relay.notices("resync.started").len()), (5, 1));
}

#[test]
fn kept_records_are_patched_again_once_the_outage_is_healed() {
    let org = Simulator::start();
    let [missed, quiet] = ["Missed", "Quiet"].map(|name| account(&org, name));
    org.advance(HOUR);
    let topics = json!([{"name": ACCOUNTS, "start": "snapshot", "keep_records": true}]);
    let mut relay = Relay::start(config(&org, topics, screen()));
    notice(&relay, "resync.completed");
    converge(&relay, &org, "Account");
    outage(&mut relay, &org, || org.update(&missed, json!({"Phone": "1"})));
    until("it is healed", || (relay.notices("resync.completed").len() == 2).then_some(()));

    let calls = org.calls(Call::Rows);
    org.advance(Duration::from_secs(5));
    org.commit(Transaction::new().update(&missed, json!({"Fax": "2"})).update(&quiet, json!({"Fax": "3"})));
    converge(&relay, &org, "Account");
    for update in changes(&relay, "updated") {
        assert_eq!(update["data"]["record"], org.records("Account")[update["subject"].as_str().unwrap()]);
    }
    assert_eq!(org.calls(Call::Rows), calls);
}

#[test]
fn a_storage_object_without_events_is_announced_as_a_possible_loss() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!(["/event/LoginEventStream"]));
    outage(&mut relay, &org, || ());
    assert!(notice(&relay, "loss")["reason"].as_str().unwrap().contains("storage is off"));
    let calls = org.calls(Call::Query);
    relay.ask(&["resync", "prod", "/event/LoginEventStream", "--since", "2001-01-01T00:00:00Z"]);
    assert!(org.calls(Call::Query) - calls < 40, "empty years cost few calls");
}

#[test]
fn a_delete_log_that_had_not_settled_is_read_again() {
    let org = Simulator::start();
    org.configure(|settings| settings.coverage_lag = HOUR);
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    let id = account(&org, "Birch");
    relay.wait_for_events(1);
    relay.config["orgs"]["prod"]["resync"] = json!({"overlap": "1s"});
    outage(&mut relay, &org, || ());
    notice(&relay, "resync.completed");
    // A delete that was stamped in the outage, and has taken until now to reach the log.
    org.rewind(Duration::from_mins(10));
    org.commit(Transaction::new().delete(&id).announce(Announce::Nothing));
    org.empty_recycle_bin();
    org.advance(HOUR);
    converge(&relay, &org, "Account");
    assert_eq!(relay.notices("resync.completed").len(), 1);
}
