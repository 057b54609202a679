//! The shipped examples, the manual's snippets and the published schema, against the real binary.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{partner::SECRET, relay::Relay};

const PAGES: [&str; 4] = ["configuration.md", "kafka.md", "eventbridge.md", "webhooks.md"];

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn schema() -> Value {
    serde_json::from_str(&read("config/sfrelay.schema.json")).unwrap()
}

#[track_caller]
fn assert_valid(yaml: &str) {
    let mut relay = Relay::new(json!({}));
    relay.write("sfrelay.yaml", yaml);
    let variables = yaml.split("{env: ").skip(1).map(|rest| rest.split('}').next().unwrap());
    relay.env = variables.map(|name| (name.to_owned(), SECRET.to_owned())).collect();
    let output = relay.cli(&["check", "--offline"]);
    assert_eq!(output.code, 0, "{yaml}\n{}{}", output.stdout, output.stderr);
    let errors: Vec<_> = jsonschema::validator_for(&schema())
        .unwrap()
        .iter_errors(&serde_saphyr::from_str(yaml).unwrap())
        .map(|error| error.to_string())
        .collect();
    assert_eq!(errors, [""; 0], "{yaml}");
}

#[test]
fn the_examples_are_valid() {
    for name in ["sfrelay", "redpanda", "confluent-cloud", "msk"] {
        assert_valid(&read(format!("config/{name}.yaml")));
    }
}

#[test]
fn the_first_example_is_valid_with_its_suggestions_switched_on() {
    let example = read("config/sfrelay.yaml");
    let lines = example.lines().map(|line| match line.trim_start().strip_prefix("# ") {
        Some(rest) if rest.starts_with([' ', '-']) || (rest.ends_with(':') && !rest.contains(' ')) => {
            line.replacen("# ", "", 1)
        }
        _ => line.to_owned(),
    });
    let switched_on = lines.collect::<Vec<_>>().join("\n");
    assert!(switched_on.contains("\n    webhook:"));
    assert_valid(&switched_on);
}

#[test]
fn the_manuals_snippets_are_valid() {
    let orgs = "orgs: {prod: {url: acme.example, auth: {sfdx_url: 'force://a::b@c'}, topics: [Order__e]}}\n";
    for page in PAGES.map(|page| read(format!("docs/{page}"))) {
        for snippet in page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            assert_valid(&format!("{}{snippet}", if snippet.starts_with("orgs:") { "" } else { orgs }));
        }
    }
}

#[test]
fn the_manual_names_every_setting() {
    fn settings(schema: &Value) -> Vec<String> {
        match schema {
            Value::Array(parts) => parts.iter().flat_map(settings).collect(),
            Value::Object(parts) => {
                let own = parts.get("properties").and_then(Value::as_object).into_iter().flatten();
                let own = own.flat_map(|(name, part)| [vec![name.clone()], settings(part)].concat());
                let others = parts.iter().filter(|(keyword, _)| *keyword != "properties");
                own.chain(others.flat_map(|(_, part)| settings(part))).collect()
            }
            _ => Vec::new(),
        }
    }
    let manual = PAGES.map(|page| read(format!("docs/{page}"))).concat();
    let is_named = |name: &String| {
        ["`{}`", ".{}`", "`{}.", "{}: "].iter().any(|form| manual.contains(&form.replace("{}", name)))
    };
    let unnamed: Vec<_> = settings(&schema()).into_iter().filter(|name| !is_named(name)).collect();
    assert_eq!(unnamed, [""; 0]);
}
