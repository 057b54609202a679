//! The org, the replicas and the receivers of one run, and what each fault does to them.

use std::{sync::Arc, thread::sleep, time::Duration};

use parking_lot::Mutex;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use rustix::process::Signal;
use serde_json::{Value, json};
use sfrelay::simulator::{ALWAYS, Call, Interrupt, Settings, Simulator};

use super::{
    Setup,
    history::History,
    machine::{Disk, Machine},
    plan::Fault,
    receivers::Receivers,
    traffic::{ORDERS, SHIPMENTS, TRUCKS, Traffic},
};
use crate::services::control;
use crate::support::{
    bus::aws_error,
    http,
    partner::Reply,
    postgres::on_postgres,
    relay::{Relay, config},
    until,
};

const DAY: i64 = 24 * 3600;

pub struct World {
    /// Two on PostgreSQL, and otherwise one.
    pub replicas: Vec<Relay>,
    pub org: Simulator,
    pub receivers: Receivers,
    pub history: Arc<Mutex<History>>,
    pub traffic: Arc<Mutex<Traffic>>,
    pub dice: StdRng,
    /// What power cuts have taken from the journal's files.
    pub lost_bytes: u64,
    machine: Machine,
    /// The replica that led when the round began, which is the one that faults strike.
    target: usize,
    stopped_services: Vec<&'static str>,
}

impl World {
    pub fn start(setup: Setup, events: usize, mut dice: StdRng) -> Self {
        let (org, machine, history) = (Simulator::start(), Machine::new(), Arc::default());
        let mut receivers = Receivers::start(setup, &history);
        let topics = json!([
            {"name": SHIPMENTS, "key": "Shipment_Number__c"},
            {"name": ORDERS, "key": "Order_Number__c"},
            {"name": TRUCKS, "keep_records": true},
        ]);
        let mut settings = config(&org, topics, receivers.settings.clone());
        settings["orgs"]["prod"]["silence_timeout"] = json!("2s");
        if setup.postgres {
            settings = on_postgres(settings);
        }
        // Room for every dedupe key but not for every event, so that a long run trims.
        settings["journal"]["max_size"] = json!(format!("{}MiB", 32 + events / 30_000));
        if setup.trims {
            // By age, since a journal that is short of room may shed a backlog or hold up all destinations.
            settings["journal"]["retention"] = json!("1s");
        }
        let replicas = (0..=usize::from(setup.postgres)).map(|_| {
            let mut relay = Relay::new(settings.clone());
            relay.env = machine.env();
            receivers.read_output(relay.path("stdout"));
            relay.restart();
            relay.wait_for_streams();
            relay
        });
        let replicas = replicas.collect();
        Self {
            replicas,
            traffic: Arc::new(Mutex::new(Traffic::new(&org, history.clone(), dice.random()))),
            lost_bytes: 0,
            target: 0,
            stopped_services: Vec::new(),
            org,
            receivers,
            history,
            dice,
            machine,
        }
    }

    pub fn relay(&self) -> &Relay {
        &self.replicas[self.target]
    }

    pub fn aim_at_leader(&mut self) {
        self.target = self.replicas.iter().position(leads).unwrap_or(self.target);
    }

