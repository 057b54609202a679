//! Brings kept records up to date inside a commit, and writes their states into its events.

use bytes::Bytes;
use foldhash::HashMap;

use super::{Keeping, KeptRecord, Ledger, Names, fields::Fields, records_of, splice};
use crate::{
    event::{Action, Event, Offset, Outline, Result, Topic},
    journal::{
        Commit, Entry, RELAY,
        codec::{self, Key, damaged},
        commit::Restate,
        document,
        store::{Batch, Store, Table},
    },
};

/// The kept records that one commit touches.
pub struct Keeper<'a> {
    names: &'a mut Names,
    stored_names: usize,
    ledgers: Vec<LedgerSlot>,
    slots: HashMap<Bytes, Slot>,
}

struct LedgerSlot {
    topic: Topic,
    records: Key,
    stored: Option<Ledger>,
    ledger: Ledger,
}

struct Slot {
    stored_bytes: i64,
    row: Option<Bytes>,
    is_changed: bool,
}

impl<'a> Keeper<'a> {
    pub fn load(
        store: &dyn Store,
        names: &'a mut Names,
        batch: &Batch,
        commit: &Commit,
        head: Offset,
    ) -> Result<Self> {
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
                let records = records_of(&topic.org, &topic.name);
                ledgers.push(LedgerSlot { topic: topic.clone(), records, stored, ledger });
            }
        }

        let mut keeper = Self { stored_names: names.count(), names, ledgers, slots: HashMap::default() };
        let keys = records.iter().map(|(topic, id)| keeper.key(topic, id));
        let keys: Vec<_> = keys.chain(commit.dropped_records.iter().cloned()).collect();
        let rows = batch.get_many(store, Table::Records, &keys)?.into_iter();
        let slots = rows.map(|row| Slot { stored_bytes: size(&row), row, is_changed: false });
        keeper.slots = keys.into_iter().zip(slots).collect();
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
        let key = self.key(&event.class.topic, record.id);
        let (slot, names) = (self.slots.get_mut(&key).expect("it was loaded"), &mut *self.names);
        slot.is_changed = true;
        let row = slot.row.take();
        let old = row.as_deref().map(codec::decode::<KeptRecord>).transpose()?;
        let old = old.filter(|old| old.written >= ledger.from);
        let (was_kept, was_in_doubt) = (old.is_some(), old.as_ref().is_some_and(|old| old.in_doubt));
        let change = Outline::of(&event.data).map_err(unreadable)?;

        let (fields, whole_at, previous) = match (record.action, old) {
            (action, old) if action.is_final() => {
                (None, offset, old.map(|old| old.fields.to_json(names)).transpose()?)
            }
            (action, old) if action.is_whole() && !entry.incomplete => {
                let fields = Fields::of(&change.fields, names);
                let revert = |old: KeptRecord| {
                    splice::reverting(&old.fields.to_json(names)?, &fields.to_json(names)?)
                        .map_err(unreadable)
                };
                let previous = old.map(revert).transpose()?;
                (Some(fields), entry.read.map_or(offset, |read| read.since), previous)
            }
            (Action::Updated, Some(mut old)) if !entry.incomplete && can_patch(&old, event, &ledger) => {
                let previous = old.fields.update(&change.changed_fields(), names).map_err(unreadable)?;
                (Some(old.fields), old.whole_at, Some(previous))
            }
            (_, old) => {
                slot.row = old.map(|old| codec::encode(&KeptRecord { in_doubt: true, ..old }).into());
                return Ok(false);
            }
        };

        let state = fields.as_ref().map(|fields| fields.to_json(names)).transpose()?;
        let is_news = match &state {
            Some(_) => previous.as_deref() != Some(b"{}") || was_in_doubt,
            None => was_kept,
        };
        let kept = fields.map(|fields| KeptRecord {
            entity: names.number(record.entity),
            event: names.number(&event.class.name),
            dataschema: event.class.dataschema.as_deref().map(|dataschema| names.number(dataschema)),
            fields,
            time: event.time,
            written: offset,
            whole_at,
            read_at: entry.read.map(|read| read.answered),
            in_doubt: false,
        });
        slot.row = kept.map(|kept| codec::encode(&kept).into());
        let [state, previous] = [&state, &previous].map(|json| json.as_deref().unwrap_or(b"null"));
        entry.event.data = splice::with_states(&event.data, state, previous);
        if is_news {
            // Every share is judged against the kept state, so none may miss a change to it.
            entry.event.audience = None;
        }
        Ok(true)
    }

    pub fn restate(&mut self, Restate { topic, id, audience }: &Restate) -> Result<Option<Event>> {
        let from = self.ledger(topic).from;
        let row = self.slots[&self.key(topic, id)].row.as_deref();
        let kept = row.map(codec::decode::<KeptRecord>).transpose()?.filter(|kept| kept.written >= from);
        let event = kept.map(|kept| kept.to_event(topic, id, self.names)).transpose()?;
        Ok(event.map(|event| Event { audience: Some(audience.clone()), ..event }))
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
            (slot.row, slot.is_changed) = (None, true);
        }
        if self.names.count() > self.stored_names {
            batch.put(Table::State, document::key::<Names>(RELAY, ""), document::render(self.names));
        }
        let mut growth = 0;
        for (key, slot) in self.slots.into_iter().filter(|(_, slot)| slot.is_changed) {
            growth += size(&slot.row) - slot.stored_bytes;
            batch.0.insert((Table::Records, key), slot.row);
        }
        growth
    }

    fn place(&self, topic: &Topic) -> usize {
        self.ledgers.iter().position(|slot| slot.topic == *topic).expect("it was loaded")
    }

    fn ledger(&mut self, topic: &Topic) -> &mut Ledger {
        let place = self.place(topic);
        &mut self.ledgers[place].ledger
    }

    fn key(&self, topic: &Topic, id: &str) -> Bytes {
        self.ledgers[self.place(topic)].records.tail(id)
    }
}

fn size(row: &Option<Bytes>) -> i64 {
    row.as_ref().map_or(0, Bytes::len) as i64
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
