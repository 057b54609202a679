//! `sfrelay trace`

use super::{Global, output};
use crate::admin::api::{Leg, Trace};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sfrelay trace 001Ab00000XyZ12IAF
  sfrelay trace 8ab30389-d72b-480f-bb23-4307ce5d9835 --json")]
pub struct Args {
    /// An event ID or a record ID
    id: String,
}

pub async fn run(global: &Global, Args { id }: Args) -> anyhow::Result<()> {
    let history = global.client()?.call(&Trace { id: id.clone() }).await?;
    if history.events.is_empty() {
        let reach =
            history.journal_from.map_or("is empty".to_owned(), |from| format!("reaches back to {from}"));
        anyhow::bail!("no event or record has the ID `{id}`. The journal {reach}.");
    }
    global.print(&history, |history| {
        let events = history.events.iter().map(|event| {
            let erased = if event.erased { ", erased since" } else { "" };
            let table = output::table(
                ["DESTINATION", "WHEN", "ATTEMPTS", "OUTCOME"],
                event.destinations.iter().flat_map(rows),
            );
            format!(
                "{} {}\nArrived {} from {}{}{erased}\n{table}",
                event.event_type, event.id, event.arrived, event.org, event.topic
            )
        });
        let note = history.truncated.then(|| "Older events are left out.".to_owned());
        note.into_iter().chain(events).collect::<Vec<_>>().join("\n\n")
    })
}

fn rows(leg: &Leg) -> Vec<[String; 4]> {
    if leg.settlements.is_empty() {
        let state = serde_json::json!(leg.state).as_str().unwrap_or_default().replace('_', " ");
        let outcome =
            leg.problem.as_ref().map_or(state.clone(), |problem| format!("{state}: {}", problem.message));
        return vec![[leg.name.clone(), "-".to_owned(), leg.attempts.to_string(), outcome]];
    }
    let rows = leg.settlements.iter().map(|settled| {
        let outcome = format!("{}{}", settled.summary, if settled.again { " (sent again)" } else { "" });
        [leg.name.clone(), settled.at.to_string(), settled.attempts.to_string(), outcome]
    });
    rows.collect()
}
