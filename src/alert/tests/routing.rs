use super::*;

#[test]
fn min_severity_sets_which_drift_is_told() {
    let open = [&drift("h", High), &drift("m", Medium), &drift("l", Low)];
    for (min_severity, expected) in [(High, "New h"), (Medium, "New h, New m"), (Low, "New h, New m, New l")]
    {
        assert_eq!(Watch::new(|route| route.min_severity = min_severity).scan(&open, &[]), [expected]);
    }
}

#[test]
fn what_is_not_drift_never_pages() {
    let quiet =
        [Kind::CodeChange, Kind::InputChange, Kind::StateStale, Kind::Ignored].map(|kind| of_kind("a", kind));
    let mut watch = Watch::new(|route| route.min_severity = Low);
    assert_eq!(watch.scan(&quiet.each_ref(), &[]), NOTHING);
    assert_eq!(watch.scan(&[], &quiet.each_ref()), NOTHING);
    assert!(watch.record.is_empty());
}

#[test]
fn a_channel_that_was_not_told_gets_no_all_clear() {
    let (mut watch, a) = (Watch::new(|route| route.min_severity = High), drift("a", Medium));
    watch.scan(&[&a], &[]);
    assert_eq!(watch.scan(&[], &[&a]), NOTHING);
}

#[test]
fn a_channel_without_reverts_hears_of_one_only_as_its_all_clear() {
    let (mut watch, a, b) = (Watch::new(|route| route.reverts = false), drift("a", High), drift("b", Low));
    watch.scan(&[&a], &[]);
    let reverted = [a, b].map(|finding| after(ActionStatus::Reverted, &finding));
    assert_eq!(watch.scan(&[], &reverted.each_ref()), ["Reverted a"]);
}

#[test]
fn drift_that_falls_below_a_channels_severity_is_cleared_there() {
    let mut watch = Watch::new(|route| route.min_severity = High);
    watch.scan(&[&drift("a", High)], &[]);
    let alerts = watch.alerts(&[&drift("a", Low)], &[]);
    assert_eq!(outline(&alerts), ["Cleared a"]);
    assert!(alerts[0].items[0].notes[0].contains("low severity"));
}

#[test]
fn every_filter_must_match() {
    type Case = (fn(&mut Route), &'static str);
    let open = [&drift("a", High), &of_kind("b", Kind::Deleted)];
    let cases: [Case; 7] = [
        (|route| route.kinds = vec![Kind::OutOfBand], "New a"),
        (|route| route.stacks = vec!["dev".into(), "pr*".into()], "New b, New a"),
        (|route| route.stacks = vec!["pro".into()], ""),
        (|route| route.labels = [("team".into(), "net".into())].into(), "New b, New a"),
        (|route| route.labels = [("team".into(), "net".into()), ("tier".into(), "1".into())].into(), ""),
        (|route| route.addresses = vec!["aws_instance.b".parse().unwrap()], "New b"),
        (|route| route.exclude_addresses = vec!["aws_instance.b".parse().unwrap()], "New a"),
    ];
    for (adjust, expected) in cases {
        assert_eq!(Watch::new(adjust).scan(&open, &[]).concat(), expected);
    }
}

#[test]
fn a_channel_without_values_gets_paths_only() {
    let mut watch = Watch::new(|route| route.values = false);
    let a = Finding { reason: Some("it was alice".into()), ..after(ActionStatus::Failed, &drift("a", High)) };
    let alerts = watch.alerts(&[&a], &[&after(ActionStatus::Reverted, &drift("b", Low))]);
    assert_eq!(outline(&alerts), ["New a, Reverted b"]);
    let kept = json!([alerts, watch.record]).to_string();
    assert!(kept.contains("tags.Owner") && kept.contains("The revert failed"));
    assert!(!kept.contains("alice") && !kept.contains("bob"), "{kept}");
}

fn notice(stack: Option<&str>, severity: Severity) -> Notice {
    let (title, detail) = ("Scans keep failing".into(), "The credentials expired.\n\nRenew them.".into());
    Notice {
        key: "failing".into(),
        stack: stack.map(Into::into),
        labels: BTreeMap::new(),
        severity,
        title,
        detail,
    }
}

#[test]
fn a_notice_is_told_once_until_it_is_resolved() {
    let Watch { route, mut record, now, .. } = Watch::new(|route| route.digest = Some(Cadence::After(HOUR)));
    let failing = notice(Some("prod"), Medium);
    let alert = after_notice(&route, &failing, now, &mut record).unwrap();
    assert_eq!(alert.title(), "prod: [medium] Scans keep failing");
    assert_eq!(alert.items[0].notes, ["The credentials expired.", "Renew them."]);
    assert_eq!(after_notice(&route, &failing, now, &mut record), None);
    assert_eq!(after_resolution(now, &mut record).unwrap().title(), "prod: [cleared] Scans keep failing");
    assert_eq!(after_resolution(now, &mut record), None);
    assert!(after_notice(&route, &failing, now, &mut record).is_some());
}

#[test]
fn notices_are_routed_by_severity_and_stack() {
    let Watch { route, now, .. } = Watch::new(|route| route.stacks = vec!["prod".into()]);
    let is_told = |route, notice| after_notice(route, &notice, now, &mut Record::default()).is_some();
    assert!(is_told(&route, notice(None, High)));
    assert!(!is_told(&route, notice(Some("dev"), High)));
    assert!(!is_told(&route, notice(Some("prod"), Low)));
    assert!(!is_told(&Route { notices: false, ..route.clone() }, notice(None, High)));
}
