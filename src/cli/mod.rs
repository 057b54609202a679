//! The command line: one file for each command.

mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Relays Salesforce's event bus to Kafka, EventBridge and webhooks through a durable journal.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a simulated Salesforce org, for testing consumers
    Simulate(simulate::Args),
}

impl Cli {
    pub async fn run(self) -> ExitCode {
        let result = match self.command {
            Command::Simulate(args) => simulate::run(args).await,
        };
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        }
    }
}
