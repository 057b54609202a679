//! What the tests share.

pub mod adapter;
pub mod bus;
pub mod consumer;
pub mod contract;
pub mod http;
pub mod kafka;
pub mod partner;
pub mod port;
pub mod postgres;
pub mod proxy;
pub mod relay;
pub mod server;
pub mod tls;
mod wait;

pub use wait::{PATIENCE, until};
