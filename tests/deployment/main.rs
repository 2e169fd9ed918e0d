//! What driftd publishes and what `deploy/` ships, each read by the real program that it is meant for.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;
#[allow(dead_code)]
#[path = "../journeys/site.rs"]
mod site;

mod cluster;
mod host;
mod readers;
mod web;

mod kubernetes;
mod logs;
mod monitoring;
mod reference;
mod reports;
mod systemd;
