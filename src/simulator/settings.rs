//! The org's limits, and the behaviour that real orgs differ in or that nobody has observed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Changed at any time with [`Org::configure`](super::Org::configure).
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Changing it makes the same address another org, like a refreshed sandbox.
    pub org_id: String,

    /// Each refresh replaces the refresh token, and reusing an old one revokes them all.
    pub rotate_refresh_tokens: bool,
    /// Issues access tokens in JWT format, which REST accepts and the Pub/Sub API refuses.
    pub jwt_access_tokens: bool,
    /// The Pub/Sub API takes such tokens after all.
    pub pubsub_takes_jwt: bool,
    /// PEM of the RSA public key that verifies the JWT bearer flow.
    pub jwt_public_key: Option<String>,
    #[serde(with = "duration")]
    pub session_timeout: Duration,
    pub hourly_login_limit: u64,

    /// Real orgs take about two minutes.
    #[serde(with = "duration")]
    pub keepalive: Duration,
    /// A stream without credit ends cleanly after this long.
    #[serde(with = "duration")]
    pub zero_credit_timeout: Duration,
    /// Credit takes effect this long after it arrives.
    #[serde(with = "duration")]
    pub round_trip: Duration,
    /// A `LATEST` stream misses what is published this soon after it opens.
    #[serde(with = "duration")]
    pub latest_lag: Duration,
    /// Response headers wait for the stream's first response.
    pub late_headers: bool,
    /// Every stream holds its events and keepalives.
    pub silent: bool,
    /// The most events in one response.
    pub batch_size: usize,
    pub replay_id_length: usize,
    /// Deliveries in a rolling 24 hours.
    pub delivery_allocation: u64,
    /// Applies to the Publish call alone.
    pub hourly_publish_limit: u64,

    /// REST calls in a rolling 24 hours.
    pub api_quota: u64,
    /// The most rows in a page of a query.
    pub page_size: usize,
    /// A query's first page has no rows, only the link to the next.
    pub empty_first_page: bool,
    /// A query or retrieve of more fields is too complicated, as one of many formulas is.
    pub max_selected_fields: usize,
    #[serde(with = "duration")]
    pub cursor_lifetime: Duration,
    /// A cursor answers 401 to any token but the one that opened it.
    pub cursors_die_with_session: bool,
    /// The most rows in a page of Bulk results.
    pub bulk_page_size: usize,
    /// How many times a Bulk job answers `InProgress`.
    pub bulk_polls: u32,
    /// Bulk jobs end as `Failed`.
    pub bulk_jobs_fail: bool,
    /// Deleting a record moves its `SystemModstamp`.
    pub deletes_move_stamp: bool,
    /// `getDeleted` refuses a window that was purged, instead of answering with what is left.
    pub purged_log_refuses: bool,
    /// How far `latestDateCovered` trails the clock.
    #[serde(with = "duration")]
    pub coverage_lag: Duration,
    /// The user has View Setup and Configuration, for `/limits` and channel metadata.
    pub view_setup: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            org_id: super::ORG_ID.to_owned(),
            rotate_refresh_tokens: false,
            jwt_access_tokens: false,
            pubsub_takes_jwt: false,
            jwt_public_key: None,
            session_timeout: Duration::from_hours(2),
            hourly_login_limit: 3_600,
            keepalive: Duration::from_millis(250),
            zero_credit_timeout: Duration::from_secs(60),
            round_trip: Duration::ZERO,
            latest_lag: Duration::ZERO,
            late_headers: true,
            silent: false,
            batch_size: 100,
            replay_id_length: 10,
            delivery_allocation: 1_000_000_000,
            hourly_publish_limit: 250_000,
            api_quota: 100_000,
            page_size: 2_000,
            empty_first_page: false,
            max_selected_fields: 10_000,
            cursor_lifetime: Duration::from_hours(48),
            cursors_die_with_session: false,
            bulk_page_size: 50_000,
            bulk_polls: 0,
            bulk_jobs_fail: false,
            deletes_move_stamp: true,
            purged_log_refuses: false,
            coverage_lag: Duration::ZERO,
            view_setup: true,
        }
    }
}

/// Durations as text, such as `"4d"`.
pub mod duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*value))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        const CENTURY: Duration = Duration::from_hours(24 * 36_500);
        let text = String::deserialize(deserializer)?;
        match humantime::parse_duration(&text).map_err(D::Error::custom)? {
            value if value > CENTURY => Err(D::Error::custom("a duration is at most 100 years")),
            value => Ok(value),
        }
    }
}
