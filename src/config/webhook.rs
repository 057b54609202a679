//! A partner's HTTP endpoint.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue};
use schemars::JsonSchema;

use super::{
    Secret, SecretUrl,
    reader::{Setting, Table},
    schema::{Source, TextOrNumber},
    values::{parse_duration, unset_url},
};
use crate::net::{self, Tls};

/// What a crowd of partners shares by default, since each connection holds about 25 KiB.
const USUAL_CONNECTIONS: usize = 3072;

/// POSTs each event, signed as Standard Webhooks specifies.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Webhook {
    #[schemars(with = "Source")]
    pub url: SecretUrl,
    /// Permits `http://` beyond loopback.
    #[schemars(default)]
    pub allow_http: bool,
    /// `whsec_` and the Base64 of 24 or more random bytes. A list signs with each.
    #[schemars(schema_with = "super::schema::secret_or_list")]
    pub secret: Vec<Secret>,
    /// How long one request may take.
    #[schemars(with = "Option<String>", extend("default" = "15s"))]
    pub timeout: Duration,
    /// Requests under way at once, each for another key.
    #[schemars(with = "Option<u32>", range(min = 1, max = 1024), extend("default" = 8))]
    pub concurrency: usize,
    /// The most requests in a period, such as `50/s` or `600/m`.
    #[schemars(with = "Option<TextOrNumber>")]
    pub rate_limit: Option<RateLimit>,
    /// Sent with every request.
    #[schemars(default)]
    pub headers: BTreeMap<String, Secret>,
    /// Sends a bearer token with every request.
    pub oauth: Option<OAuth>,
    /// The only authorities to trust for `url`, as PEM or its path.
    pub ca: Option<Secret>,
    /// For mutual TLS, as PEM or its path.
    pub client_certificate: Option<Secret>,
    /// The key of `client_certificate`, as PEM or its path.
    pub client_key: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RateLimit {
    pub requests: NonZeroU32,
    pub per: Duration,
}

/// The OAuth client credentials flow.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct OAuth {
    #[schemars(with = "Source")]
    pub token_url: SecretUrl,
    /// Permits `http://` beyond loopback.
    #[schemars(default)]
    pub allow_http: bool,
    #[schemars(with = "Source")]
    pub client_id: String,
    pub client_secret: Secret,
    /// Separated by spaces.
    pub scope: Option<String>,
    /// The API that the token is for, where the provider asks for it.
    pub audience: Option<String>,
    /// The only authorities to trust for `token_url`, as PEM or its path.
    pub ca: Option<Secret>,
}

impl Webhook {
    /// The bytes behind each `secret`.
    pub fn signing_keys(&self) -> impl Iterator<Item = Vec<u8>> {
        self.secret.iter().filter_map(signing_key)
    }

    pub fn tls(&self) -> Tls<'_> {
        let identity = self.client_certificate.as_ref().zip(self.client_key.as_ref());
        Tls {
            ca: self.ca.as_ref().map(Secret::expose),
            identity: identity.map(|(certificate, key)| (certificate.expose(), key.expose())),
        }
    }

    pub(super) fn read(webhook: &Table, among: usize) -> Self {
        let usual_concurrency = (USUAL_CONNECTIONS / among.max(1)).clamp(1, 8) as u32;
        let allow_http = webhook.get("allow_http").flag().unwrap_or(false);
        let oauth = webhook.get("oauth").optional_table(|oauth| OAuth::read(oauth, allow_http));
        let (certificate, key) = (webhook.get("client_certificate"), webhook.get("client_key"));
        if certificate.is_set() || key.is_set() {
            certificate.required();
            key.required();
        }
        let read = Self {
            url: endpoint(&webhook.require("url"), allow_http, oauth.is_some()),
            allow_http,
            secret: webhook.require("secret").filled_list().iter().filter_map(signing_secret).collect(),
            timeout: webhook.get("timeout").timeout().unwrap_or(Duration::from_secs(15)),
            concurrency: webhook.get("concurrency").number(1..=1024).unwrap_or(usual_concurrency) as usize,
            rate_limit: webhook.get("rate_limit").parsed(RateLimit::parse),
            headers: headers(&webhook.get("headers"), oauth.is_some()),
            oauth,
            ca: webhook.get("ca").certificates(),
            client_certificate: certificate.certificates(),
            client_key: key.private_key(),
        };
        let Tls { ca, identity } = read.tls();
        if let Some(Err(cause)) = ca.map(net::authorities) {
            webhook.get("ca").problem(cause);
        }
        if let Some(Err(cause)) = identity.map(net::identity) {
            key.problem(cause);
        }
        read
    }
}

