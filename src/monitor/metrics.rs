//! Prometheus metrics.
//!
//! Counters are this process's own. Whatever says how the estate stands is read from the database at each
//! scrape, so every replica gives the same answer and a restart loses nothing. Labels hold configured names,
//! accounts, types and fixed words, never an address, an object or an error, so the series do not grow with the estate.

use std::fmt::{self, Display};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use chrono::{DateTime, Utc};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::Monitor;
use crate::drift::model::coverage::Share;
use crate::drift::model::finding::{ActionStatus, Severity};
use crate::drift::model::report::{StackReport, Status};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::events::Intake;
use crate::ops::views::status::{StackStatus, WatchStatus, status};
use crate::ops::views::unmanaged::{self, EstateCoverage};
use crate::store::outbox::ChannelStatus;
use crate::store::reach::Reach;
use crate::store::tallies::FindingTally;

/// Within Prometheus's default timeout of 10 s, so that an outage reads as such and not as a failed scrape.
const DATABASE_PATIENCE: Duration = Duration::from_secs(5);
const STATUSES: [Status; 4] = [Status::Clean, Status::Deferred, Status::Drifted, Status::Error];
const SEVERITIES: [Severity; 3] = [Severity::Low, Severity::Medium, Severity::High];

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;

/// What this process has done since it started. Clones count together.
#[derive(Clone)]
pub struct Counters {
    scans: Family<Labels, Counter>,
    scan_seconds: Family<Labels, Histogram, fn() -> Histogram>,
    reverts: Family<Labels, Counter>,
    direct_reads: Family<Labels, Counter>,
    events: Family<Labels, Counter>,
    queues_up: Gauges,
    pub unkept_reports: Counter,
}

impl Default for Counters {
    fn default() -> Counters {
        Counters {
            scans: Family::default(),
            scan_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 2.0, 12))),
            reverts: Family::default(),
            direct_reads: Family::default(),
            events: Family::default(),
            queues_up: Gauges::default(),
            unkept_reports: Counter::default(),
        }
    }
}

impl Counters {
    pub fn count_scan(&self, report: &StackReport, took: Duration) {
        let stack = label("stack", &report.name);
        let reverted =
            report.findings.iter().filter(|finding| finding.action.status == ActionStatus::Reverted);
        self.scans.get_or_create(&with(&stack, "status", report.status)).inc();
        self.scan_seconds.get_or_create(&stack).observe(took.as_secs_f64());
        self.reverts.get_or_create(&stack).inc_by(reverted.count() as u64);
        self.direct_reads.get_or_create(&stack).inc_by(report.read_directly as u64);
    }

    /// `source` is `api`, or a queue's name.
    pub fn count_events(&self, source: &str, intake: &Intake) {
        let source = label("source", source);
        for (outcome, count) in
            [("taken", intake.taken), ("repeated", intake.repeated), ("unmatched", intake.unmatched)]
        {
            self.events.get_or_create(&with(&source, "outcome", outcome)).inc_by(count as u64);
        }
    }

    pub fn note_queue(&self, queue: &str, is_up: bool) {
        self.queues_up.get_or_create(&label("queue", queue)).set(is_up.into());
    }

    /// For a reload, after which there may be other queues.
    pub fn forget_queues(&self) {
        self.queues_up.clear();
    }
}

