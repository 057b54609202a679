//! What a partner's token reaches.

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    http,
    partner::{Partner, Reply, SECRET},
    relay::{Relay, config, is_notice},
    until,
};

const ORDERS: &str = "/event/Order__e";
const OPERATOR: &str = "the-token-of-the-operator";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Two carriers with a portal each. Both reject a step called `heavy`, and neither filter can judge an
/// order without an amount.
struct Carriers {
    relay: Relay,
    org: Simulator,
    redrock: Partner,
    bluewater: Partner,
}

impl Carriers {
    fn start() -> Self {
        let (org, redrock, bluewater) = (Simulator::start(), Partner::start(), Partner::start());
        let mut settings = config(&org, json!([ORDERS]), json!({}));
        settings["admin"]["token"] = OPERATOR.into();
        for (name, partner) in [("redrock", &redrock), ("bluewater", &bluewater)] {
            partner.answer(|sent| {
                Reply::status(if sent.event["data"]["Step__c"] == "heavy" { 413 } else { 200 })
            });
            settings["destinations"][name] = json!({
                "webhook": {"url": partner.url(), "secret": SECRET},
                "topics": [ORDERS],
                "filter": format!("data.Carrier__c == '{name}' && data.Amount__c > 0.0"),
                "fields": {"exclude": ["Notes__c"]},
                "portal_token": format!("the-portal-token-of-{name}"),
            });
        }
        Self { relay: Relay::streaming(settings), org, redrock, bluewater }
    }

    fn order(&self, carrier: &str, step: &str) -> String {
        let amount = (step != "unjudged").then_some(10);
        self.org.publish(
            ORDERS,
            json!({"Carrier__c": carrier, "Step__c": step, "Amount__c": amount, "Notes__c": "private"}),
        )
    }

    fn call(&self, token: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        let (url, bearer) = (format!("{}{path}", self.relay.admin_url), format!("Bearer {token}"));
        let headers = [("authorization", bearer.as_str())];
        let (code, text) =
            body.map_or_else(|| http::get(&url, &headers), |body| http::post(&url, &headers, body));
        (code, serde_json::from_str(&text).unwrap())
    }

    fn as_redrock(&self, path: &str, body: Option<&Value>) -> (u16, Value) {
        self.call("the-portal-token-of-redrock", &format!("/api/portal/{path}"), body)
    }

    #[track_caller]
    fn read(&self, path: &str) -> Value {
        let (code, answer) = self.as_redrock(path, None);
        assert_eq!(code, 200, "{answer}");
        answer
    }

    fn wait_for(&self, name: &str, delivered: u64, dead_letters: u64) {
        self.relay.wait_for_destination(name, |line| {
            line["delivered"] == delivered
                && line["dead_letters"] == dead_letters
                && line["pending"] == 0
                && line["jobs"] == json!([])
        });
    }
}

fn ids<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    events.into_iter().filter(|event| !is_notice(event)).map(|event| event["id"].as_str().unwrap()).collect()
}

#[test]
fn each_operation_takes_one_kind_of_token_and_no_partner_can_name_a_destination() {
    let carriers = Carriers::start();
    let (_, api) = carriers.call(OPERATOR, "/api/openapi.json", None);
    let operations = api["paths"].as_object().unwrap();
    assert!(operations.len() > 20);
    for (path, methods) in operations {
        let body = json!({"destination": "bluewater"});
        let code = |token| {
            carriers
                .call(token, &format!("{path}?destination=bluewater"), methods.get("post").map(|_| &body))
                .0
        };
        assert_eq!(code("wrong"), 401, "{path}");
        if path.starts_with("/api/portal/") {
            assert_eq!([code(OPERATOR), code("the-portal-token-of-redrock")], [403, 400], "{path}");
        } else {
            assert_eq!(code("the-portal-token-of-redrock"), 403, "{path}");
        }
    }
}

