//! The command line: one file for each command, or for a few of a kind.

mod actions;
mod asyncapi;
mod check;
mod completions;
mod dead_letters;
mod demo;
mod erase;
mod init;
mod journal;
mod output;
mod resync;
mod run;
mod simulate;
mod status;
mod tail;
mod trace;

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    admin::{self, Client, Operation, api::Done},
    config::{AdminAccess, Problems, Secret},
    event::Fault,
};

/// Relays Salesforce's event bus to Kafka, EventBridge and webhooks through a durable journal.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  sfrelay demo                  See it work, with a simulated org
  sfrelay init                  Write sfrelay.yaml, then edit it
  sfrelay check && sfrelay run  Try the connections, then relay

Exit status: 0 done, 1 failed, 2 bad usage or configuration."
)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The configuration
    #[arg(
        short,
        long,
        global = true,
        value_name = "FILE",
        env = "SFRELAY_CONFIG",
        default_value = "sfrelay.yaml"
    )]
    config: PathBuf,
    /// A running relay's admin address, in place of the configuration's. Its token comes from SFRELAY_TOKEN
    #[arg(long, global = true, value_name = "URL", env = "SFRELAY_ADMIN", value_parser = admin_url)]
    admin: Option<Url>,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Shows the relay at work, with a simulated org and local partners
    Demo(demo::Args),
    /// Writes a commented configuration. It never overwrites a file
    Init,
    /// Validates the configuration, then tries each login, topic and destination. Spends no deliveries
    Check(check::Args),
    /// Runs the relay. SIGTERM drains it; SIGHUP or a changed file reloads it
    Run,
    /// Shows topics, destinations, resyncs and allocation
    Status(status::Args),
    /// Prints events from the journal, one CloudEvent a line
    Tail(tail::Args),
    /// Shows when an event or a record's changes arrived, and what each destination answered
    Trace(trace::Args),
    /// Stops sending to a destination. Its events wait in the journal
    Pause(actions::Destination),
    /// Ends a pause, or makes a waiting destination try again now
    Resume(actions::Destination),
    /// Sends journaled events to a destination again
    Replay(actions::Replay),
    /// Lists, retries or discards the events that a destination could not take
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Reads a topic's records from the org again
    Resync(resync::Args),
    /// Drops a removed destination's backlog, or an org's positions
    Forget(actions::Forget),
    /// Removes a record's or an event's data from the relay, and lists who received it
    Erase(erase::Args),
    /// Backs up, restores or checks the journal
    #[command(subcommand)]
    Journal(journal::Command),
    /// Prints the AsyncAPI 3 document of the relay, or of one destination
    Asyncapi(asyncapi::Args),
    /// Lists schema versions, and the destinations that each change affects
    Schemas,
    /// Runs a simulated Salesforce org, for testing consumers
    Simulate(simulate::Args),
    /// Prints completions for a shell
    Completions(completions::Args),
}

impl Cli {
    pub async fn run(self) -> ExitCode {
        let global = &self.global;
        let result = match self.command {
            Command::Demo(args) => demo::run(args).await,
            Command::Check(args) => check::run(global, args).await,
            Command::Init => init::run(global),
            Command::Run => run::run(global).await,
            Command::Status(args) => status::run(global, args).await,
            Command::Tail(args) => tail::run(global, args).await,
            Command::Trace(args) => trace::run(global, args).await,
            Command::Pause(args) => actions::pause(global, args).await,
            Command::Resume(args) => actions::resume(global, args).await,
            Command::Replay(args) => actions::replay(global, args).await,
            Command::DeadLetters(command) => dead_letters::run(global, command).await,
            Command::Resync(args) => resync::run(global, args).await,
            Command::Forget(args) => actions::forget(global, args).await,
            Command::Erase(args) => erase::run(global, args).await,
            Command::Journal(command) => tokio::task::block_in_place(|| journal::run(global, command)),
            Command::Asyncapi(args) => asyncapi::run(global, args).await,
            Command::Schemas => asyncapi::schemas(global).await,
            Command::Simulate(args) => simulate::run(args, global.json).await,
            Command::Completions(args) => completions::run(&args),
        };
        let Err(error) = result else { return ExitCode::SUCCESS };
        // The reader has seen enough, as `head` does.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {}", output::printable(&format!("{error:#}")));
        let is_misuse = error.is::<Problems>() || error.downcast_ref::<Fault>().is_some_and(admin::is_misuse);
        ExitCode::from(if is_misuse { 2 } else { 1 })
    }
}

impl Global {
    fn client(&self) -> anyhow::Result<Client> {
        let mut access = match &self.admin {
            Some(url) => AdminAccess { url: url.clone(), token: None },
            None => AdminAccess::load(&self.config)?,
        };
        let token = std::env::var("SFRELAY_TOKEN").ok().filter(|token| !token.trim().is_empty());
        access.token = token.map(|token| Secret::new(token.trim())).or(access.token);
        Ok(Client::new(access)?)
    }

    /// Calls the relay, and prints the answer as JSON or as `text` shows it.
    async fn report<O: Operation>(
        &self,
        input: O,
        text: impl FnOnce(&O::Output) -> String,
    ) -> anyhow::Result<()> {
        self.print(&self.client()?.call(&input).await?, text)
    }

    async fn act(&self, input: impl Operation<Output = Done>) -> anyhow::Result<()> {
        self.report(input, |done| done.message.clone()).await
    }

    fn print<T: serde::Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
        output::line(&if self.json {
            serde_json::to_string_pretty(value)?
        } else {
            output::printable(&text(value))
        })
    }
}

fn admin_url(text: &str) -> Result<Url, url::ParseError> {
    if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }
}

/// Fires at SIGTERM or Ctrl-C.
fn stop_signal() -> io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        let _guard = guard;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    Ok(stop)
}
