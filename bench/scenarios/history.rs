//! What is done with journaled events: replay, export and import.

use std::fs;

use anyhow::Result;

use super::{Pipeline, rates};
use crate::{
    Options,
    report::{Goal, Goals, Spread},
    rig::{
        org::CHANGES,
        relay::{self, finish},
    },
};

pub fn run(options: &Options) -> Result<()> {
    let (mut pipeline, count) = (Pipeline::of(&CHANGES)?, options.scaled(300_000));
    pipeline.catch_up(count)?;
    let Pipeline { relay, topics, .. } = &mut pipeline;
    let goals = Goals::begin();

    let mut replay = relay.command(&["replay", "kafka", "--since", "1d"])?;
    let replays =
        options.repeat(|| relay.process.time(count, || topics.count(), || finish(&mut replay).map(drop)))?;
    goals.row("Replay to Kafka, changes a second", rates(&replays), Goal::None);

    let per_second = |command: &mut _| Ok(count as f64 / finish(command)?.1.as_secs_f64());
    let mut export = relay.command(&["journal", "export", "backup"])?;
    let exports = options.repeat(|| per_second(&mut export))?;
    goals.row("Export from the running relay, changes a second", Spread::from_iter(exports), Goal::None);
    let bytes = fs::metadata(relay.folder.path().join("backup"))?.len();
    goals.row("Backup, bytes for each change", bytes as f64 / count as f64, Goal::None);
    goals.row("The relay's peak memory, MiB", relay.process.peak_mebibytes()?, Goal::None);

    relay.process.kill();
    let mut import = relay::command(relay.folder.path())?;
    import.args(["journal", "import", "--replace", "backup"]);
    let imports = options.repeat(|| per_second(&mut import))?;
    goals.row("Import, changes a second", Spread::from_iter(imports), Goal::None);
    topics.read_back(count, |_| ())
}
