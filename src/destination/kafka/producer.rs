//! One librdkafka producer, which sends a wave of records and waits for every report.

use std::{
    cell::Cell,
    mem,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message,
    bindings::rd_kafka_flush,
    client::Client,
    config::RDKafkaLogLevel,
    error::{IsError, KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer},
};

use super::{
    Wanted,
    cluster::{Cluster, Listener, PATIENCE},
    record::Record,
};
use crate::{
    destination::Obstacle,
    event::{Answer, Time},
};

/// How long a wave may go without a report. librdkafka retries without duplicates meanwhile.
const STALL: Duration = Duration::from_secs(45);

pub struct Producer {
    inner: ThreadedProducer<Reports>,
    cluster: Cluster,
    /// When it needs a new token, if it logs in with one.
    renew: Cell<Option<Time>>,
}

pub struct Reports {
    listener: Listener,
    wave: Mutex<Wave>,
}

#[derive(Default)]
struct Wave {
    /// By each record's place in the wave.
    reports: Vec<Option<Result<(i32, i64), Code>>>,
    received: usize,
}

impl Producer {
    /// Batches stay under `batch_bytes`, but for a larger record, which goes alone.
    pub fn new(cluster: &Cluster, batch_bytes: usize, transactional: bool) -> Result<Self, Obstacle> {
        let mut config = cluster.client_config(&[
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("compression.type", "lz4"),
            // A wave waits until it is whole, and is then flushed.
            ("linger.ms", "500"),
            // The topic's own limit decides what is too large.
            ("message.max.bytes", "67108864"),
        ]);
        let wish = config.get("batch.size").and_then(|size| size.parse().ok());
        config.set("batch.size", batch_bytes.min(wish.unwrap_or(usize::MAX)).max(1).to_string());
        if transactional {
            // The second makes its watermarks count open transactions.
            config
                .set("transactional.id", &cluster.transactional_id)
                .set("isolation.level", "read_uncommitted");
        } else {
            // No record may expire or fail while a later one lands.
            config.set("message.timeout.ms", "0").set("enable.gapless.guarantee", "true");
        }
        let reports = Reports { listener: cluster.listener(), wave: Mutex::default() };
        cluster.start_afresh();
        let inner = config.create_with_context(reports).map_err(|error| cluster.explain(&error))?;
        let producer = Self { inner, cluster: cluster.clone(), renew: Cell::new(Some(Time::default())) };
        producer.stay_logged_in()?;
        Ok(producer)
    }

    pub fn stay_logged_in(&self) -> Result<(), Obstacle> {
        if self.renew.get().is_some_and(|renew| renew <= Time::now()) {
            self.renew.set(self.cluster.log_in(self.client())?);
        }
        Ok(())
    }

    pub fn client(&self) -> &Client<Reports> {
        self.inner.client()
    }

    /// Answers for the first records, and for at least one. After any error its state is unknown.
    pub fn send<'a>(
        &self,
        records: impl Iterator<Item = Record<'a>>,
        wanted: Wanted,
    ) -> Vec<Result<Answer, Code>> {
        let (mut queued, mut refusal) = (0, None);
        for Record { topic, partition, key, value, headers } in records {
            let (key, payload) = (Some(key), value.as_deref());
            let record = BaseRecord {
                topic,
                partition,
                key,
                payload,
                headers,
                timestamp: None,
                delivery_opaque: queued,
            };
            if let Err((error, _)) = self.inner.send(record) {
                // It comes first in the next wave, when the queue is empty and it alone can be to blame.
                refusal = (queued == 0).then(|| error.rdkafka_error_code().unwrap_or(Code::Unknown));
                break;
            }
            queued += 1;
        }
        if let Some(code) = refusal {
            return vec![Err(code)];
        }
        let mut reports = self.await_reports(wanted);
        reports.resize(queued, None);
        let answers = reports.into_iter().map(|report| report.unwrap_or(Err(Code::MessageTimedOut)));
        answers.map(|answer| answer.map(|(partition, offset)| Answer::Kafka { partition, offset })).collect()
    }

    fn await_reports(&self, wanted: Wanted) -> Vec<Option<Result<(i32, i64), Code>>> {
        let wave = &self.client().context().wave;
        let mut progress = (0, Instant::now());
        while wanted() && !self.flush() {
            let is_refused = matches!(self.cluster.trouble(), Some(Obstacle::Misconfigured(_)));
            let received = wave.lock().received;
            if received > progress.0 {
                progress = (received, Instant::now());
            } else if progress.1.elapsed() > if is_refused { PATIENCE / 2 } else { STALL } {
                break;
            }
        }
        mem::take(&mut *wave.lock()).reports
    }

    /// Sends what is queued at once. Returns whether every report came within a moment.
    #[expect(unsafe_code, reason = "rdkafka's own flush is over before librdkafka's threads notice it")]
    fn flush(&self) -> bool {
        // SAFETY: the client keeps its handle alive, and the call may be made from any thread.
        !unsafe { rd_kafka_flush(self.client().native_ptr(), 100) }.is_error()
    }

    /// Whether an earlier error has ended it for good.
    pub fn is_dead(&self) -> bool {
        self.client().fatal_error().is_some()
    }

    /// Fences every earlier producer with its transactional ID, and settles what they left open.
    pub fn init_transactions(&self, wanted: Wanted) -> Result<(), Obstacle> {
        self.cluster.insist(wanted, |timeout| self.inner.init_transactions(timeout))
    }

    pub fn begin(&self) -> KafkaResult<()> {
        self.inner.begin_transaction()
    }

    /// Why the open transaction can only be aborted. Its records' reports say just "purged".
    pub fn doom(&self) -> Option<Code> {
        // Inside a transaction this always fails, and changes nothing.
        match self.inner.begin_transaction() {
            Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => Some(error.code()),
            _ => None,
        }
    }

    pub fn commit(&self, wanted: Wanted) -> Result<(), Obstacle> {
        self.cluster.insist(wanted, |timeout| self.inner.commit_transaction(timeout))
    }

    pub fn abort(&self, wanted: Wanted) -> Result<(), Obstacle> {
        self.cluster.insist(wanted, |timeout| self.inner.abort_transaction(timeout))
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let report = match result {
            Ok(message) => Ok((message.partition(), message.offset())),
            Err((error, _)) => Err(error.rdkafka_error_code().unwrap_or(Code::Unknown)),
        };
        let mut wave = self.wave.lock();
        if wave.reports.len() <= index {
            wave.reports.resize(index + 1, None);
        }
        wave.reports[index] = Some(report);
        wave.received += 1;
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.listener.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.listener.error(error, reason);
    }
}
