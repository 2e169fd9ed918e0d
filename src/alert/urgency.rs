//! Which alerts go ahead of the others on their channel. The alerts of one incident never overtake each other.

use std::collections::BTreeSet;

use super::{Alert, Event, Item, Topic};
use crate::drift::model::finding::Severity;

impl Alert {
    /// It has news of high severity. A reminder is no news, and neither is a name.
    pub fn is_urgent(&self) -> bool {
        let is_urgent = |item: &Item| {
            item.severity == Some(Severity::High)
                && matches!(item.event, Event::New | Event::Worsened | Event::Changed)
        };
        self.topic != Topic::Attribution && self.items.iter().any(is_urgent)
    }
}

/// Is shown a channel's waiting alerts, from the newest to the oldest.
#[derive(Default)]
pub struct Precedence {
    /// Of the later alerts that go ahead.
    incidents: BTreeSet<String>,
}

impl Precedence {
    /// Whether it is urgent, or shares an incident with a later alert that goes ahead.
    pub fn goes_ahead(&mut self, alert: &Alert) -> bool {
        let incidents = || alert.items.iter().map(|item| &item.incident);
        let goes_ahead = alert.is_urgent() || incidents().any(|incident| self.incidents.contains(incident));
        if goes_ahead {
            self.incidents.extend(incidents().cloned());
        }
        goes_ahead
    }
}
