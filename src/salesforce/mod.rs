//! Clients of Salesforce's APIs, and the decoding of what they return.

pub mod decode;
