//! Removing things on an operator's word: an event's data, a destination, an org.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Commit, Cursor, DeadLetter, Document, Journal, RELAY, Receipts, SchemaVersion, Shared, block,
    codec::{self, Key},
    dead_letters::letters_of,
    deliveries::log_of,
    recent::Recent,
    records::{record_key, records_of_org},
    store::{Scan, Table},
};
use crate::event::{Change, Event, Offset, Result};

pub struct Erasure {
    /// What is left of them, in order.
    pub events: Vec<Arc<Event>>,
    /// Kept records and dead letters that were deleted.
    pub copies: u64,
}

impl Journal {
    /// Removes the data of the events that [`Journal::find`] gives for `name`, with their raw payloads,
    /// dead letters and kept records. Their IDs and the delivery log stay.
    pub async fn erase(&self, name: &str) -> Result<Erasure> {
        let _maintenance = self.shared.maintenance.lock().await;
        let (name, topics, cursors) = (name.to_owned(), self.topics().await?, self.cursors().await?);
        let dropped_records: Vec<_> = topics.iter().map(|topic| record_key(topic, &name)).collect();
        let keys = dropped_records.clone();
        let kept = self.blocking(move |shared| shared.store.get_many(Table::Records, &keys)).await?;
        // First, so that no later event copies the kept state.
        self.commit(Commit { dropped_records, ..Commit::default() }).await?;

        let (commit, erased) = self
            .blocking(move |shared| {
                let mut commit = Commit::default();
                let mut erased = shared.plan_erasure(&mut commit, &name)?;
                for (destination, _) in cursors {
                    for row in Scan::prefix(letters_of(&destination)).walk(&*shared.store, Table::DeadLetters)
                    {
                        let DeadLetter { event, .. } = codec::decode(&row?.1)?;
                        let place = erased.binary_search_by_key(&event.offset(), |event| event.offset());
                        if place.is_ok()
                            || event.id == name
                            || event.record().is_some_and(|record| record.id == name)
                        {
                            commit.delete_dead_letter(&destination, event.offset());
                            // It has outlived its event, and a retry may have it in hand.
                            if let Err(place) = place {
                                erased.insert(place, Arc::new(without_data(&event)));
                            }
                        }
                    }
                }
                Result::<_>::Ok((commit, erased))
            })
            .await?;
        let copies = (kept.iter().flatten().count() + commit.dead_letters.len()) as u64;
        self.commit(commit).await?;
        *self.shared.recent.write() = Recent::default();
        Ok(Erasure { events: erased, copies })
    }

    /// Drops a destination's dead letters and log, and then its cursor and receipts together with `also`.
    pub async fn forget_destination(&self, name: &str, mut also: Commit) -> Result<()> {
        let _maintenance = self.shared.maintenance.lock().await;
        loop {
            let mut commit = Commit::default();
            let log = Scan::prefix(log_of(name));
            for row in self.blocking(move |shared| shared.store.scan(Table::Deliveries, &log)).await? {
                commit.delete_history(Table::Deliveries, row);
            }
            for letter in self.dead_letters(name, Offset(0), 1000).await? {
                commit.delete_dead_letter(name, letter.event.offset());
            }
            if commit.rows.0.is_empty() && commit.dead_letters.is_empty() {
                break;
            }
            self.commit(commit).await?;
        }
        let orgs = BTreeSet::from_iter(self.topics().await?.into_iter().map(|topic| topic.org));
        for org in orgs {
            for (queued, _) in self.list::<Receipts>(&org, &Receipts::prefix(name)).await? {
                also.delete::<Receipts>(&org, &queued);
            }
        }
        also.delete::<Cursor>(RELAY, name);
        self.commit(also).await.map(drop)
    }

    /// Drops an org's kept records and documents, but not its secrets or its events. Returns whether it
    /// had any. The org's tasks must be stopped first.
    pub async fn forget_org(&self, org: &str) -> Result<bool> {
        assert_ne!(org, RELAY, "the relay's own state is no org's");
        while self.drop_records(records_of_org(org)).await? {}
        let documents = Scan::prefix(Key::default().text(org));
        let commit = self
            .blocking(move |shared| {
                let mut commit = Commit { kinds: vec![SchemaVersion::KIND], ..Commit::default() };
                for row in documents.walk(&*shared.store, Table::State) {
                    commit.rows.delete(Table::State, row?.0);
                }
                Result::<_>::Ok(commit)
            })
            .await?;
        let had_any = !commit.rows.0.is_empty();
        self.commit(commit).await?;
        Ok(had_any)
    }
}

impl Shared {
    fn plan_erasure(&self, commit: &mut Commit, name: &str) -> Result<Vec<Arc<Event>>> {
        let mut offsets = BTreeSet::from_iter(self.offsets_of(name)?);
        let mut erased = Vec::new();
        while let Some(&next) = offsets.first() {
            let missing = || codec::damaged(format_args!("the event at offset {next} is missing"));
            let (key, packed) = self.block_at(next)?.ok_or_else(missing)?;
            let mut events = block::unpack(&packed)?;
            for event in events.iter_mut().filter(|event| offsets.remove(&event.offset())) {
                if event.is_notice() {
                    let key = block::key_from(event.offset()).into();
                    if let Some(raw) = self.store.get(Table::Raw, &key)? {
                        commit.delete_history(Table::Raw, (key, raw));
                    }
                } else {
                    *event = Arc::new(without_data(event));
                }
                erased.push(event.clone());
            }
            if offsets.contains(&next) {
                return Err(missing());
            }
            let repacked = block::pack(&events);
            commit.growth += repacked.len() as i64 - packed.len() as i64;
            commit.rows.put(Table::Events, key, repacked);
        }
        Ok(erased)
    }
}

fn without_data(event: &Event) -> Event {
    let (subject, data) = match event.record() {
        Some(record) => (event.subject.clone(), Change::bare(record.entity, record.id).to_data()),
        // A platform event's subject is one of its values.
        None => (None, "{}".into()),
    };
    Event { subject, data, erased: true, ..event.clone() }
}
