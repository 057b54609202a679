//! The orgs to subscribe to, and their topics.

use std::time::Duration;

use schemars::JsonSchema;
use url::Url;

use super::{
    Secret,
    reader::{Setting, Table},
    schema::{Source, or_name},
};
use crate::event::{Time, topic_key};

/// A Salesforce org.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Org {
    /// The org's My Domain, such as `https://acme.my.salesforce.com`.
    #[schemars(with = "Source")]
    pub url: Url,
    pub auth: Auth,
    /// Where the Pub/Sub API listens.
    #[schemars(with = "Option<Source>", extend("default" = PUBSUB_URL))]
    pub pubsub_url: Url,
    /// Permits `http://` beyond loopback.
    #[schemars(default)]
    pub allow_http: bool,
    /// How long a stream may say nothing before it is opened again.
    #[schemars(with = "Option<String>", extend("default" = "330s"))]
    pub silence_timeout: Duration,
    pub topics: Vec<Topic>,
    #[schemars(default)]
    pub resync: Resync,
}

/// How to log in.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    /// The OAuth client credentials flow.
    ClientCredentials {
        #[schemars(with = "Source")]
        client_id: String,
        client_secret: Secret,
    },
    /// The OAuth JWT bearer flow.
    Jwt {
        #[schemars(with = "Source")]
        client_id: String,
        #[schemars(with = "Source")]
        username: String,
        /// An RSA key as PEM, or the path of one.
        private_key: Secret,
        /// The assertion's `aud`, where it is not the usual one for production or a sandbox.
        audience: Option<String>,
    },
    /// The Salesforce CLI's `force://…` URL, which holds a refresh token.
    SfdxUrl(Secret),
}

/// A topic to subscribe to.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields, transform = or_name)]
pub struct Topic {
    /// Such as `/event/Order__e` or `/data/AccountChangeEvent`.
    pub name: String,
    /// Where to begin, on the first start only.
    #[schemars(default)]
    pub start: TopicStart,
    /// Where to begin again when Salesforce no longer knows the stored position.
    #[schemars(default)]
    pub on_lost_position: OnLostPosition,
    /// Keeps each record's latest state, and adds `data.record`. For change topics.
    #[schemars(default)]
    pub keep_records: bool,
    /// The field whose value orders and partitions the events. For event topics.
    pub key: Option<String>,
    /// Fields that together identify an event, so that a publisher's retry is dropped. For event topics.
    #[schemars(default)]
    pub dedupe_by: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum TopicStart {
    /// Only what happens from now on.
    #[default]
    Latest,
    /// All that Salesforce still holds.
    Earliest,
    /// Every record as it is now, then the changes.
    Snapshot,
    /// What has changed since a time, or an age such as `4d`.
    Since(#[schemars(with = "String")] Since),
}

/// An age stays an age, so that reading the same file twice gives equal settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Since {
    At(Time),
    Ago(Duration),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum OnLostPosition {
    /// Takes all that Salesforce still holds.
    #[default]
    Earliest,
    /// Spends no deliveries on the backlog.
    Latest,
}

/// How records are read again through the REST API.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Resync {
    /// How far before the last known position a resync starts, to catch long transactions.
    #[schemars(with = "Option<String>", extend("default" = "15m"))]
    pub overlap: Duration,
    /// The percentage of the org's daily API quota that a resync leaves to others.
    #[schemars(with = "Option<super::schema::TextOrNumber>", extend("default" = "20%"))]
    pub api_reserve: u8,
    /// How often to check that the user may view each of a channel's objects.
    #[schemars(with = "Option<String>", extend("default" = "1h"))]
    pub check_interval: Duration,
}

const PUBSUB_URL: &str = "https://api.pubsub.salesforce.com:443";

impl Org {
    /// The subscribed topic of that name, in any letter case.
    pub fn topic(&self, name: &str) -> Option<&Topic> {
        self.topics.iter().find(|topic| topic.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn read(org: &Table) -> Self {
        let allow_http = org.get("allow_http").flag().unwrap_or(false);
        let topics = org.require("topics").filled_list();
        Self {
            url: org.require("url").org_url(allow_http),
            auth: Auth::read(&org.require("auth")).unwrap_or(Auth::SfdxUrl(Secret::default())),
            pubsub_url: (org.get("pubsub_url").url(allow_http))
                .unwrap_or_else(|| PUBSUB_URL.parse().expect("the default is a URL")),
            allow_http,
            silence_timeout: org.get("silence_timeout").timeout().unwrap_or(Duration::from_secs(330)),
            topics: topics.iter().map(|topic| topic.table_or("name", Topic::read)).collect(),
            resync: org.get("resync").table(Resync::read),
        }
    }
}

impl Auth {
    fn read(auth: &Setting) -> Option<Self> {
        auth.table(|auth| {
            let (kind, setting) = auth.one_of(&["client_credentials", "jwt", "sfdx_url"])?;
            Some(match kind {
                "client_credentials" => setting.table(|flow| Self::ClientCredentials {
                    client_id: flow.require("client_id").sourced_text().unwrap_or_default(),
                    client_secret: flow.require("client_secret").secret().unwrap_or_default(),
                }),
                "jwt" => setting.table(|flow| Self::Jwt {
                    client_id: flow.require("client_id").sourced_text().unwrap_or_default(),
                    username: flow.require("username").sourced_text().unwrap_or_default(),
                    private_key: flow.require("private_key").private_key().unwrap_or_default(),
                    audience: flow.get("audience").text(),
                }),
                _ => {
                    let url = setting.required().secret()?;
                    if !url.expose().starts_with("force://") {
                        setting.problem("must be the Salesforce CLI's auth URL, which starts with force://");
                    }
                    Self::SfdxUrl(url)
                }
            })
        })
    }
}

impl Topic {
    /// A topic with the default settings.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            start: TopicStart::default(),
            on_lost_position: OnLostPosition::default(),
            keep_records: false,
            key: None,
            dedupe_by: Vec::new(),
        }
    }

