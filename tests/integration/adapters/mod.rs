//! Each adapter against a scripted peer, without a relay around it.

mod contract;
mod eventbridge;
mod kafka;
mod rigs;
mod webhook;
