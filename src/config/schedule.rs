//! Schedules, with crontab's meaning: five fields, or six with seconds first.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use chrono_tz::Tz;
use croner::Cron;
use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use serde::{Deserialize, Deserializer};

/// How many gaps between its times a schedule's period is judged by.
const GAPS_SAMPLED: usize = 12;

/// When both the day of the month and the day of the week are given, either one matches.
///
/// A time of day that daylight saving skips comes at the end of the gap, and one that it repeats comes
/// once. A schedule with a wildcard or a step in its time goes on at its pace through both.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    cron: Arc<Cron>,
    zone: Tz,
    period: Duration,
}

impl Schedule {
    pub fn in_zone(self, zone: Tz) -> Schedule {
        Schedule { zone, ..self }
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let local = time.trunc_subsecs(0).with_timezone(&self.zone);
        Some(self.cron.find_next_occurrence(&local, false).ok()?.to_utc())
    }

    /// The shortest usual gap between two of its times.
    pub fn period(&self) -> Duration {
        self.period
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        let refuse = |cause: &dyn std::fmt::Display| {
            format!(
                "{text:?} is not a schedule ({cause}); write five cron fields, such as \"*/15 * * * *\", or six with seconds first"
            )
        };
        let cron = Arc::new(parse_cron(text).map_err(|error| refuse(&error))?);
        let schedule = Schedule { cron, zone: Tz::UTC, period: Duration::ZERO };
        let times = std::iter::successors(schedule.next_after(DateTime::UNIX_EPOCH), |time| {
            schedule.next_after(*time)
        });
        let times: Vec<_> = times.take(GAPS_SAMPLED + 1).collect();
        let period = times.windows(2).filter_map(|pair| (pair[1] - pair[0]).to_std().ok()).min();
        Ok(Schedule { period: period.ok_or_else(|| refuse(&"that day never comes"))?, ..schedule })
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Every cron expression in the configuration is read by this, and so means the same.
pub(super) fn parse_cron(text: &str) -> Result<Cron, CronError> {
    let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(schedule: &str, after: &str) -> String {
        schedule.parse::<Schedule>().unwrap().next_after(after.parse().unwrap()).unwrap().to_rfc3339()
    }

    #[test]
    fn schedules_mean_what_they_do_in_a_crontab() {
        assert_eq!(next("*/15 * * * *", "2027-01-01T10:00:00.5Z"), "2027-01-01T10:15:00+00:00");
        assert_eq!(next("*/15 * * * * *", "2027-01-01T10:00:00Z"), "2027-01-01T10:00:15+00:00");
        assert_eq!(next("0 0 13 * 1", "2027-01-01T10:00:00Z"), "2027-01-04T00:00:00+00:00");
        assert_eq!(next("0 0 * * 0", "2027-01-01T10:00:00Z"), next("0 0 * * 7", "2027-01-01T10:00:00Z"));
        assert_eq!(next("@daily", "2027-01-01T10:00:00Z"), "2027-01-02T00:00:00+00:00");
    }

    /// Its next four times in Berlin, as UTC days and times.
    fn in_berlin(schedule: &str, after: &str) -> Vec<String> {
        let schedule = schedule.parse::<Schedule>().unwrap().in_zone(Tz::Europe__Berlin);
        let times = std::iter::successors(after.parse().ok(), |time| schedule.next_after(*time));
        times.skip(1).take(4).map(|time| time.format("%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_that_daylight_saving_skips_or_repeats_comes_once() {
        let (spring, autumn) = ("2027-03-27T00:00:00Z", "2027-10-30T00:00:00Z");
        assert_eq!(in_berlin("30 2 * * *", spring), ["27 01:30", "28 01:00", "29 00:30", "30 00:30"]);
        assert_eq!(in_berlin("30 2 * * *", autumn), ["30 00:30", "31 00:30", "01 01:30", "02 01:30"]);
        assert_eq!(in_berlin("30 2,14 * * *", spring), ["27 01:30", "27 13:30", "28 01:00", "28 12:30"]);
    }

    #[test]
    fn an_hourly_schedule_keeps_its_pace_through_daylight_saving() {
        assert_eq!(
            in_berlin("0 * * * *", "2027-03-27T23:30:00Z"),
            ["28 00:00", "28 01:00", "28 02:00", "28 03:00"]
        );
        assert_eq!(
            in_berlin("0 * * * *", "2027-10-30T23:30:00Z"),
            ["31 00:00", "31 01:00", "31 02:00", "31 03:00"]
        );
    }

    #[test]
    fn a_schedule_that_never_comes_is_refused() {
        assert!("0 0 31 2 *".parse::<Schedule>().unwrap_err().contains("never"));
    }
}