    /// Whether it carries change events, rather than platform or monitoring events.
    pub fn is_change(&self) -> bool {
        self.name.starts_with("/data/")
    }

    /// Whether it carries several kinds of event.
    pub fn is_channel(&self) -> bool {
        let key = topic_key(&self.name);
        key == "/data/changeevents" || key.ends_with("__chn")
    }

    fn read(topic: &Table) -> Self {
        let positions = [("earliest", OnLostPosition::Earliest), ("latest", OnLostPosition::Latest)];
        let read = Self {
            name: topic.require("name").topic_name().unwrap_or_default(),
            start: TopicStart::read(&topic.get("start")).unwrap_or_default(),
            on_lost_position: topic.get("on_lost_position").choice(&positions).unwrap_or_default(),
            keep_records: topic.get("keep_records").flag().unwrap_or(false),
            key: topic.get("key").field_name(),
            dedupe_by: topic.get("dedupe_by").list().iter().filter_map(Setting::field_name).collect(),
        };
        if read.is_change() {
            for (key, is_set) in [("key", read.key.is_some()), ("dedupe_by", !read.dedupe_by.is_empty())] {
                if is_set {
                    topic
                        .get(key)
                        .problem("is for event topics: a change is keyed and identified by its record");
                }
            }
        } else if read.keep_records && !read.name.is_empty() {
            topic.get("keep_records").problem("is for change topics: an event topic has no records");
        }
        if read.start == TopicStart::Snapshot && topic_key(&read.name).ends_with("__e") {
            topic.get("start").problem("a platform event has no records for a snapshot. Use `earliest`");
        }
        read
    }
}

impl TopicStart {
    fn read(start: &Setting) -> Option<Self> {
        if !start.is_table() {
            let words =
                [("latest", Self::Latest), ("earliest", Self::Earliest), ("snapshot", Self::Snapshot)];
            return start.choice(&words);
        }
        start.table(|start| {
            start.require("since").parsed(|text| match humantime::parse_duration(text) {
                Ok(age) => Ok(Self::Since(Since::Ago(age))),
                Err(_) => Time::parse_time_or_age(text).map(|time| Self::Since(Since::At(time))),
            })
        })
    }
}

impl Since {
    pub fn time(self) -> Time {
        match self {
            Self::At(time) => time,
            Self::Ago(age) => Time::now() - age,
        }
    }
}

impl Default for Resync {
    fn default() -> Self {
        Self { overlap: Duration::from_mins(15), api_reserve: 20, check_interval: Duration::from_hours(1) }
    }
}

impl Resync {
    fn read(resync: &Table) -> Self {
        let default = Self::default();
        Self {
            overlap: resync.get("overlap").duration().unwrap_or(default.overlap),
            api_reserve: resync.get("api_reserve").percentage().unwrap_or(default.api_reserve),
            check_interval: resync.get("check_interval").timeout().unwrap_or(default.check_interval),
        }
    }
}
