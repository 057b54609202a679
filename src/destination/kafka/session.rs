//! A destination's producers, and what becomes of each batch.

use std::{collections::HashSet, iter, rc::Rc, sync::Arc, time::Duration};

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::{
    Wanted, checkpoint,
    cluster::Cluster,
    faults,
    producer::Producer,
    record::{self, Record},
    topics::{self, Cleanup, Routes},
};
use crate::{
    destination::{Obstacle, Outcome},
    event::Event,
};

pub struct Session {
    cluster: Cluster,
    routes: Routes,
    /// Shrinks until it fits the topics. A larger event goes in a wave of its own, so that the broker's
    /// "too large" is about that event alone.
    batch_bytes: usize,
    /// Each is put back only after a wave that left it sound.
    plain: Option<Producer>,
    transactional: Option<Producer>,
}

/// Why a wave did not land whole.
enum Setback {
    /// Its one event is too large, and has been rejected.
    Rejected,
    /// Its batches were too large, and `batch_bytes` has shrunk.
    Shrunk,
    /// An aborted transaction left the sequence numbers wrong. Aborting this one too resets them.
    OutOfStep,
    Obstacle(Obstacle),
}

impl From<Obstacle> for Setback {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}

impl Session {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, routes: Routes::default(), batch_bytes: 1_000_000, plain: None, transactional: None }
    }

    pub fn check(&mut self, wanted: Wanted) -> Result<String, Obstacle> {
        let producer = Producer::new(&self.cluster, self.batch_bytes, false)?;
        let metadata =
            self.cluster.insist(wanted, |timeout| producer.client().fetch_metadata(None, timeout))?;
        let brokers: Vec<_> =
            metadata.brokers().iter().map(|broker| format!("{}:{}", broker.host(), broker.port())).collect();
        Ok(format!("the cluster's brokers are {}", brokers.join(", ")))
    }

    /// Brokers end a connection whose token expires, even an idle one.
    pub fn idle(&self) {
        for producer in self.plain.iter().chain(&self.transactional) {
            // The next batch tries again, and reports it.
            producer.stay_logged_in().ok();
        }
    }

    pub fn send(&mut self, events: &[Arc<Event>], wanted: Wanted) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome::Unsent; events.len()];
        while outcomes.contains(&Outcome::Unsent) && wanted() {
            if let Err(Setback::Obstacle(obstacle)) = self.try_send(events, &mut outcomes, wanted) {
                self.routes = Routes::default();
                let unsent = outcomes.iter_mut().filter(|outcome| **outcome == Outcome::Unsent);
                unsent.for_each(|outcome| *outcome = obstacle.clone().into());
            }
        }
        outcomes
    }

    fn try_send(
        &mut self,
        events: &[Arc<Event>],
        outcomes: &mut [Outcome],
        wanted: Wanted,
    ) -> Result<(), Setback> {
        let producer = match self.plain.take().filter(|producer| !producer.is_dead()) {
            Some(producer) => producer,
            None => Producer::new(&self.cluster, self.batch_bytes, false)?,
        };
        self.produce(&producer, events, outcomes, wanted)?;
        self.plain = Some(producer);
        Ok(())
    }

    pub fn recover(&mut self, wanted: Wanted) -> Result<Option<Vec<u8>>, Obstacle> {
        self.transactional = None;
        let cluster = &self.cluster;
        let producer = Producer::new(cluster, self.batch_bytes, true)?;
        topics::prepare(
            cluster,
            &producer,
            &cluster.settings.checkpoint_topic,
            Cleanup::OnlyCompact,
            wanted,
        )?;
        producer.init_transactions(wanted)?;
        let checkpoint = checkpoint::read(cluster, &producer, wanted)?;
        self.transactional = Some(producer);
        Ok(checkpoint)
    }

    pub fn commit(&mut self, events: &[Arc<Event>], checkpoint: &[u8], wanted: Wanted) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome::Unsent; events.len()];
        let mut result = self.try_commit(events, checkpoint, &mut outcomes, wanted);
        if matches!(result, Err(Setback::OutOfStep)) {
            outcomes.fill(Outcome::Unsent);
            result = self.try_commit(events, checkpoint, &mut outcomes, wanted);
        }
        match result {
            Ok(()) => {}
            Err(Setback::Rejected) => {
                let aborted = outcomes.iter_mut().filter(|outcome| matches!(outcome, Outcome::Delivered(_)));
                aborted.for_each(|outcome| *outcome = Outcome::Unsent);
            }
            Err(Setback::Shrunk | Setback::OutOfStep) => outcomes.fill(Outcome::Retry {
                after: Some(Duration::ZERO),
                cause: faults::restarted("the broker refused a batch's size or sequence"),
            }),
            Err(Setback::Obstacle(obstacle)) => {
                self.routes = Routes::default();
                outcomes.fill(obstacle.into());
            }
        }
        outcomes
    }

    /// Never makes a producer: that would fence a newer leader, without reading its checkpoint.
    fn try_commit(
        &mut self,
        events: &[Arc<Event>],
        checkpoint: &[u8],
        outcomes: &mut [Outcome],
        wanted: Wanted,
    ) -> Result<(), Setback> {
        let cluster = self.cluster.clone();
        let producer = self
            .transactional
            .take()
            .ok_or_else(|| Obstacle::Down(faults::restarted("its last transaction failed")))?;
        producer.begin().map_err(|error| cluster.explain(&error))?;
        let produced = self.produce(&producer, events, outcomes, wanted).and_then(|()| {
            let reports = producer.send(iter::once(checkpoint::record(&cluster, checkpoint)), wanted);
            reports
                .into_iter()
                .try_for_each(|report| report.map(drop).map_err(|code| self.explain(&producer, code)))
        });
        match produced {
            Ok(()) => producer.commit(wanted)?,
            Err(Setback::Rejected | Setback::OutOfStep) => producer.abort(wanted)?,
            Err(setback) => {
                // Otherwise consumers wait until the next recovery, or the transaction's timeout.
                producer.abort(&|| false).ok();
                return Err(setback);
            }
        }
        self.transactional = Some(producer);
        produced
    }

    /// Sends the events that are still `Unsent`, in waves.
    fn produce(
        &mut self,
        producer: &Producer,
        events: &[Arc<Event>],
        outcomes: &mut [Outcome],
        wanted: Wanted,
    ) -> Result<(), Setback> {
        let mut next = 0;
        loop {
            let unsent = (next..events.len()).filter(|&index| outcomes[index] == Outcome::Unsent);
            producer.stay_logged_in()?;
            let wave = self.next_wave(producer, events, unsent, wanted)?;
            if wave.is_empty() {
                return Ok(());
            }
            let mode = self.cluster.settings.mode;
            let records = wave.iter().map(|(index, topic)| Record::new(topic, &events[*index], mode));
            let reports = producer.send(records, wanted);
            let sent = &wave[..reports.len()];
            let (mut errors, mut failed_keys) = (Vec::new(), HashSet::new());
            for ((index, _), report) in sent.iter().zip(reports) {
                let key = events[*index].partition_key();
                match report {
                    // If it overtook a failed one, it is sent again, so that the last value is the newest.
                    Ok(_) if failed_keys.contains(key) => {}
                    Ok(answer) => outcomes[*index] = Outcome::Delivered(answer),
                    Err(code) => {
                        failed_keys.insert(key);
                        errors.push(code);
                    }
                }
                next = index + 1;
            }
            match (faults::root_cause(&errors), sent) {
                (None, _) => self.cluster.clear_trouble(),
                (Some(code), [(index, topic)]) if faults::is_too_large(code) => {
                    outcomes[*index] = faults::too_large(topic, record::size(&events[*index]));
                    return Err(Setback::Rejected);
                }
                (Some(code), _) if faults::is_too_large(code) => {
                    self.batch_bytes /= 4;
                    return Err(Setback::Shrunk);
                }
                (Some(code), _) => return Err(self.explain(producer, code)),
            }
        }
    }

    /// The next events that fit one batch, each with its topic. librdkafka keeps one batch of a partition
    /// under way, and would spin while a second one waited.
    fn next_wave(
        &mut self,
        producer: &Producer,
        events: &[Arc<Event>],
        unsent: impl Iterator<Item = usize>,
        wanted: Wanted,
    ) -> Result<Vec<(usize, Rc<str>)>, Obstacle> {
        let (mut wave, mut bytes) = (Vec::new(), 0);
        for index in unsent {
            bytes += record::size(&events[index]);
            if bytes > self.batch_bytes && !wave.is_empty() {
                break;
            }
            wave.push((index, self.routes.topic(&self.cluster, producer, &events[index].class, wanted)?));
        }
        Ok(wave)
    }

    fn explain(&self, producer: &Producer, code: Code) -> Setback {
        let error = match producer.doom() {
            Some(Code::OutOfOrderSequenceNumber | Code::UnknownProducerId) => return Setback::OutOfStep,
            doom => KafkaError::MessageProduction(doom.unwrap_or(code)),
        };
        let Some((fatal, reason)) = producer.client().fatal_error() else {
            return self.cluster.explain(&error).into();
        };
        let known = [KafkaError::Global(fatal), error].iter().find_map(faults::of_error);
        known.unwrap_or_else(|| Obstacle::Down(faults::restarted(&reason))).into()
    }
}
