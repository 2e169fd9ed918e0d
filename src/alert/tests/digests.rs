use super::*;

fn daily() -> Watch {
    Watch::new(|route| route.digest = Some(Cadence::After(24 * HOUR)))
}

fn digests_after(watch: &mut Watch, hours: i64) -> Vec<Alert> {
    watch.now += TimeDelta::hours(hours);
    due_digests(std::slice::from_mut(&mut watch.record), watch.now)
}

#[test]
fn high_goes_at_once_and_the_rest_waits_for_the_digest() {
    let (mut watch, h, m) = (daily(), drift("h", High), drift("m", Medium));
    assert_eq!(watch.scan(&[&h, &m], &[&after(ActionStatus::Reverted, &drift("l", Low))]), ["New h"]);
    assert_eq!(watch.scan(&[&moved_again(&m)], &[&h]), ["Cleared h"]);
    assert_eq!(digests_after(&mut watch, 22), []);
    let digests = digests_after(&mut watch, 1);
    assert_eq!(outline(&digests), ["New m, Reverted l"]);
    assert_eq!(digests[0].title(), "Drift digest: 1 medium, 1 reverted");
    assert!(digests[0].items[0].changes[0].text.contains("carol"));
    assert_eq!(digests_after(&mut watch, 24), []);

    assert_eq!(watch.scan(&[], &[&m]), NOTHING);
    assert_eq!(outline(&digests_after(&mut watch, 24)), ["Cleared m"]);
    assert!(watch.record.is_empty());
}

#[test]
fn drift_that_came_and_went_before_the_digest_is_not_in_it() {
    let (mut watch, m) = (daily(), drift("m", Medium));
    watch.scan(&[&m], &[]);
    assert_eq!(watch.scan(&[], &[&m]), NOTHING);
    assert_eq!(digests_after(&mut watch, 24), []);
}

#[test]
fn drift_that_turns_high_leaves_the_digest_and_goes_at_once() {
    let mut watch = daily();
    watch.scan(&[&drift("a", Medium)], &[]);
    assert_eq!(watch.scan(&[&drift("a", High)], &[]), ["New a"]);
    assert_eq!(digests_after(&mut watch, 24), []);
}

#[test]
fn a_digest_never_clears_what_has_opened_again() {
    let (mut watch, m) = (daily(), drift("m", Medium));
    watch.scan(&[&m], &[]);
    digests_after(&mut watch, 24);
    watch.scan(&[], &[&m]);
    watch.scan(&[&m], &[]);
    assert_eq!(outline(&digests_after(&mut watch, 24)), ["New m"]);
}

#[test]
fn one_digest_covers_every_stack() {
    let (mut prod, mut dev) = (daily(), Watch { stack: "dev", ..daily() });
    dev.now += TimeDelta::hours(5);
    prod.scan(&[&drift("p", Medium)], &[]);
    dev.scan(&[&drift("d", Medium)], &[]);
    let digests = due_digests(&mut [prod.record, dev.record], prod.now + TimeDelta::hours(24));
    assert_eq!(outline(&digests), ["New d, New p"]);
    assert!(digests[0].heading_of(&digests[0].items[0]).starts_with("dev: "));
}

#[test]
fn undeployed_code_has_a_digest_of_its_own_with_what_is_still_undeployed() {
    let mut watch = daily();
    watch.route.undeployed_digest = watch.route.digest.clone();
    let (m, c, i) = (drift("m", Medium), of_kind("c", Kind::CodeChange), of_kind("i", Kind::InputChange));
    assert_eq!(watch.scan(&[&m, &c, &i], &[]), NOTHING);
    assert_eq!(watch.scan(&[&m, &c], &[&i]), NOTHING);
    let digests = digests_after(&mut watch, 24);
    assert_eq!(outline(&digests), ["New m", "New c"]);
    assert_eq!(digests[1].title(), "Undeployed code: 1 resource");
}

#[test]
fn a_scheduled_digest_keeps_its_local_time_across_daylight_saving() {
    let cadence = Cadence::At(Box::new("0 9 * * 1-5".parse().unwrap()), chrono_tz::Europe::Berlin);
    let due = |now: &str| cadence.due(now.parse().unwrap()).to_rfc3339();
    assert_eq!(due("2026-03-26T12:00:00Z"), "2026-03-27T08:00:00+00:00");
    assert_eq!(due("2026-03-27T12:00:00Z"), "2026-03-30T07:00:00+00:00");
}
