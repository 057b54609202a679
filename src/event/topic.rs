//! Where an event comes from.

use serde::{Deserialize, Serialize};

/// One topic of one org.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topic {
    /// The org's name in the configuration.
    pub org: String,
    /// As Salesforce spells it, such as `/event/Order__e`.
    pub name: String,
    /// The CloudEvents `source`.
    pub source: String,
}

impl Topic {
    pub fn new(org: &str, org_id: &str, name: &str) -> Self {
        Self { org: org.to_owned(), name: name.to_owned(), source: format!("/salesforce/{org_id}{name}") }
    }

    /// The origin of a ping, which belongs to no org.
    pub fn relay() -> Self {
        Self { org: String::new(), name: String::new(), source: "/sfrelay".to_owned() }
    }

    pub fn key(&self) -> String {
        topic_key(&self.name)
    }
}

/// The name under which a topic's state is stored, the same in any letter case.
pub fn topic_key(name: &str) -> String {
    name.to_ascii_lowercase()
}
