//! The settings, read from YAML with every problem reported at once.
//!
//! A setting is a field of a struct here, and a line in that struct's `read`. A `read` never stops at
//! a problem: it notes it and carries on with a stand-in, which never leaves this module.

mod crosscheck;
mod destination;
mod eventbridge;
mod kafka;
mod org;
mod problems;
mod reader;
mod schema;
mod secret;
mod service;
mod share;
#[cfg(test)]
mod tests;
mod values;
mod webhook;
mod yaml;

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use schemars::JsonSchema;

pub use destination::{Adapter, Destination, DestinationStart, Receipts, WhenFull};
pub use eventbridge::EventBridge;
pub use kafka::{Kafka, Mode, MskIam, Records};
pub use org::{Auth, OnLostPosition, Org, Resync, Since, Topic, TopicStart};
pub use problems::{Problems, likely_word};
pub use schema::json_schema;
pub use secret::{Secret, SecretUrl};
pub use service::{Admin, AdminAccess, Journal, LogFormat, Telemetry};
pub use share::{Fields, Share, TopicShare};
pub use values::parse_topic_name;
pub use webhook::{OAuth, RateLimit, Webhook};

use reader::{Document, Table};

/// The most bytes in a configuration, or in a file that it names.
const FILE_LIMIT: u64 = 4 << 20;

/// The configuration of sfrelay.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields, title = "sfrelay configuration")]
pub struct Config {
    /// The orgs to subscribe to, by a name of your choice.
    pub orgs: BTreeMap<String, Org>,
    /// Where events go, by a name of your choice.
    #[schemars(default)]
    pub destinations: BTreeMap<String, Destination>,
    #[schemars(with = "Option<Journal>")]
    pub journal: Journal,
    #[schemars(with = "Option<Admin>")]
    pub admin: Admin,
    #[schemars(with = "Option<Telemetry>")]
    pub telemetry: Telemetry,
}

impl Config {
    /// Reads a file, and the secrets that it names.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        Self::load_and_check(path, |_, _| {})
    }

    /// As `load`, and lets `check` add problems of its own to the same report.
    ///
    /// `check` runs even when there are problems already, and then sees stand-ins for the faulty values.
    pub fn load_and_check(path: &Path, check: impl FnOnce(&Self, &mut Problems)) -> Result<Self, Problems> {
        in_file(path, |text, base_dir| Self::parse_and_check(text, base_dir, check))
    }

    /// Relative paths in `text` start from `base_dir`.
    pub fn parse(text: &str, base_dir: &Path) -> Result<Self, Problems> {
        Self::parse_and_check(text, base_dir, |_, _| {})
    }

    pub fn parse_and_check(
        text: &str,
        base_dir: &Path,
        check: impl FnOnce(&Self, &mut Problems),
    ) -> Result<Self, Problems> {
        let (config, mut problems) = Document::parse(text, base_dir)?.read(Self::read);
        crosscheck::check(&config, &mut problems);
        check(&config, &mut problems);
        problems.or(config)
    }

    /// The subscribed topics that a share takes, each with its org's name.
    pub fn topics_of<'a>(&'a self, share: &'a Share) -> impl Iterator<Item = (&'a str, &'a Topic)> {
        let orgs = self.orgs.iter().filter(|(name, _)| share.takes_org(name));
        let topics = orgs.flat_map(|(name, org)| org.topics.iter().map(move |topic| (name.as_str(), topic)));
        topics.filter(|(_, topic)| share.takes_topic(&topic.name))
    }

    fn read(root: &Table) -> Self {
        let orgs = root.require("orgs");
        if orgs.is_table() && orgs.entries().is_empty() {
            orgs.problem("needs at least one org");
        }
        let destinations = root.get("destinations");
        let among = if destinations.is_table() { destinations.entries().len() } else { 0 };
        Self {
            orgs: orgs.named(Org::read),
            destinations: destinations.named(|destination| Destination::read(destination, among)),
            journal: root.get("journal").table(Journal::read),
            admin: root.get("admin").table(Admin::read),
            telemetry: root.get("telemetry").table(Telemetry::read),
        }
    }
}

impl AdminAccess {
    /// Reads only `admin`, so a command needs none of the relay's other secrets.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        in_file(path, |text, base_dir| {
            let (admin, mut problems) =
                Document::parse(text, base_dir)?.read(|root| root.get("admin").table(Admin::read));
            problems.retain(|problem| problem.path == "admin.listen");
            problems.or(Self::from(&admin))
        })
    }
}

impl Journal {
    /// Reads only `journal`, so a backup needs none of the relay's other secrets.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        in_file(path, |text, base_dir| {
            let (journal, mut problems) =
                Document::parse(text, base_dir)?.read(|root| root.get("journal").table(Self::read));
            problems.retain(|problem| problem.path.starts_with("journal"));
            problems.or(journal)
        })
    }
}

fn in_file<T>(path: &Path, parse: impl FnOnce(&str, &Path) -> Result<T, Problems>) -> Result<T, Problems> {
    let text = read_file(path).map_err(|cause| {
        let remedy =
            if path.exists() { "" } else { ". Name another with -c, or write one with `sfrelay init`" };
        Problems::whole(None, format!("cannot be read: {cause}{remedy}"))
    });
    let base_dir = path.parent().unwrap_or(Path::new(""));
    text.and_then(|text| parse(&text, base_dir)).map_err(|problems| problems.in_file(path))
}

fn read_file(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FILE_LIMIT + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > FILE_LIMIT {
        return Err(format!("it is larger than {} MiB", FILE_LIMIT >> 20));
    }
    let text = str::from_utf8(&bytes).map_err(|_| "it is not saved as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
