//! How often one provider's cloud is asked by the whole process, and how long an answer may take.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::ListError;

/// Between the starts of two calls. A list then asks for one page or object after the other.
const INTERVAL: Duration = Duration::from_millis(50);
/// In seconds, after each throttled attempt in a row. The provider has retried by itself before each.
const BACK_OFF: [u64; 3] = [1, 3, 9];
/// For an answer, or for the next object of a list.
const PATIENCE: Duration = Duration::from_secs(120);
/// The same after a silence, until something is answered.
const SHORT_PATIENCE: Duration = Duration::from_secs(20);
/// After so many silences or spent back-offs in a row, a session asks no more.
const MOST_DEFEATS: u32 = 8;

static NEXT_CALLS: Mutex<BTreeMap<String, Arc<Mutex<Instant>>>> = Mutex::new(BTreeMap::new());

/// One session's.
pub struct Pace {
    next_call: Arc<Mutex<Instant>>,
    stop: CancellationToken,
    calls: AtomicU64,
    defeats: Mutex<Option<Defeats>>,
}

/// Since the last answer.
struct Defeats {
    count: u32,
    last: ListError,
    at: Instant,
}

/// The waits that one call has left.
pub struct BackOff {
    waits: std::array::IntoIter<u64, 3>,
    began: Instant,
}

impl Default for BackOff {
    fn default() -> BackOff {
        BackOff { waits: BACK_OFF.into_iter(), began: Instant::now() }
    }
}

impl Pace {
    /// All with the same `quota` share a rate.
    pub fn new(quota: &str, stop: CancellationToken) -> Pace {
        let now = || Arc::new(Mutex::new(Instant::now()));
        let next_call = locked(&NEXT_CALLS).entry(quota.to_owned()).or_insert_with(now).clone();
        Pace { next_call, stop, calls: 0.into(), defeats: Mutex::default() }
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub async fn call<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, ListError>
    where
        F: Future<Output = Result<T, ListError>>,
    {
        let mut back_off = BackOff::default();
        loop {
            self.turn().await?;
            match self.in_time(attempt()).await {
                Err(error) => self.back_off(&mut back_off, error)?,
                answer => return answer,
            }
        }
    }

    /// Waits until a call may start, and counts it.
    pub async fn turn(&self) -> Result<(), ListError> {
        if let Some(defeats) = locked(&self.defeats).as_ref().filter(|defeats| defeats.count >= MOST_DEFEATS)
        {
            return Err(defeats.last.clone());
        }
        let turn = {
            let mut next_call = locked(&self.next_call);
            let turn = Instant::now().max(*next_call);
            *next_call = turn + INTERVAL;
            turn
        };
        self.stop.run_until_cancelled(sleep_until(turn)).await.ok_or(ListError::Stopped)?;
        self.calls.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T, ListError>>) -> Result<T, ListError> {
        let is_doubted = matches!(*locked(&self.defeats), Some(Defeats { last: ListError::Failed(_), .. }));
        let began = Instant::now();
        let patience = if is_doubted { SHORT_PATIENCE } else { PATIENCE };
        match self.stop.run_until_cancelled(timeout(patience, work)).await {
            None => Err(ListError::Stopped),
            Some(Err(_)) => {
                Err(self
                    .defeat(began, ListError::Failed(format!("no answer within {} s", patience.as_secs()))))
            }
            Some(Ok(outcome)) => {
                if !matches!(outcome, Err(ListError::Throttled(_))) {
                    *locked(&self.defeats) = None;
                }
                outcome
            }
        }
    }

    /// Holds everybody's next call back, or gives the error back if it is final.
    pub fn back_off(&self, back_off: &mut BackOff, error: ListError) -> Result<(), ListError> {
        if !matches!(error, ListError::Throttled(_)) {
            return Err(error);
        }
        let Some(seconds) = back_off.waits.next() else { return Err(self.defeat(back_off.began, error)) };
        let mut next_call = locked(&self.next_call);
        *next_call = (Instant::now() + Duration::from_secs(seconds)).max(*next_call);
        Ok(())
    }

    /// Calls that ran side by side count once: they may all have been to one service.
    fn defeat(&self, began: Instant, error: ListError) -> ListError {
        let mut defeats = locked(&self.defeats);
        if defeats.as_ref().is_none_or(|earlier| earlier.at <= began) {
            let count = defeats.as_ref().map_or(0, |earlier| earlier.count) + 1;
            *defeats = Some(Defeats { count, last: error.clone(), at: Instant::now() });
        }
        error
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures_util::future::join_all;

    use super::*;

    /// The milliseconds at which so many sessions sent one call each, if each is answered so.
    async fn sent(quota: &str, sessions: usize, answer: Result<(), ListError>) -> Vec<u128> {
        let (start, sent) = (Instant::now(), Mutex::new(Vec::new()));
        let attempt = || async {
            locked(&sent).push(start.elapsed().as_millis());
            answer.clone()
        };
        let session = |_| async { Pace::new(quota, CancellationToken::new()).call(&attempt).await };
        assert!(join_all((0..sessions).map(session)).await.iter().all(|outcome| *outcome == answer));
        sent.into_inner().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn sessions_share_a_rate_and_only_throttling_is_tried_again() {
        assert_eq!(sent("shared", 3, Ok(())).await, [0, 50, 100]);
        assert_eq!(sent("denied", 1, Err(ListError::Denied("no".into()))).await, [0]);
        assert_eq!(
            sent("throttled", 1, Err(ListError::Throttled("no".into()))).await,
            [0, 1000, 4000, 13000]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_cloud_that_never_answers_costs_minutes_however_much_is_asked() {
        let (start, pace) = (Instant::now(), Pace::new("silent", CancellationToken::new()));
        for _ in 0..1000 {
            let outcome = pace.call(pending::<Result<(), ListError>>).await;
            assert!(outcome.unwrap_err().to_string().starts_with("no answer within"));
        }
        assert_eq!((start.elapsed().as_secs(), pace.calls()), (260, 8));
    }

    #[tokio::test(start_paused = true)]
    async fn many_calls_to_one_silent_service_do_not_end_the_session() {
        let pace = Pace::new("one silent", CancellationToken::new());
        join_all((0..16).map(|_| pace.call(pending::<Result<(), ListError>>))).await;
        assert_eq!(pace.call(|| async { Ok(()) }).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_ends_at_shutdown() {
        let stop = CancellationToken::new();
        let attempt = || {
            stop.cancel();
            pending::<Result<(), ListError>>()
        };
        assert_eq!(Pace::new("stopped", stop.clone()).call(attempt).await, Err(ListError::Stopped));
    }
}
