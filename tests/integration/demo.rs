//! `sfrelay demo`, as a new user runs it.

use std::{fs, net::TcpListener, process::Child};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{http, until};

struct Demo {
    child: Child,
    /// Holds its output, and `tmp`, its temporary folder.
    folder: TempDir,
}

impl Demo {
    fn start(arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        let output = fs::File::create(folder.path().join("output")).unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sfrelay"));
        command.args(["demo", "--telemetry-listen", "127.0.0.1:0"]).args(arguments);
        command.env_clear().env("TMPDIR", folder.path().join("tmp"));
        Self { child: command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(), folder }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("output")).unwrap()
    }

    /// Waits for a line with all these words, and returns it.
    fn line(&self, words: &[&str]) -> String {
        let has_all = |line: &&str| words.iter().all(|word| line.contains(word));
        until(&words.join(" "), || self.output().lines().find(has_all).map(str::to_owned))
    }

    fn exit_code(&mut self) -> Option<i32> {
        let status = until("the demo ends", || self.child.try_wait().unwrap());
        assert_eq!(
            fs::read_dir(self.folder.path().join("tmp")).unwrap().count(),
            0,
            "its journal is left behind"
        );
        status.code()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.output());
        }
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn the_demo_feeds_three_partners_heals_an_outage_and_stops_at_ctrl_c() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut demo =
        Demo::start(&["--listen", &address, "--token", "a-token-for-the-demo", "--outage-after", "1s"]);

    demo.line(&["Healed: billing's 12 accounts equal the org's"]);
    demo.line(&["redrock", "loss notice", "/event/Delivery_Status__e"]);
    demo.line(&["billing", "resync done", "lost_position"]);
    demo.line(&["bluewater", "200", "account synced"]);

    let console = demo.line(&["Console"]);
    let url = format!("{}/api/status", console.split_whitespace().last().unwrap());
    assert!(!url.contains(&address));
    assert_eq!(http::get(&url, &[]).0, 401);
    let (_, status) = http::get(&url, &[("authorization", "Bearer a-token-for-the-demo")]);
    assert_eq!(serde_json::from_str::<Value>(&status).unwrap()["destinations"].as_array().unwrap().len(), 3);

    kill_process(Pid::from_child(&demo.child), Signal::INT).unwrap();
    assert_eq!(demo.exit_code(), Some(0));
}

#[test]
fn the_demo_stops_by_itself_after_its_duration() {
    // The first is over while the journal is still being made.
    for duration in ["1ms", "1s"] {
        assert_eq!(Demo::start(&["--listen", "127.0.0.1:0", "--duration", duration]).exit_code(), Some(0));
    }
}
