//! Starts the scans that are due, the most urgent first, for as long as there is room.
//!
//! The timetables kept here only say where to look: the database decides, under the stack's scan lease. So
//! an idle tick costs one query, however many stacks there are.

mod vigil;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::Instant;

use self::vigil::{Vigil, Vigils};
use super::clock::Clock;
use super::reports;
use super::running::{RunningScans, ScanEnd};
use crate::config::stack::Stack;
use crate::monitor::Monitor;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::due::{self, DueScan, ScanClaim};
use crate::ops::pull_requests::look_after;
use crate::ops::scan::ScanRequest;
use crate::ops::self_check::{Lateness, review_stack};
use crate::schedule::queue;
use crate::schedule::room::{Place, Room};
use crate::schedule::timetable::Timetable;
use crate::store::within;

/// How soon the retries that other processes left are learnt of.
const REREAD: Duration = Duration::from_secs(60);
/// An event bears the time at which it came, and is committed a moment later.
const LONGEST_COMMIT: Duration = Duration::from_secs(2);
const PATIENCE_FOR_REQUESTS: Duration = Duration::from_secs(5);
const PATIENCE_FOR_CLAIMS: Duration = Duration::from_secs(30);

pub(super) struct Scheduler {
    monitor: Monitor,
    stacks: Arc<[Stack]>,
    /// In the order of `stacks`.
    timetables: Vec<Timetable>,
    read_at: Option<Instant>,
    /// The database's time at the last step.
    looked_at: DateTime<Utc>,
    /// Stacks whose timetable a scan or an event has just outdated.
    outdated: BTreeSet<String>,
    running: RunningScans,
    vigils: Vigils,
    has_database: bool,
}

impl Scheduler {
    pub fn new(monitor: Monitor) -> Scheduler {
        Scheduler {
            stacks: monitor.stacks(),
            monitor,
            timetables: Vec::new(),
            read_at: None,
            looked_at: Utc::now(),
            outdated: BTreeSet::new(),
            running: RunningScans::default(),
            vigils: Vigils::default(),
            has_database: true,
        }
    }

    /// Until a stop, and then until the last scan has ended. Gives whether it had any to wait for.
    pub async fn run(mut self, clock: Clock) -> bool {
        let stop = self.monitor.context().runner.stop;
        while !stop.is_cancelled() {
            let outcome = self.step().await;
            self.note_database(outcome);
            self.monitor.health.pulse(self.has_database);
            stop.run_until_cancelled(self.wait(&clock)).await;
        }
        let had_scans = self.running.count() > 0;
        while self.running.count() > 0 {
            self.monitor.health.pulse(self.has_database);
            self.wait(&clock).await;
        }
        had_scans
    }

    /// For a tick, a scan that this process has queued, or the room that a scan leaves.
    async fn wait(&mut self, clock: &Clock) {
        let context = self.monitor.context();
        tokio::select! {
            () = clock.next_tick() => {}
            () = context.scans_queued.notified() => {}
            Some(stack) = self.running.next_ended(context.config.daemon.retry_after) => {
                self.vigils.end(&stack);
                self.outdated.insert(stack);
            }
        }
    }

    async fn step(&mut self) -> Result<(), OpError> {
        let context = self.monitor.context();
        let queued = context.store.queued_scans(self.looked_at - LONGEST_COMMIT);
        let queued = within(PATIENCE_FOR_REQUESTS, queued).await?;
        self.looked_at = queued.now;
        self.outdated.extend(queued.named_by_events);
        within(PATIENCE_FOR_CLAIMS, self.start_scans(&context, queued.now, &queued.requested)).await
    }

