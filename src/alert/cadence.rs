//! When a digest goes out.

use std::time::Duration;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use croner::Cron;

#[derive(Debug, Clone, PartialEq)]
pub enum Cadence {
    /// This long after the first thing that the digest will hold.
    After(Duration),
    At(Box<Cron>, Tz),
}

impl Cadence {
    /// When a digest that is begun `now` is due. Should the calendar hold no such time, it is due at
    /// once, since too early is better than never.
    pub fn due(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        match self {
            Cadence::After(wait) => now + *wait,
            Cadence::At(cron, zone) => {
                cron.find_next_occurrence(&now.with_timezone(zone), false).map_or(now, |next| next.to_utc())
            }
        }
    }
}
