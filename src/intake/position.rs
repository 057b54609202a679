//! Where a topic resumes, and when that may move.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Flow;
use crate::{
    config::{self, OnLostPosition, TopicStart},
    event::{ReplayId, Time},
    journal::Document,
    salesforce::Start,
};

/// How long Salesforce keeps events.
const RETENTION: Duration = Duration::from_hours(72);
/// How far two readings of Salesforce's clock can disagree, since it gives whole seconds.
const CLOCK_ERROR_MILLIS: i64 = 2000;
/// Enough for one transaction that overflows on many objects.
const REMEMBERED_CAUSES: usize = 16;

/// Stored in the org's scope under the topic's key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    resume: Resume,
    /// By Salesforce's clock, everything before this has been journaled or declared lost.
    pub time: Time,
    /// Events before this were passed over on purpose.
    floor: Time,
    /// The backlog is dropped until an event reaches this time.
    skip_before: Option<Time>,
    /// How far the clock of `time` and `floor` is ahead of the relay's, in milliseconds.
    #[serde(default)]
    clock_lead: Option<i64>,
    /// Hashes of the last events that caused a resync. The journal cannot drop their repeats, as it holds none.
    #[serde(default)]
    causes: Vec<u64>,
}

impl Document for Position {
    const KIND: &'static str = "position";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Resume {
    After(ReplayId),
    Earliest { chosen: Time },
    Latest,
}

/// A change's time has whole seconds, so a finer bound would drop changes made just after it.
fn whole_second(time: Time) -> Time {
    time - Duration::from_millis(time.millis().rem_euclid(1000).unsigned_abs())
}

impl Position {
    pub fn first(start: TopicStart, now: Time) -> Self {
        let earliest = |time, floor, skip_before| Self {
            resume: Resume::Earliest { chosen: now },
            time,
            floor,
            skip_before,
            ..Self::latest(now)
        };
        match start {
            TopicStart::Latest | TopicStart::Snapshot => Self::latest(now),
            TopicStart::Earliest => earliest(now - RETENTION, Time::default(), None),
            TopicStart::Since(since) => {
                let since = whole_second(since.time().min(now));
                earliest(since, since, Some(since))
            }
        }
    }

    fn latest(now: Time) -> Self {
        Self {
            resume: Resume::Latest,
            time: now,
            floor: whole_second(now),
            skip_before: None,
            clock_lead: None,
            causes: Vec::new(),
        }
    }

    /// If Salesforce's clock has gone back, so do the times that decide which events are new.
    /// The relay's clock going ahead looks the same, and only widens a recovery.
    pub fn follow_clock(&mut self, theirs: Time, ours: Time) {
        let lead = theirs.millis() - ours.millis();
        let fall = *self.clock_lead.get_or_insert(lead) - lead;
        if fall.abs() > CLOCK_ERROR_MILLIS {
            let back = Duration::from_millis(fall.max(0).unsigned_abs());
            (self.time, self.floor) = (self.time - back, whole_second(self.floor - back));
            self.clock_lead = Some(lead);
        }
    }

    /// Where to begin again now that this position is lost.
    pub fn recovery(&self, topic: &config::Topic, overlap: Duration, now: Time) -> Self {
        // Salesforce discards in order, so what outlives a replay ID is newer, whatever its stamp. A change
        // stays under the floor even so: the resync covers it, and an old one would undo newer ones.
        let is_floor_past = self.is_placed() && self.skip_before.is_none() && !topic.is_change();
        // A floor in the future shows that Salesforce's clock was set back, and would drop new events.
        let floor = if is_floor_past || self.floor > now { Time::default() } else { self.floor };
        match topic.on_lost_position {
            OnLostPosition::Latest => Self::latest(now),
            OnLostPosition::Earliest => Self {
                resume: Resume::Earliest { chosen: now },
                time: self.time.min(now),
                floor,
                skip_before: Some(floor.max(self.time.min(now) - overlap)),
                ..self.clone()
            },
        }
    }

    /// Notes an event that causes a resync, and returns whether it is new.
    pub fn note_cause(&mut self, hash: u64) -> bool {
        let is_new = !self.causes.contains(&hash);
        if is_new {
            self.causes.insert(0, hash);
            self.causes.truncate(REMEMBERED_CAUSES);
        }
        is_new
    }

    pub fn is_placed(&self) -> bool {
        matches!(self.resume, Resume::After(_))
    }

    /// Whether a new stream from here would miss events, since the last one never reported a position.
    pub fn has_lapsed(&self, now: Time) -> bool {
        match self.resume {
            Resume::After(_) => false,
            Resume::Earliest { chosen } => now.since(chosen) > RETENTION,
            Resume::Latest => true,
        }
    }

    /// The flow while no stream is answering.
    pub fn resting_flow(&self) -> Flow {
        if self.is_placed() { Flow::Quiet } else { Flow::Unplaced }
    }

    pub fn start(&self) -> Start {
        match &self.resume {
            Resume::After(replay_id) => Start::After(replay_id.clone()),
            Resume::Earliest { .. } => Start::Earliest,
            Resume::Latest => Start::Latest,
        }
    }
}

/// Moves a position along one stream. Several events can share a replay ID, so the position reaches an
/// ID only once a later one, or a keepalive, shows that they have all arrived.
pub struct Tracker {
    pub position: Position,
    newest: Option<(ReplayId, Time)>,
}

impl Tracker {
    pub fn new(position: Position) -> Self {
        Self { position, newest: None }
    }

