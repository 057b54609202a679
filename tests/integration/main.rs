//! Tests of the whole product, in one binary to keep builds short.

mod adapters;
mod convergence;
mod demo;
mod resync;
mod partners;
mod running;
mod services;
mod simulator;
mod stream;
mod support;
