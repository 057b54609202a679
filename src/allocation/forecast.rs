//! When the rolling allocation will be spent.

use super::meter::{DAY, HOUR, SLICE};
use crate::event::Time;

pub struct Outlook {
    pub used: u64,
    pub limit: u64,
    /// The relay's deliveries in the last 24 hours, each count with the end of its slice.
    pub ours: Vec<(Time, u64)>,
    /// How much the other subscribers' part has grown in the last hour.
    pub others_growth: u64,
}

impl Outlook {
    /// Supposes that the last hour repeats, while our older deliveries leave the window. What has not run
    /// out after 24 hours of that never will.
    pub fn runs_out(&self, now: Time) -> Option<Time> {
        let ours_between = |from: Time, to: Time| -> f64 {
            let within = self.ours.iter().filter(|(until, _)| from < *until && *until <= to);
            within.map(|(_, count)| *count as f64).sum()
        };
        let hourly = ours_between(now - HOUR + SLICE, now + SLICE) + self.others_growth as f64;
        let added = hourly * SLICE.div_duration_f64(HOUR);
        let mut left = self.limit as f64 - self.used as f64;
        if left <= 0.0 {
            return Some(now);
        }
        let mut time = now;
        while time < now + DAY {
            let growth = added - ours_between(time - DAY, time - DAY + SLICE);
            if growth >= left {
                return Some(time + SLICE.mul_f64(left / growth));
            }
            left -= growth;
            time = time + SLICE;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> Time {
        "2027-01-02T12:05:00Z".parse().unwrap()
    }

    /// `each` deliveries in every one of the last `slices`.
    fn outlook(slices: u32, each: u64, others: u64) -> Outlook {
        let ours = (0..slices).map(|back| (now() + SLICE / 2 - SLICE * back, each)).collect();
        Outlook { used: u64::from(slices) * each + others, limit: 25_000, ours, others_growth: 0 }
    }

    #[test]
    fn a_steady_day_never_runs_out_however_near_the_limit() {
        assert_eq!(outlook(144, 170, 0).runs_out(now()), None);
    }

    #[test]
    fn a_new_load_runs_out_when_it_has_filled_what_is_left() {
        assert_eq!(outlook(6, 500, 7_000).runs_out(now()), Some(now() + HOUR * 5));
        assert_eq!(outlook(6, 100, 7_000).runs_out(now()), None);
    }

    #[test]
    fn other_subscribers_count() {
        let outlook = Outlook { others_growth: 6_000, ..outlook(0, 0, 13_000) };
        assert_eq!(outlook.runs_out(now()), Some(now() + HOUR * 2));
    }
}
