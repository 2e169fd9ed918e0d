use chrono::TimeDelta;

use super::*;

const HOURLY: &str = "0 * * * *";

fn at(time: &str) -> DateTime<Utc> {
    format!("2027-01-10T{time}Z").parse().unwrap()
}

/// `edge` is scanned every five minutes.
fn stack(name: &str, schedule: &str) -> Stack {
    let mut stack = Stack::in_folder(name.into(), Default::default());
    stack.schedule = schedule.parse().ok();
    stack.subgraph_schedules.insert("edge".into(), "*/5 * * * *".parse().unwrap());
    stack
}

fn tried(time: &str, status: Status, failures: u32) -> SubgraphHistory {
    let time = Some(at(time));
    let attempt = LastAttempt {
        status: Some(status),
        detail: None,
        was_throttled: false,
        at: time,
        took: Duration::ZERO,
        failures,
        watched_since: Some(at("00:00:00")),
    };
    SubgraphHistory { resources: 10, attempt, checked_at: time.filter(|_| status == Status::Clean) }
}

fn throttled(time: &str, failures: u32) -> SubgraphHistory {
    let mut failed = tried(time, Status::Error, failures);
    failed.attempt.was_throttled = true;
    failed
}

fn clean(time: &str) -> SubgraphHistory {
    tried(time, Status::Clean, 0)
}

fn history(subgraphs: &[(&str, SubgraphHistory)]) -> ScanHistory {
    let subgraphs = subgraphs.iter().map(|(name, subgraph)| (name.to_string(), subgraph.clone()));
    ScanHistory { subgraphs: subgraphs.collect(), ..ScanHistory::default() }
}

fn timetable(history: &ScanHistory, now: &str) -> Timetable {
    let settings = DaemonSettings { jitter: Some(Duration::ZERO), ..DaemonSettings::default() };
    Timetable::of(&stack("prod", HOURLY), history, &settings, at(now))
}

fn due_at(subgraph: SubgraphHistory) -> DateTime<Utc> {
    timetable(&history(&[("rest", subgraph)]), "10:01:00").due_at().unwrap()
}

fn chosen(history: &ScanHistory, now: &str, allowance: Option<u64>) -> Vec<String> {
    let budget = allowance.map(|left| Budget { left, hourly: 100 });
    timetable(history, now).choose(at(now), budget).0.into_iter().map(str::to_owned).collect()
}

#[test]
fn a_new_stack_is_due_at_once() {
    assert_eq!(chosen(&ScanHistory::default(), "10:01:00", None), [""]);
}

#[test]
fn any_number_of_missed_times_come_to_one_scan() {
    assert_eq!(chosen(&history(&[("rest", clean("01:00:00"))]), "10:30:00", None), ["rest"]);
    assert_eq!(
        timetable(&history(&[("rest", clean("10:30:00"))]), "10:30:05").due_at(),
        Some(at("11:00:00"))
    );
}

#[test]
fn a_deferred_scan_is_retried_soon_and_a_failed_one_ever_later_but_never_after_its_schedule() {
    assert_eq!(due_at(tried("10:00:00", Status::Deferred, 0)), at("10:00:30"));
    let retries = [1, 2, 3, 6, u32::MAX].map(|failures| due_at(tried("10:00:00", Status::Error, failures)));
    assert_eq!(retries, ["10:02:00", "10:04:00", "10:08:00", "11:00:00", "11:00:00"].map(at));
}

#[test]
fn throttling_rests_the_whole_stack_for_up_to_an_hour() {
    for (failures, resumed) in [(3, "10:08:00"), (30, "11:00:00")] {
        let throttled = throttled("10:00:00", failures);
        let history = history(&[("rest", throttled), ("edge", clean("10:00:00"))]);
        let edge = timetable(&history, "10:01:00").slots.into_iter().find(|slot| slot.subgraph == "edge");
        assert_eq!(edge.unwrap().due_at, at(resumed));
    }
}

#[test]
fn a_rest_counts_from_the_end_of_a_slow_scan() {
    let mut throttled = throttled("09:50:00", 1);
    throttled.attempt.took = Duration::from_secs(11 * 60);
    assert_eq!(due_at(throttled), at("10:03:00"));
}

#[test]
fn a_short_schedule_goes_first_until_another_has_waited_its_own_period() {
    let first = |rest| {
        let history = history(&[("rest", clean(rest)), ("edge", clean("10:00:00"))]);
        chosen(&history, "10:05:00", Some(1))
    };
    assert_eq!(first("09:00:00"), ["edge"]);
    assert_eq!(first("08:00:00"), ["rest"]);
}

#[test]
fn a_request_is_bound_by_neither_schedule_nor_budget() {
    let mut history = history(&[("rest", clean("10:00:00")), ("edge", clean("09:00:00"))]);
    assert_eq!(chosen(&history, "10:01:00", Some(0)), [""; 0]);
    history.requested.insert("rest".into());
    assert_eq!(chosen(&history, "10:01:00", Some(0)), ["rest"]);
}

#[test]
fn overdue_counts_from_the_last_check_and_not_the_last_attempt() {
    let deferred =
        SubgraphHistory { checked_at: Some(at("09:00:00")), ..tried("10:29:50", Status::Deferred, 0) };
    let timetable = timetable(&history(&[("rest", deferred)]), "10:30:00");
    assert_eq!(["10:30:00", "10:30:01"].map(|now| timetable.slots[0].is_overdue(at(now))), [false, true]);
}

#[test]
fn a_clock_that_was_set_back_does_not_stop_the_scans() {
    assert_eq!(due_at(clean("20:00:00")), at("10:01:00"));
}

#[test]
fn jitter_spreads_stacks_within_its_limit_and_keeps_a_stacks_subgraphs_together() {
    let history = history(&[("rest", clean("09:58:00")), ("edge", clean("09:58:00"))]);
    let delay = |number: usize| {
        let stack = stack(&format!("stack {number}"), HOURLY);
        let timetable = Timetable::of(&stack, &history, &DaemonSettings::default(), at("09:59:00"));
        assert_eq!(timetable.slots[0].due_at, timetable.slots[1].due_at);
        timetable.slots[0].due_at - at("10:00:00")
    };
    let delays: BTreeSet<TimeDelta> = (0..100).map(delay).collect();
    assert!(
        delays.len() > 20 && delays.iter().all(|delay| (0..30).contains(&delay.num_seconds())),
        "{delays:?}"
    );
}
