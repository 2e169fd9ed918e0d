//! Hosted state: a real server, with unmodified engines, `driftd apply`, scans and plain HTTP as its clients.

mod server;
mod team;

mod applies;
mod concurrency;
mod failures;
mod outputs;
mod protocol;
mod scans;
mod setups;
mod stock;
mod storage;
