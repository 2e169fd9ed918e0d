use super::*;
use crate::drift::estate::cloud::Cloud;
use crate::drift::model::attribution::AttributionStatus::{
    Found, NoPermission, NotFound, NotFoundYet, Unavailable,
};
use crate::drift::model::attribution::Means::{Cli, Console, Service, Terraform};
use crate::drift::model::attribution::{Attribution, AttributionStatus, ChangedBy, Means};

const ONCALL: (&str, Means) = ("oncall@example.com", Console);
const CI: (&str, Means) = ("ci-deploy", Terraform);

/// The calls were made 8 seconds before a watch's first scan. A name may end in `/ROLE`.
fn made(finding: &Finding, status: AttributionStatus, calls: &[(&str, Means)]) -> Finding {
    let call = |(name, how): &(&str, Means)| ChangedBy {
        who: name.split('/').next().unwrap().to_owned(),
        how: *how,
        action: "Modify".into(),
        at: "2026-03-02T00:59:52Z".parse().unwrap(),
        role: name.split_once('/').map(|(_, role)| role.to_owned()),
    };
    let attribution = Some(Attribution { status, detail: None });
    Finding { changed_by: calls.iter().map(call).collect(), attribution, ..finding.clone() }
}

fn unnamed(finding: &Finding) -> Finding {
    made(finding, NotFoundYet, &[])
}

fn opening(rules: &[(&str, u16, u16, &str)]) -> Finding {
    let change = |(protocol, first, last, source): &(&str, u16, u16, &str)| Change {
        path: "ingress".parse().unwrap(),
        inside: Default::default(),
        element: true,
        state: json!(null),
        real: json!({ "protocol": protocol, "from_port": first, "to_port": last, "cidr_blocks": [source] }),
        code: json!(null),
        addition: None,
    };
    let [account, region, id] = ["123456789012", "us-east-1", "sg-0a1b"].map(|part| Some(part.to_owned()));
    Finding {
        address: "aws_security_group.web".parse().unwrap(),
        cloud: Some(Cloud { provider: "aws".into(), account, region, id, ..Cloud::default() }),
        exposes: true,
        changes: rules.iter().map(change).collect(),
        ..drift("a", High)
    }
}

fn first_alert(finding: &Finding) -> Alert {
    Watch::new(|_| {}).alerts(&[finding], &[]).remove(0)
}

fn topics(alerts: &[Alert]) -> Vec<Topic> {
    alerts.iter().map(|alert| alert.topic).collect()
}

#[test]
fn a_title_says_what_where_who_how_and_when() {
    let ssh = made(&opening(&[("tcp", 22, 22, "0.0.0.0/0")]), Found, &[ONCALL]);
    assert_eq!(
        first_alert(&ssh).title(),
        "prod: [high] aws_security_group.web: SSH was opened to the world on sg-0a1b (123456789012, us-east-1) \
         by oncall@example.com, from the console, 8 seconds ago"
    );
    let deleted = Finding { kind: Kind::Deleted, exposes: false, ..made(&ssh, Found, &[ONCALL, CI]) };
    assert_eq!(
        first_alert(&deleted).title(),
        "prod: [high] aws_security_group.web was deleted outside the code: sg-0a1b (123456789012, us-east-1), \
         by oncall@example.com or ci-deploy"
    );
}

#[test]
fn only_what_is_opened_to_everyone_is_called_so() {
    let world = "0.0.0.0/0";
    for (rules, expected) in [
        (vec![("tcp", 22, 22, "10.0.0.0/8")], None),
        (vec![("icmp", 8, 0, world)], None),
        (vec![("udp", 22, 22, world)], Some("UDP port 22")),
        (vec![("tcp", 22, 8080, world)], Some("The TCP range 22-8080")),
        (vec![("-1", 0, 0, world)], Some("All traffic")),
        (vec![("tcp", 443, 443, world), ("tcp", 22, 22, world)], Some("More than one port")),
    ] {
        assert_eq!(first_alert(&opening(&rules)).items[0].opened.as_deref(), expected, "{rules:?}");
    }
    let mut closed = opening(&[("tcp", 22, 22, world)]);
    assert_eq!(Watch::new(|route| route.values = false).alerts(&[&closed], &[])[0].items[0].opened, None);
    closed.changes[0] = closed.changes[0].undone();
    assert_eq!(first_alert(&closed).items[0].opened, None);
}

