//! `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, for every protocol alike.

use std::{env, sync::LazyLock};

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::Url;

use super::is_loopback;

/// As in Chromium, this entry in `NO_PROXY` lets loopback traffic go to the proxy too.
const PROXY_LOOPBACK: &str = "<-loopback>";

static RULES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// The proxy that a connection to `target` goes through, if any.
pub fn proxy_for(target: &Uri) -> Option<Intercept> {
    let intercept = RULES.intercept(target)?;
    let stays_local = Url::parse(&target.to_string()).is_ok_and(|url| is_loopback(&url))
        && !variable("NO_PROXY").is_some_and(|entries| entries.contains(PROXY_LOOPBACK));
    (!stays_local).then_some(intercept)
}

/// The proxy's URL as the user wrote it, with its login.
pub fn proxy_url_for(target: &Url) -> Option<String> {
    proxy_for(&target.origin().ascii_serialization().parse().ok()?)?;
    variable(if target.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" })
        .or_else(|| variable("ALL_PROXY"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).or_else(|_| env::var(name.to_ascii_lowercase())).ok().filter(|value| !value.is_empty())
}
