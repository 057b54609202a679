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

pub fn kept(options: &Options) -> Result<()> {
    let plain = create_then_update(options, false)?;
    let kept = create_then_update(options, true)?;
    let goals = Goals::begin();
    for (what, plain, kept) in
        [("Creates", &plain.creates, &kept.creates), ("Updates", &plain.updates, &kept.updates)]
    {
        let share = 100.0 * rates(kept).median() / rates(plain).median();
        goals.row(&format!("{what} a second, records not kept"), rates(plain), Goal::None);
        goals.row(&format!("{what} a second, records kept"), rates(kept), Goal::None);
        goals.row(&format!("{what}, kept as % of not kept"), share, Goal::AtLeast(50.0));
    }
    goals.row("Peak memory, records kept, MiB", kept.peak, Goal::Under(256.0));
    Ok(())
}

struct Figures {
    creates: Vec<Run>,
    updates: Vec<Run>,
    peak: f64,
}

/// Creates five million records in backlogs, then updates backlogs of them that are picked at random.
fn create_then_update(options: &Options, keep_records: bool) -> Result<Figures> {
    let source = json!({"name": OPPORTUNITIES, "keep_records": keep_records});
    let mut pipeline = Pipeline::start(org::start(), vec![source], |_| ())?;
    let count = options.scaled(5_000_000 / BACKLOGS);
    let creates = (0..BACKLOGS).map(|_| pipeline.catch_up(count)).collect::<Result<_>>()?;

    let mut ids = Vec::new();
    pipeline.topics.read_back(pipeline.published, |record| {
        ids.push(String::from_utf8_lossy(record.key().unwrap_or_default()).into_owned());
    })?;
    let (mut dice, mut amount) = (StdRng::seed_from_u64(1), 0);
    let updates = options.repeat(|| {
        pipeline.catch_up_on(count, |org| {
            for id in ids.sample(&mut dice, count) {
                amount += 1;
                org.update(id, json!({"Amount": f64::from(amount) + 0.125}));
            }
        })
    })?;
    Ok(Figures { creates, updates, peak: pipeline.finish()? })
}
