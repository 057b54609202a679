//! The dashboard, the alert rules and their pages agree with the product.

use std::{collections::BTreeSet, path::Path};

use serde_json::json;
use sfrelay::simulator::{Call, Simulator};

use crate::{
    manual::{files, read},
    support::{
        relay::{Relay, config, screen},
        until,
    },
};

fn words_from(text: &str, start: &str) -> BTreeSet<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with(start) && word.len() > start.len()).map(str::to_owned).collect()
}

#[test]
fn every_metric_in_the_dashboard_and_the_alerts_is_served() {
    let users = ["files/alerts.yaml", "files/dashboard.json", "templates/tests/healthy.yaml"];
    let named = words_from(&users.map(|file| read(&format!("charts/sfrelay/{file}"))).join(" "), "sfrelay_");
    assert!(named.len() > 15);

    let org = Simulator::start();
    let relay = Relay::streaming(config(&org, json!(["/event/Delivery_Status__e"]), screen()));
    org.generate("Delivery_Status__e", 5);
    relay.wait_for_delivered("screen", 5);
    // One metric exists only while there is a problem.
    org.fail_grpc(Call::Subscribe, sfrelay::simulator::ALWAYS, "service.unavailable");
    org.drop_connections();
    let mut served = BTreeSet::new();
    until("every metric is served", || {
        served.extend(words_from(&relay.metrics(), "sfrelay_"));
        println!("missing: {:?}", named.difference(&served).collect::<Vec<_>>());
        named.is_subset(&served).then_some(())
    });
}

#[test]
fn the_manual_lists_every_metric() {
    let source = read("src/telemetry/metrics.rs");
    assert_eq!(words_from(&read("docs/monitoring.md"), "sfrelay_"), words_from(&source, "sfrelay_"));
}

#[test]
fn every_alert_has_a_runbook_entry_and_a_test() {
    let (rules, runbook) = (read("charts/sfrelay/files/alerts.yaml"), read("docs/runbook.md"));
    let alerts = words_from(&rules, "Sfrelay");
    let entries = runbook.lines().filter_map(|line| line.strip_prefix("### Sfrelay"));
    assert_eq!(entries.map(|name| format!("Sfrelay{name}")).collect::<BTreeSet<_>>(), alerts);
    assert_eq!(words_from(&read("tests/monitoring/alerts.yaml"), "Sfrelay"), alerts);
    for alert in alerts {
        assert!(rules.contains(&format!("docs/runbook.md#{}\n", alert.to_lowercase())), "{alert}");
    }
}

/// The relay's source, without its tests, its simulator, and the names of its settings in `config`.
fn source() -> String {
    let is_left_out = |path: &Path| {
        ["src/simulator/", "src/config/", "/tests.rs"]
            .iter()
            .any(|part| path.to_string_lossy().contains(part))
    };
    let sources = files("src", "rs").into_iter().filter(|(path, _)| !is_left_out(path));
    sources.map(|(_, code)| code.split("mod tests {").next().unwrap().to_owned()).collect()
}

#[test]
fn the_runbook_lists_every_fault_code_and_no_other() {
    const SETTINGS: [&str; 4] = ["admin.advertise", "admin.listen", "journal.path", "journal.postgres"];
    let source = source();
    // Some codes reach `Fault::new` through a variable, but each area has one that is written in place.
    let calls = source.split("Fault::new(").filter_map(|call| call.trim_start().strip_prefix('"'));
    let areas: BTreeSet<_> = calls.filter_map(|call| call.split('.').next()).collect();
    let is_code = |text: &&str| {
        text.split_once('.').is_some_and(|(area, name)| areas.contains(area) && !name.is_empty())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.'))
            && !SETTINGS.contains(text)
    };
    let codes: BTreeSet<_> = source.split('"').filter(is_code).collect();

    let runbook = read("docs/runbook.md");
    let rows = runbook.split("## Fault codes").nth(1).unwrap().lines();
    let listed: BTreeSet<_> = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let (missing, stale): (Vec<_>, Vec<_>) =
        (codes.difference(&listed).collect(), listed.difference(&codes).collect());
    assert!(
        missing.is_empty() && stale.is_empty(),
        "docs/runbook.md lacks {missing:?}, and has {stale:?} too many"
    );
}
