//! The last two weeks of drift: how much was open, how severe it was, and how soon it was resolved.

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use schemars::JsonSchema;
use serde::Serialize;

use crate::drift::model::finding::Severity;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::trend::{DriftHistory, Resolved};

const DAYS: i64 = 14;
const SEVERITIES: [Severity; 3] = [Severity::High, Severity::Medium, Severity::Low];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trend {
    /// The oldest first.
    pub days: Vec<Day>,
    /// From first seen to closed, of the drift that closed in those days. Null where none did.
    pub median_seconds_to_resolve: BySeverity<Option<i64>>,
}

/// One day, by UTC.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Day {
    pub date: NaiveDate,
    /// False before driftd watched any stack. The day's zeros then say nothing.
    pub watched: bool,
    pub opened: u64,
    pub closed: u64,
    /// At its end, or for today, now.
    pub open: u64,
    /// Each finding by the severity that it was last given.
    pub open_by_severity: BySeverity<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct BySeverity<T> {
    pub high: T,
    pub medium: T,
    pub low: T,
}

pub async fn trend(context: &Context) -> Result<Trend, OpError> {
    let first = context.store.now().await?.date_naive() - TimeDelta::days(DAYS - 1);
    let start = first.and_time(NaiveTime::MIN).and_utc();
    Ok(Trend::of(first, &context.store.drift_history(&context.reach, start, DAYS).await?))
}

impl Trend {
    fn of(first: NaiveDate, history: &DriftHistory) -> Trend {
        let (mut days, mut still_open, mut watched) = (Vec::new(), [0; 3], false);
        for (date, arrivals) in first.iter_days().zip(&history.arrivals) {
            let resolved = || history.resolved.iter();
            let closed = resolved().filter(|drift| drift.closed_at.date_naive() == date).count() as u64;
            let closed_later = Vec::from_iter(resolved().filter(|drift| was_open_after(drift, date)));
            still_open = std::array::from_fn(|at| still_open[at] + arrivals.still_open[at]);
            let open = still_open.iter().sum::<u64>() + closed_later.len() as u64;
            let [high, medium, low] = std::array::from_fn(|at| {
                let own = closed_later.iter().filter(|drift| drift.severity == Some(SEVERITIES[at]));
                still_open[at] + own.count() as u64
            });
            watched |= history.watched_since.is_some_and(|since| since.date_naive() <= date)
                || open + arrivals.opened + closed > 0;
            let open_by_severity = BySeverity { high, medium, low };
            days.push(Day { date, watched, opened: arrivals.opened, closed, open, open_by_severity });
        }
        let [high, medium, low] = SEVERITIES.map(|severity| median_seconds(&history.resolved, severity));
        Trend { days, median_seconds_to_resolve: BySeverity { high, medium, low } }
    }
}

/// Drift whose opening the log no longer has is older than any of the days.
fn was_open_after(drift: &Resolved, date: NaiveDate) -> bool {
    drift.opened_at.is_none_or(|at| at.date_naive() <= date) && drift.closed_at.date_naive() > date
}

fn median_seconds(resolved: &[Resolved], severity: Severity) -> Option<i64> {
    let own = resolved.iter().filter(|drift| drift.severity == Some(severity));
    let mut spans: Vec<i64> =
        own.filter_map(|drift| Some((drift.closed_at - drift.opened_at?).num_seconds().max(0))).collect();
    spans.sort_unstable();
    Some(spans.get(spans.len() / 2)?.midpoint(spans[(spans.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;
    use crate::store::trend::Arrivals;

    #[test]
    fn each_day_has_what_was_open_at_its_end_and_days_before_the_watch_say_so() {
        let hour = |hours| DateTime::UNIX_EPOCH + TimeDelta::hours(hours);
        let high = |opened, closed| Resolved {
            severity: Some(Severity::High),
            opened_at: Some(hour(opened)),
            closed_at: hour(closed),
        };
        let arrivals = [(0, [0; 3]), (0, [0; 3]), (3, [0, 0, 1]), (1, [0, 1, 0])];
        let history = DriftHistory {
            watched_since: Some(hour(30)),
            arrivals: arrivals.map(|(opened, still_open)| Arrivals { opened, still_open }).into(),
            resolved: vec![high(50, 52), high(70, 80)],
        };
        let trend = Trend::of(DateTime::UNIX_EPOCH.date_naive(), &history);
        let days =
            trend.days.iter().map(|day| (day.watched, day.closed, day.open, day.open_by_severity.high));
        assert_eq!(
            Vec::from_iter(days),
            [(false, 0, 0, 0), (true, 0, 0, 0), (true, 1, 2, 1), (true, 1, 2, 0)]
        );
        assert_eq!(
            trend.median_seconds_to_resolve,
            BySeverity { high: Some(6 * 3600), medium: None, low: None }
        );
    }
}
