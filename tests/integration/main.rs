//! Tests of the whole product, in one binary to keep builds short.

mod adapters;
mod backup;
mod configuration;
mod contracts;
mod convergence;
mod demo;
mod egress;
mod eventbridge;
mod faults;
mod formats;
mod limits;
mod live;
mod manual;
mod monitoring;
mod partners;
mod portal;
mod resync;
mod running;
mod services;
mod simulator;
mod stream;
mod support;
