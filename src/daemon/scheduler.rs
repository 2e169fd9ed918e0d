//! Starts the scans that are due, the most urgent first, for as long as there is room.
//!
//! The timetables kept here only say where to look: the database decides, under the stack's turn. So
//! an idle tick costs one query, however many stacks there are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::watch;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::timeout;

use super::{Handle, reports};
use crate::config::stack::Stack;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::scan::ScanRequest;
use crate::ops::schedule::due::{self, Claim, DueScan};
use crate::ops::schedule::timetable::{Timetable, Urgency};
use crate::ops::self_check::{Lateness, review_stack};
use crate::store::within;

/// How soon the retries that other processes left are learnt of.
const REREAD: Duration = Duration::from_secs(60);
/// The clock follows the wall clock, and falls silent when that is set back.
const LONGEST_TICK: Duration = Duration::from_secs(5);
const PATIENCE_FOR_A_LOOK: Duration = Duration::from_secs(5);
const PATIENCE_FOR_CLAIMS: Duration = Duration::from_secs(30);

pub(super) struct Scheduler {
    daemon: Handle,
    stacks: Arc<[Stack]>,
    /// In the order of `stacks`.
    timetables: Vec<Timetable>,
    read_at: Option<Instant>,
    /// Each gives whether its outcome was recorded.
    scans: JoinSet<bool>,
    running: HashMap<Id, String>,
    /// Stacks whose timetable a scan has just outdated.
    outdated: BTreeSet<String>,
    /// Stacks that are still due because their scan left no record, and when to try again.
    resting: BTreeMap<String, Instant>,
    has_database: bool,
}

impl Scheduler {
    pub fn new(daemon: Handle) -> Scheduler {
        Scheduler {
            stacks: daemon.stacks(),
            daemon,
            timetables: Vec::new(),
            read_at: None,
            scans: JoinSet::new(),
            running: HashMap::new(),
            outdated: BTreeSet::new(),
            resting: BTreeMap::new(),
            has_database: true,
        }
    }

    /// Until a stop, and then until the last scan has ended. Gives whether it had any to wait for.
    pub async fn run(mut self, mut ticks: watch::Receiver<()>) -> bool {
        let stop = self.daemon.context().runner.stop;
        while !stop.is_cancelled() {
            let outcome = self.step().await;
            self.note_database(outcome);
            stop.run_until_cancelled(self.wait(&mut ticks)).await;
        }
        let had_scans = !self.scans.is_empty();
        while !self.scans.is_empty() {
            self.daemon.tick(self.has_database);
            self.wait(&mut ticks).await;
        }
        had_scans
    }

    /// For a tick, or for the room that a scan leaves.
    async fn wait(&mut self, ticks: &mut watch::Receiver<()>) {
        tokio::select! {
            _ = timeout(LONGEST_TICK, ticks.changed()) => {}
            Some(ended) = self.scans.join_next_with_id() => self.note_end(ended),
        }
    }

    async fn step(&mut self) -> Result<(), OpError> {
        let context = self.daemon.context();
        let (now, requested) = within(PATIENCE_FOR_A_LOOK, context.store.requested_stacks()).await?;
        within(PATIENCE_FOR_CLAIMS, self.start_scans(&context, now, &requested)).await
    }

    async fn start_scans(
        &mut self,
        context: &Context,
        now: DateTime<Utc>,
        requested: &BTreeSet<String>,
    ) -> Result<(), OpError> {
        let settings = &context.config.daemon;
        self.read_timetables(context, now).await?;
        let room = usize::from(settings.max_engines.get());
        let queue = if self.scans.len() < room { self.queue(now, requested) } else { Vec::new() };
        let is_spent = !queue.is_empty() && due::allowance(context).await? == Some(0);
        for (urgency, place) in queue {
            if self.scans.len() >= room || (is_spent && urgency != Urgency::Requested) {
                break;
            }
            let stack = &self.stacks[place];
            match due::claim(context, stack, settings).await? {
                Claim::Granted(due) => {
                    let scan =
                        self.scans.spawn(scan(self.daemon.clone(), context.clone(), stack.clone(), due));
                    self.running.insert(scan.id(), stack.name.clone());
                }
                Claim::Refused(timetable) => self.timetables[place] = timetable,
            }
        }
        Ok(())
    }

