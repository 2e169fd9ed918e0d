//! Hosted state: a real server, with unmodified engines, `driftd apply`, scans and plain HTTP as its clients.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;

mod server;
mod team;

mod applies;
mod concurrency;
mod failures;
mod outputs;
mod protocol;
mod scans;
mod stock;
mod storage;
