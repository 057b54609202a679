//! Brings kept records up to date inside a commit, and writes their states into its events.

use std::collections::HashMap;

use bytes::Bytes;

use super::{Keeping, KeptRecord, Ledger, record_key, splice};
use crate::{
    event::{Action, Event, Offset, Result, Topic},
    journal::{
        Commit, Entry,
        codec::{self, damaged},
        commit::Restate,
        document,
        store::{Batch, Store, Table},
    },
};

/// The kept records that one commit touches.
pub struct Keeper {
    ledgers: Vec<LedgerSlot>,
    slots: HashMap<Bytes, Slot>,
}

struct LedgerSlot {
    topic: Topic,
    stored: Option<Ledger>,
    ledger: Ledger,
}

struct Slot {
    stored_bytes: usize,
    record: Option<KeptRecord>,
    is_changed: bool,
}

impl Keeper {
    pub fn load(store: &dyn Store, batch: &Batch, commit: &Commit, head: Offset) -> Result<Self> {
        let kept = commit.entries.iter().filter(|entry| entry.keep).map(|entry| &entry.event);
        let records: Vec<_> = kept
            .filter_map(|event| Some((&event.class.topic, event.record()?.id)))
            .chain(commit.restated.iter().map(|restate| (&restate.topic, restate.id.as_str())))
            .collect();

        let mut ledgers: Vec<LedgerSlot> = Vec::new();
        for topic in
            records.iter().map(|(topic, _)| *topic).chain(commit.keeping.iter().map(|(topic, _)| topic))
        {
            if !ledgers.iter().any(|slot| slot.topic == *topic) {
                let stored = batch.get(store, Table::State, ledger_key(topic))?;
                let stored: Option<Ledger> = stored.map(|json| document::parse(&json)).transpose()?;
                let ledger = stored.clone().unwrap_or(Ledger {
                    from: head.next(),
                    doubted_before: None,
                    complete: false,
                });
                ledgers.push(LedgerSlot { topic: topic.clone(), stored, ledger });
            }
        }

        let keys = records.iter().map(|(topic, id)| record_key(topic, id));
        let keys: Vec<_> = keys.chain(commit.dropped_records.iter().cloned()).collect();
        let rows = batch.get_many(store, Table::Records, &keys)?;
        let slots = keys.into_iter().zip(rows).map(|(key, row)| {
            let record = row.as_deref().map(codec::decode).transpose()?;
            Ok((key, Slot { stored_bytes: row.map_or(0, |row| row.len()), record, is_changed: false }))
        });
        let mut keeper = Self { ledgers, slots: slots.collect::<Result<_>>()? };
        // The commit does not say which of its events came before the doubt, so it holds for all.
        for (topic, _) in commit.keeping.iter().filter(|(_, news)| *news == Keeping::Doubt) {
            keeper.ledger(topic).doubted_before = Some(Offset(u64::MAX));
        }
        Ok(keeper)
    }