#[test]
fn several_candidates_and_each_reason_for_none_read_differently() {
    let lines = |status, calls| first_alert(&made(&drift("a", High), status, calls)).items[0].provenance();
    assert_eq!(
        lines(Found, &[("oncall@example.com/Admin", Console), CI]),
        [
            "Changed by (candidate 1 of 2): oncall@example.com as Admin, from the console, Modify at 2026-03-02 00:59:52 UTC",
            "Changed by (candidate 2 of 2): ci-deploy, in a Terraform run, Modify at 2026-03-02 00:59:52 UTC",
        ]
    );
    assert_eq!(
        [NotFoundYet, NotFound, NoPermission, Unavailable].map(|status| lines(status, &[]).concat()),
        [
            "Changed by: not found yet",
            "Changed by: not found in the audit log",
            "Changed by: no permission to read the audit log",
            "Changed by: the audit log is unavailable",
        ]
    );
    assert_eq!(first_alert(&drift("a", High)).items[0].provenance(), NOTHING);
}

#[test]
fn a_name_is_one_edit_where_messages_can_be_edited_and_nothing_elsewhere() {
    let (a, named) = (unnamed(&drift("a", High)), made(&drift("a", High), Found, &[ONCALL]));
    for (can_edit, expected) in [(true, vec![Topic::Attribution]), (false, vec![])] {
        let mut watch = Watch::new(|route| route.can_edit = can_edit);
        watch.scan(&[&a], &[]);
        let edits = watch.alerts(&[&named], &[]);
        assert_eq!(topics(&edits), expected);
        // That an edit was given up on is no reason to announce the finding again.
        edits.iter().for_each(|edit| watch.record.note_refusal(edit, watch.now));
        for _ in 0..3 {
            assert_eq!(watch.scan(&[&named], &[]), NOTHING);
        }
        assert_eq!(watch.alerts(&[], &[&named])[0].items[0].changed_by, named.changed_by);
    }
}

#[test]
fn an_earlier_alert_never_gets_the_name_behind_a_later_change() {
    let (mut watch, a) = (Watch::new(|route| route.can_edit = true), unnamed(&drift("a", High)));
    let later = made(&moved_again(&a), Found, &[ONCALL]);
    let queued = watch.alerts(&[&a], &[]).remove(0);
    watch.silenced.insert("a".into());
    assert_eq!(watch.scan(&[&later], &[]), NOTHING);
    watch.silenced.clear();
    assert_eq!(watch.scan(&[&later], &[]), ["Changed a"]);
    let mut sent = queued.clone();
    watch.record.attribute(&mut sent);
    assert_eq!(sent, queued);
}

#[test]
fn a_digest_goes_out_with_the_name_and_without_what_is_excluded_by_it() {
    let mut watch = Watch::new(|route| {
        (route.digest, route.can_edit) = (Some(Cadence::After(5 * HOUR)), true);
        route.exclude_actors.how = vec![Terraform];
    });
    let [a, b] = ["a", "b"].map(|id| drift(id, Medium));
    watch.scan(&[&unnamed(&a), &unnamed(&b)], &[]);
    assert_eq!(watch.scan(&[&made(&a, Found, &[ONCALL]), &made(&b, Found, &[CI])], &[]), NOTHING);
    let digests = due_digests(std::slice::from_mut(&mut watch.record), watch.now + 5 * HOUR);
    assert_eq!(outline(&digests), ["New a"]);
    assert_eq!(digests[0].items[0].changed_by[0].who, ONCALL.0);
    assert_eq!(watch.scan(&[&made(&a, Found, &[ONCALL])], &[&b]), NOTHING);
}

#[test]
fn a_mass_deletion_names_each_person_once() {
    let mut watch = Watch::new(|route| route.can_edit = true);
    let gone = deletions(6);
    watch.scan(&Vec::from_iter(&gone), &[]);
    let named: Vec<Finding> = gone.iter().map(|finding| made(finding, Found, &[CI])).collect();
    let alerts = watch.alerts(&Vec::from_iter(&named), &[]);
    assert_eq!(topics(&alerts), [Topic::Attribution]);
    assert_eq!(alerts[0].items[0].changed_by, named[0].changed_by);
}

#[test]
fn a_record_without_names_is_read_and_alerts_nothing_again() {
    fn strip(json: &mut serde_json::Value) {
        let Some(fields) = json.as_object_mut() else { return };
        fields.retain(|name, _| !["cloud", "changed_by", "attribution", "opened"].contains(&name.as_str()));
        fields.values_mut().for_each(strip);
    }
    let (mut watch, ssh) = (Watch::new(|_| {}), opening(&[("tcp", 22, 22, "0.0.0.0/0")]));
    watch.scan(&[&ssh], &[]);
    let mut stored = json!(watch.record);
    strip(&mut stored);
    watch.record = serde_json::from_value(stored).unwrap();
    assert_eq!(watch.scan(&[&made(&ssh, Found, &[ONCALL])], &[]), NOTHING);
}