#[test]
fn a_partner_sees_its_own_events_as_it_got_them_and_nothing_else() {
    let carriers = Carriers::start();
    let [taken, rejected, withheld] =
        ["new", "heavy", "unjudged"].map(|step| carriers.order("redrock", step));
    let others = ["new", "heavy"].map(|step| carriers.order("bluewater", step));
    carriers.wait_for("redrock", 1, 2);
    carriers.wait_for("bluewater", 1, 1);
    carriers.relay.ask(&["pause", "redrock"]);
    let (waiting, passing) = (carriers.order("redrock", "new"), carriers.order("bluewater", "new"));
    carriers.wait_for("bluewater", 2, 1);

    let list = carriers.read("deliveries");
    let deliveries = list["deliveries"].as_array().unwrap();
    assert_eq!(ids(deliveries), [&waiting, &rejected, &taken]);
    assert_eq!(
        [0, 1, 2].map(|index| &deliveries[index]["outcome"]["state"]),
        ["pending", "dead_lettered", "delivered"]
    );
    assert!(carriers.redrock.accepted().contains(&deliveries[2]["event"]));
    assert_eq!(carriers.read(&format!("deliveries?id={taken}"))["deliveries"], json!([deliveries[2]]));
    let letters = carriers.read("dead-letters");
    assert_eq!(ids(letters["dead_letters"].as_array().unwrap()), [&rejected]);

    let all = json!([list, letters, carriers.read("status"), carriers.read("asyncapi")]).to_string();
    for hidden in [
        "bluewater",
        "private",
        "Notes__c",
        "unjudged",
        "whsec_",
        "/hook",
        "leave out long",
        "data.Carrier__c",
    ] {
        assert!(!all.contains(hidden), "{hidden}");
    }
    for id in [&withheld, &others[0], &others[1], &passing] {
        assert!(!all.contains(id));
        assert_eq!(carriers.read(&format!("deliveries?id={id}")), json!({"deliveries": []}));
        assert_eq!(carriers.as_redrock("dead-letters/retry", Some(&json!({"ids": [id]}))).0, 404);
    }
}

#[test]
fn a_partner_retries_replays_and_tests_for_itself_alone() {
    let carriers = Carriers::start();
    let [taken, rejected, _] = ["new", "heavy", "unjudged"].map(|step| carriers.order("redrock", step));
    carriers.order("bluewater", "heavy");
    carriers.wait_for("redrock", 1, 2);
    carriers.wait_for("bluewater", 0, 1);
    let sent_to_bluewater = carriers.bluewater.attempts().len();
    carriers.redrock.answer(|_| Reply::ok());

    assert_eq!(
        carriers.as_redrock("dead-letters/retry", Some(&json!({}))).1["message"],
        "Retrying 1 dead letter."
    );
    assert_eq!(carriers.as_redrock("replay", Some(&json!({"since": LONG_AGO}))).0, 200);
    let accepted =
        until("all are sent", || Some(carriers.redrock.accepted()).filter(|all| ids(all).len() >= 4));
    assert_eq!(ids(&accepted), [&taken, &rejected, &taken, &rejected]);

    let tests: Vec<_> = (0..20).map(|_| carriers.as_redrock("test", Some(&json!({})))).collect();
    assert!(tests[..6].iter().all(|(code, _)| *code == 200) && tests.iter().any(|(code, _)| *code == 429));
    let is_the_test =
        |event: &Value| event["id"] == tests[0].1["id"] && event["type"] == "sfrelay.notice.ping";
    until("the test arrives", || carriers.redrock.accepted().into_iter().find(is_the_test));

    // The limit is each partner's own, and this one's test is in line behind the other's.
    assert_eq!(carriers.call("the-portal-token-of-bluewater", "/api/portal/test", Some(&json!({}))).0, 200);
    let next =
        until("its own test arrives", || carriers.bluewater.attempts().get(sent_to_bluewater).cloned());
    assert!(
        next.event["type"] == "sfrelay.notice.ping"
            && tests.iter().all(|(_, test)| test["id"] != next.event["id"])
    );
}

#[test]
fn a_wider_share_does_not_open_the_past() {
    let mut carriers = Carriers::start();
    let (own, other) = (carriers.order("redrock", "new"), carriers.order("bluewater", "new"));
    let last = carriers.order("redrock", "new");
    carriers.relay.wait_for_delivered("redrock", 2);
    let settings = carriers.relay.config["destinations"]["redrock"].as_object_mut().unwrap();
    settings.retain(|name, _| name != "filter" && name != "fields");
    carriers.relay.reload();

    let list = carriers.read("deliveries");
    assert_eq!(ids(list["deliveries"].as_array().unwrap()), [&last, &own]);
    assert!(!list.to_string().contains("private"));
    assert_eq!(carriers.read(&format!("deliveries?id={other}")), json!({"deliveries": []}));
}

#[test]
fn a_misspelt_exclusion_closes_the_portal_without_naming_the_field() {
    let mut carriers = Carriers::start();
    carriers.relay.config["destinations"]["redrock"]["fields"] = json!({"exclude": ["Notse__c"]});
    carriers.relay.reload();
    carriers.order("redrock", "new");
    carriers.relay.wait_for_destination("redrock", |line| line["state"] == "blocked");

    let status = carriers.read("status");
    assert_eq!([&status["state"], &status["problem"]["code"]], ["blocked", "portal.undelivered"]);
    for path in ["deliveries", "dead-letters", "asyncapi"] {
        let (code, answer) = carriers.as_redrock(path, None);
        assert!(code == 503 && !json!([answer, status]).to_string().contains("__c"), "{path}: {answer}");
    }
}
