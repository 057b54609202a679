//! A trucking company at work: shipments move, orders come in and accounts change.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    Org, Transaction,
    model::sample::{CARRIERS, CITIES, STATUSES, TRADES, TREES},
};

const ACCOUNTS: usize = 12;
const SHIPMENTS_UNDER_WAY: usize = 6;

struct Shipment {
    number: u32,
    carrier: &'static str,
    stage: usize,
}

pub struct Traffic {
    org: Org,
    dice: SmallRng,
    accounts: Vec<String>,
    shipments: Vec<Shipment>,
    last_number: u32,
}

impl Traffic {
    /// Opens the company's first accounts.
    pub fn new(org: &Org) -> Self {
        let mut traffic = Self {
            org: org.clone(),
            dice: SmallRng::seed_from_u64(1),
            accounts: Vec::new(),
            shipments: Vec::new(),
            last_number: 1_000,
        };
        (0..ACCOUNTS).for_each(|_| traffic.open_account());
        traffic
    }

    /// Never returns. Drop the future to pause.
    pub async fn flow(&mut self, pace: Duration) {
        loop {
            self.step();
            tokio::time::sleep(pace.mul_f64(self.dice.random_range(0.5..1.5))).await;
        }
    }

    /// One thing happens.
    pub fn step(&mut self) {
        match self.dice.random_range(0..20) {
            0 => self.replace_account(),
            1..=5 => self.edit_account(),
            _ if self.shipments.len() < SHIPMENTS_UNDER_WAY => self.take_order(),
            _ => self.move_shipment(),
        }
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        words.choose(&mut self.dice).expect("word lists are not empty")
    }

    fn phone(&mut self) -> String {
        format!("(303) 555-01{:02}", self.dice.random_range(0..100))
    }

    fn open_account(&mut self) {
        let trade = self.pick(TRADES);
        let fields = json!({
            "Name": format!("{} {trade}", self.pick(TREES)),
            "Industry": trade,
            "Phone": self.phone(),
            "BillingAddress": {"City": self.pick(CITIES), "Country": "United States"},
            "Carrier__c": self.pick(CARRIERS),
            "Weekly_Loads__c": self.dice.random_range(1..40),
            "Margin__c": self.dice.random_range(8..25),
        });
        self.accounts.push(self.org.create("Account", fields));
    }

    /// Changes an account, unless someone has deleted it through the control API.
    fn change_account(&mut self, change: impl FnOnce(&str) -> Transaction) -> usize {
        let index = self.dice.random_range(0..self.accounts.len());
        let _ = self.org.state().commit(change(&self.accounts[index]));
        index
    }

    fn replace_account(&mut self) {
        let closed = self.change_account(|id| Transaction::new().delete(id));
        self.accounts.swap_remove(closed);
        self.open_account();
    }

    fn edit_account(&mut self) {
        let fields: Value = match self.dice.random_range(0..5) {
            0 => json!({"Phone": self.phone()}),
            1 => json!({"BillingAddress": {"City": self.pick(CITIES)}}),
            2 => json!({"Carrier__c": self.pick(CARRIERS)}),
            _ => json!({"Weekly_Loads__c": self.dice.random_range(1..40)}),
        };
        self.change_account(|id| Transaction::new().update(id, fields));
    }

    fn take_order(&mut self) {
        self.last_number += 1;
        let shipment = Shipment { number: self.last_number, carrier: self.pick(CARRIERS), stage: 0 };
        let fields = json!({
            "Order_Number__c": format!("ORD-{}", shipment.number),
            "Step__c": "Booked",
            "Carrier__c": shipment.carrier,
            "Amount__c": self.dice.random_range(40..900) * 10,
            "Rush__c": self.dice.random_bool(0.2),
        });
        self.publish("Order__e", &fields);
        self.shipments.push(shipment);
    }

    fn move_shipment(&mut self) {
        let mut shipment = self.shipments.swap_remove(self.dice.random_range(0..self.shipments.len()));
        let hours_left = 6 * (STATUSES.len() - 1 - shipment.stage) as u64;
        let fields = json!({
            "Shipment_Number__c": format!("SHP-{}", shipment.number),
            "Carrier__c": shipment.carrier,
            "Status__c": STATUSES[shipment.stage],
            "City__c": self.pick(CITIES),
            "Eta__c": self.org.now() + Duration::from_hours(hours_left),
            "Margin__c": self.dice.random_range(8..25),
        });
        self.publish("Delivery_Status__e", &fields);
        shipment.stage += 1;
        if shipment.stage < STATUSES.len() {
            self.shipments.push(shipment);
        }
    }

    /// Publishes, unless someone has removed one of the fields through the control API.
    fn publish(&self, name: &str, fields: &Value) {
        let _ = self.org.state().publish(name, None, fields);
    }
}
