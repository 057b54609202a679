//! Tests of the whole product, in one binary to keep builds short.

mod adapters;
mod backup;
mod backup;
mod convergence;
mod demo;
mod formats;
mod manual;
mod partners;
mod resync;
mod backup;
mod monitoring;
mod resync;
mod running;
mod services;
mod simulator;
mod stream;
mod support;