    pub fn strike(&mut self, fault: Fault) {
        let (org, heads) = (&self.org, self.dice.random::<bool>());
        let mood = &self.receivers.mood;
        match fault {
            Fault::Kill => self.replicas[self.target].kill(),
            Fault::Terminate if !self.relay().is_started() => {}
            Fault::Terminate => {
                self.signal(Signal::CONT);
                assert_eq!(self.replicas[self.target].stop().code(), Some(0));
            }
            Fault::Freeze => self.signal(Signal::STOP),
            Fault::Takeover => {
                self.signal(Signal::STOP);
                if self.stopped_services.is_empty() && self.replicas.iter().all(Relay::is_started) {
                    until("the standby leads", || leads(&self.replicas[1 - self.target]).then_some(()));
                }
            }
            Fault::Reload => self.reconfigure(),
            Fault::BadReload => self.load("orgs: ["),
            Fault::ClockAhead | Fault::ClockBehind => {
                let seconds = *[90, 3600, 2 * DAY].choose(&mut self.dice).unwrap();
                self.machine.set_clock(if fault == Fault::ClockAhead { seconds } else { -seconds });
            }
            Fault::CutConnections => self.machine.cut_connections(),

            Fault::FullDisk => self.machine.set_disk(Disk::Full),
            Fault::FailedSyncs => self.machine.set_disk(Disk::SyncsFail),
            Fault::PowerCut => {
                self.machine.set_disk(Disk::SyncsHang);
                self.traffic.lock().step(0);
                sleep(Duration::from_millis(100));
                self.replicas[self.target].kill();
                let folder = self.relay().path("data");
                self.lost_bytes += self.machine.lose_unsynced(&folder, &mut self.dice);
            }
            Fault::DatabaseRestart => self.stop_service("POSTGRES", heads),
            Fault::BrokerRestart => self.stop_service("KAFKA", heads),

            Fault::DroppedStreams if heads => org.drop_connections(),
            Fault::DroppedStreams => org.interrupt(None, Interrupt::End),
            Fault::StalledStreams if heads => org.freeze_connections(),
            Fault::StalledStreams => org.interrupt(None, Interrupt::Stall),
            Fault::OrgOutage => {
                org.fail_grpc(Call::Subscribe, ALWAYS, "service.unavailable");
                [Call::Login, Call::Rest]
                    .into_iter()
                    .for_each(|call| org.fail_http(call, ALWAYS, 503, Value::Null));
                org.break_streams("service.unavailable");
            }
            Fault::RevokedTokens => {
                org.revoke_access_tokens();
                org.break_streams("service.auth.error");
            }
            Fault::SpentAllocation => org.configure(|settings| settings.delivery_allocation = 0),
            Fault::OrgClockJump if heads => org.advance(Duration::from_mins(self.dice.random_range(1..180))),
            Fault::OrgClockJump => org.rewind(Duration::from_secs(self.dice.random_range(1..30))),
            Fault::LostPosition => {
                self.replicas.iter_mut().for_each(Relay::kill);
                let mut traffic = self.traffic.lock();
                traffic.step(0);
                traffic.lose_all(|org| match heads {
                    true => org.advance(Duration::from_hours(96)),
                    false => org.reset_replay_ids(),
                });
            }

            Fault::PartnerOutage => mood.lock().refusal = Some(Reply::status(if heads { 503 } else { 401 })),
            Fault::PartnerHang => mood.lock().refusal = Some(Reply::hang()),
            Fault::BusOutage => {
                self.receivers.bus.state().refusal = Some(aws_error(500, "InternalException", ""))
            }
            Fault::LostReplies => mood.lock().loses_replies = true,
            Fault::StalledOutput => mood.lock().is_output_stalled = true,
        }
    }

    pub fn heal(&mut self) {
        self.machine.set_disk(Disk::Sound);
        self.machine.set_clock(0);
        self.receivers.heal();
        self.org.heal();
        self.org.configure(|settings| settings.delivery_allocation = Settings::default().delivery_allocation);
        self.stopped_services.drain(..).for_each(|service| control(service, "start"));
        for relay in &mut self.replicas {
            relay.config["destinations"] = self.receivers.settings.clone();
        }
        self.load(&self.relay().config.to_string());
        self.signal(Signal::CONT);
        self.replicas.iter_mut().filter(|relay| !relay.is_started()).for_each(Relay::restart);
    }

    /// Changes a destination, and until the healing perhaps removes it, or changes the org or a topic.
    fn reconfigure(&mut self) {
        let (mut settings, destinations) = (self.relay().config.clone(), &mut self.receivers.settings);
        let names: Vec<_> = destinations.as_object().unwrap().keys().cloned().collect();
        let (name, millis) = (names.choose(&mut self.dice).unwrap(), self.dice.random_range(2000..3000));
        destinations[name]["give_up_after"] = json!(format!("{millis}s"));
        settings["destinations"] = destinations.clone();
        let org = &mut settings["orgs"]["prod"];
        match self.dice.random_range(0..4) {
            0 => org["silence_timeout"] = json!(format!("{millis}ms")),
            1 => org["topics"][0]["on_lost_position"] = json!("latest"),
            2 => drop(settings["destinations"].as_object_mut().unwrap().remove(name)),
            _ => {}
        }
        self.load(&settings.to_string());
    }

    fn load(&self, settings: &str) {
        for relay in self.replicas.iter().filter(|relay| relay.is_started()) {
            relay.write("sfrelay.yaml", settings);
            relay.signal(Signal::HUP);
        }
    }

    fn signal(&self, signal: Signal) {
        if self.relay().is_started() {
            self.relay().signal(signal);
        }
    }

    fn stop_service(&mut self, service: &'static str, crashes: bool) {
        control(service, if crashes { "kill" } else { "stop" });
        self.stopped_services.push(service);
    }
}

/// A failed run must leave the services up for the next test, and no reader stalled.
impl Drop for World {
    fn drop(&mut self) {
        self.receivers.heal();
        self.stopped_services.drain(..).for_each(|service| control(service, "start"));
    }
}

fn leads(relay: &Relay) -> bool {
    let metrics = http::try_get(&format!("{}/metrics", relay.telemetry_url));
    metrics.is_some_and(|(_, text)| text.contains("\nsfrelay_leader 1"))
}
