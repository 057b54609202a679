//! The command line: one file for each command.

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
enum Command {}

impl Cli {
    pub async fn run(self) -> ExitCode {
        match self.command {}
    }
}
