//! What the tests share.

pub mod adapter;
pub mod bus;
pub mod kafka;
pub mod partner;
pub mod server;
