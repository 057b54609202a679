//! Runs the relay under a seeded plan of faults, heals, and checks its promises. See docs/guarantees.md.
//!
//! A seed fixes the plan. Real processes and sockets still vary the timing.

mod damage;
mod history;
pub mod machine;
mod plan;
mod receivers;
mod single;
mod traffic;
mod watch;
mod world;

use std::{
    collections::BTreeMap,
    env, thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sfrelay::simulator::CLIENT_SECRET;

use self::{plan::Round, traffic::Traffic, world::World};

#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub postgres: bool,
    pub kafka: bool,
    /// The journal keeps settled events for a second, so that the faults strike while it trims.
    pub trims: bool,
}

const ALONE: Setup = Setup { postgres: false, kafka: false, trims: false };

#[test]
fn the_promises_hold_under_faults() {
    run(ALONE, 1);
}

#[test]
fn the_promises_hold_under_another_plan() {
    run(ALONE, 2);
}

#[test]
fn the_promises_hold_while_the_journal_trims() {
    run(Setup { trims: true, ..ALONE }, 5);
}

/// Unless the environment says otherwise, each kind of fault strikes once.
pub fn run(mut setup: Setup, seed: u64) {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<usize>().expect(name));
    let seed = setting("SFRELAY_FAULTS_SEED").map_or(seed, |seed| seed as u64);
    setup.trims = setting("SFRELAY_FAULTS_TRIM").map_or(setup.trims, |trims| trims > 0);
    let mut dice = StdRng::seed_from_u64(seed);
    let rounds = plan::draw(setup, setting("SFRELAY_FAULTS"), &mut dice);
    let planned: usize = rounds.iter().map(|round| round.faults.len()).sum();
    let events = setting("SFRELAY_FAULTS_EVENTS").unwrap_or(100 * planned);
    let limit =
        setting("SFRELAY_FAULTS_SECONDS").map_or(Duration::MAX, |limit| Duration::from_secs(limit as u64));
    // The test runner shows this when the test fails.
    println!("SFRELAY_FAULTS_SEED={seed} SFRELAY_FAULTS={planned} SFRELAY_FAULTS_EVENTS={events} {setup:?}");

    let (began, mut world, mut faults) = (Instant::now(), World::start(setup, events, dice), Vec::new());
    if setup.trims {
        world.wait_for_trim();
    }
    for round in rounds.iter().take_while(|_| began.elapsed() < limit) {
        println!("{:7.1?}, after {} faults: {round:?}", began.elapsed(), faults.len());
        play(&mut world, round, events.div_ceil(planned));
        faults.extend_from_slice(&round.faults);
    }
    finish(&mut world, setup);

    let (history, mut kinds) = (world.history.lock(), BTreeMap::<_, usize>::new());
    faults.iter().for_each(|fault| *kinds.entry(fault).or_default() += 1);
    let (published, lost, changes) = history.totals();
    let deliveries = world.org.deliveries(traffic::SHIPMENTS) + world.org.deliveries(traffic::ORDERS);
    println!("Seed {seed} passed in {:.0?}, with {} faults: {kinds:?}", began.elapsed(), faults.len());
    println!(
        "{published} platform events, {lost} of them lost and announced, in {deliveries} deliveries; {changes} changes"
    );
    println!(
        "{} first arrivals, {} repeats, {} unsynced bytes cut",
        history.first_arrivals, history.repeats, world.lost_bytes
    );
}

fn play(world: &mut World, round: &Round, events_for_each: usize) {
    if round.is_watched {
        world.wait_for_rest();
    }
    world.aim_at_leader();
    for (index, &fault) in round.faults.iter().enumerate() {
        let traffic = world.traffic.clone();
        thread::scope(|scope| {
            scope.spawn(|| Traffic::flow(&traffic, events_for_each));
            thread::sleep(Duration::from_millis(world.dice.random_range(0..150)));
            world.strike(fault);
        });
        if round.is_watched && index == 0 {
            world.watch(fault);
        }
    }
    thread::sleep(Duration::from_millis(world.dice.random_range(0..500)));
    world.require_no_breach();
    world.heal();
    if round.settles {
        settle(world);
    }
}

fn settle(world: &mut World) {
    world.traffic.lock().step(0);
    world.catch_up(&[]);
    world.history.lock().mark_safe();
    world.wait_for_one_stream_each();
}

fn finish(world: &mut World, setup: Setup) {
    settle(world);
    let journal = &world.wait_for_rest()["journal"];
    println!("The journal holds {} of its {} events", journal["events"], journal["head"]);
    let poisoned = world.receivers.poisoned.lock().len();
    for destination in world.wait_for_rest()["destinations"].as_array().unwrap() {
        let expected = if destination["name"] == "redrock" { poisoned } else { 0 };
        assert_eq!(destination["dead_letters"], expected, "{destination}");
    }
    world.operate();
    if setup.trims {
        world.wait_for_trim();
    }
    let trucks = world.org.records(traffic::TRUCK);
    assert_eq!(world.history.lock().verdict(&trucks), Ok(()));
    for relay in &mut world.replicas {
        assert_eq!(relay.stop().code(), Some(0));
        let logs = relay.logs();
        for unwanted in ["panicked", "journal.damaged", "journal.rolled_back", CLIENT_SECRET, "ORD-"] {
            assert_eq!(logs.lines().find(|line| line.contains(unwanted)), None);
        }
    }
    world.relay().ask(&["journal", "verify"]);
}
