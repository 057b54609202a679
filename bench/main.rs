//! Benchmarks of the release binary. `bench/run` starts them, and `docs/performance.md` has the method.

mod report;
mod rig;
mod scenarios;

use std::{path::PathBuf, time::Instant};

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Measures the relay against a simulated org and real services, and prints Markdown tables.
#[derive(Parser)]
#[command(name = "bench/run")]
struct Options {
    /// The scenarios to run. Without any, all
    scenarios: Vec<Scenario>,
    /// Multiplies each number of events and records
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often each measurement is taken
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Where `camel` writes its chart, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// Catch-up to Kafka, beside Apache Camel
    Camel,
    /// Catch-up to Kafka, without the peer
    CatchUp,
    /// Publish to Kafka consumer, and memory at rest
    Latency,
    /// Catch-up from an org that is 50 ms away
    RoundTrip,
    /// Throughput, admin calls and restarts with 10 million events in the journal
    LargeJournal,
    /// A million records of 50 fields
    Snapshot,
    /// Five million kept records
    KeptRecords,
    /// 100 busy partners, then 1,000 of which 100 hang
    Webhooks,
    /// A bus that answers in 30 ms
    Eventbridge,
    /// The journal in PostgreSQL
    Postgres,
    /// Wide objects, large events, many topics, shares and exactly-once
    Shapes,
    /// Replay, export and import
    History,
}

impl Options {
    fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale) as usize).max(1)
    }

    fn repeat<T>(&self, mut run: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        (0..self.runs).map(|_| run()).collect()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("{}", rig::machine::describe()?);
    let all = Scenario::value_variants().iter().filter(|scenario| !matches!(scenario, Scenario::CatchUp));
    let chosen =
        if options.scenarios.is_empty() { all.copied().collect() } else { options.scenarios.clone() };
    for scenario in chosen {
        let began = Instant::now();
        let name = scenario.to_possible_value().expect("no scenario is hidden");
        println!("\n## {}\n", name.get_name());
        match scenario {
            Scenario::Camel => scenarios::camel::run(&options),
            Scenario::CatchUp => scenarios::shapes::usual(&options),
            Scenario::Latency => scenarios::latency::run(&options),
            Scenario::RoundTrip => scenarios::shapes::round_trip(&options),
            Scenario::LargeJournal => scenarios::large_journal::run(&options),
            Scenario::Snapshot => scenarios::records::snapshot(&options),
            Scenario::KeptRecords => scenarios::records::kept(&options),
            Scenario::Webhooks => scenarios::webhooks::run(&options),
            Scenario::Eventbridge => scenarios::eventbridge::run(&options),
            Scenario::Postgres => scenarios::shapes::postgres(&options),
            Scenario::Shapes => scenarios::shapes::unusual(&options),
            Scenario::History => scenarios::history::run(&options),
        }?;
        eprintln!("({} took {:.0?})", name.get_name(), began.elapsed());
    }
    Ok(())
}
