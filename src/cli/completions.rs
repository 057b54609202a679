//! `sfrelay completions`

use clap::CommandFactory;

use super::{Cli, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(sfrelay completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sfrelay", &mut script);
    output::line(str::from_utf8(&script)?)
}
