//! Salesforce's APIs: login, Pub/Sub and REST, and their data as events. It knows nothing of the journal.

mod channel;
pub mod decode;
mod oauth;
mod publisher;
mod pubsub;
pub mod records;
mod refusal;
pub mod rest;
mod session;

pub use oauth::{Token, lineage};
pub use publisher::{FieldValue, MAX_PUBLISH_EVENTS, Outgoing, Publisher};
pub use pubsub::{PubSub, Start, Subscription};
pub use refusal::{Policy, Refusal};
pub use session::{Custody, Session};