    /// Returns whether the record's state is known. If so, the event has gained `record` and `previous`.
    pub fn apply(&mut self, entry: &mut Entry, offset: Offset) -> Result<bool> {
        let event = &entry.event;
        let Some(record) = event.record() else { return Ok(true) };
        let ledger = self.ledger(&event.class.topic).clone();
        let slot = self.slots.get_mut(&record_key(&event.class.topic, record.id)).expect("it was loaded");
        slot.is_changed = true;
        let old = slot.record.take().filter(|old| old.written >= ledger.from);
        let parts: splice::Parts = serde_json::from_slice(&event.data).map_err(unreadable)?;

        let (fields, previous) = match (record.action, &old) {
            (action, _) if action.is_final() => (None, old.as_ref().map(|old| old.fields.to_vec())),
            (action, _) if action.is_whole() && !entry.incomplete => {
                let fields = parts.fields.get().as_bytes();
                let previous = old.as_ref().map(|old| splice::reverting(&old.fields, fields));
                (Some(fields.to_vec()), previous.transpose().map_err(unreadable)?)
            }
            (Action::Updated, Some(old)) if !entry.incomplete && can_patch(old, event, &ledger) => {
                let (fields, previous) = splice::update(&old.fields, &parts).map_err(unreadable)?;
                (Some(fields), Some(previous))
            }
            _ => {
                slot.record = old.map(|old| KeptRecord { in_doubt: true, ..old });
                return Ok(false);
            }
        };

        let null = b"null".as_slice();
        let data = splice::with_states(
            &event.data,
            fields.as_deref().unwrap_or(null),
            previous.as_deref().unwrap_or(null),
        );
        let is_news = match &fields {
            Some(_) => previous.as_deref() != Some(b"{}") || old.as_ref().is_some_and(|old| old.in_doubt),
            None => old.is_some(),
        };
        let patched = old.filter(|_| record.action == Action::Updated);
        slot.record = fields.map(|fields| KeptRecord {
            id: record.id.to_owned(),
            entity: record.entity.to_owned(),
            name: event.class.name.clone(),
            dataschema: event.class.dataschema.clone(),
            fields: fields.into(),
            time: event.time,
            written: offset,
            whole_at: patched.map_or(entry.read.map_or(offset, |read| read.since), |old| old.whole_at),
            read_at: entry.read.map(|read| read.answered),
            in_doubt: false,
        });
        entry.event.data = data;
        if is_news {
            // Every share is judged against the kept state, so none may miss a change to it.
            entry.event.audience = None;
        }
        Ok(true)
    }

    pub fn restate(&mut self, Restate { topic, id, audience }: &Restate) -> Option<Event> {
        let from = self.ledger(topic).from;
        let record =
            self.slots[&record_key(topic, id)].record.as_ref().filter(|record| record.written >= from)?;
        Some(Event { audience: Some(audience.clone()), ..record.to_event(topic) })
    }

    /// Adds what changed to the batch, and returns how many bytes that adds.
    pub fn save(mut self, batch: &mut Batch, commit: &Commit, head: Offset) -> i64 {
        for (topic, news) in &commit.keeping {
            let ledger = self.ledger(topic);
            match news {
                Keeping::Doubt => ledger.doubted_before = Some(head.next()),
                Keeping::Trust => ledger.doubted_before = None,
                Keeping::Complete => ledger.complete = true,
            }
        }
        for slot in self.ledgers.iter().filter(|slot| slot.stored.as_ref() != Some(&slot.ledger)) {
            batch.put(Table::State, ledger_key(&slot.topic), document::render(&slot.ledger));
        }
        for key in &commit.dropped_records {
            let slot = self.slots.get_mut(key).expect("it was loaded");
            (slot.record, slot.is_changed) = (None, true);
        }
        let mut growth = 0;
        for (key, slot) in self.slots.into_iter().filter(|(_, slot)| slot.is_changed) {
            let row = slot.record.map(|record| Bytes::from(codec::encode(&record)));
            growth += row.as_ref().map_or(0, Bytes::len) as i64 - slot.stored_bytes as i64;
            batch.0.insert((Table::Records, key), row);
        }
        growth
    }

    fn ledger(&mut self, topic: &Topic) -> &mut Ledger {
        &mut self.ledgers.iter_mut().find(|slot| slot.topic == *topic).expect("it was loaded").ledger
    }
}

/// Patching a state that missed a change, or that already holds a later one, would make up a record
/// that never existed, and could show its values to the wrong partner.
fn can_patch(old: &KeptRecord, update: &Event, ledger: &Ledger) -> bool {
    !old.in_doubt
        && ledger.doubted_before.is_none_or(|doubted| old.whole_at >= doubted)
        && old.read_at.is_none_or(|read_at| update.time > read_at)
}

fn ledger_key(topic: &Topic) -> Bytes {
    document::key::<Ledger>(&topic.org, &topic.key())
}

fn unreadable(error: serde_json::Error) -> crate::event::Fault {
    damaged(format_args!("a record is not valid JSON ({:?})", error.classify()))
}
