//! `sfrelay check`

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Global, output};
use crate::{
    admin::api::{CheckOrg, count},
    check::{Finding, OrgCheck, Verdict},
    config::{self, Config},
    destination,
    event::{Fault, Result},
    journal::{Journal, run_blocking, store::postgres::Election},
    net, receipts,
    relay::{self, JournalCustody, NoCustody},
    salesforce::{Custody, PubSub, Session, lineage},
};

const DESTINATIONS_AT_ONCE: usize = 32;
const DESTINATION_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sfrelay check\n  sfrelay check --offline -c next.yaml")]
pub struct Args {
    /// Only validate the configuration, and connect to nothing
    #[arg(long)]
    offline: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    findings: Vec<Finding>,
}

pub async fn run(global: &Global, Args { offline }: Args) -> anyhow::Result<()> {
    let config = relay::load_config(&global.config)?;
    let parts = [(config.orgs.len(), "org"), (config.destinations.len(), "destination")];
    let parts = parts.map(|(number, noun)| count(number as u64, noun)).join(" and ");
    let mut findings = vec![Finding::ok("configuration".to_owned(), format!("Valid, with {parts}"))];
    if !offline {
        net::check_proxies()?;
        let destinations =
            stream::iter(&config.destinations).map(|(name, settings)| destination(name, settings));
        let (database, orgs, destinations) = tokio::join!(
            database(config.journal.postgres.clone()),
            orgs(global, &config),
            destinations.buffered(DESTINATIONS_AT_ONCE).collect::<Vec<_>>()
        );
        findings.extend(database.into_iter().chain(orgs).chain(destinations));
    }
    let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count();
    global.print(&Report { ok: failed == 0, findings }, |report| text(&report.findings))?;
    ensure!(failed == 0, "{} failed", count(failed as u64, "check"));
    Ok(())
}

async fn database(url: Option<config::Secret>) -> Option<Finding> {
    let url = url?;
    let leader = run_blocking(move || Election::new(url.expose())?.leader()).await;
    let outcome = leader.map(|leader| {
        format!(
            "PostgreSQL answers, and {} leads",
            leader.map_or("no replica".to_owned(), |leader| leader.name)
        )
    });
    Some(Finding::of("journal".to_owned(), outcome))
}

async fn orgs(global: &Global, config: &Config) -> Vec<Finding> {
    let (mut findings, mut journal) = (Vec::new(), None);
    for (name, org) in &config.orgs {
        let found = match lineage(&org.auth) {
            None => org_here(config, name, NoCustody).await,
            Some(lineage) => org_with_refresh_token(global, config, name, &lineage, &mut journal).await,
        };
        findings.extend(found.unwrap_or_else(|fault| vec![Finding::failed(format!("org {name}"), fault)]));
    }
    if let Some(journal) = journal {
        run_blocking(move || journal.store().release()).await;
    }
    findings
}

/// The token may rotate, so only whoever holds the journal may use it.
async fn org_with_refresh_token(
    global: &Global,
    config: &Config,
    name: &str,
    lineage: &str,
    opened: &mut Option<Journal>,
) -> Result<Vec<Finding>> {
    let journal = match opened {
        Some(journal) => journal,
        None => {
            let client =
                global.client().map_err(|error| Fault::new("admin.unreachable", error.to_string(), ""));
            let refusal = match async { client?.call(&CheckOrg::of(config, name)).await }.await {
                Ok(findings) => return Ok(findings),
                Err(refusal) => refusal,
            };
            opened.insert(open_unless_in_use(config.journal.clone()).await?.ok_or_else(|| {
                let message =
                    format!("Only the running relay may use the refresh token, but {}", refusal.message);
                Fault { message, ..refusal }
            })?)
        }
    };
    let custody = || JournalCustody { org: name.to_owned(), journal: journal.clone() };
    let mut findings = org_here(config, name, custody()).await?;
    if custody().refresh_token(lineage).await?.is_some() {
        let fault = Fault::new(
            "check.token_rotated",
            "The org rotates refresh tokens, so sfdx_url now works only together with this journal",
            "Run the relay on this journal, or give it a new sfdx_url.",
        );
        findings.push(Finding::warning(format!("org {name}"), fault));
    }
    Ok(findings)
}

async fn open_unless_in_use(settings: config::Journal) -> Result<Option<Journal>> {
    let Ok(store) = run_blocking(move || super::journal::claim(&settings)).await? else { return Ok(None) };
    Journal::open(Arc::from(store)).await.map(Some)
}

async fn org_here(config: &Config, name: &str, custody: impl Custody + 'static) -> Result<Vec<Finding>> {
    let org = &config.orgs[name];
    let pubsub = &PubSub::new(org, Session::new(org, custody)?)?;
    let receipt_topics = &receipts::topics(config, name);
    Ok(OrgCheck { name, topics: &org.topics, receipt_topics, pubsub }.run().await)
}

async fn destination(name: &str, settings: &config::Destination) -> Finding {
    let checked = async { destination::build(name, settings)?.check().await };
    let outcome = tokio::time::timeout(DESTINATION_TIMEOUT, checked).await.unwrap_or_else(|_| {
        let message = format!("It did not answer within {}", output::rough(DESTINATION_TIMEOUT));
        Err(Fault::new("check.timeout", message, "Check its address and the network."))
    });
    Finding::of(format!("destination {name}"), outcome)
}

fn text(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|Finding { subject, verdict, message, remedy, .. }| {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
        };
        let remedy = remedy.as_ref().map(|remedy| format!("\n{:9}{remedy}", "")).unwrap_or_default();
        format!("{verdict:9}{subject}: {message}{remedy}")
    });
    lines.collect::<Vec<_>>().join("\n")
}
