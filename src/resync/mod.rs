//! Reads records from the org again and journals them, wherever the stream has left a hole.

pub mod job;

pub use job::{Need, require};
