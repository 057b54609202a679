//! One suite for both engines.

use std::{sync::Arc, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{
    backup::tests::*,
    store::{Batch, Embedded, Table, postgres::tests::Schema},
    *,
};
use crate::event::*;

/// A place for a journal, which can be opened again and again.
pub(super) enum Place {
    Folder(tempfile::TempDir),
    Schema(Schema),
}

impl Place {
    pub fn embedded() -> Self {
        Self::Folder(tempfile::tempdir().unwrap())
    }

    /// Waits until the last journal here has closed.
    pub async fn store(&self) -> Arc<dyn Store> {
        let folder = match self {
            Self::Folder(folder) => folder.path(),
            Self::Schema(schema) => return Arc::new(tokio::task::block_in_place(|| schema.lead())),
        };
        loop {
            match Embedded::open(folder) {
                Err(fault) if fault.code == "journal.locked" => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                store => return Arc::new(store.unwrap()),
            }
        }
    }

    pub async fn open(&self) -> Journal {
        Journal::open(self.store().await).await.unwrap()
    }
}

macro_rules! suite {
    ($($test:ident),* $(,)?) => {
        mod embedded {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                super::$test(super::Place::embedded()).await;
            })*
        }

        mod postgres {
            $(#[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(super::Place::Schema(super::Schema::new())).await;
            })*
        }
    };
}

suite!(
    each_event_is_journaled_once_across_restarts,
    a_row_never_lands_after_a_newer_change,
    age_trims_only_what_is_settled_and_repeats_are_still_dropped,
    a_full_journal_waits_and_names_the_holder_or_sheds,
    kept_records_show_the_state_before_and_after,
    a_record_in_doubt_is_not_patched,
    erasing_removes_data_and_keeps_proof,
    a_newer_format_is_refused,
    a_missing_block_is_reported,
    kept_records_that_have_vanished_are_reported,
    a_backup_restores_events_and_dedupe_keys_but_no_secret,
    a_backup_taken_under_writes_is_whole,
    an_import_replaces_a_journal_only_when_told_to,
    an_interrupted_import_is_never_opened_and_can_be_repeated,
    verify_finds_a_missing_block_and_a_missing_part_of_the_index,
);

fn topic() -> Topic {
    Topic::new("prod", "00D000000000001AAA", "/data/AccountChangeEvent")
}

pub(super) fn order(number: u64) -> Event {
    let data = json!({"Number__c": number, "Noise__c": Event::fresh_id()}).to_string();
    Event::new(Class::platform(&topic(), "Order__e", "s"), format!("order-{number}"), Time::now(), data)
}

fn change(id: &str, action: Action, fields: Value) -> Entry {
    let fields = fields.as_object().unwrap().clone();
    let changed = fields.keys().filter(|_| action == Action::Updated).cloned().collect();
    let data = Change { fields, changed, ..Change::bare("Account", id) }.to_data();
    let class = Class::change(&topic(), "AccountChangeEvent", "s", "Account", action);
    let event =
        Event { subject: Some(id.to_owned()), ..Event::new(class, Event::fresh_id(), Time::now(), data) };
    Entry { keep: true, ..event.into() }
}

pub(super) async fn append(
    journal: &Journal,
    entries: impl IntoIterator<Item = impl Into<Entry>>,
) -> Committed {
    let entries = entries.into_iter().map(Into::into).collect();
    journal.commit(Commit { entries, ..Commit::default() }).await.unwrap()
}

pub(super) async fn everything(journal: &Journal) -> Vec<Arc<Event>> {
    let mut events: Vec<Arc<Event>> = Vec::new();
    loop {
        let page =
            journal.read_after(events.last().map_or(Offset(0), |event| event.offset()), 500).await.unwrap();
        if page.is_empty() {
            return events;
        }
        events.extend(page);
    }
}

/// The `record` and `previous` of the event that an entry becomes.
async fn states(journal: &Journal, entry: Entry) -> (Option<Value>, Option<Value>) {
    let head = append(journal, [entry]).await.head;
    let change: Change =
        serde_json::from_slice(&journal.read_after(head.previous(), 1).await.unwrap()[0].data).unwrap();
    (change.record, change.previous)
}

async fn rereads(journal: &Journal) -> Vec<(String, u32)> {
    let queue = journal.list::<Reread>("prod", &Reread::prefix(&topic())).await.unwrap();
    queue.into_iter().map(|(_, reread)| (reread.id, reread.overtaken)).collect()
}

async fn set_cursor(journal: &Journal, name: &str, through: u64) {
    let mut commit = Commit::default();
    commit.put(RELAY, name, &Cursor { through: Offset(through), ..Cursor::default() });
    journal.commit(commit).await.unwrap();
}

