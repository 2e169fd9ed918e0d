//! The daemon's one timer: a job of `tokio_cron_scheduler` that ticks each second. The scheduler and
//! every chore wait on those ticks.
//!
//! A tick says only that it is time to look. What is due is worked out from the database each time, so a
//! tick that is late or dropped delays a scan and never loses one. A job for each stack could not promise
//! that: the crate forgets the times that it missed, joins the two day fields with "and", and freezes time zones.

mod job_store;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_cron_scheduler::{
    Job, JobScheduler, JobSchedulerError, SimpleJobCode, SimpleNotificationCode, SimpleNotificationStore,
};

use self::job_store::JobStore;

/// A cron job, since the crate never runs a repeated job again once a stall has made it miss a period.
const EVERY_SECOND: &str = "* * * * * *";
/// The crate's own default.
const CHANNEL_SIZE: usize = 200;
const HALF_A_TICK: Duration = Duration::from_millis(500);

/// Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Clock {
    ticks: Arc<Notify>,
}

impl Clock {
    /// It ticks until the job scheduler is shut down.
    pub async fn start() -> Result<(Clock, JobScheduler), JobSchedulerError> {
        let clock = Clock::default();
        let ticks = clock.ticks.clone();
        let jobs = JobScheduler::new_with_storage_and_code(
            Box::new(JobStore::default()),
            Box::new(SimpleNotificationStore::default()),
            Box::new(SimpleJobCode::default()),
            Box::new(SimpleNotificationCode::default()),
            CHANNEL_SIZE,
        )
        .await?;
        jobs.add(Job::new(EVERY_SECOND, move |_, _| ticks.notify_waiters())?).await?;
        jobs.start().await?;
        Ok((clock, jobs))
    }

    pub async fn next_tick(&self) {
        self.ticks.notified().await;
    }

    /// Until the tick that is nearest to the end of `span`.
    pub async fn wait(&self, span: Duration) {
        let started = Instant::now();
        loop {
            self.next_tick().await;
            if started.elapsed() + HALF_A_TICK >= span {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::{TimeDelta, Utc};

    use super::*;

    #[tokio::test]
    async fn it_goes_on_ticking_when_the_machines_clock_is_set_back() {
        let (clock, jobs) = Clock::start().await.unwrap();
        // What the scheduler finds after such a step: its last tick and its next lie an hour ahead.
        let ahead = Utc::now() + TimeDelta::hours(1);
        let context = jobs.context();
        let mut store = context.metadata_storage.write().await;
        let job = store.list_next_ticks().await.unwrap()[0].id.unwrap().into();
        store.set_next_and_last_tick(job, Some(ahead + TimeDelta::seconds(1)), Some(ahead)).await.unwrap();
        drop(store);
        for _ in 0..2 {
            tokio::time::timeout(Duration::from_secs(60), clock.next_tick()).await.unwrap();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_on_the_nearest_tick_and_never_before_the_first() {
        let clock = Clock::default();
        let ticks = clock.ticks.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                ticks.notify_waiters();
            }
        });
        for (milliseconds, seconds) in [(0, 1), (1400, 1), (1600, 2), (3_600_000, 3600)] {
            let started = Instant::now();
            clock.wait(Duration::from_millis(milliseconds)).await;
            assert_eq!(started.elapsed().as_secs(), seconds, "{milliseconds} ms");
        }
    }
}
