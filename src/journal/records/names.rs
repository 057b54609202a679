//! The names of fields, objects and schemas, stored once so that a kept record holds only their numbers.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::{
    event::Result,
    journal::{Document, RELAY, codec::damaged, document, store::Store},
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Name(usize);

/// It only grows, so a number never changes its meaning.
#[derive(Default, Serialize, Deserialize)]
pub struct Names(IndexSet<String, foldhash::fast::RandomState>);

impl Document for Names {
    const KIND: &'static str = "names";
}

impl Names {
    pub fn load(store: &dyn Store) -> Result<Self> {
        Ok(document::read(store, RELAY, "")?.unwrap_or_default())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn number(&mut self, text: &str) -> Name {
        Name(self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.to_owned()).0))
    }

    pub fn text(&self, Name(number): Name) -> Result<&str> {
        self.0.get_index(number).map(String::as_str).ok_or_else(|| damaged("a kept record's name is missing"))
    }
}
