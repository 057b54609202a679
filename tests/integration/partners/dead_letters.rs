//! Events that a partner cannot take.

use super::*;
use crate::support::partner::Reply;

fn refuse_poison(partner: &Partner, status: u16) {
    partner.answer(move |delivery| match delivery.event["data"].to_string().contains("poison") {
        true => Reply::status(status).body("cannot parse \x1b[31m"),
        false => Reply::ok(),
    });
}

#[test]
fn a_poison_event_holds_only_its_key_and_becomes_a_dead_letter_after_a_ping() {
    let (org, partner) = (Simulator::start(), Partner::start());
    refuse_poison(&partner, 500);
    let mut relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, json!({}))}));
    let (poison, behind) = (order(&org, "bad", "poison"), order(&org, "bad", "behind"));
    org.generate("Order__e", 600);
    relay.wait_for_destination("partner", |line| {
        line["delivered"] == 600 && line["pending"] == 2 && line["state"] == "retrying"
    });
    assert!(leg(&relay, &poison, "partner")["problem"]["message"].as_str().unwrap().contains("500"));

    relay.config["destinations"]["partner"]["give_up_after"] = "300ms".into();
    relay.reload();
    relay.wait_for_destination("partner", |line| {
        line["dead_letters"] == 1 && line["pending"] == 0 && line["state"] == "ok"
    });
    assert_eq!(texts(&events_of(&partner)[600..], "/id"), [behind]);
    assert!(partner.accepted().iter().any(|event| event["type"] == "sfrelay.notice.ping"));
    assert_eq!(leg(&relay, &poison, "partner")["state"], "dead_lettered");
    let listed = relay.cli(&["dead-letters", "list", "partner"]).stdout;
    assert!(
        listed.contains(&poison) && listed.contains("cannot parse") && !listed.contains('\x1b'),
        "{listed}"
    );
    assert!(!relay.logs().contains("poison") && !relay.logs().contains("cannot parse"));

    partner.answer(|_| Reply::ok());
    relay.ask(&["dead-letters", "retry", "partner", &poison]);
    relay.wait_for_destination("partner", |line| line["dead_letters"] == 0);
    let leg = leg(&relay, &poison, "partner");
    assert_eq!((&leg["state"], &leg["settlements"][1]["again"]), (&json!("delivered"), &json!(true)));
}

#[test]
fn dead_letters_outlive_retention_until_they_are_discarded() {
    let (org, partner) = (Simulator::start(), Partner::start());
    refuse_poison(&partner, 413);
    let mut settings = config(&org, json!([ORDERS]), json!({"partner": hook(&partner, ORDERS, json!({}))}));
    settings["journal"] = json!({"retention": "1s"});
    let relay = Relay::streaming(settings);
    let ids = [order(&org, "1", "poison"), order(&org, "2", "poison")];
    relay.wait_for_status("the journal is trimmed", |status| {
        status["destinations"][0]["dead_letters"] == 2 && status["journal"]["events"] == 0
    });

    assert_eq!(relay.cli(&["dead-letters", "discard", "partner", "no-such-id"]).code, 1);
    relay.ask(&["dead-letters", "discard", "partner", &ids[0]]);
    partner.answer(|_| Reply::ok());
    assert_eq!(relay.ask(&["dead-letters", "retry", "partner"])["message"], "Retrying 1 dead letter.");
    assert_eq!(texts(&wait_for_events(&partner, 1), "/id"), ids[1..]);
}

#[test]
fn a_long_run_of_rejections_blocks() {
    let (org, partner) = (Simulator::start(), Partner::start());
    refuse_poison(&partner, 413);
    let relay = relay_orders(&org, json!({"partner": hook(&partner, ORDERS, json!({}))}));
    wait_for_first_notice(&relay, &partner, "partner");
    (0..70).for_each(|number| drop(order(&org, &number.to_string(), "poison")));
    let line = relay.wait_for_destination("partner", |line| {
        line["state"] == "blocked" && line["pending"] == 20 && line["dead_letters"] == 50
    });
    assert_eq!(line["problem"]["code"], "delivery.rejecting");

    relay.ask(&["resume", "partner"]);
    relay.wait_for_destination("partner", |line| line["state"] == "ok" && line["dead_letters"] == 70);
}

#[test]
fn retrying_a_change_sends_the_record_as_it_is_now() {
    let (org, partner) = (Simulator::start(), Partner::start());
    refuse_poison(&partner, 413);
    let relay = Relay::streaming(config(
        &org,
        json!([DEALS]),
        json!({"partner": hook(&partner, DEALS, json!({})), "screen": {"stdout": {}}}),
    ));
    let id = org.create("Opportunity", json!({"Name": "poison", "Amount": 1}));
    org.update(&id, json!({"Name": "mended"}));
    relay.wait_for_destination("partner", |line| line["dead_letters"] == 1 && line["delivered"] == 1);

    relay.ask(&["dead-letters", "retry", "partner"]);
    let synced = &wait_for_events(&partner, 2)[1];
    assert_eq!(synced["type"], "com.salesforce.change.Opportunity.synced");
    assert_eq!(synced["data"]["fields"], org.records("Opportunity")[&id]);
    assert_eq!(leg(&relay, &id[..15], "screen")["state"], "not_selected");
}

#[test]
fn an_event_that_the_filter_cannot_judge_is_withheld_until_it_can() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = relay_orders(
        &org,
        json!({"partner": hook(&partner, ORDERS, json!({"filter": "data.Amount__c > 5"}))}),
    );
    let [unjudged, _, large] =
        [json!(null), json!(1), json!(9)].map(|amount| org.publish(ORDERS, json!({"Amount__c": amount})));
    relay.wait_for_delivered("partner", 1);
    assert_eq!(leg(&relay, &unjudged, "partner")["state"], "withheld");
    assert_eq!(relay.ask(&["dead-letters", "list", "partner"])["dead_letters"][0]["withheld"], true);

    relay.config["destinations"]["partner"]["filter"] = "data.Amount__c == null || data.Amount__c > 5".into();
    relay.reload();
    relay.ask(&["dead-letters", "retry", "partner"]);
    assert_eq!(texts(&wait_for_events(&partner, 2), "/id"), [large, unjudged]);
}

#[test]
fn a_retried_change_is_sent_as_it_was_to_one_who_takes_no_synced() {
    let (org, partner) = (Simulator::start(), Partner::start());
    refuse_poison(&partner, 413);
    let only_new = json!({"types": ["com.salesforce.change.*.created"]});
    let relay =
        Relay::streaming(config(&org, json!([DEALS]), json!({"partner": hook(&partner, DEALS, only_new)})));
    let id = org.create("Opportunity", json!({"Name": "poison"}));
    relay.wait_for_destination("partner", |line| line["dead_letters"] == 1);
    partner.answer(|_| Reply::ok());
    relay.ask(&["dead-letters", "retry", "partner"]);
    assert_eq!(texts(&wait_for_events(&partner, 1), "/subject"), [id]);
}
