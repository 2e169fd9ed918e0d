//! A backend's lock that is held for too long. Waiting for it would blind driftd for good, and breaking
//! it could corrupt a slow deploy, so a person is told how to release it.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::alert::Trouble;
use crate::drift::model::finding::Severity;
use crate::engine::backend::{Holder, LockStatus};
use crate::ops::OpError;
use crate::ops::stack::OpenStack;
use crate::store::facts::SeenLock;

impl SeenLock {
    fn of(holder: &Holder, earlier: Option<&SeenLock>, now: DateTime<Utc>) -> SeenLock {
        let lock = format!("{holder} {:?} {:?}", holder.id, holder.process);
        let first_seen = earlier.filter(|earlier| earlier.lock == lock).map_or(now, |same| same.first_seen);
        SeenLock { lock, first_seen }
    }

    /// The holder's own time is from another machine's clock, which may be ahead.
    fn age(&self, holder: &Holder, now: DateTime<Utc>) -> Duration {
        let taken = holder.since.map_or(self.first_seen, |since| since.min(self.first_seen));
        (now - taken).to_std().unwrap_or_default()
    }
}

/// Remembers when the lock was first seen. Past the stack's limit, it alerts, and says what to do.
pub(super) async fn age_lock(stack: &OpenStack<'_>, status: &LockStatus) -> Result<Option<String>, OpError> {
    let holder = match status {
        LockStatus::Held(holder) => Some(holder),
        LockStatus::Free | LockStatus::Unsupported => None,
        // A check that failed does not say that the lock is gone.
        LockStatus::Unseen { .. } => return Ok(None),
    };
    let (context, name) = (stack.context, &stack.config.name);
    let earlier = context.store.seen_lock(name).await?;
    let now = context.store.now().await?;
    let seen = holder.map(|holder| SeenLock::of(holder, earlier.as_ref(), now));
    if seen != earlier {
        if earlier.is_some() {
            context.resolve(name, Trouble::StaleLock).await?;
            context.resolve(name, Trouble::LockLeft).await?;
        }
        context.store.store_seen_lock(name, seen.as_ref()).await?;
    }

    let is_stale =
        |(holder, seen): &(&Holder, SeenLock)| seen.age(holder, now) >= stack.config.stale_lock_after;
    let Some((holder, _)) = holder.zip(seen).filter(is_stale) else { return Ok(None) };
    let limit = humantime::format_duration(stack.config.stale_lock_after);
    let lines = [
        format!("the state has been locked for over {limit}, by {holder}."),
        "Scans go on, but nothing is reverted.".to_owned(),
        format!("If that run is dead or stuck, {}", stack.how_to_release(holder)),
    ];
    let title = format!("The state has been locked for over {limit}");
    context.raise(stack.config, Trouble::StaleLock, Severity::High, title, lines.join("\n")).await?;
    Ok(Some(lines.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(number: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(number * 60, 0).unwrap()
    }

    /// In minutes, at the last of the checks.
    fn age(checks: &[(&Holder, i64)]) -> u64 {
        let see = |earlier: Option<SeenLock>, (holder, at): &(&Holder, i64)| {
            Some(SeenLock::of(holder, earlier.as_ref(), minute(*at)))
        };
        let (holder, at) = checks[checks.len() - 1];
        checks.iter().fold(None, see).unwrap().age(holder, minute(at)).as_secs() / 60
    }

    #[test]
    fn a_lock_without_a_time_ages_from_first_being_seen_and_the_next_one_afresh() {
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
