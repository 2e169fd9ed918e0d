//! Paging through a log. A sweep of all writes misses nothing, but can be long. Queries by name are short,
//! but the logs index only some events by name. So they take turns once the sweep proves long.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

use super::{AuditError, Found, Subject};
use crate::drift::audit::AuditEvent;

/// The pages that a sweep gets before any query by name.
const HEAD_START: usize = 2;
const MOST_PAGES_OF_SWEEPS: usize = 40;
const MOST_PAGES_BY_NAME: usize = 30;
/// The pages by name between two pages of a sweep.
const TURN_OF_NAMES: usize = 3;

pub struct Page {
    pub events: Vec<AuditEvent>,
    /// A page can be empty and still have one.
    pub token: Option<String>,
}

pub trait Pages: Sync {
    type Query: Send + Sync;

    fn page(
        &self,
        query: &Self::Query,
        token: Option<&str>,
    ) -> impl Future<Output = Result<Page, AuditError>> + Send;
}

/// Whether the sweeps were read to their ends.
pub async fn search<L: Pages>(
    log: &L,
    sweeps: Vec<L::Query>,
    by_name: Vec<L::Query>,
    found: Found<'_>,
) -> Result<bool, AuditError> {
    let head_start = HEAD_START * sweeps.len();
    let (mut sweeps, mut by_name) = (Queries::new(sweeps), Queries::new(by_name));
    for swept in 1..=MOST_PAGES_OF_SWEEPS {
        sweeps.read_one(log, found).await?;
        if sweeps.open.is_empty() {
            return Ok(true);
        }
        for _ in 0..TURN_OF_NAMES {
            // A name that the log refuses must not end the sweep, which will meet any wider trouble itself.
            if swept >= head_start && by_name.pages_read < MOST_PAGES_BY_NAME {
                _ = by_name.read_one(log, found).await;
            }
        }
    }
    Ok(false)
}

/// Where a search for these subjects starts, and whether the log reaches that far back.
pub fn start_of(subjects: &[Subject], kept_days: i64) -> (DateTime<Utc>, bool) {
    let now = Utc::now();
    // A log refuses a start after its own present, and after the end of what it keeps.
    let wanted =
        subjects.iter().map(|subject| subject.since).fold(now - TimeDelta::minutes(1), DateTime::min);
    let oldest = now - TimeDelta::days(kept_days) + TimeDelta::hours(1);
    (wanted.max(oldest), wanted >= oldest)
}

/// Each gets a page in turn.
struct Queries<Q> {
    open: VecDeque<(Q, Option<String>)>,
    pages_read: usize,
}

impl<Q> Queries<Q> {
    fn new(queries: Vec<Q>) -> Queries<Q> {
        Queries { open: queries.into_iter().map(|query| (query, None)).collect(), pages_read: 0 }
    }

    async fn read_one(&mut self, log: &impl Pages<Query = Q>, found: Found<'_>) -> Result<(), AuditError> {
        let Some((query, token)) = self.open.pop_front() else { return Ok(()) };
        self.pages_read += 1;
        let Page { events, token } = log.page(&query, token.as_deref()).await?;
        found(events);
        self.open.extend(token.filter(|token| !token.is_empty()).map(|token| (query, Some(token))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    /// A query is a letter and how many pages it has. One with none is refused.
    struct Recorder(Mutex<String>);

    impl Pages for Recorder {
        type Query = (char, usize);

        async fn page(&self, query: &(char, usize), token: Option<&str>) -> Result<Page, AuditError> {
            self.0.lock().unwrap().push(query.0);
            let read = token.map_or(1, |token| token.len() + 1);
            let left = query.1.checked_sub(read).ok_or_else(AuditError::unreadable)?;
            Ok(Page { events: Vec::new(), token: (left > 0).then(|| "x".repeat(read)) })
        }
    }

    async fn asked(sweep: usize, by_name: &[(char, usize)]) -> (String, Option<bool>) {
        let log = Recorder(Mutex::default());
        let outcome = search(&log, vec![('S', sweep)], by_name.to_vec(), &mut |_| {}).await;
        (log.0.into_inner().unwrap(), outcome.ok())
    }

    #[tokio::test]
    async fn names_are_asked_for_only_beside_a_long_sweep_and_both_are_bounded() {
        assert_eq!(asked(2, &[('a', 1)]).await, ("SS".to_owned(), Some(true)));
        assert_eq!(asked(5, &[('a', 2), ('b', 0), ('c', 1)]).await, ("SSabcSaSS".to_owned(), Some(true)));
        assert_eq!(asked(0, &[('a', 1)]).await, ("S".to_owned(), None));
        let (pages, outcome) = asked(1000, &[('a', 1000)]).await;
        assert_eq!((pages.matches('S').count(), pages.matches('a').count(), outcome), (40, 30, Some(false)));
    }
}