#[test]
fn a_route_matches_any_candidate_and_excludes_only_if_all_match() {
    let actors = |who: &[&str], how: &[Means]| Actors {
        who: who.iter().map(|&it| it.into()).collect(),
        how: how.into(),
    };
    let (any, robots) = (Actors::default(), actors(&["CI-*"], &[Service]));
    let people = actors(&["*@EXAMPLE.com"], &[]);
    type Case<'a> = (&'a Actors, &'a Actors, AttributionStatus, &'a [(&'a str, Means)], bool);
    let cases: [Case<'_>; 12] = [
        (&people, &any, Found, &[CI, ONCALL], true),
        (&people, &any, Found, &[CI], false),
        (&people, &any, NotFound, &[], false),
        (&actors(&["admin"], &[]), &any, Found, &[("oncall/Admin", Cli)], true),
        (&actors(&[], &[Console]), &any, Found, &[ONCALL], true),
        (&actors(&["ci-*"], &[Console]), &any, Found, &[CI, ONCALL], false),
        (&any, &robots, Found, &[CI], false),
        (&any, &robots, Found, &[CI, ("scaler", Service)], false),
        (&any, &robots, Found, &[CI, ONCALL], true),
        (&any, &robots, NotFoundYet, &[CI], true),
        (&any, &actors(&["*"], &[]), NotFoundYet, &[], true),
        (&any, &actors(&["*"], &[]), NoPermission, &[], true),
    ];
    for (wanted, excluded, status, calls, is_told) in cases {
        let mut watch =
            Watch::new(|route| (route.actors, route.exclude_actors) = (wanted.clone(), excluded.clone()));
        let alerts = watch.scan(&[&made(&drift("a", High), status, calls)], &[]);
        assert_eq!(!alerts.is_empty(), is_told, "{wanted:?} {excluded:?} {status} {calls:?}");
    }
}

#[test]
fn a_route_that_asks_for_an_actor_hears_when_the_name_arrives() {
    let (mut watch, a) = (Watch::new(|route| route.actors.how = vec![Console]), drift("a", High));
    assert_eq!(watch.scan(&[&unnamed(&a)], &[]), NOTHING);
    assert_eq!(watch.scan(&[&made(&a, Found, &[ONCALL])], &[]), ["New a"]);
    assert_eq!(watch.scan(&[], &[&a]), ["Cleared a"]);
}

#[test]
fn an_alert_that_went_before_an_excluded_name_stays_open_until_its_all_clear() {
    let (mut watch, a) = (Watch::new(|route| route.exclude_actors.how = vec![Terraform]), drift("a", High));
    assert_eq!(watch.scan(&[&unnamed(&a)], &[]), ["New a"]);
    assert_eq!(watch.scan(&[&made(&a, Found, &[CI])], &[]), NOTHING);
    assert_eq!(watch.scan(&[], &[&a]), ["Cleared a"]);
}

#[test]
fn a_name_that_comes_with_a_reminder_is_edited_into_the_first_message_too() {
    let mut watch = Watch::new(|route| (route.can_edit, route.remind_every) = (true, Some(HOUR)));
    watch.scan(&[&unnamed(&drift("a", High))], &[]);
    let alerts = watch.alerts(&[&made(&drift("a", High), Found, &[ONCALL])], &[]);
    assert_eq!(
        (topics(&alerts), alerts[0].items[0].event),
        (vec![Topic::Drift, Topic::Attribution], Event::Reminder)
    );
}

#[test]
fn an_all_clear_has_the_name_that_came_with_it() {
    let (lowered, closed) = (made(&drift("a", Low), Found, &[CI]), made(&drift("a", High), Found, &[CI]));
    for (open, closed) in [(vec![&lowered], vec![]), (vec![], vec![&closed])] {
        let mut watch = Watch::new(|_| {});
        watch.scan(&[&unnamed(&drift("a", High))], &[]);
        let alerts = watch.alerts(&open, &closed);
        assert_eq!(outline(&alerts), ["Cleared a"]);
        assert_eq!(alerts[0].items[0].changed_by, lowered.changed_by);
    }
}
