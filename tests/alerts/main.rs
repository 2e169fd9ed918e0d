//! Alerts from a channel's settings, through a real database, to servers on loopback.

#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;

mod bench;
mod by_email;
mod by_events;
mod by_slack;
mod outbox;
