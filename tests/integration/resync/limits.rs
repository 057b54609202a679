//! The API quota, permissions and outages of the REST API.

use sfrelay::{
    config::Config,
    relay::NoCustody,
    salesforce::{
        Session,
        rest::{BulkState, Rest},
    },
};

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
    relay.wait_for_streams();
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
    relay.wait_for_streams();
    org.generate("Truck__c", 1);
    assert_eq!(action(&relay.wait_for_events(1)[0]), Some("created"));
    org.heal();
    converge(&relay, &org, "Truck__c");
}

#[test]
fn a_resync_outlasts_errors_and_a_revoked_token() {
    let org = Simulator::start();
    org.preload("Truck__c", 6);
    org.advance(HOUR);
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

#[test]
fn an_empty_page_is_not_the_end_of_a_query() {
    let org = Simulator::start();
    org.preload("Truck__c", 5);
    org.configure(|settings| (settings.empty_first_page, settings.page_size) = (true, 2));
    let relay = snapshot(&org, TRUCKS);
    assert_eq!(notice(&relay, "resync.completed")["records"], 5);
    converge(&relay, &org, "Truck__c");
}

#[test]
fn an_object_too_complicated_for_one_query_is_read_in_parts_that_belong_together() {
    let org = Simulator::start();
    org.define_object("Wide__c", (0..40).map(|n| (format!("Field_{n}__c"), "number")).collect());
    let all = |value: f64| (0..40).map(|n| (format!("Field_{n}__c"), value)).collect::<Value>();
    let [changing, _] = [1.0, 2.0].map(|value| org.create("Wide__c", all(value)));
    org.configure(|settings| settings.max_selected_fields = 20);
    // The first retrieve is refused too, and the second is the first part.
    org.before_reply(Call::Retrieve, 1, |_| {});
    org.before_reply(Call::Retrieve, 1, move |org| {
        org.advance(Duration::from_secs(2));
        org.commit(Transaction::new().update(&changing, all(3.0)).announce(Announce::Nothing));
    });
    let relay = snapshot(&org, "/data/Wide__ChangeEvent");
    converge(&relay, &org, "Wide__c");
    for event in changes(&relay, "synced") {
        let fields = &event["data"]["fields"];
        assert_eq!(fields["Field_0__c"], fields["Field_39__c"], "{event}");
    }
}

#[tokio::test]
async fn a_bulk_job_that_still_runs_is_aborted_so_that_it_can_be_deleted() {
    let org = Simulator::start();
    org.configure(|settings| settings.bulk_polls = u32::MAX);
    let settings = Config::parse(&config(&org, json!([TRUCKS]), screen()).to_string(), "".as_ref()).unwrap();
    let rest = Rest::new(Session::new(&settings.orgs["prod"], NoCustody).unwrap());
    let job = rest.start_bulk("SELECT Id FROM Truck__c").await.unwrap().unwrap();
    assert_eq!(rest.bulk_state(&job).await, Ok(BulkState::Working));
    rest.delete_bulk(&job).await;
    assert_eq!(rest.bulk_state(&job).await, Ok(BulkState::Gone));
}
