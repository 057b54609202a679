//! `sfrelay simulate`: a simulated org on its own.

use std::{fs, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Context;
use serde_json::json;

use crate::simulator::{CLIENT_ID, CLIENT_SECRET, Listen, Simulator, Traffic, USERNAME};

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  sfrelay simulate &
  curl --json '{"name": "Account", "count": 100}' http://127.0.0.1:7080/sim/generate"#)]
pub struct Args {
    /// Address of OAuth, REST and the control API, which asks for no credentials
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7080")]
    listen: SocketAddr,
    /// Address of the Pub/Sub API
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7443")]
    pubsub_listen: SocketAddr,
    /// The host name by which clients reach it, if not the address
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Serve TLS, and write the certificate of its authority to this file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The RSA public key, as PEM, that verifies the JWT bearer flow
    #[arg(long, value_name = "FILE")]
    jwt_public_key: Option<PathBuf>,
    /// Time between keepalives. Real orgs take about 2m
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration)]
    keepalive: Duration,
    /// Keep a trucking company's events and account changes flowing
    #[arg(long)]
    traffic: bool,
}

pub async fn run(args: Args, json: bool) -> anyhow::Result<()> {
    let stop = super::stop_signal()?;
    let read_key =
        |path: PathBuf| fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
    let jwt_public_key = args.jwt_public_key.map(read_key).transpose()?;
    let listen =
        Listen { http: args.listen, pubsub: args.pubsub_listen, tls: args.tls_ca.is_some(), host: args.host };
    let org = Simulator::listen(&listen)?;
    org.configure(|settings| {
        settings.keepalive = args.keepalive;
        settings.jwt_public_key = jwt_public_key;
    });
    if let Some(path) = args.tls_ca {
        fs::write(&path, org.ca_pem()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let (url, pubsub_url) = (org.url(), org.pubsub_url());
    if json {
        let details = json!({
            "url": url, "pubsub_url": pubsub_url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET,
            "username": USERNAME, "sfdx_url": org.sfdx_url(),
        });
        println!("{details}");
    } else {
        println!(
            "# A simulated org is running. Its control API is at {url}/sim/status
orgs:
  simulated:
    url: {url}
    pubsub_url: {pubsub_url}
    auth:
      client_credentials: {{client_id: {CLIENT_ID}, client_secret: {CLIENT_SECRET}}}
    topics: [/event/Delivery_Status__e, /data/AccountChangeEvent]"
        );
    }
    if args.traffic {
        stop.run_until_cancelled(Traffic::new(&org).flow(Duration::from_millis(500))).await;
    }
    stop.cancelled().await;
    Ok(())
}
