//! `sfrelay resync`.

use super::*;

#[test]
fn reads_by_time_or_by_id() {
    let org = Simulator::start();
    let [old, changed, deleted] = ["Old", "Changed", "Deleted"].map(|name| account(&org, name));
    org.advance(HOUR);
    let since = org.now().to_string();
    org.commit(Transaction::new().update(&changed, json!({"Phone": "1"})).delete(&deleted));
    let relay = streaming(&org, json!([ACCOUNTS]));

    assert_eq!(relay.ask(&["resync", "prod", ACCOUNTS, "--since", &since])["ended"], true);
    assert_eq!(subjects(&relay.wait_for_events(2)), [&changed, &deleted]);
    relay.ask(&["resync", "prod", "accountchangeevent", "--ids", &format!(" {} ,", &old[..15])]);
    assert_eq!(relay.wait_for_events(3)[2]["subject"], old);
    assert_eq!(relay.notices("resync.completed").len(), 1);
}

#[test]
fn a_resync_for_one_destination_floods_no_other() {
    let org = Simulator::start();
    org.preload("Account", 3);
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    relay.config["destinations"]["newcomer"] = json!({"stdout": {}, "start": "snapshot"});
    relay.reload();
    relay.wait_for_delivered("newcomer", 3);
    relay.ask(&["resync", "prod", ACCOUNTS, "--all", "--to", "newcomer"]);
    account(&org, "For both");
    assert_eq!(relay.wait_for_delivered("newcomer", 7)["delivered"], 7);
    assert_eq!(relay.wait_for_delivered("screen", 1)["delivered"], 1);
    assert_eq!(relay.notices("resync.completed").len(), 2);
}

#[test]
fn refuses_what_cannot_be_done_and_asks_salesforce_nothing() {
    let org = Simulator::start();
    let destinations = json!({"orders": {"stdout": {}, "topics": ["/event/Order__e"]}});
    let relay = Relay::streaming(config(&org, json!([ACCOUNTS, "/event/Order__e"]), destinations));
    for (arguments, code, reason) in [
        (&["prod", ACCOUNTS, "--ids", "001') OR Name != ('"][..], 2, "is not a record ID"),
        (&["prod", "/event/Order__e", "--all"], 2, "cannot be read again"),
        (&["prod", ACCOUNTS, "--all", "--to", "orders"], 2, "does not take"),
        (&["prod", ACCOUNTS], 2, "--since"),
        (&["prod", "/data/AcountChangeEvent", "--all"], 1, "Did you mean"),
        (&["prod", ACCOUNTS, "--cancel", "123"], 1, "no resync"),
    ] {
        let output = relay.cli(&[&["resync"], arguments].concat());
        assert!(output.code == code && output.stderr.contains(reason), "{arguments:?}: {output:?}");
    }
    assert_eq!(org.calls(Call::Rows), 0);
}

#[test]
fn a_blocked_resync_says_why_and_can_be_cancelled() {
    let org = Simulator::start();
    let mut relay = streaming(&org, json!([ACCOUNTS]));
    org.fail_http(
        Call::Describe,
        ALWAYS,
        403,
        json!([{"errorCode": "API_DISABLED_FOR_ORG", "message": "No API"}]),
    );
    let output = relay.cli(&["resync", "prod", ACCOUNTS, "--all"]);
    assert!(output.code == 1 && output.stderr.contains("API Enabled"), "{output:?}");
    let cancel = |relay: &Relay| {
        let line = problem(relay, "salesforce.rest.forbidden");
        assert!(relay.cli(&["status"]).stdout.contains(line["id"].as_str().unwrap()));
        relay.ask(&["resync", "prod", ACCOUNTS, "--cancel", line["id"].as_str().unwrap()]);
        relay.wait_for_status("it is gone", |status| status["resyncs"] == json!([]));
    };
    cancel(&relay);
    outage(&mut relay, &org, || account(&org, "Missed"));
    cancel(&relay);
    assert_eq!(notice(&relay, "loss")["reason"], "An operator cancelled the resync");
    assert_eq!(relay.notices("loss").len(), 1, "nothing was lost with the first");
}
