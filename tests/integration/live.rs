//! Tries what the relay assumes of Salesforce and EventBridge on the user's own org and bus.

use std::{env, path::Path, process::Command, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::join_all;
use serde_json::json;
use sfrelay::{
    config::{self, Adapter, Auth, Config},
    destination::{self, Outcome},
    event::{Notice, ReplayId, Topic},
    proto::ConsumerEvent,
    relay::{NoCustody, load_config},
    salesforce::{
        Policy, PubSub, Refusal, Session, Start,
        decode::Decoder,
        records::{Object, Selection},
        rest::Rest,
    },
    simulator::Simulator,
};

use crate::support::relay::{self, Relay, screen};

/// How many of each topic's oldest events are taken.
const SAMPLE: usize = 3;
/// A quiet topic answers within 270 seconds.
const FIRST_ANSWER: Duration = Duration::from_mins(5);

#[test]
#[ignore = "needs an org of your own, in the configuration that SFRELAY_LIVE_CONFIG names"]
fn your_own_org_and_bus_behave_as_the_relay_assumes() {
    let path = env::var_os("SFRELAY_LIVE_CONFIG").expect("set SFRELAY_LIVE_CONFIG, as docs/testing.md says");
    try_out(Path::new(&path));
}

#[test]
fn the_trial_passes_on_the_simulator_and_spends_few_deliveries() {
    let org = Simulator::start();
    org.generate("Order__e", 20);
    org.generate("Account", 20);
    let topics = ["/event/Order__e", "/data/AccountChangeEvent"];
    let files = Relay::new(relay::config(&org, json!(topics), screen()));
    try_out(&files.path("sfrelay.yaml"));
    for topic in topics {
        assert!((1..=SAMPLE as u64 + 1).contains(&org.deliveries(topic)), "{topic}");
    }
}

fn try_out(path: &Path) {
    let config = load_config(path).unwrap_or_else(|problems| panic!("{problems}"));
    assert!(
        !config.orgs.values().any(|org| matches!(org.auth, Auth::SfdxUrl(_))),
        "use client_credentials or jwt: this test has no journal in which to keep a rotated refresh token"
    );
    let check = Command::new(env!("CARGO_BIN_EXE_sfrelay")).args(["check", "-c"]).arg(path).output().unwrap();
    println!("{}", String::from_utf8_lossy(&check.stdout));
    assert!(check.status.success(), "{}", String::from_utf8_lossy(&check.stderr));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for (name, org) in &config.orgs {
            let pubsub = PubSub::new(org, Session::new(org, NoCustody).unwrap()).unwrap();
            let decoded = join_all(org.topics.iter().map(|topic| try_topic(name, &pubsub, topic))).await;
            assert!(
                decoded.iter().sum::<usize>() > 0,
                "{name} has no event on these topics: raise one first"
            );
        }
        ping_buses(&config).await;
    });
}

/// Returns how many events it decoded.
async fn try_topic(org: &str, pubsub: &PubSub, settings: &config::Topic) -> usize {
    let name = &settings.name;
    let topic = Topic::new(org, &pubsub.session().token().await.unwrap().org_id, name);

    let oldest = first_answer(pubsub, name, Start::Earliest, SAMPLE).await.unwrap();
    let mut decoder = Decoder::new(topic.clone(), settings.key.clone(), settings.dedupe_by.clone());
    for ConsumerEvent { event, replay_id } in &oldest {
        let event = event.as_ref().unwrap();
        let schema = pubsub.schema(&event.schema_id).await.unwrap();
        decoder.decode(&schema, event, &ReplayId(replay_id.clone())).unwrap();
    }
    println!("{name}: decoded {} events", oldest.len());

    // The parts of a split event share one replay ID.
    if let Some([earlier, later]) = oldest.windows(2).find(|pair| pair[0].replay_id != pair[1].replay_id) {
        let after = Start::After(ReplayId(earlier.replay_id.clone()));
        let resumed = first_answer(pubsub, name, after, 1).await.unwrap();
        assert_eq!(resumed.first().map(|event| &event.replay_id), Some(&later.replay_id), "{name}");
        println!("{name}: resumed just after a replay ID");
    }

    let nowhere = Start::After(ReplayId(Bytes::from_static(b"1234567890")));
    let refusal = first_answer(pubsub, name, nowhere, 1).await.expect_err("a false replay ID is refused");
    assert_eq!(refusal.policy, Policy::LostPosition, "{name}: {refusal}");
    println!("{name}: recognised a lost position");

    if settings.is_change() {
        reread(pubsub, &topic, settings).await;
    }
    oldest.len()
}

async fn first_answer(
    pubsub: &PubSub,
    topic: &str,
    start: Start,
    credit: usize,
) -> Result<Vec<ConsumerEvent>, Refusal> {
    let mut subscription = pubsub.subscribe(topic, start, credit).await?;
    let answer = tokio::time::timeout(FIRST_ANSWER, subscription.next()).await.expect("Salesforce answers");
    Ok(answer?.expect("a stream with credit stays open").events)
}

/// Reads one page of the last three days' records, and their deletes, as a resync would.
async fn reread(pubsub: &PubSub, topic: &Topic, settings: &config::Topic) {
    let rest = Rest::new(pubsub.session().clone());
    for member in rest.members(settings).await.unwrap() {
        let object = Object::load(rest.clone(), pubsub, topic, &member).await.unwrap();
        let since = rest.now() - Duration::from_hours(72);
        let window = Selection::Window { changed: Some(since), deleted: Some(since) };
        let records = object.page(window, "").await.unwrap().events.len();
        let deletes = object.delete_log(since, rest.now()).await.unwrap().map_or(0, |log| log.records.len());
        println!("{}: read {records} records and {deletes} deletes of {}", topic.name, object.name());
    }
}

async fn ping_buses(config: &Config) {
    for (name, settings) in &config.destinations {
        if matches!(settings.adapter, Adapter::EventBridge(_)) {
            let ping = Arc::new(Notice::Ping {}.about(&Topic::relay()));
            let outcomes = destination::build(name, settings).unwrap().send(&[ping]).await;
            assert!(matches!(outcomes[..], [Outcome::Delivered(_)]), "{name}: {outcomes:?}");
            println!("{name}: EventBridge took a ping");
        }
    }
}