    /// Returns whether the event is wanted. `time` is its own, if it could be read.
    pub fn event(&mut self, replay_id: &ReplayId, time: Option<Time>, now: Time) -> bool {
        if let Some((earlier, time)) = self.newest.take_if(|(newest, _)| newest != replay_id) {
            self.advance(earlier, time);
        }
        if self.position.resume == Resume::Latest {
            self.advance(replay_id.clone(), self.position.time);
        }
        if self.newest.is_none() {
            // A publisher can put any time in an event.
            self.newest = Some((replay_id.clone(), time.unwrap_or_default().min(now)));
        }
        let Some(time) = time else { return true };
        self.position.skip_before.take_if(|bound| time >= *bound);
        self.position.skip_before.is_none()
    }

    pub fn keepalive(&mut self, replay_id: ReplayId, now: Time) {
        let newest = self.newest.take().map(|(newest, _)| newest);
        if let Some(replay_id) = Some(replay_id).filter(|id| !id.0.is_empty()).or(newest) {
            self.advance(replay_id, now);
        }
        self.position.skip_before = None;
    }

    fn advance(&mut self, replay_id: ReplayId, time: Time) {
        if !replay_id.0.is_empty() {
            self.position.resume = Resume::After(replay_id);
            self.position.time = self.position.time.max(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn id(number: u8) -> ReplayId {
        ReplayId(vec![number].into())
    }

    fn at(seconds: u64) -> Time {
        Time::default() + Duration::from_secs(1_800_000_000 + seconds)
    }

    #[test]
    fn never_passes_an_event_that_is_still_to_come() {
        let mut random = StdRng::seed_from_u64(3);
        for _ in 0..500 {
            let mut ids: Vec<u8> = (0..20).map(|_| random.random_range(0..12)).collect();
            ids.sort_unstable();
            let mut tracker = Tracker::new(Position::first(TopicStart::Earliest, at(0)));
            for (index, &number) in ids.iter().enumerate() {
                tracker.event(&id(number), Some(at(0)), at(0));
                let complete = ids[..index].iter().rfind(|&&earlier| earlier != number);
                let expected =
                    complete.map_or(Resume::Earliest { chosen: at(0) }, |&last| Resume::After(id(last)));
                assert_eq!(tracker.position.resume, expected, "{ids:?} at {index}");
            }
        }
    }

    #[test]
    fn a_latest_start_takes_the_first_id_that_it_sees() {
        let mut tracker = Tracker::new(Position::first(TopicStart::Latest, at(0)));
        assert!(tracker.position.has_lapsed(at(0)));
        tracker.event(&id(7), Some(at(5)), at(5));
        assert_eq!(tracker.position.resume, Resume::After(id(7)));
    }

    #[test]
    fn is_dated_by_the_event_but_never_in_the_future() {
        let mut tracker = Tracker::new(Position::first(TopicStart::Latest, at(0)));
        for (number, time, expected) in [(1, 10, 0), (2, 9999, 10), (3, 20, 100), (4, 30, 100)] {
            tracker.event(&id(number), Some(at(time)), at(100));
            assert_eq!(tracker.position.time, at(expected));
        }
        tracker.keepalive(id(9), at(200));
        assert_eq!((tracker.position.resume, tracker.position.time), (Resume::After(id(9)), at(200)));
    }

    #[test]
    fn a_start_from_a_time_holds_if_the_position_is_lost_before_it() {
        let mut tracker =
            Tracker::new(Position { skip_before: Some(at(1000)), ..Position::latest(at(1000)) });
        assert!(!tracker.event(&id(1), Some(at(10)), at(2000)));
        let (topic, overlap) = (config::Topic::named("/event/Order__e"), Duration::from_secs(900));
        let mut tracker = Tracker::new(tracker.position.recovery(&topic, overlap, at(9000)));
        assert_eq!([999, 1000].map(|time| tracker.event(&id(2), Some(at(time)), at(9000))), [false, true]);
    }

    #[test]
    fn recovery_drops_only_the_backlog_before_the_window() {
        let overlap = Duration::from_secs(900);
        let wanted = |lost: &Position, times: &[u64]| -> Vec<bool> {
            let topic = config::Topic::named("/data/AccountChangeEvent");
            let mut tracker = Tracker::new(lost.recovery(&topic, overlap, at(9000)));
            times.iter().map(|&time| tracker.event(&id(1), Some(at(time)), at(9000))).collect()
        };
        let first = Position::first(TopicStart::Latest, at(1000) + Duration::from_millis(600));
        assert_eq!(wanted(&first, &[999, 1000, 5]), [false, true, true]);
        assert_eq!(wanted(&Position { time: at(5000), ..first.clone() }, &[4099, 4100]), [false, true]);
        let before_the_clock_went_back = Position::first(TopicStart::Latest, at(9020));
        assert_eq!(wanted(&before_the_clock_went_back, &[8099, 8990]), [false, true]);

        let mut set_back = first;
        for (theirs, ours) in [(1000, 0), (1009, 10), (1120, 100), (8970, 8000)] {
            set_back.follow_clock(at(theirs), at(ours));
        }
        assert_eq!(wanted(&set_back, &[949, 950]), [false, true]);
    }

    #[test]
    fn an_earliest_start_lapses_with_salesforce_s_retention() {
        let position = Position::first(TopicStart::Earliest, at(0));
        assert!(!position.has_lapsed(at(0) + RETENTION));
        assert!(position.has_lapsed(at(1) + RETENTION));
    }
}