/// In Prometheus's text format. Without the database it gives what the process itself knows. A reader who is
/// limited to some stacks gets only how those stand: the process, the channels and the accounts are everybody's.
pub async fn scrape(monitor: &Monitor, context: &Context) -> Result<String, fmt::Error> {
    let read = async {
        let watch = status(context, &monitor.stacks()).await?;
        let listed = (unmanaged::coverage(context).await?, unmanaged::new_objects(context).await?);
        Ok::<_, OpError>((watch, context.store.open_finding_tallies().await?, listed))
    };
    let stored = tokio::time::timeout(DATABASE_PATIENCE, read).await.ok().and_then(Result::ok);

    let mut registry = Registry::with_prefix("driftd");
    let sees_all = context.reach == Reach::All;
    if sees_all {
        of_process(&mut registry, monitor);
    }
    gauge(&mut registry, "database_up", "Whether the database answered this scrape", stored.is_some().into());
    if let Some((watch, tallies, (coverage, new_objects))) = &stored {
        of_stacks(&mut registry, &watch.stacks);
        of_findings(&mut registry, &watch.stacks, tallies);
        of_obstacles(&mut registry, watch);
        if sees_all {
            of_channels(&mut registry, &watch.outbox);
            of_unmanaged(&mut registry, coverage, new_objects);
        }
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

fn of_process(registry: &mut Registry, monitor: &Monitor) {
    let counters = &monitor.counters;
    // A series that is born at 1 hides its first rise from `increase`.
    for stack in monitor.stacks().iter().map(|stack| label("stack", &stack.name)) {
        for status in STATUSES {
            counters.scans.get_or_create(&with(&stack, "status", status)).inc_by(0);
        }
        counters.reverts.get_or_create(&stack).inc_by(0);
        counters.direct_reads.get_or_create(&stack).inc_by(0);
    }
    registry.register("build", "The version", Info::new(label("version", env!("CARGO_PKG_VERSION"))));
    registry.register("scans", "Scans that this process finished", counters.scans.clone());
    registry.register(
        "scan_duration_seconds",
        "Time of a scan and its reverts",
        counters.scan_seconds.clone(),
    );
    registry.register("reverts", "Findings that this process's scans put back", counters.reverts.clone());
    registry.register(
        "direct_reads",
        "Resources that scans saw without a plan",
        counters.direct_reads.clone(),
    );
    registry.register("events", "Audit events of writes that this process was sent", counters.events.clone());
    registry.register("event_queue_up", "Whether the queue could last be read", counters.queues_up.clone());
    registry.register(
        "report_write_failures",
        "Reports that could not be kept",
        counters.unkept_reports.clone(),
    );
    gauge(
        registry,
        "scheduler_up",
        "Whether the scheduler is turning",
        monitor.health.liveness().is_ok().into(),
    );

    let providers = monitor.context().providers.running();
    let memory: u64 = providers.iter().map(|provider| provider.memory).sum();
    gauge(registry, "warm_providers", "Provider processes kept running", providers.len() as i64);
    gauge(registry, "warm_provider_memory_bytes", "Their memory", memory as i64);
}

fn of_stacks(registry: &mut Registry, stacks: &[StackStatus]) {
    let mut each = |name: &str, help: &str, value: fn(&StackStatus) -> Option<i64>| {
        let series = stacks.iter().filter_map(|stack| Some((label("stack", &stack.name), value(stack)?)));
        gauges(registry, name, help, series);
    };
    each("stack_resources", "Managed resources", |stack| Some(stack.resources() as i64));
    each("stack_overdue", "Whether a part has gone unchecked for too long", |stack| {
        Some(stack.overdue.into())
    });
    each("stack_stuck", "Whether a scan has shown no progress", |stack| Some(stack.stuck.into()));
    each("stack_consecutive_failures", "Failed scans in a row", |stack| Some(stack.failures.into()));
    each("stack_last_scan_timestamp_seconds", "The last attempt", |stack| seconds(stack.last_scan_at));
    each("stack_next_scan_timestamp_seconds", "The next scan", |stack| seconds(stack.next_scan_at));
    each("stack_checked_timestamp_seconds", "Every subgraph has been checked since then", |stack| {
        seconds(stack.checked_at())
    });

    let mut by_status = |name: &str, help: &str, value: fn(&StackStatus, Option<Status>) -> i64| {
        let series = stacks.iter().flat_map(|stack| {
            let own = label("stack", &stack.name);
            STATUSES.map(|status| (with(&own, "status", status), value(stack, Some(status))))
        });
        gauges(registry, name, help, series);
    };
    by_status("stack_status", "1 for the status that the stack has", |stack, status| {
        (stack.status == status).into()
    });
    by_status("subgraphs", "Subgraphs by the status of their last scan", |stack, status| {
        stack.subgraphs.iter().filter(|subgraph| subgraph.status == status).count() as i64
    });
}

/// A stack that was never scanned has no series: unknown is not zero.
fn of_findings(registry: &mut Registry, stacks: &[StackStatus], tallies: &[FindingTally]) {
    let (drift, by_kind) = (Gauges::default(), Gauges::default());
    for stack in
        stacks.iter().filter(|stack| stack.subgraphs.iter().any(|part| part.last_checked_at.is_some()))
    {
        for severity in SEVERITIES {
            drift.get_or_create(&with(&label("stack", &stack.name), "severity", severity)).set(0);
        }
    }
    for tally in tallies.iter().filter(|tally| stacks.iter().any(|stack| stack.name == tally.stack)) {
        let stack = label("stack", &tally.stack);
        by_kind.get_or_create(&with(&stack, "kind", tally.kind)).inc_by(tally.count);
        if let Some(severity) = tally.severity {
            drift.get_or_create(&with(&stack, "severity", severity)).inc_by(tally.count);
        }
    }
    registry.register("open_drift", "Open findings that are drift", drift);
    registry.register("open_findings", "Open findings of every kind", by_kind);
}

fn of_channels(registry: &mut Registry, channels: &[ChannelStatus]) {
    let mut each = |name: &str, help: &str, value: fn(&ChannelStatus) -> Option<i64>| {
        let series = channels.iter().filter_map(|of| Some((label("channel", &of.channel), value(of)?)));
        gauges(registry, name, help, series);
    };
    each("alerts_queued", "Alerts waiting to be sent", |of| Some(of.queued));
    each("alerts_failed", "Alerts given up on, within the retention", |of| Some(of.failed));
    each("alert_oldest_queued_timestamp_seconds", "The oldest waiting alert", |of| {
        seconds(of.oldest_queued_at)
    });
    each("alert_last_delivered_timestamp_seconds", "The last delivery", |of| seconds(of.last_delivered_at));
    each("alert_last_failed_timestamp_seconds", "The last alert given up on", |of| {
        seconds(of.last_failed_at)
    });
}

fn of_obstacles(registry: &mut Registry, watch: &WatchStatus) {
    let leases =
        watch.locks.iter().map(|lease| with(&label("stack", &lease.stack), "purpose", &lease.purpose));
    let holds = watch.holds.iter().map(|hold| label("stack", &hold.stack));
    gauges(registry, "leases", "Runs that hold locks", leases.map(|labels| (labels, 1)));
    gauges(registry, "holds", "Holds in force", holds.map(|labels| (labels, 1)));
    gauge(registry, "open_notices", "Troubles of driftd's own that are open", watch.notices.len() as i64);
}

/// Before the first run there are no counts: unknown is not zero.
fn of_unmanaged(registry: &mut Registry, coverage: &EstateCoverage, new_objects: &[(Severity, u64)]) {
    let run = coverage.last_run.as_ref();
    let problems = run.map_or(0, |run| run.problems.len() as i64);
    gauge(
        registry,
        "unmanaged_run_problems",
        "What went wrong in the last search for unmanaged objects",
        problems,
    );
    let Some(run) = run else { return };
    gauge(registry, "unmanaged_last_run_timestamp_seconds", "When it ended", run.finished_at.timestamp());
    let new = new_objects.iter().map(|(severity, count)| (label("severity", severity), *count as i64));
    gauges(registry, "new_unmanaged_objects", "Unmanaged objects that came after the baseline", new);

    let (objects, unchecked) = (Gauges::default(), Gauges::default());
    let shares = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for account in &coverage.accounts {
        let own = with(&label("provider", &account.provider), "account", &account.account);
        unchecked.get_or_create(&own).set(account.unchecked_lists() as i64);
        if let Some(share) = account.counts.share {
            shares.get_or_create(&own).set(share);
        }
        for of_type in account.types.iter().filter(|of_type| !of_type.counts.is_empty()) {
            let Share { managed, unmanaged, hidden, .. } = of_type.counts;
            let own = with(&own, "type", &of_type.resource_type);
            for (standing, count) in [("managed", managed), ("unmanaged", unmanaged), ("hidden", hidden)] {
                objects.get_or_create(&with(&own, "standing", standing)).set(count as i64);
            }
        }
    }
    registry.register("listed_objects", "Objects in the cloud, by whether code manages them", objects);
    registry.register("coverage_ratio", "The share of an account's objects that is under code", shares);
    registry.register(
        "unchecked_lists",
        "Lists of a type in a region that failed or were cut short",
        unchecked,
    );
}

fn gauge(registry: &mut Registry, name: &str, help: &str, value: i64) {
    let gauge: Gauge = Gauge::default();
    gauge.set(value);
    registry.register(name, help, gauge);
}

/// Values with the same labels add up.
fn gauges(registry: &mut Registry, name: &str, help: &str, series: impl Iterator<Item = (Labels, i64)>) {
    let family = Gauges::default();
    for (labels, value) in series {
        family.get_or_create(&labels).inc_by(value);
    }
    registry.register(name, help, family);
}

fn label(name: &'static str, value: impl Display) -> Labels {
    vec![(name, value.to_string())]
}

fn with(labels: &Labels, name: &'static str, value: impl Display) -> Labels {
    [labels.clone(), label(name, value)].concat()
}

fn seconds(time: Option<DateTime<Utc>>) -> Option<i64> {
    time.map(|time| time.timestamp())
}
