//! The pages, the API and `--server`, against a running daemon with a real engine.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;
#[allow(dead_code)]
#[path = "../journeys/site.rs"]
mod site;

mod chromium;
mod served;

mod access;
mod api;
mod browser;
mod remote;
mod routes;
