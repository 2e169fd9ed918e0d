//! Keeping to a service's rate, across all the stacks and scans of the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use tokio::time::{Instant, sleep_until, timeout};

use super::AuditError;
use crate::engine::backend::web;

/// The longest that one call may take, fetching credentials included.
pub const CALL_LIMIT: Duration = Duration::from_secs(30);
/// The waits after each throttled call in a row. After the last, the log counts as unavailable.
const BACK_OFF: [u64; 4] = [1, 2, 4, 8];
const LONGEST_RETRY_AFTER: u64 = 60;

static PACES: Mutex<BTreeMap<String, Arc<Pace>>> = Mutex::new(BTreeMap::new());

pub struct Pace {
    interval: Duration,
    /// Callers take their turns in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    next_call: Mutex<Instant>,
}

impl Pace {
    /// `quota` names what the service counts calls by.
    pub fn of(quota: String, interval: Duration) -> Arc<Pace> {
        let new = || Arc::new(Pace { interval, queue: Default::default(), next_call: Instant::now().into() });
        PACES.lock().unwrap_or_else(PoisonError::into_inner).entry(quota).or_insert_with(new).clone()
    }

    /// Makes the call in its turn, and again while it is throttled. No other failure is tried again.
    pub async fn call<F>(&self, send: impl Fn() -> F) -> Result<Response<Bytes>, AuditError>
    where
        F: Future<Output = Result<Response<Bytes>, AuditError>>,
    {
        let mut waits = BACK_OFF.into_iter();
        loop {
            self.turn().await;
            let response = timeout(CALL_LIMIT, send()).await.map_err(|_| too_slow())??;
            // Signing in can hold a call up, so only its answer tells that it has arrived.
            self.hold_off(self.interval);
            if !is_throttled(&response) {
                return Ok(response);
            }
            let Some(wait) = waits.next() else {
                return Err(AuditError::Unavailable(
                    "it keeps throttling; other tools share its rate".to_owned(),
                ));
            };
            let asked = web::header(&response, "retry-after").and_then(|seconds| seconds.parse().ok());
            self.hold_off(Duration::from_secs(asked.unwrap_or(wait).clamp(wait, LONGEST_RETRY_AFTER)));
        }
    }

    async fn turn(&self) {
        let _first_in_line = self.queue.lock().await;
        let next_call = || *self.next_call.lock().unwrap_or_else(PoisonError::into_inner);
        while next_call() > Instant::now() {
            sleep_until(next_call()).await;
        }
        self.hold_off(self.interval);
    }

    fn hold_off(&self, wait: Duration) {
        let mut next_call = self.next_call.lock().unwrap_or_else(PoisonError::into_inner);
        *next_call = (Instant::now() + wait).max(*next_call);
    }
}

pub fn too_slow() -> AuditError {
    AuditError::Unavailable(format!("no answer within {} s", CALL_LIMIT.as_secs()))
}

/// AWS says so with a 400.
fn is_throttled(response: &Response<Bytes>) -> bool {
    response.status() == StatusCode::TOO_MANY_REQUESTS
        || response.status() == StatusCode::BAD_REQUEST
            && String::from_utf8_lossy(response.body()).contains("ThrottlingException")
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// The seconds at which callers of one quota sent their calls, if each call is answered so.
    async fn calls(quota: &str, callers: usize, status: u16, retry_after: &str) -> Vec<u64> {
        let (start, sent) = (Instant::now(), Mutex::new(Vec::new()));
        let send = || async {
            sent.lock().unwrap().push(start.elapsed().as_secs());
            Ok(Response::builder().status(status).header("retry-after", retry_after).body(Bytes::new())?)
        };
        let caller = |_| async { Pace::of(quota.to_owned(), Duration::from_secs(1)).call(&send).await };
        let outcomes = join_all((0..callers).map(caller)).await;
        assert!(outcomes.iter().all(|outcome| outcome.is_err() == (status == 429)));
        sent.into_inner().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_rate_and_only_throttling_is_tried_again() {
        assert_eq!(calls("shared", 3, 200, "").await, [0, 1, 2]);
        assert_eq!(calls("broken", 1, 500, "").await, [0]);
        assert_eq!(calls("throttled", 1, 429, "").await, [0, 1, 3, 7, 15]);
        assert_eq!(calls("told to wait", 1, 429, "5").await, [0, 5, 10, 15, 23]);
        assert_eq!(calls("told to wait for ever", 1, 429, "99999").await, [0, 60, 120, 180, 240]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_hangs_is_given_up() {
        let outcome = Pace::of("hung".to_owned(), Duration::ZERO).call(std::future::pending).await;
        assert_eq!(outcome.unwrap_err(), too_slow());
    }
}
