//! `sfrelay resync`.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Global, output};
use crate::{
    admin::{
        Client,
        api::{CancelResync, GetResync, Resync, ResyncProgress},
    },
    event::Time,
    health::State,
    resync::Scope,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sfrelay resync prod /data/AccountChangeEvent --since 4d
  sfrelay resync prod /data/AccountChangeEvent --ids 001Ab00000XyZ12IAF
  sfrelay resync prod /data/ChangeEvents --all --to warehouse")]
pub struct Args {
    /// The org's name in the configuration
    org: String,
    /// One of its topics, such as /data/AccountChangeEvent or AccountChangeEvent
    topic: String,
    #[command(flatten)]
    what: What,
    /// Send the records to this destination alone
    #[arg(long, value_name = "DEST", conflicts_with = "cancel")]
    to: Option<String>,
    /// Return at once, and leave the progress to `sfrelay status`
    #[arg(long, conflicts_with = "cancel")]
    detach: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct What {
    /// What was changed or deleted since then: RFC 3339, or an age such as 4d
    #[arg(long, value_name = "TIME", value_parser = Time::parse_time_or_age)]
    since: Option<Time>,
    /// Every record
    #[arg(long)]
    all: bool,
    /// These records
    #[arg(long, value_name = "ID,…", value_delimiter = ',')]
    ids: Option<Vec<String>>,
    /// Drop the resync with this ID
    #[arg(long, value_name = "ID")]
    cancel: Option<String>,
}

pub async fn run(global: &Global, Args { org, topic, what, to, detach }: Args) -> anyhow::Result<()> {
    if let Some(id) = what.cancel {
        return global.act(CancelResync { org, topic, id }).await;
    }
    let scope = what.since.map(Scope::Since).or(what.ids.map(Scope::Ids)).unwrap_or(Scope::All);
    let client = global.client()?;
    let started = client.call(&Resync { org: org.clone(), topic: topic.clone(), scope, to }).await?;
    if detach {
        return global.print(&started, |started| format!("Started resync {}.", started.id));
    }
    let progress = follow(&client, &GetResync { org, topic, id: started.id.clone() }).await;
    let progress = progress.with_context(|| format!("resync {} is stored, but has not ended", started.id))?;
    global.print(&progress, |progress| format!("Resync {} has ended.", progress.id))
}

/// Draws the progress on a terminal. Fails once all that is left is blocked.
async fn follow(client: &Client, resync: &GetResync) -> anyhow::Result<ResyncProgress> {
    let style = ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} {elapsed} {wide_msg}")?;
    let bar = ProgressBar::new(0).with_style(style);
    // An object leaves the list when it is done, and must not leave the sums.
    let mut counts = HashMap::<_, (u64, u64)>::new();
    loop {
        let progress = client.call(resync).await?;
        if progress.ended {
            return Ok(progress);
        }
        counts.values_mut().for_each(|(read, total)| *read = *total);
        for facts in progress.parts.iter().map(|part| &part.facts) {
            counts
                .insert(facts.entity.clone(), (facts.read, facts.total.unwrap_or_default().max(facts.read)));
        }
        bar.set_length(counts.values().map(|(_, total)| total).sum());
        bar.set_position(counts.values().map(|(read, _)| read).sum());
        let problem = progress.parts.iter().find_map(|part| part.problem.as_ref());
        if let Some(problem) =
            problem.filter(|_| progress.parts.iter().all(|part| part.state == State::Blocked))
        {
            return Err(problem.fault.clone().into());
        }
        let entities: Vec<_> =
            progress.parts.iter().filter_map(|part| part.facts.entity.as_deref()).collect();
        bar.set_message(output::printable(
            &problem.map_or(entities.join(", "), |problem| problem.fault.message.clone()),
        ));
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
