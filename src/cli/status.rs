//! `sfrelay status`

use std::{
    io::{IsTerminal, stdout},
    time::Duration,
};

use bytesize::ByteSize;

use super::{
    Global,
    output::{self, or_dash, rough},
};
use crate::{
    admin::api::{GetStatus, count},
    event::Time,
    health::{Report, State, Status},
};

const WATCH_EVERY: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sfrelay status --watch\n  sfrelay status --json | jq '.destinations[].pending'"
)]
pub struct Args {
    /// Refresh every second
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<()> {
    if !args.watch {
        return global.report(GetStatus {}, show).await;
    }
    let client = global.client()?;
    loop {
        let status = client.call(&GetStatus {}).await;
        if stdout().is_terminal() {
            output::line(CLEAR_SCREEN)?;
        }
        // A restart is just what someone may be watching for.
        match status {
            Ok(status) => global.print(&status, show)?,
            Err(fault) => global.print(&fault, ToString::to_string)?,
        }
        tokio::time::sleep(WATCH_EVERY).await;
    }
}

fn show(status: &Status) -> String {
    let seconds = |seconds| rough(Duration::from_secs(seconds));
    let topics = section(
        ["ORG", "TOPIC", "STATE", "RECEIVED", "DUPLICATES", "POSITION AGE"],
        &status.topics,
        |topic, state| {
            let age = or_dash(topic.position_age_seconds.map(seconds));
            [
                topic.org.clone(),
                topic.topic.clone(),
                state,
                topic.received.to_string(),
                topic.duplicates.to_string(),
                age,
            ]
        },
    );
    let header = ["DESTINATION", "KIND", "STATE", "PENDING", "LAG", "DELIVERED", "DEAD LETTERS"];
    let destinations = section(header, &status.destinations, |to, state| {
        let state = [state].into_iter().chain(to.jobs.first().cloned()).collect::<Vec<_>>().join(", ");
        let [pending, delivered, dead] =
            [to.pending, to.delivered, to.dead_letters].map(|number| number.to_string());
        [to.name.clone(), to.kind.clone(), state, pending, seconds(to.lag_seconds), delivered, dead]
    });
    let resyncs =
        section(["RESYNC", "TOPIC", "OBJECT", "CAUSE", "STATE", "READ"], &status.resyncs, |resync, state| {
            let read =
                resync.total.map_or(resync.read.to_string(), |total| format!("{} of {total}", resync.read));
            [
                resync.id.clone(),
                format!("{}{}", resync.org, resync.topic),
                or_dash(resync.entity.as_ref()),
                resync.cause.clone(),
                state,
                read,
            ]
        });
    let header = ["ALLOCATION", "OURS IN 24H", "SAVED", "ORG USED", "ORG LIMIT", "RUNS OUT IN"];
    let allocation = section(header, &status.allocation, |org, _| {
        let (ours, runs_out) =
            (org.ours.values().sum::<u64>(), org.runs_out.map(|at| rough(at.since(Time::now()))));
        [
            org.org.clone(),
            ours.to_string(),
            org.saved.to_string(),
            or_dash(org.used),
            or_dash(org.limit),
            or_dash(runs_out),
        ]
    });
    let journal = status.journal.as_ref().map(|Report { facts, state, .. }| {
        let (used, max) = (ByteSize(facts.bytes), ByteSize(facts.max_bytes));
        let (engine, events) = (&facts.engine, count(facts.events, "event"));
        let leader = facts.leader.as_ref().map_or(String::new(), |name| format!("\nThe leader is {name}"));
        match state {
            State::Standby => format!("This replica stands by, and got no answer from the leader.{leader}"),
            _ if facts.created.is_none() => format!("Journal ({engine}) is {state}"),
            _ => format!("Journal ({engine}) is {state}: {events}, {used} of {max}{leader}"),
        }
    });
    let parts = status.parts();
    let problems = parts.iter().filter_map(|part| {
        let problem = part.problem?;
        let heading = format!(
            "! {} {} is {}, for {} ({})",
            part.kind,
            part.name,
            part.state,
            output::age(problem.since),
            problem.fault.code
        );
        Some(format!(
            "{heading}\n  {}\n  {}",
            problem.fault.message.replace('\n', "\n  "),
            problem.fault.remedy
        ))
    });
    [topics, destinations, resyncs, allocation, journal]
        .into_iter()
        .flatten()
        .chain(problems)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn section<T, const N: usize>(
    header: [&str; N],
    reports: &[Report<T>],
    row: impl Fn(&T, String) -> [String; N],
) -> Option<String> {
    (!reports.is_empty()).then(|| {
        output::table(header, reports.iter().map(|report| row(&report.facts, report.state.to_string())))
    })
}
