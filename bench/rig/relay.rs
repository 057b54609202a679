//! The release binary, in a folder of its own.

use std::{
    env, fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sfrelay::simulator::{CLIENT_ID, CLIENT_SECRET, Simulator};
use tempfile::TempDir;

use super::{RUNTIME, process::Process};

const OPERATOR_TOKEN: &str = "the-token-of-the-benchmarks-operator";
/// For a destination's `portal_token`.
pub const PARTNER_TOKEN: &str = "the-token-of-the-benchmarks-partner";

pub struct Relay {
    pub process: Process,
    pub folder: TempDir,
    http: reqwest::Client,
}

/// The defaults, but for addresses and credentials.
pub fn config(org: &Simulator, topics: Value, destinations: Value) -> Value {
    let auth = json!({"client_credentials": {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}});
    json!({
        "orgs": {"prod": {"url": org.url(), "pubsub_url": org.pubsub_url(), "auth": auth, "topics": topics}},
        "destinations": destinations,
        "admin": {"listen": "127.0.0.1:0", "token": OPERATOR_TOKEN},
        "telemetry": {"listen": "127.0.0.1:0"},
    })
}

impl Relay {
    /// Returns at once.
    pub fn spawn(org: &Simulator, config: &Value) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("sfrelay.yaml"), format!("{config:#}"))?;
        fs::write(folder.path().join("ca.pem"), org.ca_pem())?;
        let process = Process::spawn(command(folder.path())?.arg("run"))?;
        Ok(Self { process, folder, http: reqwest::Client::builder().no_proxy().build()? })
    }

    /// Returns once every topic streams and nothing is under way.
    pub fn start(org: &Simulator, config: &Value) -> Result<Self> {
        let mut relay = Self::spawn(org, config)?;
        let topics = config["orgs"]["prod"]["topics"].as_array().map_or(0, Vec::len);
        relay.wait_for_status("it is at rest", |status| {
            let lines = |name| status[name].as_array().into_iter().flatten();
            lines("topics").filter(|topic| !topic["position_age_seconds"].is_null()).count() == topics
                && lines("destinations").all(|destination| destination["pending"] == 0)
                && lines("resyncs").count() == 0
        })?;
        Ok(relay)
    }

    pub fn respawn(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::spawn(command(self.folder.path())?.arg("run"))?;
        Ok(())
    }

    pub fn wait_for_status(&mut self, what: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        let url = format!("{}/api/status", self.admin_url()?);
        self.process.wait_until(what, |_| Ok(holds(&serde_json::from_str(&fetch(&self.http, &url)?)?)))
    }

    /// Calls the admin API, and returns the answer with the time that it took.
    pub fn get(&mut self, path: &str) -> Result<(String, Duration)> {
        let url = self.admin_url()? + path;
        let began = Instant::now();
        Ok((fetch(&self.http, &url)?, began.elapsed()))
    }

    /// A command of the CLI, for the relay while it runs.
    pub fn command(&mut self, arguments: &[&str]) -> Result<Command> {
        let mut command = command(self.folder.path())?;
        command.args(arguments).env("SFRELAY_ADMIN", self.admin_url()?);
        Ok(command)
    }

    fn admin_url(&mut self) -> Result<String> {
        let find = |process: &Process| {
            let log = process.log()?;
            let rest = log.split_once("admin=").and_then(|(_, rest)| rest.split_once(' '));
            anyhow::Ok(rest.map(|(url, _)| url.to_owned()))
        };
        self.process.wait_until("it listens", |process| Ok(find(process)?.is_some()))?;
        find(&self.process)?.context("the log names the admin address")
    }
}

/// The binary beside this one, with an environment that reaches nothing outside.
pub fn command(folder: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?.with_file_name("sfrelay"));
    command.current_dir(folder).env_clear().envs([
        ("SSL_CERT_FILE", "ca.pem"),
        ("SFRELAY_TOKEN", OPERATOR_TOKEN),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    Ok(command)
}

/// Runs a command that must succeed, and returns what it printed with the time that it took.
pub fn finish(command: &mut Command) -> Result<(String, Duration)> {
    let began = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok((String::from_utf8(output.stdout)?, began.elapsed()))
}

fn fetch(http: &reqwest::Client, url: &str) -> Result<String> {
    let token = if url.contains("/portal/") { PARTNER_TOKEN } else { OPERATOR_TOKEN };
    RUNTIME.block_on(async {
        Ok(http.get(url).bearer_auth(token).send().await?.error_for_status()?.text().await?)
    })
}
