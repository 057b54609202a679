//! The promises that show in how the relay behaves, and not in any one event.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    plan::Fault,
    traffic::{ORDERS, SHIPMENTS, TRUCK, TRUCKS},
    world::World,
};
use crate::support::{relay::Relay, until};

/// How long nothing may arrive while the status shows nothing wrong.
const SILENT_STALL: Duration = Duration::from_secs(30);
/// How long nothing may arrive after all faults have healed. The longest backoff is five minutes.
const STALL: Duration = Duration::from_mins(6);

impl World {
    /// Waits until every destination but these has all that is due to it.
    pub fn catch_up(&mut self, except: &[&str]) {
        let trucks = self.org.records(TRUCK);
        let (mut arrivals, mut moved, mut troubled) = (0, Instant::now(), Instant::now());
        loop {
            self.require_no_breach();
            let mut history = self.history.lock();
            let Some(lack) = history.lack(&trucks, except) else { return };
            if std::mem::replace(&mut arrivals, history.first_arrivals) != arrivals {
                (moved, troubled) = (Instant::now(), Instant::now());
            }
            drop(history);
            if moved.elapsed() > Duration::from_secs(2) {
                if self.replicas.iter().any(|relay| !stalls(relay).is_empty()) {
                    troubled = Instant::now();
                }
                assert!(troubled.elapsed() < SILENT_STALL, "it looks healthy, and yet: {lack:?}");
                assert!(moved.elapsed() < STALL, "it does not recover: {lack:?}");
            }
            sleep((moved.elapsed() / 8).clamp(Duration::from_millis(50), Duration::from_secs(1)));
        }
    }

    pub fn require_no_breach(&mut self) {
        let breach = self.history.lock().breach().cloned();
        assert_eq!(breach, None);
        assert_eq!(self.replicas.iter_mut().find_map(Relay::ended), None, "the relay has ended");
    }

    /// A lasting fault must show in status, metrics and log, and must hold up no other destination.
    pub fn watch(&mut self, fault: Fault) {
        let (kind, held_up): (&str, &[&str]) = match fault {
            Fault::BadReload => ("component", &[]),
            Fault::FullDisk | Fault::FailedSyncs | Fault::DatabaseRestart => ("journal", &[]),
            Fault::OrgOutage | Fault::SpentAllocation => ("topic", &[]),
            Fault::PartnerOutage | Fault::PartnerHang => ("destination", &["redrock"]),
            Fault::BusOutage => ("destination", &["aws"]),
            Fault::LostReplies => ("destination", &["redrock", "bluewater", "aws"]),
            Fault::BrokerRestart => ("destination", &["kafka", "kafka-once"]),
            _ => return,
        };
        self.traffic.lock().step(0);
        until(&format!("{fault:?} is reported"), || {
            let relay = self.relay();
            let name = held_up.first().map_or(String::new(), |name| format!("{name}\""));
            let series = format!(r#"sfrelay_problem_seconds{{kind="{kind}",name="{name}"#);
            let (metrics, stalls) = (relay.metrics(), stalls(relay));
            let line = metrics.lines().find(|line| line.starts_with(&series))?;
            let is_told = |part: &&Value| {
                let says = |key: &str| part["problem"][key].as_str().filter(|text| !text.is_empty());
                ["message", "remedy", "since"].into_iter().all(|key| says(key).is_some())
                    && says("code").is_some_and(|code| line.contains(code) && relay.logs().contains(code))
            };
            stalls.iter().find(is_told).map(drop)
        });
        if kind == "destination" {
            self.catch_up(held_up);
        }
    }

    pub fn wait_for_one_stream_each(&self) {
        let is_single = |topic| self.org.open_streams(topic) == 1;
        until("each topic has one stream", || {
            [SHIPMENTS, ORDERS, TRUCKS].into_iter().all(is_single).then_some(())
        });
    }

    /// Waits until the relay has nothing to do and nothing to report.
    pub fn wait_for_rest(&self) -> Value {
        until("the relay is at rest", || {
            let status = self.relay().status();
            let is_done =
                |destination: &Value| destination["pending"] == 0 && destination["jobs"] == json!([]);
            let destinations = status["destinations"].as_array().filter(|all| !all.is_empty())?;
            let is_done = destinations.iter().all(is_done) && status["resyncs"] == json!([]);
            (is_done && stalls(self.relay()).is_empty()).then_some(status)
        })
    }

    /// Waits until the journal has trimmed all that it has taken, which any cursor that is stuck prevents.
    pub fn wait_for_trim(&mut self) {
        until("the journal is trimmed", || {
            self.aim_at_leader();
            let journal = &self.relay().status()["journal"];
            (journal["head"].as_u64() > Some(0) && journal["events"] == 0).then_some(())
        });
    }

    /// Pausing, replaying and adding a destination spend no deliveries.
    pub fn operate(&mut self) {
        let deliveries = |world: &Self| [SHIPMENTS, ORDERS, TRUCKS].map(|topic| world.org.deliveries(topic));
        let before = deliveries(self);
        for command in [
            &["pause", "bluewater"][..],
            &["resume", "bluewater"],
            &["replay", "bluewater", "--since", "30d"],
        ] {
            self.relay().ask(command);
        }
        for relay in &mut self.replicas {
            relay.config["destinations"]["newcomer"] = self.receivers.settings["redrock"].clone();
            relay.config["destinations"]["newcomer"]["start"] = json!("earliest");
            relay.write("sfrelay.yaml", &relay.config.to_string());
        }
        self.relay().wait_for_destination("newcomer", |_| true);
        self.wait_for_rest();
        // A stream that is opened again before its next keepalive fetches its last event once more.
        let after = deliveries(self);
        assert!(
            after.iter().zip(before).all(|(after, before)| *after <= before + 1),
            "{before:?}, then {after:?}"
        );
    }
}

/// The parts that say that they are held up.
fn stalls(relay: &Relay) -> Vec<Value> {
    let status = relay.status();
    let lists =
        ["topics", "destinations", "resyncs", "components"].map(|kind| status[kind].as_array().unwrap());
    let parts = lists.into_iter().flatten().chain([&status["journal"]]);
    parts
        .filter(|part| ["retrying", "blocked", "waiting"].iter().any(|state| part["state"] == *state))
        .cloned()
        .collect()
}
