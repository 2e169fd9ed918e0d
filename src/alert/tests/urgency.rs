//! What goes ahead in the outbox.

use super::*;

#[test]
fn high_news_goes_ahead_with_all_that_was_said_before_of_the_same_incidents() {
    let mut watch = Watch::new(|_| {});
    let [a, b, c] = ["a", "b", "c"].map(|id| drift(id, Medium));
    let (moved, worse) = (moved_again(&a), drift("b", High));
    let scans: [&[&Finding]; 5] = [&[&a], &[&a, &c], &[&moved, &b, &c], &[&moved, &worse, &c], &[&moved, &c]];
    let queue: Vec<Alert> = scans.into_iter().flat_map(|open| watch.alerts(open, &[])).collect();
    assert_eq!(outline(&queue), ["New a", "New c", "New b, Changed a", "Worsened b", "Cleared b"]);

    let mut precedence = Precedence::default();
    let mut ahead: Vec<Alert> = queue.into_iter().rev().filter(|it| precedence.goes_ahead(it)).collect();
    ahead.reverse();
    assert_eq!(outline(&ahead), ["New a", "New b, Changed a", "Worsened b"]);
}

#[test]
fn a_reminder_and_a_name_are_not_urgent() {
    let (mut watch, a) = (Watch::new(|route| route.remind_every = Some(HOUR)), drift("a", High));
    let new = watch.alerts(&[&a], &[]).remove(0);
    assert!(new.is_urgent());
    assert!(!Alert { topic: Topic::Attribution, ..new }.is_urgent());
    assert!(!watch.alerts(&[&a], &[])[0].is_urgent());
}