async fn each_event_is_journaled_once_across_restarts(place: Place) {
    let mut random = StdRng::seed_from_u64(3);
    let mut expected = indexmap::IndexSet::new();
    for _ in 0..4 {
        let journal = place.open().await;
        for _ in 0..12 {
            let numbers: Vec<u64> =
                (0..random.random_range(1..150)).map(|_| random.random_range(0..3000)).collect();
            let fresh =
                numbers.iter().filter(|number| expected.insert(format!("order-{number}"))).count() as u64;
            let committed = append(&journal, numbers.iter().copied().map(order)).await;
            assert_eq!((committed.appended, committed.duplicates), (fresh, numbers.len() as u64 - fresh));
        }
        let events = everything(&journal).await;
        assert!(events.iter().map(|event| &event.id).eq(&expected));
        assert!(events.is_sorted_by(|a, b| a.sequence < b.sequence));
        for event in events.iter().step_by(97) {
            assert_eq!(journal.find(&event.id, 10).await.unwrap(), std::slice::from_ref(event));
            let first_then = events.iter().find(|other| other.recorded >= event.recorded).unwrap();
            assert_eq!(journal.offset_before(event.recorded).await.unwrap().next(), first_then.offset());
        }
    }
}

async fn a_row_never_lands_after_a_newer_change(place: Place) {
    let journal = place.open().await;
    let since =
        append(&journal, [change("a", Action::Created, json!({})), change("b", Action::Created, json!({}))])
            .await
            .head;
    append(&journal, [change("b", Action::Deleted, json!({}))]).await;
    append(&journal, (0..600).map(order)).await;

    let read = Some(Read { since, answered: Time::now(), overtaken: 0 });
    let committed =
        append(&journal, ["a", "b"].map(|id| Entry { read, ..change(id, Action::Synced, json!({})) })).await;
    assert_eq!((committed.appended, committed.overtaken), (1, 1));
    assert_eq!(rereads(&journal).await, [("b".to_owned(), 1)]);
}

async fn age_trims_only_what_is_settled_and_repeats_are_still_dropped(place: Place) {
    let journal = place.open().await;
    for hundred in 0..6 {
        append(&journal, (hundred * 100..hundred * 100 + 100).map(order)).await;
    }
    set_cursor(&journal, "fast", 600).await;
    set_cursor(&journal, "slow", 250).await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let retention = Retention { age: Duration::from_millis(1), max_bytes: u64::MAX };
    assert_eq!(journal.tidy(retention, |_| true).await.unwrap(), None);
    assert_eq!(everything(&journal).await[0].offset(), Offset(201));

    drop(journal);
    let journal = place.open().await;
    assert_eq!(append(&journal, (0..600).map(order)).await.duplicates, 600);
}

async fn a_full_journal_waits_and_names_the_holder_or_sheds(place: Place) {
    let journal = place.open().await;
    let retention = Retention { age: Duration::from_secs(3600), max_bytes: 100_000 };
    journal.limit_size(retention.max_bytes);
    set_cursor(&journal, "slow", 0).await;
    let mut numbers = 0..;
    while !journal.is_full() {
        append(&journal, numbers.by_ref().take(50).map(order)).await;
    }
    let fault = journal.tidy(retention, |_| false).await.unwrap().unwrap();
    assert_eq!(fault.code, "journal.full");
    assert!(fault.message.contains("`slow`"), "{fault}");
    assert_eq!(journal.head().first, Offset(1));

    let mut waiting = Box::pin(append(&journal, numbers.take(1).map(order)));
    assert!(tokio::time::timeout(Duration::from_millis(50), &mut waiting).await.is_err());
    set_cursor(&journal, "other", journal.head().last.0).await;
    journal.tidy(retention, |name| name == "slow").await.unwrap();
    assert_eq!(waiting.await.appended, 1);
    assert!(journal.head().first > Offset(1));
}

async fn kept_records_show_the_state_before_and_after(place: Place) {
    let journal = place.open().await;
    let first = json!({"Name": "Birch", "Phone": "1", "BillingAddress": {"City": "Lyon", "Country": "FR"}});
    assert_eq!(
        states(&journal, change("a", Action::Created, first.clone())).await,
        (Some(first), Some(Value::Null))
    );

    let update = json!({"Phone": null, "Fax": "2", "BillingAddress": {"City": "Paris"}});
    let second = json!({"Name": "Birch", "Fax": "2", "BillingAddress": {"City": "Paris", "Country": "FR"}});
    let previous = json!({"Phone": "1", "Fax": null, "BillingAddress": {"City": "Lyon"}});
    assert_eq!(
        states(&journal, change("a", Action::Updated, update)).await,
        (Some(second.clone()), Some(previous))
    );
    assert_eq!(
        states(&journal, change("a", Action::Deleted, json!({}))).await,
        (Some(Value::Null), Some(second))
    );
    assert_eq!(journal.head().usage.records, 0);
}

