//! Random changes to an org's records, and the history that the checks need.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};
use sfrelay::simulator::{Announce, Org, Transaction};

/// Every text value is unique, and written between two of these.
pub const MARK: char = '§';

pub struct Business {
    org: Org,
    dice: StdRng,
    pub objects: &'static [&'static str],
    marks: usize,
    added_fields: Vec<String>,
    /// The relay reads again after at most a few corrupt changes a minute.
    corruptions_left: usize,
    /// Every state that each record has been in.
    pub states: HashMap<String, Vec<Value>>,
    /// When each record that is deleted now was deleted.
    pub deleted: BTreeMap<String, Timestamp>,
    in_recycle_bin: Vec<String>,
    pub diary: Vec<String>,
}

impl Business {
    pub fn new(org: &Org, dice: StdRng, objects: &'static [&'static str]) -> Self {
        for object in objects {
            org.alter(object, json!({"Carrier__c": "picklist", "Region__c": "picklist", "Kind__c": "text", "Note__c": "text"}));
        }
        let mut business = Self {
            org: org.clone(),
            dice,
            objects,
            marks: 0,
            added_fields: Vec::new(),
            corruptions_left: 2,
            states: HashMap::new(),
            deleted: BTreeMap::new(),
            in_recycle_bin: Vec::new(),
            diary: Vec::new(),
        };
        let first = (0..6).fold(Transaction::new(), |transaction, _| business.create(transaction));
        business.commit(first.announce(Announce::Nothing));
        business
    }

    pub fn records(&self) -> BTreeMap<String, Value> {
        self.objects.iter().flat_map(|object| self.org.records(object)).collect()
    }

    pub fn note(&mut self, text: &str) {
        let text: String = text.chars().take(700).collect();
        self.diary.push(format!("{:.3} {text}", self.org.now()));
    }

    /// One transaction, announced in any way.
    pub fn transact(&mut self) {
        let announce = match self.dice.random_range(0..20) {
            0..3 => Announce::Gap,
            3 => Announce::Overflow,
            4 => Announce::Wildcard,
            5 if self.corruptions_left > 0 => Announce::Corrupt,
            _ => Announce::Events,
        };
        self.corruptions_left -= usize::from(announce == Announce::Corrupt);
        let (mut live, mut transaction) = (self.shuffled(), Transaction::new().announce(announce));
        let mut restorable = self.in_recycle_bin.last().cloned();
        // The same change to several records, so that their events merge.
        let shared =
            self.dice.random_bool(0.2).then(|| json!({"Carrier__c": self.carrier(), "Note__c": self.mark()}));
        for _ in 0..self.dice.random_range(1..=4) {
            let only_updates = shared.is_some() || announce == Announce::Wildcard;
            transaction = match (if only_updates { 9 } else { self.dice.random_range(0..10) }, live.pop()) {
                (0, _) if restorable.is_some() => transaction.undelete(&restorable.take().unwrap()),
                (0..2, _) | (_, None) => self.create(transaction),
                (2..4, Some((id, _))) => transaction.delete(&id),
                (_, Some((id, record))) => {
                    transaction.update(&id, shared.clone().unwrap_or_else(|| self.patch(&record)))
                }
            };
        }
        self.commit(transaction);
    }

    /// A long transaction holds one record while another changes, and commits after it.
    pub fn commit_late(&mut self) {
        let length = Duration::from_mins(self.dice.random_range(1..=10));
        self.org.advance(length);
        for ((id, record), ago) in self.shuffled().into_iter().zip([Duration::ZERO, length]) {
            let patch = self.patch(&record);
            self.commit(Transaction::new().update(&id, patch).stamped_ago(ago));
        }
    }

    pub fn add_field(&mut self) {
        let name = format!("Extra{}__c", self.added_fields.len());
        self.objects.iter().for_each(|object| drop(self.org.alter(object, json!({&name: "text"}))));
        self.added_fields.push(name);
    }

    pub fn empty_recycle_bin(&mut self) {
        self.in_recycle_bin.clear();
        self.org.empty_recycle_bin();
    }

    /// Deletes a record, and wipes every trace of it before the relay can look.
    pub fn purge_deletes(&mut self) {
        let announce = self.pick(&[Announce::Gap, Announce::Overflow]);
        if let Some((id, _)) = self.shuffled().pop() {
            self.commit(Transaction::new().delete(&id).announce(announce));
        }
        self.empty_recycle_bin();
        self.org.purge_delete_log();
    }

    fn commit(&mut self, transaction: Transaction) {
        let (description, now) = (format!("{transaction:?}").replace("String", ""), self.org.now());
        let ids = self.org.commit(transaction);
        let announce = description.rsplit_once("announce: ").unwrap().1;
        self.note(&format!("{ids:?} {announce} {description}"));
        let mut records = self.records();
        for id in ids {
            self.in_recycle_bin.retain(|other| *other != id);
            if let Some(record) = records.remove(&id) {
                self.deleted.remove(&id);
                self.states.entry(id).or_default().push(record);
            } else {
                self.deleted.insert(id.clone(), now);
                self.in_recycle_bin.push(id);
            }
        }
    }

    fn shuffled(&mut self) -> Vec<(String, Value)> {
        let mut records: Vec<_> = self.records().into_iter().collect();
        records.shuffle(&mut self.dice);
        records
    }

    fn mark(&mut self) -> String {
        self.marks += 1;
        format!("{MARK}{}{MARK}", self.marks)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.dice).unwrap()
    }

    fn carrier(&mut self) -> Option<&'static str> {
        self.pick(&[Some("Redrock"), Some("Bluewater"), Some("Northline"), None])
    }

    fn create(&mut self, transaction: Transaction) -> Transaction {
        let object = self.pick(self.objects);
        let mut fields = json!({
            "Name": if object == "Contact" { json!({"LastName": self.mark()}) } else { json!(self.mark()) },
            "Carrier__c": self.carrier(),
            "Region__c": self.pick(&["West", "East"]),
            "Kind__c": self.pick(&["Freight", "Freight", "Storage"]),
            "Note__c": self.mark(),
        });
        if self.dice.random_bool(0.4) {
            fields["Description"] =
                format!("{}{}", "Call the dock before noon, \"north\" gate.\n".repeat(26), self.mark())
                    .into();
        }
        transaction.create(object, fields)
    }

    /// `Kind__c` never changes, since a record that leaves a filtered channel is out of reach.
    fn patch(&mut self, record: &Value) -> Value {
        let is_contact = record["Name"].is_object();
        let maybe = if self.dice.random_bool(0.7) { json!(self.mark()) } else { Value::Null };
        let mut patch = match (self.dice.random_range(0..8), record["Description"].as_str()) {
            // Only its last line changes, so it comes as a diff.
            (0..3, Some(text)) => {
                json!({"Description": format!("{}\n{}", text.rsplit_once('\n').unwrap().0, self.mark())})
            }
            (0..2, _) if is_contact => json!({"MailingAddress": {self.pick(&["City", "Street"]): maybe}}),
            (0..2, _) => {
                json!({"Amount": f64::from(self.dice.random_range(0..100_000)) / 100.0, "CloseDate": "2027-03-04"})
            }
            (3, _) if is_contact => json!({"Name": {"FirstName": maybe}}),
            (4, _) if !self.added_fields.is_empty() => json!({self.added_fields.last().unwrap(): maybe}),
            (5, _) => json!({"Region__c": self.pick(&["West", "East"])}),
            _ => json!({"Note__c": maybe}),
        };
        if self.dice.random_bool(0.35) {
            patch["Carrier__c"] = self.carrier().into();
        }
        patch
    }
}
