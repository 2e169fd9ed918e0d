//! Which stack is scanned first.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::timetable::{Timetable, Urgency};
use crate::config::stack::Stack;

/// The places in `stacks` of those that are due or `requested`. `timetables` has one for each stack, and may
/// be older than the requests.
pub fn most_urgent_first(
    stacks: &[Stack],
    timetables: &[Timetable],
    requested: &BTreeSet<String>,
    now: DateTime<Utc>,
) -> Vec<(Urgency, usize)> {
    let mut queue = Vec::new();
    for (place, (stack, timetable)) in stacks.iter().zip(timetables).enumerate() {
        if requested.contains(&stack.name) {
            queue.push((Urgency::Requested, place));
        } else if let Some(urgency) = timetable.urgency(now) {
            queue.push((urgency, place));
        }
    }
    queue.sort_unstable();
    queue
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::daemon::DaemonSettings;
    use crate::schedule::history::{LastAttempt, ScanHistory, SubgraphHistory};

    fn at(time: &str) -> DateTime<Utc> {
        format!("2027-01-10T{time}:00Z").parse().unwrap()
    }

    /// Each stack was last scanned at 10:00.
    fn queue(now: &str, requested: &[&str]) -> Vec<String> {
        let settings = DaemonSettings { jitter: Some(Default::default()), ..DaemonSettings::default() };
        let attempt = LastAttempt { at: Some(at("10:00")), ..LastAttempt::default() };
        let subgraphs = [("all".into(), SubgraphHistory { attempt, ..SubgraphHistory::default() })].into();
        let history = ScanHistory { subgraphs, ..ScanHistory::default() };
        let stacks =
            [("daily", "@daily"), ("hourly", "@hourly"), ("often", "*/5 * * * *")].map(|(name, cron)| {
                Stack { schedule: cron.parse().ok(), ..Stack::in_folder(name.into(), Default::default()) }
            });
        let timetables = stacks.each_ref().map(|stack| Timetable::of(stack, &history, &settings, at(now)));
        let requested = requested.iter().map(|name| name.to_string()).collect();
        let queue = most_urgent_first(&stacks, &timetables, &requested, at(now));
        queue.into_iter().map(|(_, place)| stacks[place].name.clone()).collect()
    }

    #[test]
    fn requests_go_first_and_then_what_would_soonest_be_due_again() {
        for (now, requested, expected) in [
            ("10:04", vec![], vec![]),
            ("10:05", vec![], vec!["often"]),
            ("11:00", vec![], vec!["often", "hourly"]),
            ("10:04", vec!["daily", "unwatched"], vec!["daily"]),
            ("11:00", vec!["hourly"], vec!["hourly", "often"]),
        ] {
            assert_eq!(queue(now, &requested), expected, "at {now}");
        }
    }
}
