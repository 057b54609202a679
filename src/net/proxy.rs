//! `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, for every protocol alike.

use std::{env, sync::LazyLock};

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::{Position, Url};

use super::is_loopback;
use crate::event::{Fault, Result};

/// As in Chromium, this entry in `NO_PROXY` lets loopback traffic go to the proxy too.
const PROXY_LOOPBACK: &str = "<-loopback>";

static RULES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// The libraries pass over a proxy that they cannot read, and would connect directly.
pub fn check_proxies() -> Result<()> {
    let is_wrong = |name: &&str| variable(name).is_some_and(|value| !is_proxy(&value));
    ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter().find(is_wrong).map_or(Ok(()), |name| {
        Err(Fault::new(
            "net.proxy",
            format!("{name} is not the URL of an HTTP proxy"),
            "Write it as http://user:password@host:port, without spaces, and percent-encode any / ? or # in the login.",
        ))
    })
}

fn is_proxy(value: &str) -> bool {
    let scheme = if value.contains("://") { "" } else { "http://" };
    let is_origin =
        |url: Url| matches!(url.scheme(), "http" | "https") && &url[Position::BeforePath..] == "/";
    Url::parse(&format!("{scheme}{value}")).is_ok_and(is_origin)
        && Matcher::builder().all(value).build_strict().is_ok()
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_what_every_client_can_use() {
        for good in ["http://proxy:3128", "https://proxy/", "proxy:3128", "http://me:a%2Fb@proxy:3128"] {
            assert!(is_proxy(good), "{good}");
        }
        let logins =
            ["http://me:a/b@proxy", "http://me:1/b@proxy", "http://me:1?b@proxy", "http://me:1#b@proxy"];
        for bad in ["htp://proxy:3128", "socks5://proxy", "http://proxy:3128 "].into_iter().chain(logins) {
            assert!(!is_proxy(bad), "{bad}");
        }
    }
}
