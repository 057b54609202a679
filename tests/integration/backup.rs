//! `sfrelay journal`

use std::{fs, io::Write, os::unix::fs::PermissionsExt, process::Stdio};

use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::support::{
    http,
    relay::{Relay, config, screen},
};

const TOPIC: &str = "/event/Delivery_Status__e";

/// A running relay that has delivered 50 events.
fn busy(org: &Simulator, settings: Value) -> Relay {
    let relay = Relay::streaming(settings);
    org.generate("Delivery_Status__e", 50);
    relay.wait_for_delivered("screen", 50);
    relay
}

fn settings(org: &Simulator) -> Value {
    config(org, json!([TOPIC]), screen())
}

#[test]
fn a_backup_of_a_running_relay_carries_on_elsewhere() {
    let org = Simulator::start();
    let mut old = busy(&org, settings(&org));
    let exported = old.ask(&["journal", "export", "backup"]);
    assert_eq!(exported["created"], old.status()["journal"]["created"]);
    assert_eq!(old.ask(&["journal", "verify", "backup"]), exported);
    assert_eq!(fs::metadata(old.path("backup")).unwrap().permissions().mode() & 0o077, 0);
    org.generate("Delivery_Status__e", 10);
    let before = old.wait_for_events(60);
    old.kill();

    let mut new = Relay::new(settings(&org));
    let mut import =
        new.command(&["journal", "import", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    import.stdin.take().unwrap().write_all(&fs::read(old.path("backup")).unwrap()).unwrap();
    assert!(import.wait().unwrap().success());
    new.restart();
    new.wait_for_delivered("screen", 60);
    let after = new.wait_for_events(10);
    assert_eq!((after.len(), new.notices("started").len()), (10, 0));
    for (first, again) in before[50..].iter().zip(&after) {
        assert_eq!(first["id"], again["id"]);
        assert!(again["sequence"].as_str() > before[59]["sequence"].as_str());
    }
}

#[test]
fn commands_find_the_relay_that_holds_the_folder_and_never_overwrite_it() {
    let org = Simulator::start();
    let mut relay = busy(&org, settings(&org));
    let mut found = relay.config.clone();
    found["admin"]["listen"] = relay.admin_url.trim_start_matches("http://").into();
    // The org's secret is not needed, so it may be out of reach.
    found["orgs"]["prod"]["auth"] = json!({"sfdx_url": {"env": "NOT_SET"}});
    relay.write("found.yaml", &found.to_string());
    let mut export = relay.command(&["-c", "found.yaml", "journal", "export", "-"]);
    let output = export.env_remove("SFRELAY_ADMIN").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::write(relay.path("backup"), output.stdout).unwrap();

    let refusal = |relay: &Relay, arguments: &[&str], cause: &str| {
        let output = relay.cli(&[&["journal"], arguments].concat());
        assert!(output.code == 1 && output.stderr.contains(cause), "{output:?}");
    };
    refusal(&relay, &["import", "--replace", "backup"], "in use by a running relay");
    relay.stop();
    refusal(&relay, &["import", "backup"], "--replace");
    refusal(&relay, &["import", "--replace", "sfrelay.yaml"], "not a backup");
    refusal(&relay, &["export", "--path", "dat", "backup"], "no journal in dat");
    assert!(!relay.path("dat").exists());

    let whole = fs::read(relay.path("backup")).unwrap();
    fs::write(relay.path("cut"), &whole[..whole.len() - 20]).unwrap();
    refusal(&relay, &["verify", "cut"], "cut off");
    refusal(&relay, &["import", "--replace", "cut"], "cut off");
    assert_eq!(
        relay.ask(&["journal", "verify"])["events"],
        relay.ask(&["journal", "verify", "backup"])["events"]
    );
}

#[test]
fn only_an_operator_gets_a_backup() {
    let org = Simulator::start();
    let mut settings = settings(&org);
    settings["admin"]["token"] = "the-operators-long-token".into();
    settings["destinations"]["screen"]["portal_token"] = "the-partners-long-token".into();
    let relay = Relay::streaming(settings);
    for (token, status) in
        [("wrong", 401), ("the-partners-long-token", 403), ("the-operators-long-token", 200)]
    {
        let url = format!("{}/api/journal/backup", relay.admin_url);
        assert_eq!(http::get(&url, &[("authorization", &format!("Bearer {token}"))]).0, status);
    }
}
