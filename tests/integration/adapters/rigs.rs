//! A peer for each adapter that can misbehave in the same ways.

use std::{
    io::{self, Write},
    mem,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::{mocking::MockCluster, producer::DefaultProducerContext};
use serde_json::Value;
use sfrelay::destination::{Destination, Stdout};

use crate::support::{
    adapter::adapter,
    bus::{Bus, aws_error},
    kafka::read_topic,
    partner::{Partner, Reply, SECRET},
};

/// A choosy peer does not take an event of this size.
pub const POISON: usize = 5000;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Peer {
    #[default]
    Healthy,
    Refusing,
    Slow(Duration),
    Choosy,
    LosingOneReply,
}

pub trait Rig {
    const CAN_REJECT: bool = true;
    const IS_IDEMPOTENT: bool = false;

    fn adapter(&self) -> Arc<dyn Destination>;
    fn set(&self, peer: Peer);
    /// As structured CloudEvents, in order of arrival.
    fn landed(&self) -> Vec<Value>;
    /// Runs beside the send whose reply is to be lost.
    async fn lose_it(&self) {}
}

pub struct KafkaRig(pub MockCluster<'static, DefaultProducerContext>);

impl KafkaRig {
    const TOPIC: &str = "salesforce.Order__e";

    pub fn start() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic(Self::TOPIC, 3, 1).unwrap();
        Self(cluster)
    }
}

impl Rig for KafkaRig {
    const IS_IDEMPOTENT: bool = true;

    /// The mock has no size limit of its own.
    fn adapter(&self) -> Arc<dyn Destination> {
        let brokers = self.0.bootstrap_servers();
        adapter("kafka", &format!("{{brokers: '{brokers}', properties: {{message.max.bytes: {POISON}}}}}"))
    }

    fn set(&self, peer: Peer) {
        let delay = match peer {
            Peer::Slow(delay) => delay,
            Peer::LosingOneReply => Duration::from_secs(30),
            _ => Duration::ZERO,
        };
        self.0.broker_round_trip_time(1, delay).unwrap();
        if peer == Peer::Refusing { self.0.broker_down(1) } else { self.0.broker_up(1) }.unwrap();
    }

    fn landed(&self) -> Vec<Value> {
        read_topic(&self.0.bootstrap_servers(), Self::TOPIC).iter().map(|record| record.event()).collect()
    }

    /// The mock appends at once and holds back the reply, which a restart then drops.
    async fn lose_it(&self) {
        tokio::time::sleep(Duration::from_millis(500)).await;
        self.set(Peer::Refusing);
        self.set(Peer::Healthy);
    }
}

pub struct EventBridgeRig(Bus);

impl EventBridgeRig {
    pub fn start() -> Self {
        Self(Bus::start("salesforce"))
    }
}

impl Rig for EventBridgeRig {
    fn adapter(&self) -> Arc<dyn Destination> {
        adapter("eventbridge", &self.0.settings("salesforce"))
    }

    fn set(&self, mut peer: Peer) {
        let mut bus = self.0.state();
        bus.refusal = (peer == Peer::Refusing).then(|| aws_error(500, "InternalException", "down"));
        bus.entry_error = Box::new(move |event| is_poison(peer, event).then_some("MalformedDetail"));
        bus.mangle = Box::new(move |reply| mangle(&mut peer, reply));
    }

    fn landed(&self) -> Vec<Value> {
        self.0.state().events.clone()
    }
}

pub struct WebhookRig {
    partner: Partner,
    handled: Arc<Mutex<Vec<Value>>>,
}

impl WebhookRig {
    pub fn start() -> Self {
        let rig = Self { partner: Partner::start(), handled: Arc::default() };
        rig.set(Peer::Healthy);
        rig
    }
}

impl Rig for WebhookRig {
    fn adapter(&self) -> Arc<dyn Destination> {
        adapter("webhook", &format!("{{url: '{}', secret: {SECRET}}}", self.partner.url()))
    }

    fn set(&self, mut peer: Peer) {
        let handled = self.handled.clone();
        self.partner.answer(move |delivery| match peer {
            Peer::Refusing => Reply::status(503),
            _ if is_poison(peer, &delivery.event) => Reply::status(413),
            _ => {
                handled.lock().push(delivery.event.clone());
                mangle(&mut peer, Reply::ok())
            }
        });
    }

    fn landed(&self) -> Vec<Value> {
        self.handled.lock().clone()
    }
}

fn is_poison(peer: Peer, event: &Value) -> bool {
    peer == Peer::Choosy && event.to_string().len() > POISON
}

fn mangle(peer: &mut Peer, reply: Reply) -> Reply {
    match *peer {
        Peer::Slow(delay) => reply.after(delay),
        Peer::LosingOneReply => {
            mem::take(peer);
            Reply::cut()
        }
        _ => reply,
    }
}

#[derive(Clone, Default)]
pub struct StdoutRig {
    peer: Arc<Mutex<Peer>>,
    written: Arc<Mutex<Vec<u8>>>,
}

impl StdoutRig {
    pub fn start() -> Self {
        Self::default()
    }
}

impl Rig for StdoutRig {
    const CAN_REJECT: bool = false;

    fn adapter(&self) -> Arc<dyn Destination> {
        Arc::new(Stdout::new(self.clone()))
    }

    fn set(&self, peer: Peer) {
        *self.peer.lock() = peer;
    }

    /// A line that a full disk cut short is of no use to anyone.
    fn landed(&self) -> Vec<Value> {
        self.written
            .lock()
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }
}

impl Write for StdoutRig {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let peer = *self.peer.lock();
        let room = match peer {
            Peer::Refusing => 0,
            Peer::Choosy => POISON.saturating_sub(self.written.lock().len()),
            _ => bytes.len(),
        };
        if let Peer::Slow(delay) = peer {
            std::thread::sleep(delay);
        }
        self.written.lock().write(&bytes[..room.min(bytes.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut peer = self.peer.lock();
        if *peer == Peer::LosingOneReply {
            *peer = Peer::Healthy;
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(())
    }
}
