//! Reading whole objects, and keeping their records.

use std::time::Instant;

use anyhow::Result;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};
use rdkafka::Message;
use serde_json::json;
use sfrelay::simulator::Call;

use super::{Pipeline, rates};
use crate::{
    Options,
    report::{Goal, Goals},
    rig::{
        kafka::Topics,
        org,
        process::Run,
        relay::{self, Relay},
    },
};

const OPPORTUNITIES: &str = "/data/OpportunityChangeEvent";
const BACKLOGS: usize = 20;

/// Timed once, from the relay's start.
pub fn snapshot(options: &Options) -> Result<()> {
    let (org, count, topic) = (org::start(), options.scaled(1_000_000), "/data/Shipment__ChangeEvent");
    // Four more come with every object.
    org.define_object("Shipment__c", org::fields(46));
    org.preload("Shipment__c", count);
    let topics = Topics::create(&[topic])?;
    let config = relay::config(&org, json!([{"name": topic, "start": "snapshot"}]), topics.destinations());

    let began = Instant::now();
    let mut relay = Relay::spawn(&org, &config)?;
    relay.process.wait_until("every record arrives", |_| Ok(topics.count()? >= count))?;
    let rate = count as f64 / began.elapsed().as_secs_f64();
    topics.read_back(count, |_| ())?;

    let goals = Goals::begin();
    goals.row("Records a second", rate, Goal::AtLeast(15_000.0));
    goals.row("Peak memory, MiB", relay.process.peak_mebibytes()?, Goal::Under(200.0));
    goals.row("API calls", org.calls(Call::Rest) as f64, Goal::Under(1_000.0));
    Ok(())
}

/// The two relays take turns, so that a slow spell of the machine falls on both.
pub fn kept(options: &Options) -> Result<()> {
    let count = options.scaled(5_000_000 / BACKLOGS);
    let mut sides = [Side::start(false)?, Side::start(true)?];
    for _ in 0..BACKLOGS {
        sides.iter_mut().try_for_each(|side| side.create(count))?;
    }
    sides.iter_mut().try_for_each(Side::learn_ids)?;
    for _ in 0..options.runs {
        sides.iter_mut().try_for_each(|side| side.update(options.scaled(100_000)))?;
    }

    let [plain, kept] = sides;
    let goals = Goals::begin();
    for (what, plain, kept) in
        [("Creates", &plain.creates, &kept.creates), ("Updates", &plain.updates, &kept.updates)]
    {
        let share = 100.0 * rates(kept).median() / rates(plain).median();
        goals.row(&format!("{what} a second, records not kept"), rates(plain), Goal::None);
        goals.row(&format!("{what} a second, records kept"), rates(kept), Goal::None);
        goals.row(&format!("{what}, kept as % of not kept"), share, Goal::AtLeast(50.0));
    }
    plain.pipeline.finish()?;
    goals.row("Peak memory, records kept, MiB", kept.pipeline.finish()?, Goal::Under(256.0));
    Ok(())
}

struct Side {
    pipeline: Pipeline,
    ids: Vec<String>,
    creates: Vec<Run>,
    updates: Vec<Run>,
}

impl Side {
    fn start(keep_records: bool) -> Result<Self> {
        let source = json!({"name": OPPORTUNITIES, "keep_records": keep_records});
        let pipeline = Pipeline::start(org::start(), vec![source], |_| ())?;
        Ok(Self { pipeline, ids: Vec::new(), creates: Vec::new(), updates: Vec::new() })
    }

    fn create(&mut self, count: usize) -> Result<()> {
        self.creates.push(self.pipeline.catch_up(count)?);
        Ok(())
    }

    fn learn_ids(&mut self) -> Result<()> {
        self.pipeline.topics.read_back(self.pipeline.published, |record| {
            self.ids.push(String::from_utf8_lossy(record.key().unwrap_or_default()).into_owned());
        })
    }

    /// Gives records that are picked at random an amount that none has had.
    fn update(&mut self, count: usize) -> Result<()> {
        let done = self.updates.len() * count;
        let mut dice = StdRng::seed_from_u64(done as u64);
        self.updates.push(self.pipeline.catch_up_on(count, |org| {
            for (id, amount) in self.ids.sample(&mut dice, count).zip(done..) {
                org.update(id, json!({"Amount": amount as f64 + 0.125}));
            }
        })?);
        Ok(())
    }
}
