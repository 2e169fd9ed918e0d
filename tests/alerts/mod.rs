//! Alerts from a channel's settings, through a real database, to servers on loopback.

pub mod bench;
pub mod by_events;

mod by_email;
mod by_slack;
mod outbox;
