//! `sfrelay dead-letters`

use super::{Global, output};
use crate::admin::api::{DeadLetterPage, DiscardDeadLetters, ListDeadLetters, RetryDeadLetters};

#[derive(clap::Subcommand)]
#[command(
    after_help = "Examples:\n  sfrelay dead-letters list redrock\n  sfrelay dead-letters retry redrock"
)]
pub enum Command {
    /// Shows each with its reason and the last reply. --json adds the events
    List(Selection),
    /// Sends them again. For a change, it sends the record as it is now
    Retry(Selection),
    /// Deletes them
    Discard(Selection),
}

#[derive(clap::Args)]
pub struct Selection {
    /// The destination's name in the configuration
    #[arg(value_name = "DEST")]
    destination: String,
    /// Event IDs. Without any, all
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

pub async fn run(global: &Global, command: Command) -> anyhow::Result<()> {
    match command {
        Command::List(selection) => list(global, selection).await,
        Command::Retry(Selection { destination, ids }) => {
            global.act(RetryDeadLetters { destination, ids }).await
        }
        Command::Discard(Selection { destination, ids }) => {
            global.act(DiscardDeadLetters { destination, ids }).await
        }
    }
}

async fn list(global: &Global, Selection { destination, ids }: Selection) -> anyhow::Result<()> {
    let client = global.client()?;
    let mut input = ListDeadLetters { destination, after: None };
    let mut all = DeadLetterPage { dead_letters: Vec::new(), next: None };
    loop {
        let page = client.call(&input).await?;
        all.dead_letters.extend(
            page.dead_letters.into_iter().filter(|letter| ids.is_empty() || ids.contains(&letter.id)),
        );
        input.after = page.next;
        if page.next.is_none() {
            break;
        }
    }
    global.print(&all, |all| {
        if all.dead_letters.is_empty() {
            return "No dead letters.".to_owned();
        }
        let rows = all.dead_letters.iter().map(|letter| {
            let reply = letter.reply.as_ref().map(|reply| reply.chars().take(80).collect::<String>());
            let (id, event_type, reason) =
                (letter.id.clone(), letter.event_type.clone(), letter.reason.message.clone());
            [
                id,
                event_type,
                output::age(letter.at),
                letter.attempts.to_string(),
                reason,
                output::or_dash(reply),
            ]
        });
        output::table(["ID", "TYPE", "AGE", "ATTEMPTS", "REASON", "LAST REPLY"], rows)
    })
}
