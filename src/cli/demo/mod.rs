//! `sfrelay demo`: a simulated org, the relay and three partners in one process.

mod partners;
mod screen;
mod story;

use std::{
    net::{SocketAddr, TcpListener},
    path::Path,
    time::Duration,
};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use self::{partners::Partners, screen::Screen, story::Story};
use crate::{
    config::Config,
    relay::Relay,
    share,
    simulator::{CLIENT_ID, CLIENT_SECRET, Simulator},
    telemetry,
};

#[derive(clap::Args)]
pub struct Args {
    /// Address of the console and the admin API. If its port is taken, a free one is used
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Address of the probes and metrics, likewise
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9464")]
    telemetry_listen: SocketAddr,
    /// The admin token, which an address beyond loopback needs
    #[arg(long, env = "SFRELAY_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// When Salesforce goes away for four days
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = humantime::parse_duration)]
    outage_after: Duration,
    /// Stop after this long, instead of at Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let stop = super::stop_signal()?;
    anyhow::ensure!(
        args.listen.ip().is_loopback() || args.token.as_ref().is_some_and(|token| !token.trim().is_empty()),
        "{} is beyond loopback, so it needs --token or SFRELAY_TOKEN",
        args.listen
    );
    let folder = tempfile::Builder::new()
        .prefix("sfrelay-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let screen = Screen::new(stop.clone());
    let org = Simulator::start();
    let partners = Partners::start(screen.clone()).await?;
    let story = Story::new(&org, &partners, &screen);

    let config = configure(&args, &org, &partners, folder.path())?;
    telemetry::start_logging(config.telemetry.log_format, "error");
    let relay = Relay::bind(config).await?;
    screen.print(&introduction(&relay));

    let play = async {
        let ends = tokio::time::sleep(args.duration.unwrap_or(Duration::MAX));
        tokio::select! {
            () = story.play(args.outage_after) => {}
            () = ends => stop.cancel(),
        }
        std::future::pending().await
    };
    tokio::select! {
        result = relay.run(None, stop.clone()) => Ok(result?),
        never = play => never,
    }
}

fn configure(args: &Args, org: &Simulator, partners: &Partners, folder: &Path) -> anyhow::Result<Config> {
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 24]>()));
    let mut text = include_str!("sfrelay.yaml").to_owned();
    for (name, value) in [
        ("ORG_URL", org.url()),
        ("PUBSUB_URL", org.pubsub_url()),
        ("CLIENT_ID", CLIENT_ID),
        ("CLIENT_SECRET", CLIENT_SECRET),
        ("PARTNERS_URL", partners.url()),
        ("WEBHOOK_SECRET", &secret),
    ] {
        text = text.replace(name, value);
    }
    let mut admin = json!({"listen": available(args.listen)});
    if let Some(token) = args.token.as_deref().map(str::trim).filter(|token| !token.is_empty()) {
        admin["token"] = token.into();
    }
    text += &format!("admin: {admin}\ntelemetry: {}\n", json!({"listen": available(args.telemetry_listen)}));
    Ok(Config::parse_and_check(&text, folder, share::validate)?)
}

/// `address`, or any free port on its host if that one is taken.
fn available(address: SocketAddr) -> SocketAddr {
    TcpListener::bind(address).map_or(SocketAddr::new(address.ip(), 0), |_| address)
}

fn introduction(relay: &Relay) -> String {
    let (admin, telemetry) = (relay.admin_address(), relay.telemetry_address());
    format!(
        "A trucking company's simulated Salesforce org feeds three partners through one subscription.

  redrock    a carrier: its own shipments and accounts, without our margin
  bluewater  another carrier, whose server fails now and then
  billing    every order and account

  Console    http://{admin}
  Status     sfrelay status --admin {admin}
  Metrics    http://{telemetry}/metrics

Each line is a webhook delivery. Soon Salesforce will be out of reach for four days. Ctrl-C stops the demo.
"
    )
}
