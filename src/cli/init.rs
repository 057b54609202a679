//! `sfrelay init`

use std::{
    fs::File,
    io::{ErrorKind, Write},
};

use anyhow::{Context, bail};

use super::Global;
use crate::admin::api::Done;

const TEMPLATE: &str = include_str!("../../config/sfrelay.yaml");

pub fn run(global: &Global) -> anyhow::Result<()> {
    let path = global.config.display();
    match File::create_new(&global.config).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{path} exists already, and was left as it is. Name another file with -c.")
        }
        written => written.with_context(|| format!("cannot write {path}"))?,
    }
    let done = Done::from(format!("Wrote {path}. Fill in your org, then run `sfrelay check`."));
    global.print(&done, |done| done.message.clone())
}
