//! Catch-up to Kafka, with one thing changed at a time.

use std::time::Duration;

use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use super::{Pipeline, rates, runs_header, runs_row};
use crate::{
    Options,
    report::{Goal, Goals},
    rig::{
        org::{self, CHANGES, SMALL, Source},
        service,
    },
};

pub fn usual(options: &Options) -> Result<()> {
    runs_header("Shape");
    measure(options, CHANGES.title, Pipeline::of(&CHANGES)?, 120_000)?;
    measure(options, SMALL.title, Pipeline::of(&SMALL)?, 300_000)
}

pub fn unusual(options: &Options) -> Result<()> {
    runs_header("Shape");

    let wide = org::start();
    wide.define_object("Wide__c", org::fields(800));
    let pipeline = Pipeline::start(wide, vec![json!({"name": "/data/Wide__ChangeEvent"})], |_| ())?;
    measure(options, "800-field changes, every field set", pipeline, 5_000)?;

    large_events(options)?;

    let many = org::start();
    let define = |number| {
        many.define_event(&format!("Kind_{number}__e"), org::fields(7));
        json!({"name": format!("/event/Kind_{number}__e")})
    };
    let sources = (0..200).map(define).collect();
    measure(options, "Small events on 200 topics", Pipeline::start(many, sources, |_| ())?, 500)?;

    // Every event passes, which is the most work.
    let filter = json!(r#"data.Carrier__c in ["Redrock", "Bluewater", "Northline"] && data.Margin__c >= 0"#);
    measure(options, "Small events through a filter", with(&SMALL, "filter", filter)?, 100_000)?;
    let five = json!({"include": ["Name", "Phone", "Carrier__c", "BillingAddress.City", "Balance__c"]});
    measure(options, "70-field changes, 5 fields included", with(&CHANGES, "fields", five)?, 50_000)?;
    let two = json!({"exclude": ["Margin__c", "BillingAddress.Street"]});
    measure(options, "70-field changes, 2 fields excluded", with(&CHANGES, "fields", two)?, 50_000)?;

    let pipeline = Pipeline::start(org::start(), vec![SMALL.settings()], |config| {
        config["destinations"]["kafka"]["kafka"]["exactly_once"] = json!(true);
        config["destinations"]["kafka"]["kafka"]["checkpoint_topic"] =
            json!(format!("checkpoints-{}", rand::random::<u32>()));
    })?;
    measure(options, "Small events, exactly once", pipeline, 150_000)
}

pub fn postgres(options: &Options) -> Result<()> {
    let url = service("SFRELAY_TEST_POSTGRES")?;
    let sources = vec![SMALL.settings(), CHANGES.settings()];
    let mut pipeline =
        Pipeline::start(org::start(), sources, |config| config["journal"] = json!({"postgres": url}))?;
    let goals = Goals::begin();
    for (source, count) in [(SMALL, options.scaled(60_000)), (CHANGES, options.scaled(40_000))] {
        let runs = options.repeat(|| pipeline.catch_up_on(count, |org| org.generate(source.topic, count)))?;
        goals.row(&format!("{} a second", source.title), rates(&runs), Goal::AtLeast(10_000.0));
    }
    goals.row("Peak memory, MiB", pipeline.finish()?, Goal::None);
    Ok(())
}

pub fn round_trip(options: &Options) -> Result<()> {
    let mut pipeline = Pipeline::of(&CHANGES)?;
    pipeline.org.configure(|settings| settings.round_trip = Duration::from_millis(50));
    let runs = options.repeat(|| pipeline.catch_up(options.scaled(8_000)))?;
    pipeline.finish()?;
    Goals::begin().row(
        "Changes a second, where 100 a round trip are 2,000",
        rates(&runs),
        Goal::AtLeast(1_800.0),
    );
    Ok(())
}

fn large_events(options: &Options) -> Result<()> {
    let mut pipeline = Pipeline::start(org::start(), vec![json!({"name": "/event/Order__e"})], |_| ())?;
    let count = options.scaled(200);
    // Random, so that compression does not shrink the work.
    let notes = || json!({"Notes__c": Alphanumeric.sample_string(&mut rand::rng(), 990_000)});
    let runs = options.repeat(|| {
        pipeline
            .catch_up_on(count, |org| (0..count).for_each(|_| drop(org.publish("/event/Order__e", notes()))))
    })?;
    runs_row("1 MB events", &runs, pipeline.finish()?);
    Ok(())
}

/// With one more setting on the destination.
fn with(source: &Source, key: &str, value: Value) -> Result<Pipeline> {
    Pipeline::start(org::start(), vec![source.settings()], |config| {
        config["destinations"]["kafka"][key] = value
    })
}

fn measure(options: &Options, name: &str, mut pipeline: Pipeline, each: usize) -> Result<()> {
    // The first event of each topic also fetches its schema.
    pipeline.catch_up(1)?;
    let runs = options.repeat(|| pipeline.catch_up(options.scaled(each)))?;
    runs_row(name, &runs, pipeline.finish()?);
    Ok(())
}
