//! The API quota, permissions and outages of the REST API.

use super::*;

#[test]
fn a_resync_leaves_the_reserve_alone_and_goes_on_when_the_quota_frees_up() {
    let org = Simulator::start();
    org.preload("Truck__c", 50);
    org.configure(|settings| (settings.api_quota, settings.page_size) = (1000, 1));
    org.spend_api_calls(780);
    let relay = snapshot(&org, TRUCKS);
    let line = problem(&relay, "salesforce.api_reserve");
    assert!(line["state"] == "waiting" && (1..20).contains(&line["read"].as_u64().unwrap()), "{line}");
    let queries = org.calls(Call::Query);
    org.generate("Truck__c", 1);
    until("the stream goes on", || changes(&relay, "created").pop());
    assert_eq!(org.calls(Call::Query), queries);

    org.configure(|settings| settings.api_quota = 100_000);
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_spent_quota_is_waited_out() {
    let org = Simulator::start();
    org.preload("Truck__c", 3);
    org.spend_api_calls(100_000);
    let mut settings = config(&org, json!([{"name": TRUCKS, "start": "snapshot"}]), screen());
    settings["orgs"]["prod"]["resync"] = json!({"api_reserve": "0%"});
    let relay = Relay::start(settings);
    assert_eq!(problem(&relay, "salesforce.api_quota")["state"], "waiting");
    org.advance(Duration::from_hours(25));
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_missing_permission_blocks_the_resync_and_not_the_stream() {
    let org = Simulator::start();
    org.preload("Truck__c", 3);
    org.fail_http(
        Call::Describe,
        ALWAYS,
        404,
        json!([{"errorCode": "NOT_FOUND", "message": "No such resource"}]),
    );
    let relay = snapshot(&org, TRUCKS);
    let line = problem(&relay, "salesforce.rest.forbidden");
    assert!(line["state"] == "blocked" && line["problem"]["remedy"].as_str().unwrap().contains("View All"));
    org.generate("Truck__c", 1);
    assert_eq!(action(&relay.wait_for_events(1)[0]), Some("created"));
    org.heal();
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_resync_outlasts_errors_and_a_revoked_token() {
    let org = Simulator::start();
    org.preload("Truck__c", 6);
    org.configure(|settings| (settings.page_size, settings.cursors_die_with_session) = (2, true));
    org.fail_http(Call::Describe, 1, 420, json!("<html>Down for maintenance</html>"));
    org.before_reply(Call::Query, 1, |_| {});
    org.before_reply(Call::Query, 1, Org::revoke_access_tokens);
    org.before_reply(Call::Query, 1, |org| org.fail_http(Call::Query, 1, 200, json!("<html>A proxy</html>")));
    let relay = snapshot(&org, TRUCKS);
    assert_eq!(notice(&relay, "resync.completed")["records"], 6);
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_query_that_times_out_is_asked_again_for_fewer_rows() {
    let org = Simulator::start();
    org.preload("Truck__c", 3);
    let timeout =
        json!([{"errorCode": "QUERY_TIMEOUT", "message": "Your query request was running for too long."}]);
    org.before_reply(Call::Query, 1, move |org| org.fail_http(Call::Query, 1, 400, timeout.clone()));
    let relay = snapshot(&org, TRUCKS);
    converge(&relay, &org, "Truck__c");
    assert!(org.requests().iter().any(|request| request.ends_with("LIMIT 500")));
}
