//! `[revert]`: whether, when and how much driftd reverts by itself.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use serde::Deserialize;

use super::spelling::{Span, Zone};
use crate::drift::revert::policy::{Freeze, RevertPolicy, Window};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RevertFile {
    auto: bool,
    dry_run: bool,
    max_per_scan: Option<usize>,
    min_age: Option<Span>,
    remove_added_keys: bool,
    give_up_after: Option<std::num::NonZeroUsize>,
    give_up_within: Option<Span>,
    timezone: Option<Zone>,
    windows: Vec<WindowText>,
    freezes: Vec<FreezeTable>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct WindowText(Window);

#[derive(Deserialize)]
#[serde(try_from = "FreezeFile")]
struct FreezeTable(Freeze);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FreezeFile {
    from: toml::Value,
    until: toml::Value,
    reason: Option<String>,
}

impl RevertFile {
    pub fn into_policy(self) -> RevertPolicy {
        let defaults = RevertPolicy::default();
        let delta = |Span(duration): Span| TimeDelta::milliseconds(Duration::as_millis(&duration) as i64);
        RevertPolicy {
            auto: self.auto,
            dry_run: self.dry_run,
            max_per_scan: self.max_per_scan.unwrap_or(defaults.max_per_scan),
            min_age: self.min_age.map_or(defaults.min_age, delta),
            remove_added_keys: self.remove_added_keys,
            give_up_after: self.give_up_after.map_or(defaults.give_up_after, usize::from),
            give_up_within: self.give_up_within.map_or(defaults.give_up_within, delta),
            timezone: self.timezone.map_or(defaults.timezone, |zone| zone.0),
            windows: self.windows.into_iter().map(|window| window.0).collect(),
            freezes: self.freezes.into_iter().map(|freeze| freeze.0).collect(),
        }
    }
}

impl TryFrom<String> for WindowText {
    type Error = String;

    fn try_from(text: String) -> Result<WindowText, String> {
        read_window(&text).map(WindowText).ok_or_else(|| {
            format!("{text:?} is not a window; write it like \"Mon-Fri 09:00-17:00\", \"Sat,Sun\" or \"22:00-06:00\"")
        })
    }
}

fn read_window(text: &str) -> Option<Window> {
    let (days, hours) = text.split_at(text.find(|first: char| first.is_ascii_digit()).unwrap_or(text.len()));
    let clock = |time: &str| match time.trim() {
        "24:00" => Some(NaiveTime::MIN),
        time => NaiveTime::parse_from_str(time, "%H:%M").ok(),
    };
    let (from, until) = if hours.is_empty() { ("0:00", "0:00") } else { hours.split_once('-')? };
    let mut window = Window { days: Vec::new(), from: clock(from)?, until: clock(until)? };
    for range in if days.trim().is_empty() && !hours.is_empty() { "Mon-Sun" } else { days }.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (Weekday, Weekday) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        window.days.extend(std::iter::successors(Some(first), |day| (*day != last).then(|| day.succ())));
    }
    Some(window)
}

impl TryFrom<FreezeFile> for FreezeTable {
    type Error = String;

    fn try_from(file: FreezeFile) -> Result<FreezeTable, String> {
        // A bare date as the end takes in that whole day.
        let (from, until) = (read_local_time(&file.from, 0)?, read_local_time(&file.until, 1)?);
        if until <= from {
            return Err("the freeze ends before it starts; correct `from` or `until`".to_owned());
        }
        Ok(FreezeTable(Freeze { from, until, reason: file.reason }))
    }
}

fn read_local_time(value: &toml::Value, days_after_date: i64) -> Result<NaiveDateTime, String> {
    let text = match value {
        toml::Value::String(text) => text.trim().replace(' ', "T"),
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    };
    let midnight =
        |date: NaiveDate| date.and_time(NaiveTime::MIN).checked_add_signed(TimeDelta::days(days_after_date));
    (text.parse().ok())
        .or_else(|| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M").ok())
        .or_else(|| text.parse().ok().and_then(midnight))
        .ok_or_else(|| {
            format!("{text:?} is not a local time; write it like \"2027-01-02T08:00\", and set `timezone`")
        })
}
