//! Telling a PostgreSQL that is working from one that will never answer.
//!
//! A connection whose other end has vanished or frozen neither answers nor fails, and a limit on time would end
//! long statements too. So while a statement waits, the server is asked about it on a new connection.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyConnectOptions;
use sqlx::{ConnectOptions, Connection};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// For a statement of which the server shows no sign, once driftd is stopping. It is also the least at any time.
const SHORT_PATIENCE: Duration = Duration::from_secs(8);
/// For the server as a whole, once driftd is stopping.
const PATIENCE_FOR_THE_SERVER: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);

/// A session that is idle, or waits for its client, has lost the statement or the answer. One that has only just
/// become idle may be between the statements of a migration.
const ACTIVITY: &str = "
    SELECT CASE WHEN wait_event_type = 'Lock' THEN 'locked out'
                WHEN state_change > clock_timestamp() - interval '1 second' THEN 'working'
                WHEN state LIKE 'idle%' OR wait_event_type = 'Client' THEN 'idle'
                ELSE 'working' END
    FROM pg_stat_activity WHERE pid = $1 AND pid <> pg_backend_pid() AND usename = session_user";

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Lookout {
    server: Arc<AnyConnectOptions>,
    pub patience: Duration,
    stop: CancellationToken,
    /// Only ever true while driftd is stopping. Then nothing waits, or each step of the stop would do so in turn.
    is_gone: watch::Receiver<bool>,
}

/// What the server says of a session.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Sign {
    Working,
    /// It waits for another's lock, or the server has no room for the question.
    Waiting,
    None,
}

impl Lookout {
    pub fn new(server: AnyConnectOptions, patience: Duration, stop: CancellationToken) -> Lookout {
        let (server, (gone, is_gone)) = (Arc::new(server), watch::channel(false));
        let lookout = Lookout { server: server.clone(), patience, stop: stop.clone(), is_gone };
        tokio::spawn(async move {
            tokio::select! {
                () = gone.closed() => {}
                () = follow_the_server(&stop, &gone, || answers(&server)) => {}
            }
        });
        lookout
    }

    /// Fails when driftd is stopping and the server does not answer.
    pub async fn unless_gone<T>(
        &self,
        work: impl Future<Output = Result<T, sqlx::Error>>,
    ) -> Result<T, sqlx::Error> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            error = self.gone() => Err(error),
        }
    }

    /// Ends, with the reason, when the session of the server's process `pid` is no longer worth waiting for.
    pub async fn loss_of(&self, pid: i32) -> sqlx::Error {
        tokio::select! {
            waited = silence(self.patience, &self.stop, || sign_of(&self.server, pid)) => no_answer(waited),
            error = self.gone() => error,
        }
    }

    async fn gone(&self) -> sqlx::Error {
        if self.is_gone.clone().wait_for(|is_gone| *is_gone).await.is_err() {
            std::future::pending::<()>().await;
        }
        no_answer(PATIENCE_FOR_THE_SERVER)
    }
}

fn no_answer(waited: Duration) -> sqlx::Error {
    let words = format!("it gave no answer for {} s, so its host may be gone or frozen", waited.as_secs());
    io::Error::new(io::ErrorKind::TimedOut, words).into()
}

/// Ends when `look` has shown no sign for too long, and gives how long that was.
async fn silence<F: Future<Output = Sign>>(
    patience: Duration,
    stop: &CancellationToken,
    look: impl Fn() -> F,
) -> Duration {
    let after_a_stop = async {
        stop.cancelled().await;
        without_a_sign(SHORT_PATIENCE, &[Sign::Working], &look).await
    };
    tokio::select! {
        waited = without_a_sign(patience.max(SHORT_PATIENCE), &[Sign::Working, Sign::Waiting], &look) => waited,
        waited = after_a_stop => waited,
    }
}