    async fn start_scans(
        &mut self,
        context: &Context,
        now: DateTime<Utc>,
        requested: &BTreeSet<String>,
    ) -> Result<(), OpError> {
        self.read_timetables(context, now).await?;
        let settings = &context.config.daemon;
        let mut queue = queue::most_urgent_first(&self.stacks, &self.timetables, requested, now);
        queue.retain(|(_, place)| self.running.may_start(&self.stacks[*place].name));
        let mut room = Room { engines: settings.max_engines.get().into(), budget: None };
        if queue.is_empty() || room.is_full(&self.vigils.standings()) {
            return Ok(());
        }
        room.budget = due::budget_left(context).await?;
        if room.puts_the_hung_last(&self.vigils.standings()) {
            queue.sort_by_key(|(_, place)| self.vigils.has_hung(&self.stacks[*place].name));
        }
        for (urgency, place) in queue {
            let stack = &self.stacks[place];
            let has_hung = self.vigils.has_hung(&stack.name);
            let Some(taken) = room.place_for(urgency, has_hung, &self.vigils.standings()) else { continue };
            match due::claim(context, stack, settings).await? {
                ScanClaim::Granted(due) => {
                    // Only now, since another replica may have had the stack.
                    if let Place::Of(position) = taken {
                        self.vigils.displace(position, &stack.name);
                    }
                    let vigil = self.vigils.begin(context, &stack.name);
                    self.running.start(&stack.name, scan(self.monitor.clone(), vigil, stack.clone(), due));
                }
                ScanClaim::Refused(timetable) => self.timetables[place] = timetable,
            }
        }
        Ok(())
    }

    async fn read_timetables(&mut self, context: &Context, now: DateTime<Utc>) -> Result<(), OpError> {
        let settings = &context.config.daemon;
        let stacks = self.monitor.stacks();
        if !Arc::ptr_eq(&stacks, &self.stacks) || self.read_at.is_none_or(|at| at.elapsed() > REREAD) {
            self.timetables = due::timetables(context, &stacks, settings).await?;
            self.stacks = stacks;
            self.read_at = Some(Instant::now());
        } else {
            for (stack, timetable) in self.stacks.iter().zip(&mut self.timetables) {
                if self.outdated.contains(&stack.name) {
                    let history = context.store.scan_status(&stack.name).await?;
                    *timetable = Timetable::of(stack, &history, settings, now);
                }
            }
        }
        self.outdated.clear();
        Ok(())
    }

    /// An outage is logged when it begins and when it ends.
    fn note_database(&mut self, outcome: Result<(), OpError>) {
        match (&outcome, self.has_database) {
            (Err(error), true) => tracing::error!("scans wait for the database: {error}"),
            (Ok(()), false) => tracing::info!("the database answers again"),
            _ => {}
        }
        self.has_database = outcome.is_ok();
    }
}

async fn scan(monitor: Monitor, vigil: Vigil, stack: Stack, due: Box<DueScan>) -> ScanEnd {
    let (context, started) = (vigil.context(), Instant::now());
    let request = ScanRequest { pursuits: Some(monitor.pursuits.clone()), ..ScanRequest::default() };
    let Some(mut report) = vigil.over(&stack, due.run(&context, &stack, &request)).await else {
        return ScanEnd::Unrecorded;
    };
    let began = Some(report.scanned_at);
    // A scan by hand that began later may have ended first.
    let is_recorded = |at| at == began || (at > began && report.error.is_none());
    if !context.store.scan_status(&stack.name).await.is_ok_and(|history| is_recorded(history.attempt.at)) {
        let cause = report.error.as_deref().unwrap_or("it was cut short");
        tracing::warn!(stack = stack.name, "scan not recorded, and still due: {cause}");
        return ScanEnd::Unrecorded;
    }
    let took = started.elapsed();
    look_after(&context, &stack, &mut report, false).await;
    reports::publish(&monitor, &report, took).await;
    if let Err(error) = review_stack(&context, &stack, Lateness::Excused).await {
        tracing::warn!(stack = stack.name, "cannot bring driftd's own notices up to date: {error}");
    }
    ScanEnd::Recorded
}
