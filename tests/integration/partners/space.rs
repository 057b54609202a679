//! A journal that fills up.

use super::*;

const EVENTS: usize = 30_000;

fn small_journal(org: &Simulator, partner: &Partner, when_full: &str) -> Relay {
    let share = json!({"when_full": when_full, "filter": "id.endsWith('00')"});
    let mut settings =
        config(org, json!([ORDERS]), json!({"slow": hook(partner, ORDERS, share), "screen": {"stdout": {}}}));
    settings["journal"] = json!({"max_size": "2MiB"});
    let relay = Relay::streaming(settings);
    relay.ask(&["pause", "slow"]);
    org.generate("Order__e", EVENTS);
    relay
}

#[test]
fn a_full_journal_names_its_holder_and_loses_nothing() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let relay = small_journal(&org, &partner, "wait");
    relay.wait_for_status("the journal is full, and names its holder", |status| {
        status["journal"]["state"] == "blocked"
            && status["journal"]["problem"]["message"].to_string().contains("`slow`")
    });

    relay.ask(&["resume", "slow"]);
    let share: Vec<_> = org.event_ids(ORDERS).into_iter().filter(|id| id.ends_with("00")).collect();
    assert_eq!(texts(&wait_for_events(&partner, share.len()), "/id"), share);
    relay.wait_for_delivered("screen", EVENTS);
}

#[test]
fn a_shed_backlog_is_announced_and_the_rest_keeps_flowing() {
    let (org, partner) = (Simulator::start(), Partner::start());
    let mut relay = small_journal(&org, &partner, "shed");
    relay.wait_for_delivered("screen", EVENTS);
    relay.restart();
    relay.ask(&["resume", "slow"]);
    let line = relay.wait_for_destination("slow", |line| line["pending"] == 0 && line["shed"] != 0);

    let accepted = partner.accepted();
    let losses: Vec<_> = accepted
        .iter()
        .filter(|event| event["type"] == "sfrelay.notice.loss")
        .map(|loss| &loss["data"])
        .collect();
    let received = texts(&events_of(&partner), "/id");
    let missed = relay.wait_for_events(EVENTS).into_iter().filter(|event| {
        event["id"].as_str().is_some_and(|id| id.ends_with("00") && !received.iter().any(|other| other == id))
    });
    let times = texts(&missed.collect::<Vec<_>>(), "/recordedtime");
    assert!(!times.is_empty(), "{line}");
    for time in times.iter().map(|time| Some(time.as_str())) {
        assert!(
            losses.iter().any(|loss| loss["from"].as_str() <= time && time <= loss["to"].as_str()),
            "{time:?} in {losses:?}"
        );
    }
    assert!(relay.notices("loss").is_empty());
}
