//! The relay's own settings: its journal and its listeners.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use schemars::JsonSchema;
use url::Url;

use super::{
    Secret,
    reader::Table,
    schema::{Source, TextOrNumber},
};

/// Where events are kept.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Journal {
    /// The embedded journal's folder, from the configuration's own folder.
    #[schemars(with = "Option<String>", extend("default" = "./data"))]
    pub path: PathBuf,
    /// A PostgreSQL connection URL, in place of `path`. Standby replicas need it.
    pub postgres: Option<Secret>,
    /// How long events that every destination has settled are kept.
    #[schemars(with = "Option<String>", extend("default" = "14d"))]
    pub retention: Duration,
    /// The most bytes that it may hold.
    #[schemars(with = "Option<TextOrNumber>", extend("default" = "10GiB"))]
    pub max_size: u64,
}

/// The admin API, the console and the partner portal.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Admin {
    #[schemars(with = "Option<TextOrNumber>", extend("default" = ADMIN_ADDRESS.to_string()))]
    pub listen: SocketAddr,
    /// Needed beyond loopback, and once a destination has a `portal_token`. Its name in logs is `admin`.
    pub token: Option<Secret>,
    /// Tokens by name, so that the log says who acted.
    #[schemars(default)]
    pub tokens: BTreeMap<String, Secret>,
    /// The URL by which standby replicas reach this one.
    #[schemars(with = "Option<Source>")]
    pub advertise: Option<Url>,
}

/// Probes, metrics and logs.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Telemetry {
    /// Serves `/healthz`, `/readyz` and `/metrics`, and no event data.
    #[schemars(with = "Option<TextOrNumber>", extend("default" = TELEMETRY_ADDRESS.to_string()))]
    pub listen: SocketAddr,
    #[schemars(default)]
    pub log_format: LogFormat,
    /// Logs a line for every delivery, without its data.
    #[schemars(default)]
    pub audit_deliveries: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// How a command reaches the relay that runs with a configuration.
#[derive(Debug, Clone, PartialEq)]
pub struct AdminAccess {
    pub url: Url,
    /// `None` if no token is set, or none can be read from here.
    pub token: Option<Secret>,
}

const ADMIN_ADDRESS: SocketAddr = loopback(8080);
const TELEMETRY_ADDRESS: SocketAddr = loopback(9464);

pub(super) const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

impl Journal {
    pub(super) fn read(journal: &Table) -> Self {
        let (path, postgres) = (journal.get("path"), journal.get("postgres"));
        if path.is_set() && postgres.is_set() {
            path.problem("cannot be set beside `postgres`. Keep one of them");
        }
        Self {
            path: path.file_path().unwrap_or_else(|| path.resolve("data")),
            postgres: postgres.secret(),
            retention: journal.get("retention").duration().unwrap_or(Duration::from_hours(14 * 24)),
            max_size: journal.get("max_size").size().unwrap_or(10 << 30),
        }
    }
}

impl Admin {
    /// `token` and `tokens`, each with its name.
    pub fn named_tokens(&self) -> impl Iterator<Item = (&str, &Secret)> {
        let named = self.tokens.iter().map(|(name, token)| (name.as_str(), token));
        self.token.iter().map(|token| ("admin", token)).chain(named)
    }

    pub(super) fn read(admin: &Table) -> Self {
        let (token, tokens) = (admin.get("token"), admin.get("tokens").entries());
        Self {
            listen: admin.get("listen").listen_address().unwrap_or(ADMIN_ADDRESS),
            token: token.is_set().then(|| token.secret().unwrap_or_default()),
            tokens: tokens
                .into_iter()
                .map(|(name, token)| (name, token.required().secret().unwrap_or_default()))
                .collect(),
            advertise: admin.get("advertise").plain_url(),
        }
    }
}

impl From<&Admin> for AdminAccess {
    fn from(admin: &Admin) -> Self {
        let mut address = admin.listen;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        // Built from its parts, since a URL cannot hold an IPv6 scope.
        let address = SocketAddr::new(address.ip(), address.port());
        Self {
            url: format!("http://{address}").parse().expect("an address makes a URL"),
            token: admin
                .named_tokens()
                .map(|(_, token)| token)
                .find(|token| !token.expose().is_empty())
                .cloned(),
        }
    }
}

impl Telemetry {
    pub(super) fn read(telemetry: &Table) -> Self {
        let formats = [("text", LogFormat::Text), ("json", LogFormat::Json)];
        Self {
            listen: telemetry.get("listen").listen_address().unwrap_or(TELEMETRY_ADDRESS),
            log_format: telemetry.get("log_format").choice(&formats).unwrap_or_default(),
            audit_deliveries: telemetry.get("audit_deliveries").flag().unwrap_or(false),
        }
    }
}
