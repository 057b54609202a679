//! What the delivery loop relies on, checked for all four adapters alike.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use cloudevents::AttributesReader;
use sfrelay::{
    destination::{Destination, Outcome},
    event::Event,
};
use tokio::time::{sleep, timeout};

use super::rigs::{POISON, Peer, Rig};
use crate::support::adapter::{order, orders};

fn is_settled(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Delivered(_) | Outcome::Rejected { .. })
}

/// Sends what is unsettled until nothing is, as the delivery loop does. Returns the rejected IDs.
async fn drain(adapter: &Arc<dyn Destination>, mut events: Vec<Arc<Event>>) -> Vec<String> {
    let mut rejected = Vec::new();
    let draining = async {
        while !events.is_empty() {
            let mut outcomes = adapter.send(&events).await.into_iter();
            assert_eq!(outcomes.len(), events.len());
            events.retain(|event| {
                let outcome = outcomes.next().unwrap();
                rejected.extend(matches!(outcome, Outcome::Rejected { .. }).then(|| event.id.clone()));
                !is_settled(&outcome)
            });
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(60), draining).await.expect("the events settle");
    rejected
}

/// The IDs that have landed, repeats included. Each is a valid CloudEvent, equal to its repeats.
fn landed(rig: &impl Rig) -> Vec<String> {
    let events: Vec<cloudevents::Event> =
        rig.landed().into_iter().map(|event| serde_json::from_value(event).unwrap()).collect();
    for event in &events {
        assert_eq!(Some(event), events.iter().find(|first| first.id() == event.id()));
    }
    events.iter().map(|event| event.id().to_owned()).collect()
}

fn first_arrivals(rig: &impl Rig) -> Vec<String> {
    let mut seen = HashSet::new();
    landed(rig).into_iter().filter(|id| seen.insert(id.clone())).collect()
}

fn ids(events: &[Arc<Event>]) -> Vec<String> {
    events.iter().map(|event| event.id.clone()).collect()
}

async fn delivers(rig: impl Rig) {
    let (adapter, events) = (rig.adapter(), orders(25));
    adapter.check().await.unwrap();
    assert_eq!(landed(&rig), [""; 0], "a check sends no event");
    let outcomes = adapter.send(&events).await;
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Outcome::Delivered(_))), "{outcomes:?}");
    assert_eq!(landed(&rig), ids(&events));
}

async fn refusal(rig: impl Rig) {
    let (adapter, events) = (rig.adapter(), orders(3));
    rig.set(Peer::Refusing);
    let trouble = async {
        while adapter.trouble().is_none() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    // It either answers, or goes on trying and says why.
    tokio::select! {
        () = trouble => {}
        outcomes = adapter.send(&events) => {
            assert!(matches!(outcomes[0], Outcome::Retry { .. }), "{outcomes:?}");
            assert!(outcomes.iter().all(|outcome| matches!(outcome, Outcome::Retry { .. } | Outcome::Unsent)));
        }
    }
    rig.set(Peer::Healthy);
    assert_eq!(drain(&adapter, events.clone()).await, [""; 0]);
    assert_eq!(first_arrivals(&rig), ids(&events));
    assert_eq!(adapter.trouble(), None);
}

async fn slowness(rig: impl Rig) {
    let (adapter, events) = (rig.adapter(), orders(6));
    drain(&adapter, events[..1].to_vec()).await;
    let (delay, began) = (Duration::from_secs(1), Instant::now());
    rig.set(Peer::Slow(delay));
    let early = timeout(Duration::from_millis(100), adapter.send(&events[1..4])).await;
    assert!(early.is_err() || began.elapsed() >= delay, "it answered before its peer did: {early:?}");
    rig.set(Peer::Healthy);
    assert_eq!(drain(&adapter, events[1..].to_vec()).await, [""; 0]);
    assert_eq!(first_arrivals(&rig), ids(&events));
}

async fn partial_success<R: Rig>(rig: R) {
    let (adapter, mut events) = (rig.adapter(), orders(5));
    events[2] = order(2, POISON);
    rig.set(Peer::Choosy);
    let outcomes = adapter.send(&events).await;
    let arrived = landed(&rig);
    for (event, outcome) in events.iter().zip(&outcomes) {
        assert!(
            !matches!(outcome, Outcome::Delivered(_)) || arrived.contains(&event.id),
            "{event:?} is missing"
        );
        assert_eq!(
            matches!(outcome, Outcome::Rejected { .. }),
            R::CAN_REJECT && event.id == "e2",
            "{outcome:?}"
        );
    }
    rig.set(Peer::Healthy);
    let unsettled = events.iter().zip(&outcomes).filter(|(_, outcome)| !is_settled(outcome));
    drain(&adapter, unsettled.map(|(event, _)| event.clone()).collect()).await;
    events.retain(|event| !(R::CAN_REJECT && event.id == "e2"));
    assert_eq!(first_arrivals(&rig), ids(&events));
}

async fn lost_reply<R: Rig>(rig: R) {
    let (adapter, events) = (rig.adapter(), orders(4));
    drain(&adapter, events[..1].to_vec()).await;
    let (rejected, ()) = tokio::join!(biased; async {
        rig.set(Peer::LosingOneReply);
        drain(&adapter, events[1..].to_vec()).await
    }, rig.lose_it());
    assert_eq!(rejected, [""; 0]);
    assert_eq!(first_arrivals(&rig), ids(&events));
    assert_eq!(landed(&rig).len() == events.len(), R::IS_IDEMPOTENT);
}

macro_rules! contract {
    ($($adapter:ident: $rig:ident),*) => {$(
        mod $adapter {
            use crate::adapters::rigs::$rig;

            #[tokio::test]
            async fn delivers_valid_cloudevents_in_order() {
                super::delivers($rig::start()).await;
            }

            #[tokio::test]
            async fn blames_no_event_for_a_refusal_and_recovers() {
                super::refusal($rig::start()).await;
            }

            #[tokio::test]
            async fn waits_for_a_slow_peer_and_survives_being_dropped() {
                super::slowness($rig::start()).await;
            }

            #[tokio::test]
            async fn answers_for_each_event_of_a_partial_success() {
                super::partial_success($rig::start()).await;
            }

            #[tokio::test]
            async fn loses_nothing_when_a_write_lands_without_a_reply() {
                super::lost_reply($rig::start()).await;
            }
        }
    )*};
}

contract!(kafka: KafkaRig, eventbridge: EventBridgeRig, webhook: WebhookRig, stdout: StdoutRig);