    async fn read_timetables(&mut self, context: &Context, now: DateTime<Utc>) -> Result<(), OpError> {
        let (stacks, settings) = (self.daemon.stacks(), &context.config.daemon);
        if !Arc::ptr_eq(&stacks, &self.stacks) || self.read_at.is_none_or(|at| at.elapsed() > REREAD) {
            self.timetables = due::timetables(context, &stacks, settings).await?;
            (self.stacks, self.read_at) = (stacks, Some(Instant::now()));
        } else {
            for (stack, timetable) in self.stacks.iter().zip(&mut self.timetables) {
                if self.outdated.contains(&stack.name) {
                    *timetable =
                        Timetable::of(stack, &context.store.scan_status(&stack.name).await?, settings, now);
                }
            }
        }
        self.outdated.clear();
        self.resting.retain(|_, until| *until > Instant::now());
        Ok(())
    }

    /// The places of the stacks that seem to be due, the most urgent first.
    fn queue(&self, now: DateTime<Utc>, requested: &BTreeSet<String>) -> Vec<(Urgency, usize)> {
        let entry = |(place, (stack, timetable)): (usize, (&Stack, &Timetable))| {
            let name = &stack.name;
            let urgency =
                if requested.contains(name) { Urgency::Requested } else { timetable.urgency(now)? };
            let is_free =
                !self.resting.contains_key(name) && self.running.values().all(|running| running != name);
            is_free.then_some((urgency, place))
        };
        let mut queue: Vec<_> =
            self.stacks.iter().zip(&self.timetables).enumerate().filter_map(entry).collect();
        queue.sort_unstable();
        queue
    }

    fn note_end(&mut self, ended: Result<(Id, bool), JoinError>) {
        let (id, is_recorded) = ended.unwrap_or_else(|error| (error.id(), false));
        let Some(stack) = self.running.remove(&id) else { return };
        if !is_recorded {
            self.resting
                .insert(stack.clone(), Instant::now() + self.daemon.context().config.daemon.retry_after);
        }
        self.outdated.insert(stack);
    }

    /// An outage is logged when it begins and when it ends.
    fn note_database(&mut self, outcome: Result<(), OpError>) {
        match (&outcome, self.has_database) {
            (Err(error), true) => tracing::error!("scans wait for the database: {error}"),
            (Ok(()), false) => tracing::info!("the database answers again"),
            _ => {}
        }
        self.has_database = outcome.is_ok();
        self.daemon.tick(self.has_database);
    }
}

/// Gives whether the outcome was recorded. If not, the subgraphs are still due.
async fn scan(daemon: Handle, context: Context, stack: Stack, due: Box<DueScan>) -> bool {
    let request = ScanRequest::default();
    let started = Instant::now();
    let Some(report) = due.run(&context, &stack, &request).await else { return false };
    let began = Some(report.scanned_at);
    // A scan by hand that began later may have ended first.
    let is_recorded = |at| at == began || (at > began && report.error.is_none());
    if !context
        .store
        .scan_status(&stack.name)
        .await
        .is_ok_and(|scan_status| is_recorded(scan_status.attempt.at))
    {
        let cause = report.error.as_deref().unwrap_or("it was cut short");
        tracing::warn!(stack = stack.name, "scan not recorded, and still due: {cause}");
        return false;
    }
    reports::publish(&daemon, &report, started.elapsed()).await;
    if let Err(error) = review_stack(&context, &stack, Lateness::Excused).await {
        tracing::warn!(stack = stack.name, "cannot bring driftd's own notices up to date: {error}");
    }
    true
}
