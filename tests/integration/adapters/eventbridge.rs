use std::time::Duration;

use sfrelay::{destination::Outcome, event::Answer};
use tokio::time::{sleep, timeout};

use crate::support::{
    adapter::{adapter, order, orders, summary, try_one},
    bus::{Bus, aws_error},
};

#[tokio::test]
async fn an_entry_carries_the_events_type_source_and_time() {
    let (bus, events) = (Bus::start("sales"), orders(1));
    let outcomes = adapter("eventbridge", &bus.settings("sales")).send(&events).await;
    assert_eq!(outcomes, [Outcome::Delivered(Answer::EventBridge { event_id: "aws-e0".into() })]);
    let entry = &bus.state().calls[0][0];
    assert_eq!(entry["DetailType"], "com.salesforce.event.Order__e");
    assert_eq!(entry["Source"], "/salesforce/00DAb0000001xYzMAI/event/Order__e");
    assert_eq!((entry["Time"].as_f64().unwrap() * 1000.0).round() as i64, events[0].time.millis());
}

#[tokio::test]
async fn each_entry_gets_its_own_outcome() {
    let bus = Bus::start("sales");
    let mut codes = [
        None,
        Some("ThrottlingException"),
        Some("MalformedDetail"),
        Some("AccessDeniedException"),
        Some("Novel"),
    ]
    .into_iter();
    bus.state().entry_error = Box::new(move |_| codes.next().unwrap());
    assert_eq!(
        summary(&adapter("eventbridge", &bus.settings("sales")).send(&orders(5)).await),
        [
            "delivered",
            "retry eventbridge.throttled",
            "rejected eventbridge.rejected",
            "blocked eventbridge.denied",
            "failed eventbridge.failed"
        ]
    );
}

#[tokio::test]
async fn a_failed_call_is_made_once_and_blames_no_event() {
    let bus = Bus::start("sales");
    let eventbridge = adapter("eventbridge", &bus.settings("sales").replace('}', ", verify_bus: false}"));
    for (status, code, expected) in [
        (400, "ThrottlingException", "retry eventbridge.throttled"),
        (503, "ServiceUnavailable", "retry eventbridge.unavailable"),
        (400, "AccessDeniedException", "blocked eventbridge.denied"),
        (403, "UnrecognizedClientException", "blocked eventbridge.denied"),
    ] {
        bus.state().mangle = Box::new(move |_| aws_error(status, code, "no"));
        assert_eq!(try_one(&eventbridge).await, expected);
        assert_eq!(bus.state().calls.drain(..).count(), 1);
    }
}

#[tokio::test]
async fn calls_are_split_by_bytes_and_an_oversized_event_is_rejected_alone() {
    let bus = Bus::start("sales");
    bus.state().detail_limit = 500_000;
    let sizes = [400_000, 400_000, 400_000, 600_000, 10, 1_100_000, 10];
    let events: Vec<_> = (0..).zip(sizes).map(|(number, size)| order(number, size)).collect();
    let outcomes = summary(&adapter("eventbridge", &bus.settings("sales")).send(&events).await);
    let expected =
        sizes.map(|size| if size > 500_000 { "rejected eventbridge.too_large" } else { "delivered" });
    assert_eq!(outcomes, expected);
    assert_eq!(bus.state().calls[0].len(), 2);
    assert_eq!(bus.state().events.len(), 5);
}

#[tokio::test]
async fn a_bus_that_is_missing_or_later_deleted_blocks() {
    let bus = Bus::start("sales");
    let misspelt = adapter("eventbridge", &bus.settings("slaes"));
    assert_eq!(try_one(&misspelt).await, "blocked eventbridge.no_bus");
    assert_eq!(misspelt.check().await.unwrap_err().code, "eventbridge.no_bus");
    assert!(bus.state().calls.is_empty());

    let right = adapter("eventbridge", &bus.settings("sales"));
    assert_eq!(try_one(&right).await, "delivered");
    bus.state().name = "another".to_owned();
    let noticing = async {
        while try_one(&right).await == "delivered" {
            sleep(Duration::from_millis(200)).await;
        }
    };
    timeout(Duration::from_secs(60), noticing).await.unwrap();
    assert_eq!(try_one(&right).await, "blocked eventbridge.no_bus");
}
