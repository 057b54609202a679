//! The relay and Apache Camel take turns at the same backlogs.

use std::fs;

use anyhow::Result;
use serde_json::json;
use sfrelay::simulator::Simulator;

use super::{cpu, rates, runs_header, runs_row};
use crate::{
    Options,
    report::{
        Goal, Goals, Spread,
        chart::{self, Panel},
    },
    rig::{
        camel::{self, Tuning},
        kafka::Topics,
        org::{self, CHANGES, SMALL, Source},
        process::{Process, Run},
        relay::{self, Relay},
    },
};

/// Backlogs that are not timed, in which the JVM compiles what is hot.
const WARM_UPS: usize = 3;

/// Each with its tuning, and what its backlog is divided by so that turns take about as long.
const CONTENDERS: [(&str, Option<Tuning>, usize); 4] = [
    ("sfrelay", None, 1),
    ("Camel, tuned", Some(camel::TUNED), 1),
    ("Camel, defaults", Some(camel::DEFAULT), 3),
    ("Camel, synchronous", Some(camel::SYNCHRONOUS), 20),
];

/// Each contender has a copy of the org, which makes the same events, so that it idles between its turns.
struct Lane {
    bridge: Process,
    _journal: Option<tempfile::TempDir>,
    org: Simulator,
    topics: Topics,
    backlog: usize,
    runs: Vec<Run>,
}

struct Standing {
    runs: Vec<Run>,
    peak: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let changes = race(options, &CHANGES, options.scaled(120_000))?;
    let small = race(options, &SMALL, options.scaled(300_000))?;

    let against_tuned = |standings: &[Standing], figure: fn(&Run) -> f64| -> Spread {
        let turns = standings[0].runs.iter().zip(&standings[1].runs);
        turns.map(|(ours, theirs)| figure(ours) / figure(theirs)).collect()
    };
    let peak = |place: usize| changes[place].peak.max(small[place].peak);
    let goals = Goals::begin();
    goals.row(
        "Changes a second, times tuned Camel's",
        against_tuned(&changes, |run| run.per_second),
        Goal::AtLeast(2.0),
    );
    goals.row(
        "Small events a second, times tuned Camel's",
        against_tuned(&small, |run| run.per_second),
        Goal::AtLeast(1.5),
    );
    goals.row(
        "CPU for each change, % of tuned Camel's",
        100.0 * cpu(&changes[0].runs).median() / cpu(&changes[1].runs).median(),
        Goal::Under(200.0 / 3.0),
    );
    goals.row("Peak memory, % of tuned Camel's", 100.0 * peak(0) / peak(1), Goal::Under(100.0 / 3.0));

    let Some(path) = &options.chart else { return Ok(()) };
    let speed = |source: &Source, standings: &[Standing]| Panel {
        title: source.title.to_owned(),
        unit: "events a second, more is better",
        values: standings.iter().map(|standing| rates(&standing.runs).median()).collect(),
    };
    let memory = Panel {
        title: "Peak memory".to_owned(),
        unit: "MiB, less is better",
        values: (0..CONTENDERS.len()).map(peak).collect(),
    };
    let panels = [speed(&CHANGES, &changes), speed(&SMALL, &small), memory];
    Ok(fs::write(path, chart::draw(&CONTENDERS.map(|(name, ..)| name), &panels))?)
}

fn race(options: &Options, source: &Source, backlog: usize) -> Result<Vec<Standing>> {
    let mut lanes = Vec::new();
    for (_, tuning, divisor) in &CONTENDERS {
        let mut lane = Lane::start(source, tuning.as_ref(), backlog.div_ceil(*divisor))?;
        (0..WARM_UPS).try_for_each(|_| lane.turn(source).map(drop))?;
        lanes.push(lane);
    }
    let serving = options.repeat(|| {
        for lane in &mut lanes {
            let run = lane.turn(source)?;
            lane.runs.push(run);
        }
        org::serving_rate(&lanes[0].org, source.topic, backlog)
    })?;

    runs_header(source.title);
    let mut standings = Vec::new();
    for (lane, (name, ..)) in lanes.into_iter().zip(&CONTENDERS) {
        lane.topics.read_back(lane.backlog * (WARM_UPS + lane.runs.len()), |_| ())?;
        let peak = lane.bridge.peak_mebibytes()?;
        runs_row(name, &lane.runs, peak);
        standings.push(Standing { runs: lane.runs, peak });
    }
    println!("| The org alone, to a client that discards | {} | | |\n", Spread::from_iter(serving));
    Ok(standings)
}

impl Lane {
    fn start(source: &Source, tuning: Option<&Tuning>, backlog: usize) -> Result<Self> {
        let (org, topics) = (org::start(), Topics::create(&[source.topic])?);
        let (bridge, journal) = match tuning {
            Some(tuning) => (camel::start(&org, source, &topics, tuning)?, None),
            None => {
                let relay = Relay::start(
                    &org,
                    &relay::config(&org, json!([source.settings()]), topics.destinations()),
                )?;
                (relay.process, Some(relay.folder))
            }
        };
        Ok(Self { bridge, _journal: journal, org, topics, backlog, runs: Vec::new() })
    }

    fn turn(&mut self, source: &Source) -> Result<Run> {
        let fill = || self.org.generate(source.topic, self.backlog);
        org::catch_up(&self.org, &mut self.bridge, self.backlog, || self.topics.count(), fill)
    }
}
