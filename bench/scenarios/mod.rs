//! One file for each scenario, or for a few of a kind.

pub mod camel;
pub mod eventbridge;
pub mod history;
pub mod large_journal;
pub mod latency;
pub mod records;
pub mod shapes;
pub mod webhooks;

use anyhow::Result;
use serde_json::{Value, json};
use sfrelay::simulator::Simulator;

use crate::{
    report::{self, Spread},
    rig::{
        kafka::Topics,
        org::{self, Source},
        process::Run,
        relay::{self, Relay},
    },
};

/// An org, the relay and Kafka, in a row.
struct Pipeline {
    relay: Relay,
    org: Simulator,
    topics: Topics,
    sources: Vec<String>,
    published: usize,
}

impl Pipeline {
    fn of(source: &Source) -> Result<Self> {
        Self::start(org::start(), vec![source.settings()], |_| ())
    }

    /// `adjust` changes the relay's configuration, in which the destination is called `kafka`.
    fn start(org: Simulator, sources: Vec<Value>, adjust: impl FnOnce(&mut Value)) -> Result<Self> {
        let names: Vec<_> =
            sources.iter().filter_map(|source| source["name"].as_str().map(str::to_owned)).collect();
        let topics = Topics::create(&names)?;
        let mut config = relay::config(&org, json!(sources), topics.destinations());
        adjust(&mut config);
        Ok(Self { relay: Relay::start(&org, &config)?, org, topics, sources: names, published: 0 })
    }

    /// Times a backlog of `each` made-up events on every topic.
    fn catch_up(&mut self, each: usize) -> Result<Run> {
        let sources = self.sources.clone();
        self.catch_up_on(each * sources.len(), |org| {
            sources.iter().for_each(|topic| org.generate(topic, each))
        })
    }

    /// Times the `count` events that `fill` raises.
    fn catch_up_on(&mut self, count: usize, fill: impl FnOnce(&Simulator)) -> Result<Run> {
        self.published += count;
        org::catch_up(&self.org, &mut self.relay.process, count, || self.topics.count(), || fill(&self.org))
    }

    /// Makes sure that Kafka has every event, and returns the relay's peak memory.
    fn finish(self) -> Result<f64> {
        self.topics.read_back(self.published, |_| ())?;
        self.relay.process.peak_mebibytes()
    }
}

fn rates(runs: &[Run]) -> Spread {
    Spread::of(runs, |run| run.per_second)
}

fn cpu(runs: &[Run]) -> Spread {
    Spread::of(runs, |run| run.cpu_micros)
}

fn runs_header(subject: &str) {
    report::header(&[subject, "Events a second", "CPU for each, µs", "Peak memory, MiB"]);
}

fn runs_row(name: &str, runs: &[Run], peak: f64) {
    println!("| {name} | {} | {} | {} |", rates(runs), cpu(runs), report::number(peak));
}