fn endpoint(setting: &Setting, allow_http: bool, has_oauth: bool) -> SecretUrl {
    let url = setting.url(allow_http).unwrap_or_else(unset_url);
    if has_oauth && (!url.username().is_empty() || url.password().is_some()) {
        setting.problem("holds a login, which would clash with that of `oauth`. Remove it from the URL");
    }
    SecretUrl(url)
}

fn signing_key(secret: &Secret) -> Option<Vec<u8>> {
    let encoded = secret.expose().strip_prefix("whsec_").unwrap_or(secret.expose());
    BASE64_STANDARD.decode(encoded).ok().filter(|key| key.len() >= 24)
}

fn signing_secret(setting: &Setting) -> Option<Secret> {
    let secret = setting.secret()?;
    if signing_key(&secret).is_none() {
        setting.problem(
            "must be whsec_ and the Base64 of 24 or more bytes. Make one with: echo whsec_$(openssl rand -base64 32)",
        );
    }
    Some(secret)
}

fn headers(headers: &Setting, has_oauth: bool) -> BTreeMap<String, Secret> {
    const OURS: [&str; 6] = [
        "content-length",
        "content-type",
        "transfer-encoding",
        "webhook-id",
        "webhook-signature",
        "webhook-timestamp",
    ];
    let headers = headers.entries().into_iter().filter_map(|(name, setting)| {
        let (name, value) = (name.to_ascii_lowercase(), setting.required().secret()?);
        if HeaderName::try_from(&name).is_err() {
            setting.problem("is not a header's name");
        } else if OURS.contains(&name.as_str()) || (has_oauth && name == "authorization") {
            setting.problem("is a header that the relay sets itself. Remove it");
        } else if HeaderValue::try_from(value.expose()).is_err() {
            setting.problem("holds a line break or another control character");
        }
        Some((name, value))
    });
    headers.collect()
}

impl RateLimit {
    fn parse(text: &str) -> Result<Self, String> {
        let (requests, period) = text.split_once('/').unwrap_or((text, "s"));
        let per = parse_duration(period.trim()).or_else(|_| parse_duration(&format!("1{}", period.trim())));
        match (requests.trim().parse::<NonZeroU32>(), per) {
            (Ok(requests), Ok(per)) if !(per / requests.get()).is_zero() => Ok(Self { requests, per }),
            _ => Err(format!("`{text}` is not a rate such as 50/s or 600/m")),
        }
    }
}

impl OAuth {
    pub(super) fn read(oauth: &Table, allow_http: bool) -> Self {
        let allow_http = oauth.get("allow_http").flag().unwrap_or(allow_http);
        let scopes: Vec<_> = oauth.get("scope").list().iter().filter_map(Setting::text).collect();
        Self {
            token_url: endpoint(&oauth.require("token_url"), allow_http, true),
            allow_http,
            client_id: oauth.require("client_id").sourced_text().unwrap_or_default(),
            client_secret: oauth.require("client_secret").secret().unwrap_or_default(),
            scope: (!scopes.is_empty()).then(|| scopes.join(" ")),
            audience: oauth.get("audience").text(),
            ca: oauth.get("ca").certificates(),
        }
    }
}
