use serde_json::json;
use sfrelay::simulator::{Call, Transaction};

use super::*;

async fn get(org: &Simulator, path: &str, parameters: &[(&str, &str)]) -> Value {
    let path = path.trim_start_matches("/services/data/v66.0");
    let request = http().get(format!("{}/services/data/v66.0{path}", org.url())).query(parameters);
    let response = request.bearer_auth(org.access_token()).send().await.unwrap();
    let status = response.status().as_u16();
    response.json().await.unwrap_or(json!([{"errorCode": status}]))
}

async fn query(org: &Simulator, soql: &str) -> Value {
    get(org, "/query", &[("q", soql)]).await
}

fn column(page: &Value, name: &str) -> Value {
    page["records"]
        .as_array()
        .unwrap_or_else(|| panic!("{page}"))
        .iter()
        .map(|row| row[name].clone())
        .collect()
}

#[tokio::test]
async fn conditions_select_as_soql_does() {
    let org = Simulator::start();
    org.create("Account", json!({"Name": "O'Hare", "Docks__c": 2, "Contract_End__c": "2026-03-04"}));
    org.create("Account", json!({"Name": "100% Steel", "Docks__c": 9, "Active__c": true}));
    org.create("Account", json!({"Name": {"FirstName": "Hazel", "LastName": "Rowan"}}));
    for (condition, names) in [
        (r"name = 'o\'hare'", json!(["O'Hare"])),
        (r"Name LIKE '%0\% s_eel'", json!(["100% Steel"])),
        ("Docks__c < 9", json!(["O'Hare"])),
        ("Docks__c != 2 AND (NOT IsPersonAccount = true)", json!(["100% Steel"])),
        ("Contract_End__c >= 2026-03-04 OR LastName IN ('Rowan', 'Alder')", json!(["O'Hare", "Hazel Rowan"])),
        ("Active__c = false AND Docks__c = null", json!(["Hazel Rowan"])),
        (
            "SystemModstamp > 2026-03-04T10:15:30+01:00 ORDER BY Docks__c DESC LIMIT 2",
            json!(["100% Steel", "O'Hare"]),
        ),
    ] {
        let page = query(&org, &format!("SELECT Name FROM Account WHERE {condition}")).await;
        assert_eq!(column(&page, "Name"), names, "{condition}");
    }
}

#[tokio::test]
async fn bad_queries_fail_with_salesforces_codes() {
    let org = Simulator::start();
    org.set_access("Contact", false);
    org.set_access("Account.BillingAddress", false);
    let long = format!("SELECT Id FROM Account WHERE Name = '{}'", "x".repeat(17_000));
    let deep = format!("SELECT Id FROM Account WHERE {}", "(".repeat(1_000));
    for (soql, code) in [
        ("SELECT Id FROM Account WHERE Name = 'O'Hare'", json!("MALFORMED_QUERY")),
        ("SELECT Id FROM Account WHERE Sic = 'a' AND Sic = 'b' OR Sic = 'c'", json!("MALFORMED_QUERY")),
        ("SELECT Id, id FROM Account", json!("MALFORMED_QUERY")),
        ("SELECT Id FROM Account WHERE SystemModstamp > '2026-03-04T10:15:30Z'", json!("INVALID_FIELD")),
        ("SELECT Id FROM Account WHERE Id = '001*'", json!("INVALID_QUERY_FILTER_OPERATOR")),
        ("SELECT BillingCity FROM Account", json!("INVALID_FIELD")),
        ("SELECT Id FROM Contact", json!("INVALID_TYPE")),
        ("SELECT Id FROM LoginEvent ORDER BY EventDate", json!("BIG_OBJECT_UNSUPPORTED_OPERATION")),
        (&deep, json!("QUERY_TOO_COMPLICATED")),
        (&long, json!(414)),
    ] {
        assert_eq!(query(&org, soql).await[0]["errorCode"], code, "{soql:.80}");
    }
}

