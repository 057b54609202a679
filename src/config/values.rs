//! Single values, as people type them.

use std::{net::SocketAddr, ops::RangeInclusive, path::PathBuf, time::Duration};

use url::Url;

use super::{problems::suggest, reader::Setting, service::loopback};
use crate::net::is_loopback;

impl Setting<'_> {
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.accept(parse(&self.text()?))
    }

    /// Reports the error, if it is one.
    pub fn accept<T>(&self, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.problem(message)).ok()
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        self.parsed(|text| {
            let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
            chosen.map(|(_, value)| *value).ok_or_else(|| {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                format!("`{text}` is not a choice here. {}", suggest(text, &words))
            })
        })
    }

    pub fn flag(&self) -> Option<bool> {
        self.parsed(|text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("`{text}` is neither true nor false")),
        })
    }

    pub fn number(&self, range: RangeInclusive<u32>) -> Option<u32> {
        self.parsed(|text| {
            let number = text.parse().ok().filter(|number| range.contains(number));
            number.ok_or_else(|| {
                format!("`{text}` is not a whole number from {} to {}", range.start(), range.end())
            })
        })
    }

    pub fn percentage(&self) -> Option<u8> {
        self.parsed(|text| {
            let number = text.trim_end_matches('%').trim().parse().ok().filter(|number| *number < 100);
            number.ok_or_else(|| format!("`{text}` is not a percentage from 0% to 99%"))
        })
    }

    pub fn duration(&self) -> Option<Duration> {
        self.parsed(parse_duration)
    }

    /// A duration above zero.
    pub fn timeout(&self) -> Option<Duration> {
        let timeout = self.duration()?;
        self.accept(if timeout.is_zero() { Err("must be longer than zero".to_owned()) } else { Ok(timeout) })
    }

    pub fn size(&self) -> Option<u64> {
        self.parsed(|text| match text.parse::<bytesize::ByteSize>() {
            Ok(size) if size.0 >= 1024 => Ok(size.0),
            Ok(_) => Err(format!("`{text}` is too small. Give it a unit, as in 10GiB")),
            Err(_) => Err(format!("`{text}` is not a size such as 500MiB or 10GiB")),
        })
    }

    pub fn file_path(&self) -> Option<PathBuf> {
        Some(self.resolve(&self.text()?))
    }

    pub fn listen_address(&self) -> Option<SocketAddr> {
        self.parsed(|text| {
            let address = match text.to_ascii_lowercase().split_once(':') {
                None => text.parse().ok().map(loopback),
                Some(("localhost", port)) => port.parse().ok().map(loopback),
                Some(("", port)) => format!("0.0.0.0:{port}").parse().ok(),
                Some(_) => text.parse().ok(),
            };
            address.ok_or_else(|| format!("`{text}` is not an IP address and port, such as 127.0.0.1:8080"))
        })
    }

    /// A URL that is `https://`, on loopback, or permitted to be neither.
    pub fn url(&self, allow_http: bool) -> Option<Url> {
        let url = self.accept(parse_url(&self.sourced_text()?, "https"))?;
        if url.scheme() == "http" && !allow_http && !is_loopback(&url) {
            self.problem("http:// would send secrets and data in the clear. Use https://, or set `allow_http: true` beside it");
        }
        Some(url)
    }

    /// A URL of the admin API, which speaks plain HTTP.
    pub fn plain_url(&self) -> Option<Url> {
        self.accept(parse_url(&self.sourced_text()?, "http"))
    }

    /// An org's origin, without the path of whatever page it was copied from.
    pub fn org_url(&self, allow_http: bool) -> Url {
        let url = self.url(allow_http).unwrap_or_else(unset_url);
        let host = url.host_str().unwrap_or_default();
        let browser_suffixes = [".lightning.force.com", ".my.salesforce-setup.com"];
        if let Some(domain) = browser_suffixes.iter().find_map(|suffix| host.strip_suffix(suffix)) {
            self.problem(format!("that is the address for browsers. Use https://{domain}.my.salesforce.com"));
        }
        url.origin().ascii_serialization().parse().unwrap_or(url)
    }

    /// A field's API name, or a dotted part of one.
    pub fn field_name(&self) -> Option<String> {
        self.parsed(|text| match text.split('.').all(is_api_name) {
            true => Ok(text.to_owned()),
            false => {
                Err(format!("`{text}` is not a field's API name, such as Margin__c. List several as [A, B]"))
            }
        })
    }

    pub fn topic_name(&self) -> Option<String> {
        self.parsed(parse_topic_name)
    }
}

/// Stands in for a URL that could not be read.
pub fn unset_url() -> Url {
    "https://invalid".parse().expect("it is a URL")
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);
    // Lower case, or `15M` would be fifteen months.
    match humantime::parse_duration(&text.to_ascii_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(format!("`{text}` is longer than 100 years")),
        Err(_) => Err(format!("`{text}` is not a duration with a unit, such as 30s, 15m or 14d")),
    }
}

/// Never repeats `text`, since a URL may hold a secret.
fn parse_url(text: &str, default_scheme: &str) -> Result<Url, String> {
    let has_scheme = text.split_once(":/").is_some_and(|(start, _)| !start.contains(['/', '?']));
    let url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("{default_scheme}://{text}")) };
    match url {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("must start with https://".to_owned()),
        Err(error) => Err(format!("is not a URL: {error}")),
    }
}

fn is_api_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Gives a topic its `/event/` or `/data/`, where the name tells which.
pub fn parse_topic_name(text: &str) -> Result<String, String> {
    let bare = text.trim_matches('/');
    let (prefix, name) = bare.split_once('/').unwrap_or(("", bare));
    let (prefix, lower) = (prefix.to_ascii_lowercase(), name.to_ascii_lowercase());
    if prefix == "topic" || prefix == "u" {
        return Err(format!(
            "`{text}` is a PushTopic or generic channel, which the Pub/Sub API cannot carry. \
             Use change events, such as /data/AccountChangeEvent, or a platform event"
        ));
    }
    if !is_api_name(name) {
        return Err(format!("`{text}` is not a topic such as /event/Order__e or /data/AccountChangeEvent"));
    }
    let is_change = lower.ends_with("changeevent") || lower == "changeevents";
    match (prefix.as_str(), if is_change { "data" } else { "event" }) {
        (prefix @ ("event" | "data"), _) if lower.ends_with("__chn") => Ok(format!("/{prefix}/{name}")),
        _ if lower.ends_with("__chn") => Err(format!(
            "write /data/{name} for a channel of changes, or /event/{name} for one of platform events"
        )),
        _ if lower.ends_with("__c") => Err(format!(
            "`{name}` is an object. Its changes are on /data/{}ChangeEvent",
            &name[..name.len() - 1]
        )),
        ("data", "event") if !lower.ends_with("__e") => {
            Err(format!("`{text}` is not a change topic. Did you mean `/data/{name}ChangeEvent`?"))
        }
        (given, right) if given.is_empty() || given == right => Ok(format!("/{right}/{name}")),
        (_, right) => Err(format!("`{text}` has the wrong prefix. Did you mean `/{right}/{name}`?")),
    }
}
