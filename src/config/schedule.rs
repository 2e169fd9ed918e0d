//! Schedules, with crontab's meaning: five fields, or six with seconds first.

use std::str::FromStr;

use chrono::{DateTime, SubsecRound, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Deserializer};

/// When both the day of the month and the day of the week are given, either one matches.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule(Cron);

impl Schedule {
    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.find_next_occurrence(&time.trunc_subsecs(0), false).ok()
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
        let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).build();
        let schedule = Schedule(parser.parse(text.trim()).map_err(|error| refuse(&error))?);
        schedule
            .next_after(DateTime::UNIX_EPOCH)
            .map(|_| schedule)
            .ok_or_else(|| refuse(&"that day never comes"))
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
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

    #[test]
    fn a_schedule_that_never_comes_is_refused() {
        assert!("0 0 31 2 *".parse::<Schedule>().unwrap_err().contains("never"));
    }
}