#[tokio::test]
async fn a_cursor_shows_the_moment_of_its_query_until_it_expires() {
    let org = Simulator::start();
    org.configure(|settings| settings.page_size = 1);
    let ids = ["first", "second"].map(|name| org.create("Account", json!({"Name": name})));
    org.before_reply(Call::Rows, 1, move |org| {
        ids.iter().for_each(|id| org.update(id, json!({"Name": "changed"})))
    });

    let page = query(&org, "SELECT Name FROM Account").await;
    let next = page["nextRecordsUrl"].as_str().unwrap();
    assert_eq!(
        [column(&page, "Name"), column(&get(&org, next, &[]).await, "Name")],
        [json!(["first"]), json!(["second"])]
    );
    assert!(org.records("Account").values().all(|record| record["Name"] == "changed"));
    org.advance(3 * DAY);
    assert_eq!(get(&org, next, &[]).await[0]["errorCode"], "INVALID_QUERY_LOCATOR");
}

#[tokio::test]
async fn a_late_commit_is_stamped_in_the_past_at_a_whole_second() {
    let org = Simulator::start();
    org.commit(Transaction::new().create("Account", json!({})).stamped_ago(Duration::from_mins(5)));
    let soql = format!(
        "SELECT SystemModstamp FROM Account WHERE SystemModstamp < {:.0}",
        org.now() - Duration::from_mins(4)
    );
    assert!(column(&query(&org, &soql).await, "SystemModstamp")[0].as_str().unwrap().ends_with(".000+0000"));
}

#[tokio::test]
async fn a_purged_delete_log_still_answers_but_moves_its_earliest_date() {
    let org = Simulator::start();
    let start = (org.now() - DAY).to_string();
    org.delete(&org.create("Account", json!({})));
    org.advance(DAY);
    let deleted = async || {
        get(&org, "/sobjects/Account/deleted/", &[("start", &start), ("end", &org.now().to_string())]).await
    };
    let summary = |reply: Value| {
        (
            reply["deletedRecords"].as_array().unwrap().len(),
            reply["earliestDateAvailable"].as_str().unwrap() < start.as_str(),
        )
    };

    assert_eq!(summary(deleted().await), (1, true));
    org.purge_delete_log();
    assert_eq!(summary(deleted().await), (0, false));
}

#[tokio::test]
async fn a_monitoring_event_is_stored_under_its_identifier() {
    let org = Simulator::start();
    org.generate("LoginEventStream", 1);
    let stored =
        query(&org, "SELECT EventIdentifier FROM LoginEvent WHERE EventDate > 2026-01-01T00:00:00.000Z")
            .await;
    assert_eq!(
        column(&stored, "EventIdentifier"),
        json!([org.events("/event/LoginEventStream")[0]["EventIdentifier"]])
    );
}

#[tokio::test]
async fn a_spent_quota_refuses_calls_until_the_day_has_rolled() {
    let org = Simulator::start();
    org.spend_api_calls(99_999);
    assert_eq!(get(&org, "/limits", &[]).await["DailyApiRequests"]["Remaining"], 0);
    assert_eq!(get(&org, "/limits", &[]).await[0]["errorCode"], "REQUEST_LIMIT_EXCEEDED");
    org.advance(2 * DAY);
    assert_eq!(get(&org, "/limits", &[]).await["DailyApiRequests"]["Remaining"], 99_999);
    assert_eq!((org.calls(Call::Rest), &*org.requests()[0]), (3, "GET /limits"));
}

#[tokio::test]
async fn the_control_api_says_what_is_wrong_and_changes_nothing() {
    let org = Simulator::start();
    let create = |fields| json!({"create": {"object": "Account", "fields": fields}});
    for (command, body, cause) in [
        (
            "commit",
            json!({"changes": [create(json!({})), create(json!({"Nmae": "x"}))]}),
            "Account has no field Nmae",
        ),
        ("publish", json!({"topic": "/event/Order__e", "fields": {"Due__c": "soon"}}), "soon is not a date"),
        (
            "fail",
            json!({"call": "subscribe", "with": {"code": "nonsense"}}),
            "nonsense is not one of the error codes",
        ),
        ("settings", json!({"keepalive": "often"}), "keepalive"),
        ("explode", json!({}), "expected one of `publish`"),
    ] {
        let response = http().post(format!("{}/sim/{command}", org.url())).json(&body).send().await.unwrap();
        assert_eq!(response.status(), 400);
        let text = response.text().await.unwrap();
        assert!(text.contains(cause), "{text}");
    }
    assert!(org.records("Account").is_empty());
}
