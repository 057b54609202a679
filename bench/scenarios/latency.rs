//! From a publish in the org to a Kafka consumer, at a steady rate.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rdkafka::consumer::BaseConsumer;
use serde_json::json;
use sfrelay::simulator::Org;

use super::Pipeline;
use crate::{
    Options,
    report::{Goal, Goals, Spread},
    rig::{kafka::next_record, millis, org::SMALL},
};

const INTERVAL: Duration = Duration::from_millis(1);

pub fn run(options: &Options) -> Result<()> {
    let pipeline = Pipeline::of(&SMALL)?;
    let at_rest = pipeline.relay.process.mebibytes()?;
    let consumer = pipeline.topics.consumer()?;
    let measure = || latencies(&pipeline.org, &consumer, options.scaled(5_000));
    // The broker's JVM warms up too.
    measure()?;
    let runs = options.repeat(measure)?;

    let goals = Goals::begin();
    goals.row("At 1,000 a second, median, ms", Spread::of(&runs, Spread::median), Goal::None);
    goals.row(
        "At 1,000 a second, 99th percentile, ms",
        Spread::of(&runs, |run| run.percentile(99)),
        Goal::Under(10.0),
    );
    goals.row("Memory at rest, connected to the org and to Kafka, MiB", at_rest, Goal::Under(40.0));
    Ok(())
}

/// One partition keeps the order, so the nth record is the nth event.
fn latencies(org: &Org, consumer: &BaseConsumer, count: usize) -> Result<Spread> {
    thread::scope(|scope| {
        let arrive = |_| {
            next_record(consumer)?;
            Ok(Instant::now())
        };
        let arrivals = scope.spawn(move || (0..count).map(arrive).collect::<Result<Vec<_>>>());
        let began = Instant::now();
        let publish = |number: usize| {
            thread::sleep((INTERVAL * number as u32).saturating_sub(began.elapsed()));
            let now = Instant::now();
            org.publish(
                SMALL.topic,
                json!({"Shipment_Number__c": format!("SHP-{number}"), "Status__c": "Delivered"}),
            );
            now
        };
        let published: Vec<_> = (0..count).map(publish).collect();
        let arrivals = arrivals.join().expect("the consumer does not panic")?;
        Ok(published
            .into_iter()
            .zip(arrivals)
            .map(|(published, arrived)| millis(arrived - published))
            .collect())
    })
}
