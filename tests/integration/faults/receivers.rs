//! The far end of each destination. All of them tell the checker what arrives.

use std::{
    collections::HashSet,
    env,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Command,
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    message::{BorrowedMessage, Headers},
};
use serde_json::{Value, json};

use super::{
    Setup,
    history::{Arrival, Content, History, Stream, Terms},
    traffic::{ORDERS, SHIPMENTS, TRUCKS},
};
use crate::support::{
    bus::Bus,
    partner::{Partner, Reply, SECRET},
};

const PARTITIONS: i32 = 3;
/// Redrock refuses each order whose number is a multiple of this, which makes it a dead letter.
const POISON: usize = 33;

/// How the receivers are at present.
#[derive(Default)]
pub struct Mood {
    /// Redrock's answer to everything.
    pub refusal: Option<Reply>,
    pub loses_replies: bool,
    pub is_output_stalled: bool,
}

pub struct Receivers {
    pub mood: Arc<Mutex<Mood>>,
    pub bus: Bus,
    pub poisoned: Arc<Mutex<HashSet<usize>>>,
    /// The configuration's `destinations`.
    pub settings: Value,
    history: Arc<Mutex<History>>,
    partners: Vec<Partner>,
    /// Keep the pipes open from one run of the relay to the next.
    pipes: Vec<File>,
    /// Kafka's readers stop when this is dropped.
    alive: Arc<()>,
}

impl Receivers {
    pub fn start(setup: Setup, history: &Arc<Mutex<History>>) -> Self {
        let (mood, poisoned, partners, pipes, alive) = Default::default();
        let (bus, history) = (Bus::start("faults"), history.clone());
        let mut all = Self { mood, bus, poisoned, settings: json!({}), history, partners, pipes, alive };

        // Each replica has an output of its own, and there is no order between the two.
        all.add("screen", Terms { is_ordered: !setup.postgres, ..Terms::ALL }, json!({"stdout": {}}));
        all.add_partner("redrock", "Redrock", false);
        all.add_partner("bluewater", "Bluewater", true);
        all.add_bus();
        if setup.kafka {
            all.add_kafka("kafka", false);
            all.add_kafka("kafka-once", true);
        }
        all
    }

    fn add(&mut self, name: &'static str, terms: Terms, mut settings: Value) {
        let topic = |name, filter, hidden| match terms.carrier {
            None => json!(name),
            Some(carrier) => {
                json!({"name": name, "filter": format!("{filter} == '{carrier}'"), "fields": {"exclude": hidden}})
            }
        };
        let mut topics = vec![topic(ORDERS, "data.Carrier__c", "Amount__c")];
        topics.extend(terms.takes_trucks.then(|| topic(TRUCKS, "data.record.Carrier__c", "Odometer__c")));
        topics.extend(terms.takes_shipments.then(|| json!(SHIPMENTS)));
        settings["topics"] = topics.into();
        self.settings[name] = settings;
        self.history.lock().add_destination(name, terms);
    }

    fn add_partner(&mut self, name: &'static str, carrier: &'static str, takes_trucks: bool) {
        let (history, mood, poisoned) = (self.history.clone(), self.mood.clone(), self.poisoned.clone());
        let partner = Partner::start();
        // While the relay's clock is off, its signatures are rightly refused.
        partner.trust(SECRET);
        partner.answer(move |delivery| {
            let (mood, arrival) = (mood.lock(), Arrival::structured(&delivery.event.to_string()).unwrap());
            let reply = match (name, &mood.refusal, &arrival.content) {
                ("redrock", Some(refusal), _) => return refusal.clone(),
                ("redrock", _, &Content::Event(Stream::Orders, number)) if number % POISON == 0 => {
                    poisoned.lock().insert(number);
                    Reply::status(413)
                }
                _ => Reply::ok(),
            };
            history.lock().record(name, arrival);
            if mood.loses_replies { Reply::cut() } else { reply }
        });
        let terms = Terms { takes_shipments: false, takes_trucks, carrier: Some(carrier), ..Terms::ALL };
        self.add(name, terms, json!({"webhook": {"url": partner.url(), "secret": SECRET, "timeout": "2s"}}));
        self.partners.push(partner);
    }

