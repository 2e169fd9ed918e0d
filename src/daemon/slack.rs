//! Listening to Slack for clicks, for as long as a configuration lasts. Every replica listens, and Slack gives
//! each click to any one of them.

mod answering;
mod words;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::monitor::Monitor;
use crate::notify::{Channel, Click, Heard, SendError, SlackApp};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// Slack renews its connections every few hours. One that ends sooner than this has failed.
const SHORTEST_GOOD_CONNECTION: Duration = Duration::from_secs(60);
const MOST_CLICKS_AT_ONCE: usize = 100;
/// How long a stop waits for people to be told how their plans ended.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// The clicks that are being answered, which outlast a connection and a reload. Cheap to clone.
#[derive(Clone)]
pub(super) struct Clicks {
    monitor: Monitor,
    tasks: TaskTracker,
}

impl Clicks {
    pub fn new(monitor: &Monitor) -> Clicks {
        Clicks { monitor: monitor.clone(), tasks: TaskTracker::new() }
    }

    /// Until `stop`, or until the daemon begins to stop, when the other replicas are to get the clicks.
    pub async fn listen(self, channels: Vec<Channel>, stop: CancellationToken) {
        let mut apps: Vec<&Arc<SlackApp>> = Vec::new();
        for app in channels.iter().filter_map(Channel::slack_app) {
            if !apps.iter().any(|known| known.is_same_as(app)) {
                apps.push(app);
            }
        }
        let ending = self.monitor.context().runner.stop.child_token();
        let relay = async {
            ending.run_until_cancelled(stop.cancelled()).await;
            ending.cancel();
        };
        tokio::join!(relay, join_all(apps.into_iter().map(|app| self.stay_connected(app, &ending))));
    }

    pub async fn finish(self) {
        self.tasks.close();
        _ = tokio::time::timeout(LAST_REPLIES, self.tasks.wait()).await;
    }

    async fn stay_connected(&self, app: &Arc<SlackApp>, stop: &CancellationToken) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let Some(end) = self.hear(app, stop).await else { return };
            failures = if began.elapsed() >= SHORTEST_GOOD_CONNECTION { 0 } else { failures + 1 };
            let wait = match &end {
                SendError::Transient { retry_after, .. } => backoff(failures).max(*retry_after),
                SendError::Permanent(_) => LONGEST_BACKOFF,
            };
            match wait.as_secs() {
                0 => tracing::info!("connecting to Slack again: {end}"),
                seconds => {
                    tracing::warn!("no clicks are heard; connecting to Slack again in {seconds} s: {end}")
                }
            }
            stop.run_until_cancelled(sleep(wait)).await;
        }
    }

    /// One connection, and why it ended. None if it was stopped.
    async fn hear(&self, app: &Arc<SlackApp>, stop: &CancellationToken) -> Option<SendError> {
        let mut socket = match stop.run_until_cancelled(app.connect()).await? {
            Ok(socket) => socket,
            Err(error) => return Some(error),
        };
        let end = loop {
            match stop.run_until_cancelled(socket.next()).await {
                Some(Ok(Heard::Hello)) => tracing::info!("listening to Slack for clicks"),
                Some(Ok(Heard::Click(click))) => self.answer(app, *click),
                Some(Err(cause)) => break Some(SendError::transient(cause)),
                None => break None,
            }
        };
        socket.close().await;
        end
    }

    fn answer(&self, app: &Arc<SlackApp>, click: Click) {
        if self.tasks.len() < MOST_CLICKS_AT_ONCE {
            self.tasks.spawn(answering::answer(self.monitor.clone(), app.clone(), click));
        } else {
            tracing::warn!("a click in Slack is ignored, since {MOST_CLICKS_AT_ONCE} are being answered");
        }
    }
}

fn backoff(failures: u32) -> Duration {
    let doubled = |times: u32| LONGEST_BACKOFF.min(FIRST_BACKOFF * (1 << times.min(16)));
    failures.checked_sub(1).map_or(Duration::ZERO, doubled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_good_connection_is_renewed_at_once_and_failures_wait_ever_longer() {
        assert_eq!(
            [0, 1, 2, 3, 7, u32::MAX].map(|failures| backoff(failures).as_secs()),
            [0, 1, 2, 4, 60, 60]
        );
    }
}
