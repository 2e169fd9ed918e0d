//! A backend's lock that is held for too long. Waiting for it would blind driftd for good, and breaking
//! it could corrupt a slow deploy, so a person is told how to release it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Session;
use crate::drift::model::finding::Severity;
use crate::engine::backend::{Holder, LockStatus};
use crate::ops::OpError;
use crate::ops::answer::recovery::LOCK_LEFT;

const MEMO: &str = "backend lock";
const TOPIC: &str = "stale lock";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    /// All that tells this lock from the next one.
    lock: String,
    first_seen: DateTime<Utc>,
}

impl Sighting {
    fn of(holder: &Holder, earlier: Option<&Sighting>, now: DateTime<Utc>) -> Sighting {
        let lock = format!("{holder} {:?} {:?}", holder.id, holder.process);
        let first_seen = earlier.filter(|earlier| earlier.lock == lock).map_or(now, |same| same.first_seen);
        Sighting { lock, first_seen }
    }

    /// The holder's own time is from another machine's clock, which may be ahead.
    fn age(&self, holder: &Holder, now: DateTime<Utc>) -> Duration {
        let taken = holder.since.map_or(self.first_seen, |since| since.min(self.first_seen));
        (now - taken).to_std().unwrap_or_default()
    }
}

impl Session<'_> {
    /// Remembers when the lock was first seen. Past the stack's limit, it alerts, and says what to do.
    pub(super) async fn age_lock(&self, status: &LockStatus) -> Result<Option<String>, OpError> {
        let holder = match status {
            LockStatus::Held(holder) => Some(holder),
            LockStatus::Free | LockStatus::Unsupported => None,
            // A look that failed does not say that the lock is gone.
            LockStatus::Unseen { .. } => return Ok(None),
        };
        let (context, name) = (self.context, &self.stack.name);
        let earlier: Option<Sighting> = context.store.memo(name, MEMO).await?.flatten();
        let now = context.store.now().await?;
        let sighting = holder.map(|holder| Sighting::of(holder, earlier.as_ref(), now));
        if sighting != earlier {
            if earlier.is_some() {
                context.resolve(name, TOPIC).await?;
                context.resolve(name, LOCK_LEFT).await?;
            }
            context.store.leave_memo(name, MEMO, &sighting).await?;
        }

        let is_stale = |(holder, sighting): &(&Holder, Sighting)| {
            sighting.age(holder, now) >= self.stack.stale_lock_after
        };
        let Some((holder, _)) = holder.zip(sighting).filter(is_stale) else { return Ok(None) };
        let limit = humantime::format_duration(self.stack.stale_lock_after);
        let lines = [
            format!("the state has been locked for over {limit}, by {holder}."),
            "Scans go on, but nothing is reverted.".to_owned(),
            format!("If that run is dead or stuck, {}", self.how_to_release(holder)),
        ];
        let title = format!("The state has been locked for over {limit}");
        context.raise(self.stack, TOPIC, Severity::High, title, lines.join("\n")).await?;
        Ok(Some(lines.join(" ")))
    }

    pub(in crate::ops) fn how_to_release(&self, holder: &Holder) -> String {
        self.root.backend.how_to_release(holder, self.root.binary.command(), &self.root.workspace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(number: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(number * 60, 0).unwrap()
    }

    /// In minutes, at the last of the sightings.
    fn age(sightings: &[(&Holder, i64)]) -> u64 {
        let see = |earlier: Option<Sighting>, (holder, at): &(&Holder, i64)| {
            Some(Sighting::of(holder, earlier.as_ref(), minute(*at)))
        };
        let (holder, at) = sightings[sightings.len() - 1];
        sightings.iter().fold(None, see).unwrap().age(holder, minute(at)).as_secs() / 60
    }

    #[test]
    fn a_lock_without_a_time_ages_from_first_sight_and_the_next_one_afresh() {
        let [first, second] = [1, 2].map(|id| Holder { process: Some(id), ..Holder::default() });
        assert_eq!(age(&[(&first, 10), (&first, 20), (&first, 45)]), 35);
        assert_eq!(age(&[(&first, 10), (&second, 20), (&second, 45)]), 25);
    }

    #[test]
    fn a_recorded_time_counts_unless_it_is_after_first_sight() {
        let [old, ahead] = [5, 500].map(|at| Holder { since: Some(minute(at)), ..Holder::default() });
        assert_eq!(age(&[(&old, 30)]), 25);
        assert_eq!(age(&[(&ahead, 10), (&ahead, 30)]), 20);
    }
}
