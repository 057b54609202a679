//! The checker, on histories that are doctored to break one promise each.

use serde_json::json;

use super::{Promise::*, *};
use crate::faults::traffic::{ORDERS, TRUCK};

const NOW: &str = "2027-01-02T09:00:00Z";

type Arrivals = Vec<(&'static str, Value)>;

fn event(id: &str, kind: &str, offset: u64, key: &str, data: Value) -> Value {
    json!({"id": id, "type": kind, "sequence": format!("{offset:032x}"), "partitionkey": key, "data": data})
}

fn order(number: u64) -> Value {
    let key = if number == 2 { "B" } else { "A" };
    event(&format!("o{number}"), "com.salesforce.event.Order__e", number, key, json!({"Sequence__c": number}))
}

fn change(offset: u64, action: &str, fields: Value) -> Value {
    let kind = format!("com.salesforce.change.{TRUCK}.{action}");
    event(&format!("c{offset}"), &kind, offset, "t1", json!({"entity": TRUCK, "fields": fields}))
}

fn loss(from: &str) -> Value {
    event(
        "n",
        "sfrelay.notice.loss",
        9,
        "",
        json!({"topic": ORDERS, "from": from, "to": "2027-01-06T09:00:00Z"}),
    )
}

/// Three orders and three changes reach `plain` and `once`, and the last order also `redrock`.
fn sound() -> Arrivals {
    let plate = |offset, action, plate| change(offset, action, json!({"Plate__c": plate}));
    let events = [
        order(1),
        order(2),
        order(3),
        plate(4, "created", "a"),
        plate(5, "updated", "b"),
        plate(6, "updated", "c"),
    ];
    let whole = ["plain", "once"].into_iter().flat_map(|name| events.clone().map(|event| (name, event)));
    whole.chain([("redrock", order(3))]).collect()
}

fn judge(is_at_risk: bool, doctor: impl FnOnce(&mut Arrivals)) -> Option<Promise> {
    let mut history = History::default();
    history.add_destination("plain", Terms::ALL);
    history.add_destination("once", Terms { is_exactly_once: true, ..Terms::ALL });
    history.add_destination("redrock", Terms { carrier: Some("Redrock"), takes_trucks: false, ..Terms::ALL });
    history.expect(Stream::Orders, 3, NOW.parse().unwrap());
    if is_at_risk {
        history.put_at_risk();
    }
    let mut arrivals = sound();
    doctor(&mut arrivals);
    for (name, event) in arrivals {
        history.record(name, Arrival::structured(&event.to_string()).unwrap());
    }
    history.verdict(&[("t1".to_owned(), json!({"Plate__c": "c"}))].into()).err().map(|breach| breach.0)
}

#[track_caller]
fn breaks(promise: Promise, doctor: impl FnOnce(&mut Arrivals)) {
    assert_eq!(judge(false, doctor), Some(promise));
}

fn with(mut event: Value, pointer: &str, value: Value) -> Value {
    *event.pointer_mut(pointer).unwrap() = value;
    event
}

fn drop_everywhere(arrivals: &mut Arrivals, id: &str) {
    arrivals.retain(|(_, event)| event["id"] != id);
}

#[test]
fn late_repeats_and_a_race_between_keys_break_nothing() {
    assert_eq!(judge(false, |_| {}), None);
    assert_eq!(judge(false, |arrivals| arrivals.extend(sound().into_iter().take(6))), None);
    assert_eq!(judge(false, |arrivals| arrivals.swap(0, 1)), None);
}

#[test]
fn an_event_that_comes_back_under_another_identity_is_caught() {
    let later = json!(format!("{:032x}", 99));
    breaks(DurableAndOnceInTheJournal, |all| all.push(("plain", with(order(1), "/sequence", later.clone()))));
    breaks(DurableAndOnceInTheJournal, |all| all.push(("plain", with(order(1), "/id", json!("other")))));
    breaks(DurableAndOnceInTheJournal, |all| all.push(("plain", with(all[5].1.clone(), "/sequence", later))));
}

#[test]
fn a_missing_event_is_caught() {
    breaks(AtLeastOnceOut, |all| drop(all.remove(1)));
    breaks(AtLeastOnceOut, |all| drop(all.pop()));
    breaks(AtLeastOnceOut, |all| drop_everywhere(all, "o2"));
    // A later change hides this one from the consumer.
    breaks(AtLeastOnceOut, |all| drop(all.remove(4)));
}

#[test]
fn a_repeat_is_caught_where_none_may_be() {
    breaks(ExactlyOnce, |all| all.push(("once", order(2))));
}

#[test]
fn disorder_is_caught_on_the_way_out_and_in_the_journal() {
    breaks(OrderForEachKey, |all| all.swap(0, 2));
    breaks(OrderForEachKey, |all| all.swap(4, 5));
    breaks(OrderForEachKey, |all| {
        [1, 7].into_iter().for_each(|index| all[index].1["sequence"] = json!(format!("{:032x}", 99)));
    });
}

#[test]
fn a_loss_passes_only_if_it_was_unavoidable_and_everyone_was_told() {
    let lose = |is_at_risk, from: &str, told: &[&'static str]| {
        judge(is_at_risk, |all| {
            drop_everywhere(all, "o2");
            all.extend(told.iter().map(|&name| (name, loss(from))));
        })
    };
    assert_eq!(lose(true, NOW, &["plain", "once"]), None);
    assert_eq!(lose(true, NOW, &["plain"]), Some(NoSilentLoss));
    assert_eq!(lose(true, "2027-01-02T10:00:00Z", &["plain", "once"]), Some(NoSilentLoss));
    assert_eq!(lose(false, NOW, &["plain", "once"]), Some(AtLeastOnceOut));
    assert_eq!(judge(true, |all| all[1].1 = loss(NOW)), Some(AtLeastOnceOut), "the other one got it");
}

#[test]
fn a_stale_record_is_caught() {
    breaks(ConsumersConverge, |all| drop_everywhere(all, "c6"));
}

#[test]
fn a_leak_is_caught() {
    breaks(OnlyItsShare, |all| all.push(("redrock", order(1))));
    breaks(OnlyItsShare, |all| all.push(("redrock", all[3].1.clone())));
    breaks(OnlyItsShare, |all| all[12].1["data"] = json!({"Amount__c": 1, "Sequence__c": 3}));
    breaks(OnlyItsShare, |all| all.push(("plain", order(4))));
}
