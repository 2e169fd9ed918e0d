use chrono::TimeDelta;

use super::*;
use crate::config::daemon::DaemonSettings;
use crate::config::stack::Stack;
use crate::drift::model::report::Status;
use crate::schedule::history::SubgraphHistory;
use crate::schedule::timetable::{Budget, Timetable};

const SCAN_TAKES: i64 = 2;

fn at(second: i64) -> DateTime<Utc> {
    "2027-01-10T10:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::seconds(second)
}

fn checked(began: DateTime<Utc>) -> SubgraphHistory {
    let took = Duration::from_secs(SCAN_TAKES.unsigned_abs());
    let attempt = LastAttempt { status: Some(Status::Clean), at: Some(began), took, ..Default::default() };
    SubgraphHistory { resources: 10, attempt, checked_at: Some(began) }
}

/// The subgraphs `a` and `b`, scanned each hour and last at 10:00.
fn history() -> ScanHistory {
    let subgraphs = ["a", "b"].map(|name| (name.to_owned(), checked(at(0))));
    ScanHistory { subgraphs: subgraphs.into(), ..ScanHistory::default() }
}

fn timetable(history: &ScanHistory, second: i64) -> Timetable {
    let stack =
        Stack { schedule: "@hourly".parse().ok(), ..Stack::in_folder("prod".into(), Default::default()) };
    let settings = DaemonSettings { jitter: Some(Duration::ZERO), ..DaemonSettings::default() };
    Timetable::of(&stack, history, &settings, at(second))
}

fn arrive(history: &mut ScanHistory, second: i64, subgraph: &str, means: Means) {
    let Some(cause) = Cause::of(means) else { return };
    let scanned_at = history.subgraphs.get(subgraph).and_then(|known| known.attempt.at);
    let bursts = history.bursts.entry(subgraph.to_owned()).or_default();
    bursts.insert(cause, Burst::after(bursts.get(&cause).copied(), scanned_at, at(second)));
}

/// The scans that begin up to `until`, each as its second and its subgraphs. A scan is recorded when it ends.
fn scans(events: &[(i64, &str, Means)], until: i64) -> Vec<String> {
    let (mut history, mut begun) = (history(), Vec::new());
    let mut running: Option<(i64, Vec<String>)> = None;
    for second in 1..=until {
        if let Some((began, subgraphs)) = running.take_if(|(began, _)| *began + SCAN_TAKES <= second) {
            history.subgraphs.extend(subgraphs.into_iter().map(|name| (name, checked(at(began)))));
        }
        for (_, subgraph, means) in events.iter().filter(|(arrival, ..)| *arrival == second) {
            arrive(&mut history, second, subgraph, *means);
        }
        let timetable = timetable(&history, second);
        let due: Vec<String> = timetable.choose(at(second), None).0.into_iter().map(str::to_owned).collect();
        if running.is_none() && !due.is_empty() {
            begun.push(format!("{second} {}", due.concat()));
            running = Some((second, due));
        }
    }
    begun
}

fn flood(seconds: std::ops::Range<i64>, subgraph: &str, means: Means) -> Vec<(i64, &str, Means)> {
    seconds.map(|second| (second, subgraph, means)).collect()
}

#[test]
fn an_edit_scans_its_own_subgraph_at_once_and_those_during_that_scan_merge_into_one_more() {
    assert_eq!(scans(&[(5, "a", Means::Console); 30], 100), ["5 a"]);
    let events = [(5, "a", Means::Cli), (6, "a", Means::Cli), (6, "b", Means::Sdk), (7, "a", Means::Service)];
    assert_eq!(scans(&events, 100), ["5 a", "7 ab"]);
}

#[test]
fn neither_driftds_own_revert_nor_a_subgraph_that_is_gone_causes_a_scan() {
    assert_eq!(scans(&[(5, "a", Means::Driftd), (5, "gone", Means::Console)], 100), [""; 0]);
}

#[test]
fn a_deploy_causes_one_scan_after_it_with_what_services_did_meanwhile() {
    let deploy = [flood(5..20, "a", Means::Terraform), flood(25..60, "b", Means::Terraform)].concat();
    assert_eq!(scans(&deploy, 300), ["69 ab"]);
    assert_eq!(scans(&[deploy, flood(10..65, "a", Means::Service)].concat(), 300), ["69 ab"]);
}

#[test]
fn deploys_without_end_put_off_no_edit_and_their_own_scan_by_ten_minutes() {
    let events = [flood(5..1300, "a", Means::Terraform), vec![(100, "b", Means::Console)]].concat();
    assert_eq!(scans(&events, 1299), ["100 b", "605 a", "1207 a"]);
}

#[test]
fn a_stream_slows_to_a_scan_a_minute_and_its_last_event_is_scanned_too() {
    let events =
        [flood(1..300, "a", Means::Sdk), vec![(200, "b", Means::Cli), (700, "a", Means::Cli)]].concat();
    let expected = [1, 3, 5, 7, 9, 13, 19, 29, 47, 81, 143].map(|second| format!("{second} a"));
    let rest = ["200 b", "205 a", "267 a", "329 a", "700 a"].map(str::to_owned);
    assert_eq!(scans(&events, 800), [&expected[..], &rest].concat());
}

#[test]
fn an_edit_goes_before_the_schedules_and_a_stream_after_them_unless_its_own_is_due() {
    let mut history = history();
    arrive(&mut history, 100, "a", Means::Console);
    let scheduled = Urgency::Before(at(100) + Duration::from_secs(300));
    assert!(timetable(&history, 100).urgency(at(100)) < Some(scheduled));

    history.bursts.values_mut().flat_map(BTreeMap::values_mut).for_each(|burst| burst.streak = 50);
    let yearly = Urgency::Before(at(366 * 86_400));
    assert!(timetable(&history, 100).urgency(at(100)) > Some(yearly));
    assert!(timetable(&history, 3600).slots.iter().all(|slot| slot.urgency == Urgency::Before(at(7200))));
}

#[test]
fn events_wait_for_the_budget_and_for_an_api_that_throttles() {
    let mut history = history();
    arrive(&mut history, 10, "a", Means::Console);
    let chosen = |history: &ScanHistory, left| {
        timetable(history, 10).choose(at(10), Some(Budget { left, hourly: 100 })).0.len()
    };
    assert_eq!([chosen(&history, 0), chosen(&history, 1)], [0, 1]);
    history.subgraphs.get_mut("b").unwrap().attempt.was_throttled = true;
    assert_eq!(timetable(&history, 10).due_at(), Some(at(62)));
}

#[test]
fn a_clock_that_was_set_back_neither_loops_nor_loses_the_next_event() {
    let mut history = history();
    arrive(&mut history, 3000, "a", Means::Console);
    assert_eq!(timetable(&history, 10).due_at(), Some(at(3600)));
    arrive(&mut history, 20, "a", Means::Console);
    assert_eq!(timetable(&history, 20).due_at(), Some(at(20)));
}
