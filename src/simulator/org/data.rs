//! Defining objects, events and channels, publishing events and changing records.
//!
//! Fields are JSON objects in the shape of the relay's events: `{"BillingAddress": {"City": "Paris"},
//! "CloseDate": "2026-03-04"}`. `null` clears a field.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Org, must};
use crate::simulator::{Member, Transaction, model::Class};

impl Org {
    /// Defines an object and its change topic. `fields` maps names to types: `text`, `long_text`,
    /// `email`, `phone`, `url`, `picklist`, `multi_picklist`, `reference`, `checkbox`, `integer`,
    /// `number`, `currency`, `percent`, `date`, `date_time`, `time`, `address`, `location` or
    /// `person_name`. `CreatedDate`, `CreatedById`, `LastModifiedDate` and `LastModifiedById` come first.
    #[track_caller]
    pub fn define_object(&self, name: &str, fields: Value) {
        must(self.state().define(name, Class::Object, &fields));
    }

    /// Defines a platform event, such as `Receipt__e`. `CreatedDate` and `CreatedById` come first.
    #[track_caller]
    pub fn define_event(&self, name: &str, fields: Value) {
        must(self.state().define(name, Class::Event, &fields));
    }

    /// Adds or retypes the named fields of an object or event, and removes those given as `null`.
    /// Returns the new schema's ID.
    #[track_caller]
    pub fn alter(&self, name: &str, fields: Value) -> String {
        must(self.state().catalogue.alter(name, &fields))
    }

    /// Defines or replaces a channel: `/data/Sales__chn`, `/event/Ops__chn` or `/data/ChangeEvents`.
    #[track_caller]
    pub fn define_channel(&self, topic: &str, members: impl IntoIterator<Item = Member>) {
        must(self.state().define_channel(topic, members.into_iter().collect()));
    }

    /// Deletes a channel, which ends its streams with an error.
    pub fn delete_channel(&self, topic: &str) {
        self.state().bus.delete_channel(topic);
    }

    /// The ID of an object's or event's current schema.
    #[track_caller]
    pub fn schema_id(&self, name: &str) -> String {
        must(self.state().catalogue.named(name)).layout.schema_id.to_string()
    }

    /// Publishes a platform or monitoring event. Returns its EventUuid, which `fields` may choose.
    #[track_caller]
    pub fn publish(&self, topic: &str, fields: Value) -> String {
        must(self.state().publish(topic, None, &fields))
    }

    /// Publishes an event with an earlier schema.
    #[track_caller]
    pub fn publish_as(&self, topic: &str, schema_id: &str, fields: Value) -> String {
        must(self.state().publish(topic, Some(schema_id), &fields))
    }

    /// Puts any bytes on any topic. Returns the event's ID.
    #[track_caller]
    pub fn publish_raw(&self, topic: &str, schema_id: &str, payload: &[u8]) -> String {
        must(self.state().publish_raw(topic, schema_id, payload.to_vec().into()))
    }

    /// Sends a retained event again under a new replay ID.
    #[track_caller]
    pub fn republish(&self, topic: &str, event_id: &str) {
        must(self.state().republish(topic, event_id));
    }

    /// The IDs of a topic's retained events, oldest first.
    #[track_caller]
    pub fn event_ids(&self, topic: &str) -> Vec<String> {
        must(self.state().retained(topic)).events.iter().map(|event| event.id.to_string()).collect()
    }

    /// The fields and `EventUuid` of a platform event topic's retained events, oldest first.
    #[track_caller]
    pub fn events(&self, topic: &str) -> Vec<Value> {
        must(self.state().events(topic))
    }

    /// Publishes `count` events, or creates `count` records, with varied values. `name` is an API
    /// name or its topic. A field named `Sequence__c` counts from 1.
    #[track_caller]
    pub fn generate(&self, name: &str, count: usize) {
        must(self.try_generate(name, count));
    }

    pub(in crate::simulator) fn try_generate(&self, name: &str, count: usize) -> anyhow::Result<()> {
        /// Records in one transaction, as in a data load. Streams get the lock in between.
        const CHUNK: usize = 200;
        (0..count).step_by(CHUNK).try_for_each(|done| self.state().generate(name, CHUNK.min(count - done)))
    }

    /// Adds `count` records that raise no event and share one `SystemModstamp`.
    #[track_caller]
    pub fn preload(&self, object: &str, count: usize) {
        must(self.state().preload(object, count));
    }

    /// Commits several changes at once. Returns the record ID of each.
    #[track_caller]
    pub fn commit(&self, transaction: Transaction) -> Vec<String> {
        must(self.state().commit(transaction))
    }

    /// Returns the new record's ID. An Account whose `Name` has parts is a person account.
    #[track_caller]
    pub fn create(&self, object: &str, fields: Value) -> String {
        self.commit(Transaction::new().create(object, fields)).remove(0)
    }

    /// A small edit to a `long_text` of 1,000 characters or more is announced as a diff.
    #[track_caller]
    pub fn update(&self, id: &str, fields: Value) {
        self.commit(Transaction::new().update(id, fields));
    }

    /// Moves a record to the Recycle Bin.
    #[track_caller]
    pub fn delete(&self, id: &str) {
        self.commit(Transaction::new().delete(id));
    }

    #[track_caller]
    pub fn undelete(&self, id: &str) {
        self.commit(Transaction::new().undelete(id));
    }

    /// An object's live records by ID, as a `created` event would show them: no nulls, no hidden fields.
    #[track_caller]
    pub fn records(&self, object: &str) -> BTreeMap<String, Value> {
        must(self.state().catalogue.named(object)).live_records()
    }

    /// Deleted records vanish from `queryAll`. `getDeleted` still lists them.
    pub fn empty_recycle_bin(&self) {
        self.state().catalogue.empty_recycle_bin();
    }

    /// `getDeleted` forgets every delete so far.
    pub fn purge_delete_log(&self) {
        let state = &mut *self.state();
        state.catalogue.purge_delete_log(state.clock.now());
    }

    /// Grants or removes the user's access to an object or event, or to a field: `Account.Phone`.
    #[track_caller]
    pub fn set_access(&self, name: &str, allowed: bool) {
        must(self.state().catalogue.set_access(name, allowed));
    }
}
