//! `sfrelay run`

use super::{Global, stop_signal};
use crate::{
    net,
    relay::{self, Relay},
    telemetry,
};

pub async fn run(global: &Global) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let config = relay::load_config(&global.config)?;
    net::check_proxies()?;
    telemetry::start_logging(config.telemetry.log_format, "info");
    Ok(Relay::bind(config).await?.run(Some(global.config.clone()), stop).await?)
}
