//! Consumers end with the org's records, whatever happens on the way.
//!
//! A seed picks the settings, the changes and the faults, though real sockets still vary the timing.
//! `SFRELAY_SEEDS=0..1000` runs other seeds, and `SFRELAY_SEEDS_AT_ONCE` says how many at a time.

mod business;
mod checks;
mod run;

use std::{env, ops::Range, thread};

use parking_lot::Mutex;

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("SFRELAY_SEEDS") else { return 0..6 };
    let (first, end) = text.split_once("..").expect("SFRELAY_SEEDS is a range such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn consumers_converge_and_partners_see_only_their_own_records() {
    let (waiting, failed) = (Mutex::new(seeds()), Mutex::new(Vec::new()));
    let next = || waiting.lock().next();
    let work = || {
        while let Some(seed) = next() {
            let named = thread::Builder::new().name(format!("seed {seed}"));
            if named.spawn(move || run::run(seed)).unwrap().join().is_err() {
                failed.lock().push(seed);
            }
        }
    };
    let at_once = env::var("SFRELAY_SEEDS_AT_ONCE").map_or(3, |count| count.parse().unwrap());
    thread::scope(|scope| (0..at_once).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(failed.into_inner(), [0; 0], "these seeds failed");
}
