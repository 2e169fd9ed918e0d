//! Alerts from a channel's settings, through a real database, to servers on loopback.

mod bench;
mod by_email;
mod by_events;
mod by_slack;
mod outbox;
