//! The one place through which every finished scan of the daemon passes.

use std::time::Duration;

use crate::drift::model::report::StackReport;
use crate::monitor::Monitor;
use crate::ops::report_folder;
use crate::ops::views::overview;

/// A scan that was cut short by a stop, or that lost its scan lease to another replica, does not come by.
pub(super) async fn publish(monitor: &Monitor, report: &StackReport, took: Duration) {
    overview::remember(&monitor.context(), report).await;
    let (stack, status, subgraphs) = (&report.name, report.status, report.subgraphs.len());
    let drift = report.findings.iter().filter(|finding| finding.is_open_drift()).count();
    let (seconds, read_directly) = (took.as_secs(), report.read_directly);
    match &report.error {
        Some(error) => tracing::error!(stack, seconds, "scan failed: {error}"),
        None => tracing::info!(stack, %status, subgraphs, drift, read_directly, seconds, "scanned"),
    }
    if let Err(error) = report_folder::keep(&monitor.context(), report).await {
        monitor.counters.unkept_reports.inc();
        tracing::error!(stack, "{error}");
    }
    monitor.counters.count_scan(report, took);
}
