//! Alerts from a channel's settings, through a real database, to servers on loopback.

pub mod bench;
pub mod by_events;

mod by_email;
mod by_oauth;
mod by_slack;
mod by_teams;
mod from_slack;
mod outbox;
