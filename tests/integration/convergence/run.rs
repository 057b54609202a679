//! One seed: random settings, a random plan of changes and faults, then healing and the checks.

use std::{
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use sfrelay::simulator::{ALWAYS, Call, Member, Simulator};

use super::{business::Business, checks};
use crate::support::{
    PATIENCE,
    partner::{Partner, SECRET},
    relay::{Relay, config, screen},
};

const STEPS: usize = 40;
const UNAVAILABLE: &str = "service.unavailable";

/// A partner's name, its filter, and the same filter in Rust.
type Share = (&'static str, &'static str, fn(&Value) -> bool);

const SHARES: [Share; 3] = [
    ("redrock", r#"data.record.Carrier__c == "Redrock""#, |record| record["Carrier__c"] == "Redrock"),
    ("west", r#"data.record.Region__c == "West""#, |record| record["Region__c"] == "West"),
    ("broker", r#"data.record.Carrier__c in ["Redrock", "Bluewater"]"#, |record| {
        record["Carrier__c"] == "Redrock" || record["Carrier__c"] == "Bluewater"
    }),
];

struct World {
    /// First, so that it has ended before its peers give up their ports to other tests.
    relay: Relay,
    dice: StdRng,
    org: Simulator,
    business: Arc<Mutex<Business>>,
    is_running: bool,
    /// Whether the channel carries only `Kind__c = 'Freight'`.
    is_filtered: bool,
    partners: Vec<(Share, Partner)>,
}

pub fn run(seed: u64) {
    let mut world = World::new(seed);
    for _ in 0..STEPS {
        world.step();
    }
    world.heal();
    if let Some(problem) = world.settle().or_else(|| world.check_partners(checks::leak)) {
        let (diary, topics) =
            (world.business.lock().diary.join("\n"), &world.relay.config["orgs"]["prod"]["topics"]);
        panic!("seed {seed}, {topics}\n{diary}\n{problem}");
    }
}

impl World {
    /// Odd seeds keep records, and have partners.
    fn new(seed: u64) -> Self {
        let mut dice = StdRng::seed_from_u64(seed);
        let org = Simulator::start();
        org.configure(|settings| {
            settings.batch_size = *[1, 3, 100].choose(&mut dice).unwrap();
            settings.page_size = *[3, 2_000].choose(&mut dice).unwrap();
            settings.keepalive = Duration::from_millis(*[100, 100, 2_500].choose(&mut dice).unwrap());
            settings.latest_lag = Duration::from_millis(*[0, 300].choose(&mut dice).unwrap());
            settings.deletes_move_stamp = dice.random();
            settings.purged_log_refuses = dice.random();
        });
        let (topic, objects): (_, &[&str]) = *[
            ("/data/ContactChangeEvent", &["Contact"][..]),
            ("/data/ChangeEvents", &["Contact", "Opportunity"]),
            ("/data/Enriched__chn", &["Contact", "Opportunity"]),
            ("/data/Freight__chn", &["Opportunity"]),
        ]
        .choose(&mut dice)
        .unwrap();
        let business = Business::new(&org, StdRng::from_rng(&mut dice), objects);
        let members = objects.iter().map(|object| Member::new(object));
        match topic {
            "/data/ChangeEvents" => org.define_channel(topic, members),
            "/data/Enriched__chn" => {
                org.define_channel(topic, members.map(|member| member.enrich(["Kind__c"])))
            }
            "/data/Freight__chn" => {
                org.define_channel(topic, members.map(|member| member.filter("Kind__c = 'Freight'")))
            }
            _ => {}
        }

        let keep_records = seed % 2 == 1;
        let partners: Vec<_> =
            SHARES.into_iter().filter(|_| keep_records).map(|share| (share, Partner::start())).collect();
        let mut destinations = screen();
        for ((name, filter, _), partner) in &partners {
            destinations[name] = json!({"webhook": {"url": partner.url(), "secret": SECRET}, "topics": [topic], "filter": filter});
        }
        let on_lost_position = ["earliest", "latest"].choose(&mut dice);
        let topics = json!([{"name": topic, "start": "snapshot", "keep_records": keep_records, "on_lost_position": on_lost_position}]);
        let relay = Relay::start(config(&org, topics, destinations));
        let (business, is_filtered) = (Arc::new(Mutex::new(business)), topic == "/data/Freight__chn");
        Self { dice, org, business, relay, is_running: true, is_filtered, partners }
    }

    fn step(&mut self) {
        let what = match self.dice.random_range(0..100) {
            0..48 => return self.business.lock().transact(),
            48..52 => self.lag(),
            52..55 => return self.business.lock().commit_late(),
            55..72 => return sleep(Duration::from_millis(self.dice.random_range(1..400))),
            72..80 => self.race_a_read(),
            80..100 if !self.is_running && self.dice.random_bool(0.6) => self.start(),
            80..85 => self.kill(),
            85..89 => self.outage(),
            _ => self.mishap(),
        };
        self.business.lock().note(what);
    }

    fn start(&mut self) -> &'static str {
        self.relay.restart();
        self.is_running = true;
        "start"
    }

    fn kill(&mut self) -> &'static str {
        self.relay.kill();
        self.is_running = false;
        "kill"
    }

    /// The bus runs behind the database, so a read can be newer than events that are still to come.
    fn lag(&mut self) -> &'static str {
        self.business.lock().transact();
        sleep(Duration::from_millis(30));
        self.org.configure(|settings| settings.silent = true);
        (0..3).for_each(|_| self.business.lock().transact());
        sleep(Duration::from_millis(self.dice.random_range(100..1_500)));
        self.org.configure(|settings| settings.silent = false);
        "the bus has lagged"
    }

    fn race_a_read(&mut self) -> &'static str {
        let (business, delay) =
            (self.business.clone(), Duration::from_millis(self.dice.random_range(0..100)));
        self.org.before_reply(Call::Rows, self.dice.random_range(1..4), move |_| {
            business.lock().note("between a read and its reply:");
            business.lock().transact();
            sleep(delay);
        });
        "races are set"
    }

    /// The bus is out of reach for hours, or past its retention, or past that of the delete log.
    fn outage(&mut self) -> &'static str {
        self.org.fail_grpc(Call::Subscribe, ALWAYS, UNAVAILABLE);
        self.org.break_streams(UNAVAILABLE);
        let half = Duration::from_hours(*[2, 48, 48, 24 * 10].choose(&mut self.dice).unwrap());
        for _ in 0..2 {
            let mut business = self.business.lock();
            business.note("outage");
            (0..3).for_each(|_| business.transact());
            self.org.advance(half);
        }
        self.org.heal();
        "the outage is over"
    }

    fn mishap(&mut self) -> &'static str {
        let (org, mut business) = (&self.org, self.business.lock());
        let mishaps: [Mishap; 8] = [
            ("streams break", &mut |_| org.break_streams(UNAVAILABLE)),
            ("connections drop", &mut |_| org.drop_connections()),
            ("tokens are revoked", &mut |_| org.revoke_access_tokens()),
            ("replay IDs are reset", &mut |_| org.reset_replay_ids()),
            ("REST fails once", &mut |_| org.fail_http(Call::Rest, 1, 503, Value::Null)),
            ("a field is added", &mut Business::add_field),
            ("the Recycle Bin is emptied", &mut Business::empty_recycle_bin),
            ("deletes are purged", &mut Business::purge_deletes),
        ];
        let (what, happen) = mishaps.into_iter().nth(self.dice.random_range(0..8)).unwrap();
        happen(&mut business);
        what
    }

    fn heal(&mut self) {
        if !self.is_running {
            self.start();
        }
        self.business.lock().note("the plan is over");
    }

    /// Waits until the relay has nothing left to do and every consumer agrees with the org.
    fn settle(&self) -> Option<String> {
        let began = Instant::now();
        loop {
            sleep(Duration::from_millis(300).max(began.elapsed() / 10));
            let status = self.relay.status();
            let is_idle = status["topics"][0]["state"] == "streaming"
                && status["resyncs"] == json!([])
                && status["destinations"].as_array().unwrap().iter().all(|line| line["pending"] == 0);
            let problem =
                if is_idle { self.check(checks::difference)? } else { format!("still busy: {status}") };
            if began.elapsed() > PATIENCE {
                return Some(problem);
            }
        }
    }

    fn check(&self, check: Check) -> Option<String> {
        let events = self.relay.printed();
        let found = check(&events, &self.business.lock(), &|record| self.is_on_channel(record));
        found.map(|problem| format!("screen: {problem}")).or_else(|| self.check_partners(check))
    }

    fn check_partners(&self, check: Check) -> Option<String> {
        self.partners.iter().find_map(|((name, _, passes), partner)| {
            let entitled = |record: &Value| self.is_on_channel(record) && passes(record);
            check(&partner.accepted(), &self.business.lock(), &entitled)
                .map(|problem| format!("{name}: {problem}"))
        })
    }

    fn is_on_channel(&self, record: &Value) -> bool {
        !self.is_filtered || record["Kind__c"] == "Freight"
    }
}

type Mishap<'a> = (&'static str, &'a mut dyn FnMut(&mut Business));

type Check = fn(&[Value], &Business, checks::Entitled) -> Option<String>;
