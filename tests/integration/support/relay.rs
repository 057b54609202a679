//! The real binary, run in a folder of its own.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sfrelay::{
    event::Time,
    simulator::{CLIENT_ID, CLIENT_SECRET, Simulator},
};
use tempfile::TempDir;

use super::{contract::Contract, http, partner, until};

/// `SFRELAY_BIN` names another build, such as a release.
fn binary() -> PathBuf {
    let path = std::env::var_os("SFRELAY_BIN").unwrap_or(env!("CARGO_BIN_EXE_sfrelay").into());
    std::path::absolute(path).unwrap()
}

/// The settings of an org that `org` simulates.
pub fn org_settings(org: &Simulator, topics: Value) -> Value {
    let auth = json!({"client_credentials": {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}});
    json!({"url": org.url(), "pubsub_url": org.pubsub_url(), "auth": auth, "topics": topics})
}

/// A configuration with one org, called `prod`, and free ports.
pub fn config(org: &Simulator, topics: Value, destinations: Value) -> Value {
    json!({
        "orgs": {"prod": org_settings(org, topics)},
        "destinations": destinations,
        "admin": {"listen": "127.0.0.1:0"},
        "telemetry": {"listen": "127.0.0.1:0"},
    })
}

/// One destination, `screen`, whose events [`Relay::printed`] gives.
pub fn screen() -> Value {
    json!({"screen": {"stdout": {}}})
}

pub struct Relay {
    /// Change it, then call [`Relay::reload`] or [`Relay::restart`].
    pub config: Value,
    /// Added to the environment of the relay and of commands.
    pub env: Vec<(String, String)>,
    /// A program and its arguments, to which the relay's own command line is added.
    pub wrapper: &'static [&'static str],
    folder: TempDir,
    child: Option<Child>,
    started: Time,
    pub admin_url: String,
    pub telemetry_url: String,
}

