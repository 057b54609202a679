//! A process under test, and what it spends.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::machine::proc_mebibytes;

const PATIENCE: Duration = Duration::from_secs(300);
/// The unit of the times in /proc.
const TICK: Duration = Duration::from_millis(10);

/// It is killed when dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

/// One timed stretch of work.
pub struct Run {
    pub per_second: f64,
    /// User and system time for each event.
    pub cpu_micros: f64,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen()?).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot run {:?}", command.get_program()))?, log })
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.log.path())?)
    }

    /// Polls at a hundredth of the time waited so far, which is cheap and exact to 1%.
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !holds(self)? {
            if began.elapsed() > PATIENCE || self.child.try_wait()?.is_some() {
                let log = self.log()?;
                let end = &log[log.ceil_char_boundary(log.len().saturating_sub(4000))..];
                bail!("gave up waiting until {what}. The log ends:\n{end}");
            }
            thread::sleep((began.elapsed() / 100).max(Duration::from_millis(5)));
        }
        Ok(())
    }

    /// Times from `begin` until `arrived` has grown by `count`.
    pub fn time(
        &mut self,
        count: usize,
        arrived: impl Fn() -> Result<usize>,
        begin: impl FnOnce() -> Result<()>,
    ) -> Result<Run> {
        let target = arrived()? + count;
        let (cpu, began) = (self.cpu()?, Instant::now());
        begin()?;
        self.wait_until("every event arrives", |_| Ok(arrived()? >= target))?;
        Ok(Run {
            per_second: count as f64 / began.elapsed().as_secs_f64(),
            cpu_micros: (self.cpu()? - cpu).as_secs_f64() * 1e6 / count as f64,
        })
    }

    fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default();
        let user_and_system = after_name.split_whitespace().skip(11).take(2);
        Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    /// Resident memory.
    pub fn mebibytes(&self) -> Result<f64> {
        proc_mebibytes(&format!("/proc/{}/status", self.child.id()), "VmRSS")
    }

    /// The most resident memory since it started.
    pub fn peak_mebibytes(&self) -> Result<f64> {
        proc_mebibytes(&format!("/proc/{}/status", self.child.id()), "VmHWM")
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
