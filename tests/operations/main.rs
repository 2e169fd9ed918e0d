//! driftd left running: its schedules, its signals, its database and its replicas.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;
#[allow(dead_code)]
#[path = "../journeys/site.rs"]
mod site;

mod estate;
mod receiver;

mod faults;
mod notices;
mod replicas;
mod scheduling;
mod signals;
mod store;