/// What a command left behind.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Relay {
    /// Writes the configuration, and starts nothing.
    pub fn new(config: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let relay = Self {
            config,
            env: Vec::new(),
            wrapper: &[],
            folder,
            child: None,
            started: Time::now(),
            admin_url: String::new(),
            telemetry_url: String::new(),
        };
        relay.write("sfrelay.yaml", &format!("{:#}", relay.config));
        relay
    }

    /// Starts it, and waits until it is ready.
    pub fn start(config: Value) -> Self {
        let mut relay = Self::new(config);
        relay.restart();
        relay
    }

    /// Starts it, and waits until every topic has a position, so that nothing published from now on is missed.
    pub fn streaming(config: Value) -> Self {
        let relay = Self::start(config);
        relay.wait_for_streams();
        relay
    }

    pub fn wait_for_streams(&self) {
        let expected: usize = self.config["orgs"]
            .as_object()
            .unwrap()
            .values()
            .map(|org| org["topics"].as_array().unwrap().len())
            .sum();
        self.wait_for_status("every topic streams", |status| {
            status["topics"].as_array().unwrap().iter().filter(|topic| is_placed(topic)).count() == expected
        });
    }

    /// Kills it if it runs, and starts it on the present configuration.
    pub fn restart(&mut self) {
        self.try_restart().expect("the relay has ended");
    }

    /// As [`Relay::restart`], for a relay that may end before it is ready.
    pub fn try_restart(&mut self) -> Result<(), ExitStatus> {
        self.kill();
        self.write("sfrelay.yaml", &format!("{:#}", self.config));
        self.started = Time::now();
        let log_start = self.logs().len();
        let append = |name| File::options().create(true).append(true).open(self.path(name)).unwrap();
        let mut command = self.command(&["run"]);
        self.child = Some(command.stdout(append("stdout")).stderr(append("stderr")).spawn().unwrap());
        until("the relay is ready", || {
            if let Some(status) = self.ended() {
                return Some(Err(status));
            }
            let logs = self.logs();
            let line = logs[log_start..].lines().find(|line| line.contains("listening"))?;
            let mut urls =
                line.split([' ', '"', '=']).filter(|word| word.starts_with("http://")).map(str::to_owned);
            (self.admin_url, self.telemetry_url) = (urls.next().unwrap(), urls.next().unwrap());
            (http::try_get(&format!("{}/readyz", self.telemetry_url))?.0 == 200).then_some(Ok(()))
        })
    }

    /// Whether it was started, and not killed or stopped since.
    pub fn is_started(&self) -> bool {
        self.child.is_some()
    }

    /// Its exit status, if it has ended by itself.
    pub fn ended(&mut self) -> Option<ExitStatus> {
        let status = self.child.as_mut()?.try_wait().unwrap()?;
        self.child = None;
        Some(status)
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// SIGTERM, and its exit status.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        until("the relay has stopped", || self.ended())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    /// Writes the present configuration, and waits until the relay has taken it up.
    pub fn reload(&self) {
        let reloads = || self.logs().matches("configuration reloaded").count();
        let before = reloads();
        self.write("sfrelay.yaml", &format!("{:#}", self.config));
        self.signal(Signal::HUP);
        until("the relay has reloaded", || (reloads() > before).then_some(()));
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in its folder in one step.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("next"), text).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    /// The binary, in the relay's folder and with an environment that reaches nothing outside.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(PathBuf::from).chain([binary()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments).current_dir(self.folder.path()).env_clear().envs([
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command.envs(self.token().map(|token| ("SFRELAY_TOKEN", token))).envs(self.env.iter().cloned());
        command.envs(self.child.as_ref().map(|_| ("SFRELAY_ADMIN", &self.admin_url)));
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Output {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Runs a command that must succeed, with `--json`.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Value {
        let output = self.cli(&[arguments, &["--json"]].concat());
        assert_eq!(output.code, 0, "{arguments:?}: {output:?}");
        serde_json::from_str(&output.stdout).unwrap()
    }

    fn token(&self) -> Option<&str> {
        self.config["admin"]["token"].as_str()
    }

    pub fn status(&self) -> Value {
        let authorization = format!("Bearer {}", self.token().unwrap_or("none"));
        let (code, body) =
            http::get(&format!("{}/api/status", self.admin_url), &[("authorization", &authorization)]);
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(what, || Some(self.status()).filter(&holds))
    }

    /// Waits until the topic's line in the status passes, and returns it.
    #[track_caller]
    pub fn wait_for_topic(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(name, || line(&self.status()["topics"], "topic", name).filter(&holds))
    }

    /// Waits until the destination's line in the status passes, and returns it.
    #[track_caller]
    pub fn wait_for_destination(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(name, || line(&self.status()["destinations"], "name", name).filter(&holds))
    }

    /// Waits until the destination has confirmed this many events, notices aside, and has none pending.
    #[track_caller]
    pub fn wait_for_delivered(&self, name: &str, count: usize) -> Value {
        self.wait_for_destination(name, |line| {
            line["delivered"].as_u64() >= Some(count as u64) && line["pending"] == 0
        })
    }

    pub fn metrics(&self) -> String {
        http::get(&format!("{}/metrics", self.telemetry_url), &[]).1
    }

    /// Of all its runs, without a line that is still being written.
    pub fn logs(&self) -> String {
        let mut bytes = fs::read(self.path("stderr")).unwrap_or_default();
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// What stdout destinations have printed in all its runs, notices included. A kill can cut a line short.
    pub fn printed(&self) -> Vec<Value> {
        let bytes = fs::read(self.path("stdout")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter_map(|line| Some(&line[line.rfind(r#"{"specversion""#)?..]));
        lines.filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Waits until this many events have been printed, notices aside, and returns all those.
    #[track_caller]
    pub fn wait_for_events(&self, count: usize) -> Vec<Value> {
        until("enough events are printed", || {
            Some(self.printed().into_iter().filter(|event| !is_notice(event)).collect::<Vec<_>>())
                .filter(|events| events.len() >= count)
        })
    }

    /// The printed notices of one kind, such as `loss`.
    pub fn notices(&self, kind: &str) -> Vec<Value> {
        self.printed().into_iter().filter(|event| event["type"] == format!("sfrelay.notice.{kind}")).collect()
    }
}

/// Whether a topic's line shows a stream that misses nothing. `streaming` alone means only that it was not refused.
pub fn is_placed(topic: &Value) -> bool {
    topic["state"] == "streaming" && !topic["position_age_seconds"].is_null()
}

pub fn is_notice(event: &Value) -> bool {
    event["type"].as_str().unwrap().starts_with("sfrelay.notice.")
}

fn line(lines: &Value, key: &str, name: &str) -> Option<Value> {
    lines.as_array()?.iter().find(|line| line[key] == name).cloned()
}

impl Drop for Relay {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.logs();
            eprintln!(
                "--- the end of the relay's log\n{}",
                &logs[logs.ceil_char_boundary(logs.len().saturating_sub(6000))..]
            );
            if self.wake() {
                eprintln!("--- its status\n{}", self.cli(&["status"]).stdout);
            }
        }
        let breach = if std::thread::panicking() { None } else { self.breach_of_contract() };
        self.kill();
        assert_eq!(breach, None, "an event does not match the relay's AsyncAPI document");
    }
}

impl Relay {
    /// Ends any SIGSTOP. Returns whether it runs.
    fn wake(&mut self) -> bool {
        let runs = self.child.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none());
        if runs {
            self.signal(Signal::CONT);
        }
        runs
    }

    /// Checks all that it printed or sent to a partner. One that has ended cannot be asked.
    fn breach_of_contract(&mut self) -> Option<String> {
        self.wake().then_some(())?;
        let urls = self.config["destinations"]
            .as_object()?
            .values()
            .filter_map(|one| one["webhook"]["url"].as_str());
        let urls = BTreeSet::from_iter(urls);
        let events: Vec<_> =
            self.printed().into_iter().chain(urls.into_iter().flat_map(partner::sent_to)).collect();
        let authorization = format!("Bearer {}", self.token().unwrap_or("none"));
        let ask =
            || http::get(&format!("{}/api/asyncapi", self.admin_url), &[("authorization", &authorization)]);
        let (_, document) = (!events.is_empty()).then(ask).filter(|(code, _)| *code == 200)?;
        let mut contract = Contract::new(serde_json::from_str(&document).unwrap());
        events.iter().find_map(|event| {
            // The schemas of a lost journal or a forgotten org are gone.
            let is_recent = event["recordedtime"].as_str().unwrap().parse::<Time>().unwrap() >= self.started;
            let is_excused = !(contract.describes(event) || is_recent && contract.has_source_of(event));
            contract.breach(event).filter(|_| !is_excused)
        })
    }
}
