//! Mass drift on a pager.

use super::*;

fn pager() -> Watch {
    Watch::new(|route| route.is_pager = true)
}

fn many(prefix: &str, count: usize, severity: Severity) -> Vec<Finding> {
    (0..count).map(|number| drift(&format!("{prefix}{number}"), severity)).collect()
}

fn all<'a>(groups: &[&'a [Finding]]) -> Vec<&'a Finding> {
    groups.iter().copied().flatten().collect()
}

#[test]
fn it_is_one_incident_behind_what_is_graver_and_ends_with_its_last_finding() {
    let (mut watch, mass, port) = (pager(), many("m", 2_000, Medium), many("port", 1, High));
    let alerts = watch.alerts(&all(&[&mass, &port]), &[]);
    assert_eq!(outline(&alerts), ["New port0", "New mass-drift"]);
    assert_eq!(alerts[1].title(), "prod: [medium] 2000 resources changed outside the code");
    assert_eq!(alerts[1].items[0].notes[0], "By type: 2000 aws_instance");
    assert_eq!(watch.scan(&all(&[&mass, &port]), &[]), NOTHING);
    assert_eq!(watch.scan(&all(&[&mass[..1], &port]), &all(&[&mass[1..]])), NOTHING);

    let ended = watch.alerts(&all(&[&port]), &all(&[&mass[..1]]));
    assert_eq!(outline(&ended), ["Cleared mass-drift"]);
    assert_eq!(ended[0].items[0].incident, alerts[1].items[0].incident);
    assert_eq!(watch.scan(&[], &[]), ["Cleared port0"]);
    assert!(watch.record.is_empty());
}

#[test]
fn only_more_than_ten_alike_that_a_pager_follows_are_a_mass() {
    let mass = many("m", 11, Medium);
    assert_eq!(pager().scan(&all(&[&mass]), &[]), ["New mass-drift"]);
    assert_eq!(pager().scan(&all(&[&mass[..10], &many("low", 20, Low)]), &[]).len(), 10);
    assert_eq!(Watch::new(|_| {}).alerts(&all(&[&mass]), &[])[0].items.len(), 11);

    let open_port = [Finding { exposes: true, ..drift("port", High) }];
    let told = pager().scan(&all(&[&many("h", 50, High), &open_port]), &[]);
    assert_eq!(told, ["New mass-drift", "New port"]);

    let mut watch = pager();
    watch.scan(&all(&[&mass[..6]]), &[]);
    assert_eq!(watch.scan(&all(&[&mass]), &[]).len(), 5, "what was told apart stays apart");
}

#[test]
fn what_comes_later_is_never_swallowed() {
    for severity in [Medium, High] {
        let (mut watch, mass, port) = (pager(), many("m", 20, severity), many("port", 1, High));
        let first = watch.alerts(&all(&[&mass]), &[]);
        assert_eq!(watch.scan(&all(&[&mass, &port]), &[]), ["New port0"]);
        let second = watch.alerts(&all(&[&mass, &port, &many("n", 20, severity)]), &[]);
        assert_eq!(outline(&second), ["New mass-drift"]);
        assert_ne!(first[0].items[0].incident, second[0].items[0].incident);
    }
}

#[test]
fn a_member_that_gets_graver_or_is_high_and_changes_has_an_alert_of_its_own() {
    let (medium, high) = (drift("m0", Medium), drift("m0", High));
    for (severity, later, expected) in [
        (Medium, moved_again(&medium), ""),
        (Medium, high.clone(), "New m0"),
        (High, medium, ""),
        (High, moved_again(&high), "New m0"),
        (High, Finding { exposes: true, ..high.clone() }, "New m0"),
    ] {
        let (mut watch, mut mass) = (pager(), many("m", 11, severity));
        watch.scan(&all(&[&mass]), &[]);
        mass[0] = later;
        watch.silenced.insert("m0".into());
        assert_eq!(watch.scan(&all(&[&mass]), &[]), NOTHING);
        watch.silenced.clear();
        assert_eq!(watch.scan(&all(&[&mass]), &[]).concat(), expected);
        let rest_closed = watch.scan(&all(&[&mass[..1]]), &[]).concat();
        assert_eq!(rest_closed, if expected.is_empty() { "" } else { "Cleared mass-drift" });
    }
}

#[test]
fn high_members_that_all_change_again_keep_their_incident() {
    let (mut watch, mass) = (pager(), many("m", 11, High));
    let first = watch.alerts(&all(&[&mass]), &[]);
    let moved = Vec::from_iter(mass.iter().map(moved_again));
    let again = watch.alerts(&all(&[&moved]), &[]);
    assert_eq!(outline(&again), ["Changed mass-drift"]);
    assert_eq!(again[0].items[0].incident, first[0].items[0].incident);
    assert_eq!(watch.scan(&all(&[&moved]), &[]), NOTHING);
}

#[test]
fn a_member_that_closes_and_opens_again_is_news_and_one_that_falls_out_of_sight_is_over() {
    let (mut watch, mass) = (pager(), many("m", 11, Medium));
    watch.scan(&all(&[&mass]), &[]);
    assert_eq!(watch.scan(&all(&[&mass[1..]]), &[]), NOTHING);
    assert_eq!(watch.scan(&all(&[&mass]), &[]), ["New m0"]);
    assert_eq!(watch.scan(&all(&[&many("m", 11, Low)]), &[]), ["Cleared mass-drift", "Cleared m0"]);
}

#[test]
fn it_is_repeated_under_its_own_key_after_a_refusal_as_a_reminder_and_under_a_new_name() {
    let (mut watch, mass) = (pager(), many("m", 11, Medium));
    let refused = watch.alerts(&all(&[&mass]), &[]);
    watch.record.note_refusal(&refused[0], watch.now);
    let again = watch.alerts(&all(&[&mass]), &[]);
    assert_eq!(again[0].title(), refused[0].title());
    assert_eq!(again[0].items[0].incident, refused[0].items[0].incident);

    let former = std::mem::take(&mut watch.record);
    watch.record.take_in(former, "prod");
    watch.route.remind_every = Some(HOUR);
    let reminder = watch.alerts(&all(&[&mass[..2]]), &[]);
    assert_eq!(reminder[0].title(), "prod: [medium, still open] 2 resources changed outside the code");
    assert_eq!(reminder[0].items[0].incident, refused[0].items[0].incident);
}
