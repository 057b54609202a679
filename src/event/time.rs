//! Instants, as events and operators write them.

use std::{borrow::Cow, fmt, ops, str::FromStr, time::Duration};

use jiff::{Timestamp, fmt::StdFmtWrite, fmt::temporal::DateTimePrinter};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// An instant to the millisecond, written `2026-03-04T10:15:30.000Z`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// `None` beyond the years that RFC 3339 can write.
    pub fn from_millis(millis: i64) -> Option<Self> {
        const YEAR_ZERO: i64 = -62_167_219_200_000;
        (millis >= YEAR_ZERO && Timestamp::from_millisecond(millis).is_ok()).then_some(Self(millis))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).expect("every constructor checks the range")
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }

    /// Reads RFC 3339, or an age such as `4d`.
    pub fn parse_time_or_age(text: &str) -> Result<Self, String> {
        let text = text.trim();
        text.parse().or_else(|_| humantime::parse_duration(text).map(|age| Self::now() - age)).map_err(|_| {
            format!("`{text}` is neither a time such as 2027-01-02T09:00:00Z nor an age such as 4d")
        })
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl ops::Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        self.timestamp().checked_add(duration).unwrap_or(Timestamp::MAX).into()
    }
}

impl ops::Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        self.timestamp()
            .checked_sub(duration)
            .ok()
            .and_then(|t| Self::from_millis(t.as_millisecond()))
            .unwrap_or_default()
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        PRINTER.print_timestamp(&self.timestamp(), StdFmtWrite(f)).map_err(|_| fmt::Error)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
        } else {
            Self::from_millis(i64::deserialize(deserializer)?)
                .ok_or_else(|| D::Error::custom("time out of range"))
        }
    }
}

impl JsonSchema for Time {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn always_has_three_decimals() {
        assert_eq!(Time(1_772_619_330_000).to_string(), "2026-03-04T10:15:30.000Z");
        assert_eq!(Time(-1).to_string(), "1969-12-31T23:59:59.999Z");
    }

    #[test]
    fn reads_a_time_or_an_age() {
        assert_eq!(Time::parse_time_or_age(" 2026-03-04T11:15:30+01:00"), Ok(Time(1_772_619_330_000)));
        let four_days_ago = Time::parse_time_or_age("4d").unwrap();
        assert_eq!(Time::now().since(four_days_ago).as_secs() / 3600, 96);
        assert!(Time::parse_time_or_age("yesterday").unwrap_err().contains("4d"));
    }
}
