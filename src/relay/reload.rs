//! Follows the configuration file and the secret files that it names.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::{
    config::Config,
    event::{Fault, Result},
    health::{ComponentFacts, Health, State},
    journal::run_blocking,
};

/// Reading the files again is the one way that also sees Kubernetes swap a mounted folder.
const POLL_EVERY: Duration = Duration::from_secs(2);
/// A change must last this long, so that a file is not taken while it is half written.
const SETTLE: Duration = Duration::from_millis(100);

pub fn follow(
    file: PathBuf,
    config: watch::Sender<Arc<Config>>,
    health: &Health,
) -> impl Future<Output = ()> + use<> {
    let part = health.components.add(State::Ok, ComponentFacts { name: "configuration".to_owned() });
    let mut hangups = signal(SignalKind::hangup()).expect("the runtime handles signals");
    async move {
        loop {
            tokio::time::timeout(POLL_EVERY, hangups.recv()).await.ok();
            let (file, running) = (file.clone(), config.borrow().clone());
            match run_blocking(move || read_if_changed(&file, &running)).await {
                Ok(None) => part.set(State::Ok),
                Ok(Some(new)) => {
                    config.send_replace(Arc::new(new));
                    part.set(State::Ok);
                }
                Err(fault) => part.trouble(State::Blocked, fault),
            }
        }
    }
}

fn read_if_changed(file: &Path, running: &Config) -> Result<Option<Config>> {
    let first = Config::load(file).ok();
    if first.as_ref() == Some(running) {
        return Ok(None);
    }
    std::thread::sleep(SETTLE);
    let new = super::load_config(file)
        .map_err(|problems| rejected(problems.to_string().trim_end(), "Correct the file."))?;
    let fixed = [
        ("admin.listen", new.admin.listen == running.admin.listen),
        ("admin.advertise", new.admin.advertise == running.admin.advertise),
        ("telemetry.listen", new.telemetry.listen == running.telemetry.listen),
        ("telemetry.log_format", new.telemetry.log_format == running.telemetry.log_format),
        ("journal.path", new.journal.path == running.journal.path),
        ("journal.postgres", new.journal.postgres.is_some() == running.journal.postgres.is_some()),
    ];
    if let Some((setting, _)) = fixed.iter().find(|(_, is_same)| !is_same) {
        return Err(rejected(
            &format!("{setting} cannot change while the relay runs"),
            "Restart the relay, or change it back.",
        ));
    }
    Ok(first.filter(|first| *first == new))
}

fn rejected(cause: &str, remedy: &str) -> Fault {
    let message = format!("the new configuration was rejected: {cause}");
    Fault::new("config.rejected", message, format!("{remedy} Until then the old one keeps running."))
}
