//! What the figures were taken on.

use std::{fs, io::Write, thread, time::Instant};

use anyhow::{Context, Result};

use super::millis;
use crate::report::Spread;

/// The value of a `name: value` line in a file under /proc.
pub fn proc_value(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path)?;
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
    Ok(line.with_context(|| format!("{path} has no {name}"))?.1.trim().to_owned())
}

pub fn proc_mebibytes(path: &str, name: &str) -> Result<f64> {
    Ok(proc_value(path, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

pub fn describe() -> Result<String> {
    let mut file = tempfile::tempfile()?;
    let sync = |_| {
        let began = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_data()?;
        Ok(millis(began.elapsed()))
    };
    let syncs: Spread = (0..100).map(sync).collect::<Result<_>>()?;
    Ok(format!(
        "{} cores of {}, {:.0} GiB of memory. Appending 4 KiB and syncing it takes {:.2} ms.",
        thread::available_parallelism()?,
        proc_value("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.to_owned()),
        proc_mebibytes("/proc/meminfo", "MemTotal")? / 1024.0,
        syncs.median(),
    ))
}
