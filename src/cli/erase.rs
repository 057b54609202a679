//! `sfrelay erase`

use super::{Global, output};
use crate::admin::api::{Erase, count};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sfrelay erase 003Ab00000XyZ12IAF")]
pub struct Args {
    /// A record ID or an event ID
    id: String,
}

pub async fn run(global: &Global, Args { id }: Args) -> anyhow::Result<()> {
    global
        .report(Erase { id }, |erased| {
            if erased.events + erased.copies == 0 {
                return "The relay holds nothing under that ID.".to_owned();
            }
            let (events, copies) = (count(erased.events, "event"), erased.copies);
            let done =
                format!("Erased the data of {events}. Kept records and dead letters deleted: {copies}.");
            if erased.received_by.is_empty() {
                return format!("{done} The delivery log shows no destination that received it.");
            }
            let rows = erased.received_by.iter().map(|to| {
                [
                    to.destination.clone(),
                    output::or_dash(to.owner.as_ref()),
                    to.deliveries.to_string(),
                    to.last_at.to_string(),
                ]
            });
            format!("{done}\n\n{}", output::table(["RECEIVED BY", "OWNER", "DELIVERIES", "LAST"], rows))
        })
        .await
}
