//! Reading the `[[events]]` queues, for as long as a configuration lasts. Replicas all read, and SQS shares
//! the messages out among them.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use crate::alert::Notice;
use crate::config::events::EventQueue;
use crate::drift::model::finding::Severity;
use crate::monitor::Monitor;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::events::{Intake, QueueReader};
use crate::store::within;

/// How the keys of these notices begin. No stack's name does.
const NOTICES: &str = "/events/";
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// For a server that answers a long poll at once.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_secs(1);
const LONGEST_ROUND: Duration = Duration::from_secs(3 * 60);
/// A queue whose messages cannot be deleted seems empty until they come again.
const TIME_TO_COME_AGAIN: Duration = Duration::from_secs(45);

pub(super) async fn read_queues(monitor: Monitor) {
    let context = monitor.context();
    monitor.counters.forget_queues();
    if let Err(error) = resolve_former_queues(&context).await {
        tracing::warn!("cannot resolve the notices of queues that are no longer read: {error}");
    }
    let reading = |queue| Reading { monitor: &monitor, context: &context, queue, reader: None };
    join_all(context.config.event_queues.iter().map(|queue| reading(queue).run())).await;
}

struct Reading<'a> {
    monitor: &'a Monitor,
    context: &'a Context,
    queue: &'a EventQueue,
    /// Made anew after a failure, which mended files or secrets may end.
    reader: Option<QueueReader>,
}

impl Reading<'_> {
    async fn run(mut self) {
        let (name, counters) = (self.queue.name(), &self.monitor.counters);
        counters.count_events(&name, &Intake::default());
        let mut failures = Failures::default();
        // An earlier process may have left one.
        let mut may_have_notice = true;
        loop {
            let began = Instant::now();
            match within(LONGEST_ROUND, self.round()).await {
                Ok(intake) => {
                    if failures.end(intake.is_some()) {
                        tracing::info!(queue = name, "the queue of events can be read again");
                    }
                    if failures.count == 0 {
                        counters.note_queue(&name, true);
                        may_have_notice = may_have_notice && !self.resolve_notice().await;
                    }
                    match intake {
                        Some(intake) => counters.count_events(&name, &intake),
                        None => sleep_until(began + SHORTEST_EMPTY_POLL).await,
                    }
                }
                Err(error) => {
                    let backoff = failures.add();
                    counters.note_queue(&name, false);
                    if failures.count == 1 {
                        tracing::warn!(queue = name, "cannot take events from the queue: {error}");
                    }
                    if failures.count >= self.context.config.daemon.alert_after_failures.get() {
                        self.raise_notice(&error).await;
                        may_have_notice = true;
                    }
                    sleep(backoff).await;
                }
            }
        }
    }

    async fn round(&mut self) -> Result<Option<Intake>, OpError> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => QueueReader::open(self.context, self.queue)?,
        };
        let intake = reader.take_next(self.context).await?;
        self.reader = Some(reader);
        Ok(intake)
    }

    async fn raise_notice(&self, error: &OpError) {
        let notice = Notice {
            key: notice_key(self.queue),
            stack: None,
            labels: Default::default(),
            severity: Severity::Medium,
            title: "The queue of events cannot be read".to_owned(),
            detail: format!(
                "{}: {error}. Drift is found at the scheduled scans meanwhile.",
                self.queue.name()
            ),
        };
        if let Err(error) = within(LONGEST_ROUND, self.context.announce(&notice)).await {
            tracing::warn!("cannot tell the channels that a queue cannot be read: {error}");
        }
    }

    /// False if it is left for the next round.
    async fn resolve_notice(&self) -> bool {
        let (Context { store, config, .. }, key) = (self.context, notice_key(self.queue));
        within(LONGEST_ROUND, store.resolve(&config.routes, &key)).await.is_ok()
    }
}

/// The rounds that have failed since the queue last worked.
#[derive(Default)]
struct Failures {
    count: u32,
    last_at: Option<Instant>,
}

impl Failures {
    /// Gives how long to wait.
    fn add(&mut self) -> Duration {
        let backoff = LONGEST_BACKOFF.min(FIRST_BACKOFF * (1 << self.count.min(16)));
        *self = Failures { count: self.count.saturating_add(1), last_at: Some(Instant::now()) };
        backoff
    }

    /// After a round that did not fail. True if that shows the trouble to be over.
    fn end(&mut self, had_messages: bool) -> bool {
        let is_over = self.last_at.is_some_and(|at| had_messages || at.elapsed() >= TIME_TO_COME_AGAIN);
        if is_over {
            *self = Failures::default();
        }
        is_over
    }
}

async fn resolve_former_queues(context: &Context) -> Result<(), OpError> {
    let Context { store, config, .. } = context;
    for notice in store.open_notices().await? {
        if notice.key.starts_with(NOTICES)
            && config.event_queues.iter().all(|one| notice_key(one) != notice.key)
        {
            store.resolve(&config.routes, &notice.key).await?;
        }
    }
    Ok(())
}

fn notice_key(queue: &EventQueue) -> String {
    format!("{NOTICES}{}", queue.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn backoff_doubles_and_an_empty_poll_ends_it_only_once_undeleted_messages_would_have_come_again() {
        let mut failures = Failures::default();
        assert_eq!([(); 8].map(|()| failures.add().as_secs()), [1, 2, 4, 8, 16, 32, 60, 60]);
        assert!(!failures.end(false));
        tokio::time::advance(TIME_TO_COME_AGAIN).await;
        assert_eq!([failures.end(false), failures.end(false)], [true, false]);
        assert_eq!(failures.add().as_secs(), 1);
        assert!(failures.end(true));
    }
}
