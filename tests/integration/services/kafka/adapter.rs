use std::sync::Arc;

use serde_json::Value;
use sfrelay::{
    destination::Outcome,
    event::{Action, Answer, Event, Notice, Topic},
};

use super::Topics;
use crate::support::adapter::{account_change, order, orders, summary, try_one};

#[tokio::test]
#[ignore = "needs Kafka"]
async fn both_modes_carry_the_same_event_and_report_where_it_is() {
    let events = orders(1);
    for (mode, content_type) in
        [("binary", "application/json"), ("structured", "application/cloudevents+json")]
    {
        let topics = Topics::new();
        let outcomes = topics.adapter(&format!("mode: {mode}, partitions: 3")).send(&events).await;
        let record = topics.read("Order__e").remove(0);
        assert_eq!(record.event(), serde_json::from_slice::<Value>(&events[0].structured()).unwrap());
        assert_eq!((record.key.as_str(), record.headers["content-type"].as_str()), ("order-1", content_type));
        assert_eq!(
            outcomes,
            [Outcome::Delivered(Answer::Kafka { partition: record.partition, offset: record.offset })]
        );
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn keys_land_where_javas_producer_puts_them() {
    // The murmur2 hashes that Kafka's own tests publish.
    let hashes = [
        ("21", -973_932_308),
        ("foobar", -790_332_482),
        ("a-little-bit-long-string", -985_981_536),
        ("abc", 479_470_107),
    ];
    let topics = Topics::new();
    let events =
        hashes.map(|(key, _)| Arc::new(Event { subject: Some(key.into()), ..(*order(0, 0)).clone() }));
    let outcomes = topics.adapter("partitions: 13").send(&events).await;
    for ((key, hash), outcome) in hashes.into_iter().zip(outcomes) {
        let Outcome::Delivered(Answer::Kafka { partition, .. }) = outcome else { panic!("{outcome:?}") };
        assert_eq!(partition, (hash & i32::MAX) % 13, "for {key}");
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn only_an_event_above_the_topics_limit_is_rejected_and_order_holds() {
    for (limit, large) in [(20_000, 30_000), (1_000_000, 1_500_000)] {
        let topics = Topics::new();
        topics.create("Order__e", ("max.message.bytes", &limit.to_string())).await;
        let mut events: Vec<_> = (0..200).map(|number| order(number, 1000)).collect();
        (events[70], events[71], events[150]) =
            (order(70, large), order(71, limit * 9 / 10), order(150, large));
        let outcomes = summary(&topics.adapter("").send(&events).await);
        let is_large = |number: &usize| [70, 150].contains(number);
        let expected =
            (0..200).map(|number| if is_large(&number) { "rejected kafka.too_large" } else { "delivered" });
        assert_eq!(outcomes, expected.collect::<Vec<_>>());
        let fitting = (0..200).filter(|number| !is_large(number)).map(|number| format!("e{number}"));
        assert_eq!(topics.ids("Order__e"), fitting.collect::<Vec<_>>());
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_topic_that_may_not_be_created_blocks_until_it_exists() {
    let topics = Topics::new();
    let kafka = topics.adapter("create_topics: false");
    assert_eq!(try_one(&kafka).await, "blocked kafka.no_topic");
    assert_eq!(try_one(&topics.adapter("replication_factor: 50")).await, "blocked kafka.no_topic");
    topics.create("Order__e", ("cleanup.policy", "delete")).await;
    assert_eq!(try_one(&kafka).await, "delivered");
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn patches_to_a_compacted_topic_are_blocked() {
    let topics = Topics::new();
    topics.create("AccountChangeEvent", ("cleanup.policy", "compact,delete")).await;
    let outcomes = topics.adapter("").send(&[account_change(0, Action::Updated, "{}")]).await;
    assert_eq!(summary(&outcomes), ["blocked kafka.compacted"]);
    assert!(topics.read("AccountChangeEvent").is_empty());
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn whole_records_go_to_a_compacted_topic_with_tombstones_in_either_mode() {
    for mode in ["binary", "structured"] {
        let topics = Topics::new();
        let events = [
            account_change(0, Action::Created, r#"{"Name":"Acme"}"#),
            account_change(1, Action::Deleted, ""),
            Arc::new(Notice::Ping {}.about(&Topic::relay())),
        ];
        let outcomes = topics.adapter(&format!("records: whole, mode: {mode}")).send(&events).await;
        assert_eq!(summary(&outcomes), ["delivered"; 3]);
        let records = topics.read("AccountChangeEvent");
        assert_eq!(records[0].event()["data"]["Name"], "Acme");
        assert_eq!((&records[1].value, records[1].headers["ce_id"].as_str()), (&None, "e1"));
        assert_eq!(topics.cleanup_policy("AccountChangeEvent").await, "compact");
        assert_eq!(topics.cleanup_policy("notices").await, "delete");
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_new_producers_second_batch_does_not_overtake_its_refused_first() {
    let events: Vec<_> = (0..20).map(|number| order(number, 1000)).collect();
    for large in [250_000, 988_000] {
        let topics = Topics::new();
        topics.create("Order__e", ("max.message.bytes", "20000")).await;
        // A broker insists on a producer's first sequence number only while the partition is empty.
        topics.adapter("").send(&events[..1]).await;
        // Sent together, these could make a full batch, which is too large, and a short one, which fits.
        topics.adapter("").send(&[&events[1..2], &[order(100, large)], &events[2..]].concat()).await;
        assert_eq!(topics.ids("Order__e"), (0..20).map(|number| format!("e{number}")).collect::<Vec<_>>());
    }
}
