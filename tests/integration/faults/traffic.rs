//! What the org publishes while the faults strike.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use sfrelay::simulator::{Announce, Org, Transaction};

use super::history::{CARRIERS, History, Stream, carrier_of};

pub const SHIPMENTS: &str = "/event/Delivery_Status__e";
pub const ORDERS: &str = "/event/Order__e";
pub const TRUCKS: &str = "/data/Truck__ChangeEvent";
pub const TRUCK: &str = "Truck__c";

const FLEET: usize = 20;
const STEPS: usize = 6;
const PAUSE: Duration = Duration::from_millis(30);

pub struct Traffic {
    org: Org,
    history: Arc<Mutex<History>>,
    dice: StdRng,
    trucks: Vec<String>,
    orders: usize,
    /// An order that Salesforce still has, and so can repeat.
    last_order: Option<String>,
}

impl Traffic {
    pub fn new(org: &Org, history: Arc<Mutex<History>>, seed: u64) -> Self {
        let dice = StdRng::seed_from_u64(seed);
        Self { org: org.clone(), history, dice, trucks: Vec::new(), orders: 0, last_order: None }
    }

    /// Publishes at least `events`, in steps between which a fault can have the traffic to itself.
    pub fn flow(traffic: &Mutex<Self>, events: usize) {
        for _ in 0..STEPS {
            traffic.lock().step(events.div_ceil(STEPS));
            std::thread::sleep(PAUSE);
        }
    }

    /// Most are shipments, since partners take each order in a request of its own.
    pub fn step(&mut self, events: usize) {
        let orders = 3 + events / 100;
        let shipments = events.saturating_sub(orders).max(2);
        let began = self.org.now();
        self.history.lock().expect(Stream::Shipments, shipments, began);
        self.history.lock().expect(Stream::Orders, orders, began);
        if let Some(order) = self.last_order.take().filter(|_| self.dice.random_bool(0.3)) {
            self.org.republish(ORDERS, &order);
        }
        (0..orders).for_each(|_| self.order());
        self.change_truck();
        self.org.generate(SHIPMENTS, shipments);
    }

    /// Makes Salesforce forget all that it has published.
    pub fn lose_all(&mut self, how: impl FnOnce(&Org)) {
        self.last_order = None;
        self.history.lock().put_at_risk();
        how(&self.org);
    }

    fn order(&mut self) {
        self.orders += 1;
        let fields = json!({
            "Order_Number__c": format!("ORD-{}", self.orders % 17),
            "Carrier__c": carrier_of(self.orders),
            "Amount__c": 1200,
            "Sequence__c": self.orders,
        });
        self.last_order = Some(self.org.publish(ORDERS, fields));
    }

    fn change_truck(&mut self) {
        let dice = &mut self.dice;
        let (carrier, odometer) = (CARRIERS.choose(dice), dice.random_range(1..1_000_000));
        let (change, is_short) = (Transaction::new(), self.trucks.len() < dice.random_range(1..=FLEET));
        let which = dice.random_range(0..self.trucks.len().max(1));
        let change = match dice.random_range(0..8) {
            _ if is_short => {
                change.create(TRUCK, json!({"Name": "Rig", "Carrier__c": carrier, "Odometer__c": odometer}))
            }
            0 => change.delete(&self.trucks.swap_remove(which)),
            1 | 2 => change.update(&self.trucks[which], json!({"Carrier__c": carrier})),
            3 | 4 => change.update(&self.trucks[which], json!({"Plate__c": format!("P{odometer}")})),
            _ => change.update(&self.trucks[which], json!({"Odometer__c": odometer})),
        };
        let announce = match dice.random_range(0..40) {
            0 => Announce::Overflow,
            1..=4 => Announce::Gap,
            _ => Announce::Events,
        };
        let ids = self.org.commit(change.announce(announce));
        self.trucks.extend(ids.into_iter().filter(|_| is_short));
    }
}
