//! A simulated Salesforce org: OAuth, the Pub/Sub API, REST, Bulk API 2.0 and Tooling.
//!
//! It shares only the generated gRPC types with the relay, so that one mistake cannot hide in both.
//! [`Simulator`] serves an org on threads of its own, and [`Org`] drives it.
//!
//! ```
//! use serde_json::json;
//! use sfrelay::simulator::Simulator;
//!
//! let org = Simulator::start();
//! let id = org.create("Account", json!({"Name": "Birch Ltd"}));
//! org.update(&id, json!({"BillingAddress": {"City": "Paris"}}));
//! assert_eq!(org.records("Account")[&id]["BillingAddress"]["City"], "Paris");
//! ```

mod api;
mod bus;
mod clock;
mod model;
mod net;
mod org;
mod script;
mod sessions;
mod settings;
mod soql;
mod state;
mod traffic;

pub use bus::{Announce, Member, Transaction};
pub use net::{Listen, Simulator};
pub use org::Org;
pub use script::{ALWAYS, Call, Interrupt};
pub use settings::Settings;
pub use traffic::Traffic;

/// The consumer key of the org's one app.
pub const CLIENT_ID: &str = "simulated-client";
pub const CLIENT_SECRET: &str = "simulated-secret";
/// The org's one user.
pub const USERNAME: &str = "relay@haulage.example";
pub const USER_ID: &str = "005Sm0000000001IAA";
/// The org's ID, until [`Settings::org_id`] changes it.
pub const ORG_ID: &str = "00DSm0000000001MAA";