    fn add_bus(&mut self) {
        let (history, mood) = (self.history.clone(), self.mood.clone());
        let mut entries = 0;
        self.bus.state().entry_error = Box::new(move |event| {
            entries += 1;
            if entries % 211 == 0 {
                return Some("ThrottlingException");
            }
            history.lock().record("aws", Arrival::structured(&event.to_string()).unwrap());
            None
        });
        self.bus.state().mangle =
            Box::new(move |reply| if mood.lock().loses_replies { Reply::cut() } else { reply });
        let settings: Value = serde_saphyr::from_str(&self.bus.settings("faults")).unwrap();
        let terms = Terms { takes_shipments: false, is_ordered: false, ..Terms::ALL };
        self.add("aws", terms, json!({"eventbridge": settings}));
    }

    fn add_kafka(&mut self, name: &'static str, is_exactly_once: bool) {
        let brokers = env::var("SFRELAY_TEST_KAFKA").expect("scripts/test-services sets it");
        let topic = format!("faults.{:x}", rand::random::<u64>());
        let mut client = ClientConfig::new();
        client.set("bootstrap.servers", &brokers).set("reconnect.backoff.max.ms", "500");
        let admin: AdminClient<DefaultClientContext> = client.create().unwrap();
        let new = NewTopic::new(&topic, PARTITIONS, TopicReplication::Fixed(1));
        futures::executor::block_on(admin.create_topics([&new], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();

        client
            .set("group.id", &topic)
            .set("enable.auto.commit", "false")
            .set("isolation.level", "read_committed");
        client.set("fetch.wait.max.ms", "50").set("fetch.queue.backoff.ms", "10");
        let consumer: BaseConsumer = client.set("auto.offset.reset", "error").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        (0..PARTITIONS)
            .for_each(|id| partitions.add_partition_offset(&topic, id, Offset::Offset(0)).unwrap());
        consumer.assign(&partitions).unwrap();
        let (history, alive) = (self.history.clone(), Arc::downgrade(&self.alive));
        thread::spawn(move || {
            while alive.strong_count() > 0 {
                if let Some(Ok(record)) = consumer.poll(Duration::from_millis(100)) {
                    let arrival = read_record(&record);
                    history.lock().record(name, arrival);
                }
            }
        });

        let mut kafka = json!({"brokers": brokers, "topic": topic, "exactly_once": is_exactly_once});
        if is_exactly_once {
            kafka["transactional_id"] = json!(topic);
            kafka["checkpoint_topic"] = json!(format!("{topic}.checkpoints"));
        }
        self.add(name, Terms { is_exactly_once, ..Terms::ALL }, json!({"kafka": kafka}));
    }

    /// Puts a pipe where a relay will write its output.
    pub fn read_output(&mut self, path: PathBuf) {
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        self.pipes.push(File::options().read(true).write(true).open(&path).unwrap());
        let pipe = BufReader::with_capacity(1 << 16, File::open(path).unwrap());
        let (history, mood) = (self.history.clone(), self.mood.clone());
        thread::spawn(move || {
            for line in pipe.lines().map(Result::unwrap) {
                while mood.lock().is_output_stalled {
                    thread::sleep(Duration::from_millis(5));
                }
                // A kill can cut a line short, and the next run goes on from there.
                let after_cut = || Arrival::structured(&line[line.rfind(r#"{"specversion""#)?..]);
                if let Some(arrival) = Arrival::structured(&line).or_else(after_cut) {
                    history.lock().record("screen", arrival);
                }
            }
        });
    }

    /// Also drops the servers' own records of what arrived, which would grow with the run.
    pub fn heal(&self) {
        *self.mood.lock() = Mood::default();
        self.partners.iter().for_each(Partner::forget);
        let mut bus = self.bus.state();
        (bus.refusal, bus.calls, bus.events) = Default::default();
    }
}

fn read_record(record: &BorrowedMessage) -> Arrival {
    let mut attributes = [""; 4];
    for header in record.headers().unwrap().iter() {
        let place = match header.key {
            "ce_id" => 0,
            "ce_type" => 1,
            "ce_sequence" => 2,
            _ => continue,
        };
        attributes[place] = str::from_utf8(header.value.unwrap()).unwrap();
    }
    attributes[3] = str::from_utf8(record.key().unwrap()).unwrap();
    Arrival::new(attributes, str::from_utf8(record.payload().unwrap()).unwrap())
}
