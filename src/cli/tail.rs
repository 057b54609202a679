//! `sfrelay tail`

use super::{Global, output};
use crate::{admin::api::Tail, event::Time};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sfrelay tail --topic /event/Order__e | jq .data
  sfrelay tail --since 2h --destination redrock")]
pub struct Args {
    /// Print what was journaled since then, and stop: RFC 3339, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = Time::parse_time_or_age)]
    since: Option<Time>,
    /// Go on with live events after --since
    #[arg(short, long)]
    follow: bool,
    /// Only this topic, such as /event/Order__e or Order__e
    #[arg(long)]
    topic: Option<String>,
    /// Show events as this destination gets them
    #[arg(long, value_name = "DEST")]
    destination: Option<String>,
}

pub async fn run(global: &Global, Args { since, follow, topic, destination }: Args) -> anyhow::Result<()> {
    let client = global.client()?;
    let mut input = Tail { after: None, since, topic, destination };
    let mut end = None;
    loop {
        let page = client.call(&input).await?;
        page.events.iter().try_for_each(|event| output::line(event.0.get()))?;
        if since.is_some() && !follow && page.next >= *end.get_or_insert(page.head) {
            return Ok(());
        }
        input.after = Some(page.next);
    }
}
