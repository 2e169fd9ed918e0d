//! Where the job scheduler keeps the time of the next tick.
//!
//! It polls this store at a steady pace, but compares what it finds with the machine's clock. Once that is set
//! back, the tick would wait for the clock to catch up. So a tick that lies too far ahead is reported as due.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::BoxFuture;
use tokio_cron_scheduler::job::job_data::{JobAndNextTick, JobStoredData};
use tokio_cron_scheduler::store::{DataStore, InitStore};
use tokio_cron_scheduler::{JobSchedulerError, MetaDataStorage, SimpleMetadataStore};
use uuid::Uuid;

type Answer<T> = BoxFuture<'static, Result<T, JobSchedulerError>>;

/// Only for jobs that run every second.
#[derive(Default)]
pub struct JobStore(SimpleMetadataStore);

impl MetaDataStorage for JobStore {
    fn list_next_ticks(&mut self) -> Answer<Vec<JobAndNextTick>> {
        let listed = self.0.list_next_ticks();
        Box::pin(async move {
            let mut jobs = listed.await?;
            let now = Utc::now().timestamp().unsigned_abs();
            for job in jobs.iter_mut().filter(|job| job.next_tick > now + 1) {
                // The scheduler has read the clock already. To it, 0 means never.
                (job.next_tick, job.last_tick) = (1, None);
            }
            Ok(jobs)
        })
    }

    fn set_next_and_last_tick(
        &mut self,
        job: Uuid,
        next: Option<DateTime<Utc>>,
        last: Option<DateTime<Utc>>,
    ) -> Answer<()> {
        self.0.set_next_and_last_tick(job, next, last)
    }

    fn time_till_next_job(&mut self) -> Answer<Option<Duration>> {
        self.0.time_till_next_job()
    }
}

impl DataStore<JobStoredData> for JobStore {
    fn get(&mut self, job: Uuid) -> Answer<Option<JobStoredData>> {
        self.0.get(job)
    }

    fn add_or_update(&mut self, data: JobStoredData) -> Answer<()> {
        self.0.add_or_update(data)
    }

    fn delete(&mut self, job: Uuid) -> Answer<()> {
        self.0.delete(job)
    }
}

impl InitStore for JobStore {
    fn init(&mut self) -> Answer<()> {
        self.0.init()
    }

    fn inited(&mut self) -> Answer<bool> {
        self.0.inited()
    }
}