async fn without_a_sign<F: Future<Output = Sign>>(
    patience: Duration,
    good: &[Sign],
    look: &impl Fn() -> F,
) -> Duration {
    loop {
        let good_sign = async {
            loop {
                sleep(patience / 4).await;
                if timeout(patience * 3 / 8, look()).await.is_ok_and(|sign| good.contains(&sign)) {
                    return;
                }
            }
        };
        if timeout(patience, good_sign).await.is_err() {
            return patience;
        }
    }
}

/// It goes on asking: an apply can outlast the outage, and then has an outcome or a rescued state to store.
async fn follow_the_server<F: Future<Output = bool>>(
    stop: &CancellationToken,
    gone: &watch::Sender<bool>,
    answers: impl Fn() -> F,
) {
    stop.cancelled().await;
    loop {
        let answer = async {
            while !answers().await {
                sleep(PAUSE).await;
            }
        };
        let is_gone = timeout(PATIENCE_FOR_THE_SERVER, answer).await.is_err();
        gone.send_replace(is_gone);
        sleep(PAUSE).await;
    }
}

/// A refusal is an answer too.
async fn answers(server: &AnyConnectOptions) -> bool {
    match server.connect().await {
        Ok(connection) => {
            _ = connection.close().await;
            true
        }
        Err(error) => error.as_database_error().is_some(),
    }
}

async fn sign_of(server: &AnyConnectOptions, pid: i32) -> Sign {
    let ask = async {
        let mut connection = server.connect().await?;
        let activity =
            sqlx::query_scalar::<_, String>(ACTIVITY).bind(pid).fetch_optional(&mut connection).await;
        _ = connection.close().await;
        activity
    };
    match ask.await.as_ref().map(Option::as_deref) {
        Ok(Some("working")) => Sign::Working,
        Ok(Some("locked out")) | Err(sqlx::Error::Database(_)) => Sign::Waiting,
        _ => Sign::None,
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    const NEVER: u64 = 100_000;

    fn stop_at(second: u64) -> CancellationToken {
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        tokio::spawn(async move {
            sleep(Duration::from_secs(second)).await;
            drop(guard);
        });
        stop
    }

    #[tokio::test(start_paused = true)]
    async fn a_statement_is_waited_for_while_the_server_shows_a_sign_of_it() {
        // What a look gives at each second, with None for no answer; the stop; and when the wait ends.
        type Server = fn(u64) -> Option<Sign>;
        let cases: [(Server, u64, Option<u64>); 9] = [
            (|_| None, NEVER, Some(40)),
            (|_| Some(Sign::None), NEVER, Some(40)),
            (|_| Some(Sign::Working), NEVER, None),
            (|_| Some(Sign::Waiting), NEVER, None),
            (|second| (second <= 600).then_some(Sign::Working), NEVER, Some(640)),
            (|second| (second != 100).then_some(Sign::Working), NEVER, None),
            (|_| None, 3, Some(11)),
            (|_| Some(Sign::Waiting), 100, Some(108)),
            (|_| Some(Sign::Working), 100, None),
        ];
        for (case, (server, stop, expected)) in cases.into_iter().enumerate() {
            let (started, stop) = (Instant::now(), stop_at(stop));
            let look = || async {
                match server(started.elapsed().as_secs()) {
                    Some(sign) => sign,
                    None => std::future::pending().await,
                }
            };
            let ended =
                timeout(Duration::from_secs(3600), silence(Duration::from_secs(40), &stop, look)).await;
            assert_eq!(ended.ok().map(|_| started.elapsed().as_secs()), expected, "case {case}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_server_counts_as_gone_only_after_a_stop_and_until_it_answers() {
        let (started, stop, (gone, mut is_gone)) = (Instant::now(), stop_at(100), watch::channel(false));
        tokio::spawn(async move {
            follow_the_server(&stop, &gone, || async move { started.elapsed().as_secs() >= 200 }).await;
        });
        is_gone.wait_for(|is_gone| *is_gone).await.unwrap();
        assert_eq!(started.elapsed().as_secs(), 105);
        is_gone.wait_for(|is_gone| !is_gone).await.unwrap();
        assert!((200..=202).contains(&started.elapsed().as_secs()));
    }
}
