//! Replicas on a real PostgreSQL server.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use sfrelay::{journal::store::postgres::Election, simulator::Simulator};

use super::control;
use crate::support::{
    http,
    kafka::{read_topic, wait_for_transactions},
    port::DeadPort,
    postgres::on_postgres,
    relay::{Relay, config, is_notice, screen},
    until,
};

const EVENT: &str = "Delivery_Status__e";
const TOPIC: &str = "/event/Delivery_Status__e";

fn settings(org: &Simulator) -> Value {
    on_postgres(config(org, json!([TOPIC]), screen()))
}

/// The first leads.
fn replicas<const N: usize>(settings: &Value) -> [Relay; N] {
    std::array::from_fn(|_| Relay::streaming(settings.clone()))
}

fn leads(relay: &Relay) -> bool {
    relay.metrics().contains("\nsfrelay_leader 1")
}

/// Waits until one of the replicas leads. It must not be asked of the one that is away.
fn leader(replicas: &[Relay], away: Option<usize>) -> usize {
    until("a replica leads", || {
        (0..replicas.len()).find(|&index| Some(index) != away && leads(&replicas[index]))
    })
}

fn printed(replicas: &[Relay]) -> Vec<Value> {
    replicas.iter().flat_map(Relay::printed).filter(|event| !is_notice(event)).collect()
}

