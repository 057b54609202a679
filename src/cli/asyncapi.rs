//! `sfrelay asyncapi` and `sfrelay schemas`

use serde_json::json;

use super::{Global, output};
use crate::admin::api::{GetAsyncApi, ListSchemas};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sfrelay asyncapi --destination redrock > redrock.asyncapi.json")]
pub struct Args {
    /// Show only this destination's share
    #[arg(long, value_name = "DEST")]
    destination: Option<String>,
}

pub async fn run(global: &Global, Args { destination }: Args) -> anyhow::Result<()> {
    output::line(&format!("{:#}", global.client()?.call(&GetAsyncApi { destination }).await?))
}

pub async fn schemas(global: &Global) -> anyhow::Result<()> {
    let word = |class| json!(class).as_str().unwrap_or_default().to_owned();
    let cell = |items: Vec<String>| output::or_dash((!items.is_empty()).then(|| items.join(", ")));
    global
        .report(ListSchemas {}, |list| {
            let versions =
                list.schemas.iter().flat_map(|event| event.versions.iter().map(move |one| (event, one)));
            let rows = versions.map(|(event, version)| {
                let changes = [("+", &version.added), ("-", &version.removed), ("~", &version.retyped)];
                let changes = changes
                    .iter()
                    .flat_map(|(sign, names)| names.iter().map(move |name| format!("{sign}{name}")));
                let affects =
                    version.affects.iter().map(|one| format!("{} ({})", one.destination, word(one.class)));
                [
                    format!("{}{}", event.org, event.topic),
                    event.name.clone(),
                    version.first_seen.to_string(),
                    word(version.class),
                    cell(changes.collect()),
                    cell(affects.collect()),
                ]
            });
            output::table(["TOPIC", "EVENT", "FIRST SEEN", "CLASS", "FIELDS", "AFFECTS"], rows)
        })
        .await
}