async fn a_record_in_doubt_is_not_patched(place: Place) {
    let journal = place.open().await;
    let update = |id| change(id, Action::Updated, json!({"Name": "new"}));
    append(&journal, ["gap", "lost", "read"].map(|id| change(id, Action::Created, json!({"Name": "old"}))))
        .await;
    assert_eq!(states(&journal, update("unknown")).await, (None, None));

    append(&journal, [Entry { incomplete: true, ..change("gap", Action::Gap, json!({})) }]).await;
    assert_eq!(states(&journal, update("gap")).await, (None, None));

    let older = update("read");
    let read = Some(Read { since: journal.head().last, answered: Time::now(), overtaken: 0 });
    append(&journal, [Entry { read, ..change("read", Action::Synced, json!({"Name": "newest"})) }]).await;
    assert_eq!(states(&journal, older).await, (None, None));

    let mut commit = Commit::default();
    commit.doubt_records(&topic());
    journal.commit(commit).await.unwrap();
    assert_eq!(states(&journal, update("lost")).await, (None, None));

    let queued: Vec<_> = rereads(&journal).await.into_iter().map(|(id, _)| id).collect();
    assert_eq!(queued, ["unknown", "gap", "gap", "read", "lost"]);
    let healed = states(&journal, change("gap", Action::Synced, json!({"Name": "new"}))).await;
    assert_eq!(healed, (Some(json!({"Name": "new"})), Some(json!({"Name": "old"}))));
}

async fn erasing_removes_data_and_keeps_proof(place: Place) {
    let journal = place.open().await;
    append(
        &journal,
        ["a", "b"].map(|id| change(id, Action::Created, json!({"Name": format!("name of {id}")}))),
    )
    .await;
    let event = everything(&journal).await[0].clone();
    let fate = Fate::Delivered(Answer::Http { status: 204 });
    let delivery = Delivery { offset: Offset(1), at: Time::now(), attempts: 1, again: false, fate };
    let fault = Fault::new("test", "", "");
    let mut commit = Commit::default();
    commit.put(RELAY, "one", &Cursor::default()).log_deliveries("one", vec![delivery.clone()]);
    commit.put_dead_letter(
        "one",
        DeadLetter { event, at: Time::now(), attempts: 1, fault, reply: None, withheld: false },
    );
    journal.commit(commit).await.unwrap();
    assert_eq!(journal.dead_letter_count("one"), 1);

    assert_eq!(journal.erase("a").await.unwrap().events.len(), 1);
    let has = |event: &Event, text: &str| str::from_utf8(&event.data).unwrap().contains(text);
    let events = everything(&journal).await;
    assert!(events[0].erased && !has(&events[0], "name of") && has(&events[1], "name of b"));
    assert!(journal.kept_record(&topic(), "a").await.unwrap().is_none());
    assert_eq!(journal.dead_letter_count("one"), 0);
    assert_eq!(journal.deliveries_of("one", &[Offset(1)]).await.unwrap(), [delivery]);
}

pub(super) async fn tamper(place: &Place, batch: Batch) {
    let store = place.store().await;
    run_blocking(move || store.commit(batch)).await.unwrap();
}

async fn a_newer_format_is_refused(place: Place) {
    let mut batch = Batch::default();
    batch.put(Table::State, "\0format\0", (head::FORMAT + 1).to_string());
    tamper(&place, batch).await;
    assert_eq!(Journal::open(place.store().await).await.err().unwrap().code, "journal.newer_format");
}

async fn a_missing_block_is_reported(place: Place) {
    let journal = place.open().await;
    for number in 0..3 {
        append(&journal, [order(number)]).await;
    }
    let mut batch = Batch::default();
    batch.delete(Table::Events, block::key(Offset(2), everything(&journal).await[1].recorded));
    drop(journal);
    tamper(&place, batch).await;
    let fault = place.open().await.read_after(Offset(1), 9).await.unwrap_err();
    assert_eq!(fault.message, "the journal is damaged: the event at offset 2 is missing");
}

async fn kept_records_that_have_vanished_are_reported(place: Place) {
    append(&place.open().await, [change("a", Action::Created, json!({"Name": "kept"}))]).await;
    let mut batch = Batch::default();
    batch.delete(Table::Records, records::record_key(&topic(), "a"));
    tamper(&place, batch).await;
    assert_eq!(Journal::open(place.store().await).await.err(), Some(records::missing_records()));
}

#[test]
fn a_second_process_on_the_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Embedded::open(folder.path()).unwrap();
    assert_eq!(Embedded::open(folder.path()).err().unwrap().code, "journal.locked");
}

#[tokio::test]
async fn confirmed_commits_that_the_log_has_lost_are_reported() {
    let place = Place::embedded();
    let journal = place.open().await;
    append(&journal, (0..100).map(order)).await;
    drop(journal);
    assert_eq!(place.store().await.rolled_back(), None);

    let Place::Folder(folder) = &place else { unreachable!() };
    let log = std::fs::File::options().write(true).open(folder.path().join("0.jnl")).unwrap();
    log.set_len(log.metadata().unwrap().len() / 2).unwrap();
    assert_eq!(place.store().await.rolled_back().unwrap().code, "journal.rolled_back");
}