fn wait_for_all(org: &Simulator, replicas: &[Relay]) {
    let published = HashSet::from_iter(org.event_ids(TOPIC));
    let id = |event: &Value| event["id"].as_str().unwrap().to_owned();
    until("every event has arrived", || {
        (printed(replicas).iter().map(id).collect::<HashSet<_>>() == published).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_leader_is_replaced_and_cannot_write_when_it_wakes() {
    let org = Simulator::start();
    let replicas: [_; 3] = replicas(&settings(&org));
    org.generate(EVENT, 20);
    replicas[2].wait_for_delivered("screen", 20);
    assert_eq!((org.open_streams(TOPIC), org.deliveries(TOPIC)), (1, 20));
    assert_eq!(replicas.each_ref().map(leads), [true, false, false]);

    replicas[0].signal(Signal::STOP);
    // These wait in its socket, so that it has something to write when it wakes.
    org.generate(EVENT, 20);
    let new = leader(&replicas, Some(0));
    replicas[new].wait_for_delivered("screen", 40);
    replicas[0].signal(Signal::CONT);
    until("it stands by", || replicas[0].metrics().contains(r#"state="standby""#).then_some(()));
    until("it has hung up", || (org.open_streams(TOPIC) == 1).then_some(()));

    org.generate(EVENT, 20);
    replicas[0].wait_for_delivered("screen", 60);
    assert_eq!((printed(&replicas[..1]).len(), printed(&replicas).len()), (20, 60));
    assert_eq!(replicas[0].ask(&["journal", "verify"])["events"], 61, "the events and one `started` notice");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_after_a_stop_and_after_a_kill() {
    let org = Simulator::start();
    let mut replicas: [_; 3] = replicas(&settings(&org));
    org.generate(EVENT, 20);
    replicas[0].wait_for_delivered("screen", 20);

    let election = Election::new(replicas[0].config["journal"]["postgres"].as_str().unwrap()).unwrap();
    let first = election.leader().unwrap();
    assert!(first.is_some() && replicas[0].stop().success());
    assert_ne!(
        election.leader().unwrap(),
        first,
        "a stop gives up the lease, so nobody waits for it to run out"
    );
    let second = leader(&replicas, Some(0));
    replicas[0].restart();
    org.generate(EVENT, 20);
    replicas[0].wait_for_delivered("screen", 40);
    assert_eq!(printed(&replicas).len(), 40);

    replicas[second].kill();
    org.generate(EVENT, 20);
    wait_for_all(&org, &replicas);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_passes_calls_to_the_leader_under_the_same_rules() {
    let org = Simulator::start();
    let mut settings = settings(&org);
    settings["admin"]["tokens"] = json!({"ann": "anns-own-long-token"});
    settings["admin"]["token"] = "the-operators-long-token".into();
    let [leader, mut standby] = replicas(&settings);
    standby.env.push(("SFRELAY_TOKEN".to_owned(), "anns-own-long-token".to_owned()));
    standby.ask(&["pause", "screen"]);
    leader.wait_for_destination("screen", |line| line["state"] == "paused");
    assert!(leader.logs().lines().any(|line| line.contains("ann") && line.contains("/api/")));
    assert!(standby.cli(&["pause", "scren"]).stderr.contains("Did you mean `screen`?"));
    assert_eq!(http::get(&format!("{}/api/status", standby.admin_url), &[]).0, 401);
    assert_eq!(standby.ask(&["journal", "export", "backup"])["events"], 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_that_cannot_reach_the_leader_says_so() {
    let org = Simulator::start();
    let mut settings = settings(&org);
    let nobody = DeadPort::reserve();
    settings["admin"]["advertise"] = nobody.url.as_str().into();
    let _leader = Relay::streaming(settings.clone());
    let standby = Relay::start(settings);
    assert!(standby.cli(&["pause", "screen"]).stderr.contains("admin.advertise"));
    assert!(standby.cli(&["status"]).stdout.contains("stands by"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_url_is_explained_and_its_correction_is_picked_up() {
    let org = Simulator::start();
    let mut settings = settings(&org);
    let url = settings["journal"]["postgres"].as_str().unwrap().to_owned();
    settings["journal"]["postgres"] = json!({"file": "url"});
    let mut relay = Relay::new(settings);
    for (wrong, code, cause) in
        [("db.example/relay", 2, "postgres://"), (&url.replace("relay_", "none_"), 1, "does not exist")]
    {
        relay.write("url", wrong);
        let output = relay.cli(&["check"]);
        assert!(output.code == code && format!("{output:?}").contains(cause), "{output:?}");
    }

    let (log, file) = (relay.path("stderr"), relay.path("url"));
    std::thread::scope(|scope| {
        scope.spawn(|| relay.restart());
        until("it says why", || {
            std::fs::read_to_string(&log).ok().filter(|log| log.contains("postgres.refused"))
        });
        std::fs::write(file, &url).unwrap();
    });
    relay.wait_for_streams();
    assert!(relay.cli(&["check"]).stdout.contains("PostgreSQL answers, and process"));

    // As after a rotated password: the leader drains, and connects anew.
    relay.write("url", &url.replace("postgres://", "postgresql://"));
    until("a new term has begun", || relay.metrics().contains("sfrelay_terms_total 2").then_some(()));
    org.generate(EVENT, 5);
    relay.wait_for_delivered("screen", 5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_restart_pauses_the_relay_and_loses_nothing() {
    let org = Simulator::start();
    let replicas: [_; 2] = replicas(&settings(&org));
    org.generate(EVENT, 20);
    control("POSTGRES", "stop");
    let outage = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        for relay in &replicas {
            relay.wait_for_status("it says why", |status| {
                status["journal"]["problem"]["code"] == "postgres.unreachable"
            });
            assert_eq!(http::get(&format!("{}/readyz", relay.telemetry_url), &[]).0, 200);
        }
        until("it has hung up", || (org.open_streams(TOPIC) == 0).then_some(()));
        org.generate(EVENT, 20);
    }));
    control("POSTGRES", "start");
    outage.unwrap();
    wait_for_all(&org, &replicas);
    replicas[1].wait_for_status("all is well", |status| status["journal"]["state"] == "ok");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_journal_moves_to_postgres_and_nothing_is_sent_twice() {
    let org = Simulator::start();
    let mut relay = Relay::streaming(config(&org, json!([TOPIC]), screen()));
    org.generate(EVENT, 50);
    relay.wait_for_delivered("screen", 50);
    relay.stop();
    org.generate(EVENT, 10);

    relay.config = settings(&org);
    relay.write("sfrelay.yaml", &relay.config.to_string());
    let exported = relay.ask(&["journal", "export", "--path", "data", "backup"]);
    assert_eq!(relay.ask(&["journal", "import", "backup"]), exported);
    assert_eq!(relay.ask(&["journal", "verify"]), exported);
    relay.restart();
    relay.wait_for_delivered("screen", 60);
    assert_eq!((relay.wait_for_events(60).len(), relay.notices("started").len()), (60, 1));
    assert!(relay.cli(&["journal", "import", "--replace", "backup"]).stderr.contains("in use by process"));
}

#[test]
#[ignore = "needs PostgreSQL and Kafka"]
fn exactly_once_to_kafka_holds_through_kills_freezes_and_restarts() {
    const FAULTS: [&str; 10] =
        ["kill", "freeze", "database", "kill", "broker", "stop", "freeze", "kill", "database", "kill"];
    const EACH: usize = 10_000;
    let (org, brokers) = (Simulator::start(), std::env::var("SFRELAY_TEST_KAFKA").unwrap());
    let topic = format!("replicas-{:x}", rand::random::<u64>());
    let kafka = json!({"brokers": [brokers], "topic": topic, "partitions": 4, "exactly_once": true, "transactional_id": topic});
    let topics = json!([{"name": TOPIC, "key": "Shipment_Number__c"}]);
    let mut replicas: [_; 3] = replicas(&on_postgres(config(&org, topics, json!({"bus": {"kafka": kafka}}))));
    let delivered =
        |relay: &Relay| relay.status()["destinations"][0]["delivered"].as_u64().unwrap_or(0) as usize;

    for (round, fault) in FAULTS.into_iter().enumerate() {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..EACH / 200 {
                    org.generate(EVENT, 200);
                    std::thread::sleep(Duration::from_millis(20));
                }
            });
            // Strike while this round's events are on their way.
            until("events flow", || (delivered(&replicas[0]) > round * EACH).then_some(()));
            let old = leader(&replicas, None);
            println!("{fault} after {} events", delivered(&replicas[old]));
            match fault {
                "kill" => replicas[old].restart(),
                "stop" => {
                    replicas[old].stop();
                    replicas[old].restart();
                }
                "freeze" => {
                    replicas[old].signal(Signal::STOP);
                    let new = &replicas[leader(&replicas, Some(old))];
                    // It wakes in the middle of the new leader's work, or before that has begun.
                    if round > 1 {
                        new.wait_for_destination("bus", |line| line["state"] == "ok");
                    }
                    replicas[old].signal(Signal::CONT);
                }
                "database" => control("POSTGRES", "restart"),
                _ => control("KAFKA", "restart"),
            }
        });
    }
    replicas[0].wait_for_delivered("bus", FAULTS.len() * EACH);

    wait_for_transactions(&brokers, &topic);
    let places: HashMap<_, _> = org.event_ids(TOPIC).into_iter().zip(0..).collect();
    let (mut latest, mut count) = (HashMap::new(), 0);
    for record in read_topic(&brokers, &topic).iter().filter(|record| !is_notice(&record.event())) {
        let place: usize = places[&record.headers["ce_id"]];
        assert!(latest.insert(record.key.clone(), place) < Some(place), "event {place} is repeated or late");
        count += 1;
    }
    assert_eq!(count, FAULTS.len() * EACH);
    assert!(latest.len() > 1);
    replicas[0].ask(&["journal", "verify"]);
}
