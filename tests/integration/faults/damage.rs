//! An embedded journal whose files were damaged while the relay was stopped.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use rand::{
    SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::StdRng,
};
use serde_json::json;
use sfrelay::simulator::Simulator;

use super::{machine::files, traffic::ORDERS};
use crate::support::{
    relay::{Relay, config, is_notice, screen},
    until,
};

/// With their notes, enough for the engine to move some from its log into tables and blobs.
const EVENTS: usize = 60;

/// A stopped relay with a journal to copy.
struct Sound {
    org: Simulator,
    relay: Relay,
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Harmless,
    /// The relay runs, says that commits are gone, and fetches their events again.
    RolledBack,
    Refused,
}

impl Sound {
    fn new() -> Self {
        let (org, mut dice) = (Simulator::start(), StdRng::seed_from_u64(1));
        let mut relay = Relay::streaming(config(&org, json!([ORDERS]), screen()));
        let mut publish = |count| {
            for _ in 0..count {
                org.publish(ORDERS, json!({"Notes__c": Alphanumeric.sample_string(&mut dice, 100_000)}));
            }
        };
        publish(EVENTS - 3);
        relay.wait_for_delivered("screen", EVENTS - 3);
        let has_blobs =
            || files(&relay.path("data")).iter().any(|path| path.parent().unwrap().ends_with("blobs"));
        until("the engine has flushed", || has_blobs().then_some(()));
        publish(3);
        relay.wait_for_delivered("screen", EVENTS);
        assert!(relay.stop().success());
        // This also trims the log to its contents.
        relay.ask(&["journal", "verify"]);
        Self { org, relay }
    }

    /// The largest file of each kind, from the journal's folder. Those of the engine's own table count apart.
    fn one_of_each_kind(&self) -> Vec<PathBuf> {
        let folder = self.relay.path("data");
        let mut paths = files(&folder);
        paths.sort_by_key(|path| path.metadata().unwrap().len());
        let paths = paths.iter().map(|path| path.strip_prefix(&folder).unwrap().to_owned());
        let kinds: BTreeMap<_, _> =
            paths.map(|path| ((kind(&path), path.starts_with("keyspaces/0")), path)).collect();
        assert!(kinds.len() >= 10, "{kinds:?}");
        kinds.into_values().collect()
    }

    /// Damages a copy, and fails unless `journal verify` and `run` agree on an outcome that hides nothing.
    fn outcome(&self, file: &Path, damage: impl Fn(&Path)) -> Outcome {
        let newcomer = json!({"newcomer": {"stdout": {}, "start": "earliest"}});
        let [checked, mut relay] = [(); 2].map(|()| {
            let relay = Relay::new(config(&self.org, json!([ORDERS]), newcomer.clone()));
            let mut copy = Command::new("cp");
            assert!(
                copy.arg("-a")
                    .arg(self.relay.path("data"))
                    .arg(relay.path("data"))
                    .status()
                    .unwrap()
                    .success()
            );
            damage(&relay.path("data").join(file));
            relay
        });
        let verified = checked.cli(&["journal", "verify"]);
        let outcome = match relay.try_restart() {
            Ok(()) => until("the relay has an outcome", || self.outcome_of(&relay)),
            Err(status) => {
                let logs = relay.logs();
                assert!(
                    status.code() == Some(1) && logs.contains("the journal is damaged"),
                    "{file:?}: {logs}"
                );
                Outcome::Refused
            }
        };
        println!("{file:?}: {outcome:?}; verify: {}", verified.stderr.trim_end());
        let says = |words| verified.code == 1 && verified.stderr.contains(words);
        let agrees = match outcome {
            // The relay reads only what it needs.
            Outcome::Harmless => verified.code == 0 || says("the journal is damaged"),
            Outcome::RolledBack => says("are gone"),
            Outcome::Refused => says("the journal is damaged"),
        };
        assert!(agrees, "{file:?}: {outcome:?}, but {verified:?}");
        outcome
    }

    fn outcome_of(&self, relay: &Relay) -> Option<Outcome> {
        let status = relay.status();
        if status.to_string().contains("journal.damaged") {
            return Some(Outcome::Refused);
        }
        if status["destinations"][0]["delivered"].as_u64()? < EVENTS as u64
            || status["journal"]["state"] != "ok"
        {
            return None;
        }
        let events = relay.printed().into_iter().filter(|event| !is_notice(event));
        let (ids, notes): (Vec<_>, Vec<_>) =
            events.map(|event| (event["id"].clone(), event["data"]["Notes__c"].clone())).unzip();
        assert_eq!(ids, self.org.event_ids(ORDERS));
        assert!(self.org.events(ORDERS).iter().map(|event| &event["Notes__c"]).eq(&notes));
        let is_rolled_back = status["journal"]["problem"]["code"] == "journal.rolled_back";
        Some(if is_rolled_back { Outcome::RolledBack } else { Outcome::Harmless })
    }
}

fn kind(path: &Path) -> String {
    path.to_str().unwrap().replace(char::is_numeric, "")
}

fn cut(path: &Path, keep: impl Fn(u64) -> u64) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(keep(file.metadata().unwrap().len())).unwrap();
}

#[test]
fn flipped_bytes_in_any_kind_of_file_are_reported_or_harmless() {
    let sound = Sound::new();
    for file in sound.one_of_each_kind() {
        let outcome = sound.outcome(&file, |path| {
            let mut bytes = fs::read(path).unwrap();
            let step = bytes.len() / 8 + 1;
            bytes.iter_mut().skip(step / 2).step_by(step).for_each(|byte| *byte ^= 0x10);
            fs::write(path, bytes).unwrap();
        });
        let holds_events = ["jnl", "tables", "blobs"].iter().any(|part| kind(&file).contains(part));
        assert!(outcome == Outcome::Refused || !holds_events, "{file:?}");
    }
}

#[test]
fn a_missing_file_of_any_kind_is_reported_or_harmless() {
    let sound = Sound::new();
    for file in sound.one_of_each_kind() {
        let outcome = sound.outcome(&file, |path| fs::remove_file(path).unwrap());
        assert!(outcome == Outcome::Refused || kind(&file) == "tally", "{file:?}");
    }
}

#[test]
fn a_missing_table_is_refused_though_the_engine_would_make_a_new_one() {
    let sound = Sound::new();
    // The engine's own, the documents, the events and the dedupe keys.
    for table in ["keyspaces/0", "keyspaces/1", "keyspaces/3", "keyspaces/5"] {
        assert_eq!(sound.outcome(table.as_ref(), |path| fs::remove_dir_all(path).unwrap()), Outcome::Refused);
    }
}

#[test]
fn a_cut_log_is_reported_and_is_refused_unless_what_remains_is_whole() {
    let (sound, log) = (Sound::new(), Path::new("0.jnl"));
    assert_eq!(sound.outcome(log, |_| {}), Outcome::Harmless);
    assert_eq!(sound.outcome(log, |log| cut(log, |length| length - 50_000)), Outcome::RolledBack);
    // Some tables have been written out beyond these cuts, and others have not.
    assert_eq!(sound.outcome(log, |log| cut(log, |length| length / 4)), Outcome::Refused);
    assert_eq!(sound.outcome(log, |log| cut(log, |_| 0)), Outcome::Refused);
}
