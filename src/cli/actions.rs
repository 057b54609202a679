//! `sfrelay pause`, `resume`, `replay` and `forget`: each is one call that answers with a sentence.

use super::Global;
use crate::{admin::api, event::Time};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sfrelay pause redrock\n  sfrelay resume redrock")]
pub struct Destination {
    /// The destination's name in the configuration
    #[arg(value_name = "DEST")]
    destination: String,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sfrelay replay redrock --since 4d
  sfrelay replay redrock --since 2027-01-02T09:00:00Z --until 2027-01-02T10:00:00Z")]
pub struct Replay {
    /// The destination's name in the configuration
    #[arg(value_name = "DEST")]
    destination: String,
    /// From when events were journaled: RFC 3339, or an age such as 4d
    #[arg(long, value_name = "TIME", value_parser = Time::parse_time_or_age)]
    since: Time,
    /// Up to when, if not now
    #[arg(long, value_name = "TIME", value_parser = Time::parse_time_or_age)]
    until: Option<Time>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "Examples:\n  sfrelay forget old-partner\n  sfrelay forget --org sandbox")]
pub struct Forget {
    /// A destination that has left the configuration
    #[arg(value_name = "DEST")]
    destination: Option<String>,
    /// An org, such as a sandbox that has been refreshed
    #[arg(long)]
    org: Option<String>,
}

pub async fn pause(global: &Global, Destination { destination }: Destination) -> anyhow::Result<()> {
    global.act(api::Pause { destination }).await
}

pub async fn resume(global: &Global, Destination { destination }: Destination) -> anyhow::Result<()> {
    global.act(api::Resume { destination }).await
}

pub async fn replay(global: &Global, Replay { destination, since, until }: Replay) -> anyhow::Result<()> {
    global.act(api::Replay { destination, since, until }).await
}

pub async fn forget(global: &Global, Forget { destination, org }: Forget) -> anyhow::Result<()> {
    global.act(api::Forget { destination, org }).await
}
