mod attribution;
mod buttons;
mod digests;
mod masses;
mod routing;
mod unmanaged;
mod urgency;

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::json;

use super::*;
use crate::drift::model::answers::{Flag, Offer, PullRequestLink, Rejection, Verb};
use crate::drift::model::finding::Severity::{High, Low, Medium};
use crate::drift::model::finding::{Action, ActionStatus, Change, Kind, ProviderUpgrade};

const NOTHING: [&str; 0] = [];
const HOUR: Duration = Duration::from_secs(3600);

/// One channel watching one stack of ten resources, scanned hourly.
struct Watch {
    route: Route,
    record: Record,
    stack: &'static str,
    now: DateTime<Utc>,
    silenced: BTreeSet<String>,
    awaiting_revert: BTreeSet<String>,
}

impl Watch {
    fn new(adjust: impl FnOnce(&mut Route)) -> Watch {
        let mut route = Route::new("team");
        adjust(&mut route);
        let (silenced, awaiting_revert) = Default::default();
        let now = "2026-03-02T00:00:00Z".parse().unwrap();
        Watch { route, record: Record::default(), stack: "prod", now, silenced, awaiting_revert }
    }

    fn alerts(&mut self, open: &[&Finding], closed: &[&Finding]) -> Vec<Alert> {
        self.now += TimeDelta::hours(1);
        let events = ScanEvents {
            stack: self.stack,
            labels: &BTreeMap::from([("team".into(), "net".into())]),
            now: self.now,
            open: &open.iter().map(|&finding| finding.clone()).collect::<Vec<_>>(),
            closed: &closed
                .iter()
                .map(|&finding| (finding.clone(), ClosedBecause::BackAtExpected))
                .collect::<Vec<_>>(),
            silenced: &self.silenced,
            awaiting_revert: &self.awaiting_revert,
            managed_resources: 10,
            caveat: None,
            base_url: Some("https://driftd.example.com/"),
        };
        let alerts = after_scan(&self.route, &events, &mut self.record);
        // The store keeps a record as JSON, and keeps none that is empty.
        let stored = if self.record.is_empty() { json!({}) } else { json!(self.record) };
        self.record = serde_json::from_value(stored).unwrap();
        alerts
    }

    fn scan(&mut self, open: &[&Finding], closed: &[&Finding]) -> Vec<String> {
        outline(&self.alerts(open, closed))
    }
}

/// One line a message, such as `New a, Cleared b`.
fn outline(alerts: &[Alert]) -> Vec<String> {
    let item = |item: &Item| format!("{:?} {}", item.event, item.incident.split(':').next().unwrap());
    alerts.iter().map(|alert| alert.items.iter().map(item).collect::<Vec<_>>().join(", ")).collect()
}

fn drift(id: &str, severity: Severity) -> Finding {
    let change = Change {
        path: "tags.Owner".parse().unwrap(),
        inside: Default::default(),
        element: false,
        state: json!("alice"),
        real: json!("bob"),
        code: json!("alice"),
        addition: None,
    };
    Finding {
        cloud: None,
        id: id.into(),
        stack: "prod".into(),
        address: format!("aws_instance.{id}").parse().unwrap(),
        subgraph: "main".into(),
        kind: Kind::OutOfBand,
        severity: Some(severity),
        rule: None,
        exposes: false,
        absorbed: false,
        changes: vec![change],
        changed_by: Vec::new(),
        attribution: None,
        reason: None,
        upgrade: None,
        next_deploy: None,
        rejection: None,
        pull_request: None,
        answers: vec![
            Offer::plain(Verb::Revert),
            Offer::plain(Verb::Accept),
            Offer { answer: Verb::Adopt, flags: vec![Flag::Patch] },
        ],
        cloud_commands: Vec::new(),
        action: Action::default(),
        first_seen: DateTime::default(),
        last_seen: DateTime::default(),
    }
}

fn of_kind(id: &str, kind: Kind) -> Finding {
    Finding { kind, severity: kind.is_drift().then_some(High), ..drift(id, High) }
}

fn upgraded(id: &str, provider: &str, from: &str, to: &str) -> Finding {
    let upgrade = ProviderUpgrade { provider: provider.into(), from: Some(from.into()), to: Some(to.into()) };
    Finding { upgrade: Some(upgrade), ..of_kind(id, Kind::ProviderChange) }
}

fn after(status: ActionStatus, finding: &Finding) -> Finding {
    Finding {
        action: Action { status, reason: Some("the tag stayed \"bob\"".into()), is_postponed: false },
        ..finding.clone()
    }
}

fn moved_again(finding: &Finding) -> Finding {
    let mut moved = finding.clone();
    moved.changes[0].real = json!("carol");
    moved
}

fn deletions(count: usize) -> Vec<Finding> {
    (0..count).map(|number| of_kind(&format!("d{number}"), Kind::Deleted)).collect()
}

#[test]
fn the_clouds_own_command_goes_only_to_a_channel_that_takes_values() {
    let by_hand = "aws ec2 disable-vgw-route-propagation --gateway-id=vgw-1";
    let finding = Finding { cloud_commands: vec![by_hand.into()], ..drift("a", High) };
    for values in [true, false] {
        let item =
            Watch::new(|route| route.values = values).alerts(&[&finding], &[]).remove(0).items.remove(0);
        assert_eq!(item.commands.iter().any(|command| command == by_hand), values);
        assert!(item.notes[0].starts_with("driftd cannot delete what was added"));
    }
}

#[test]
fn an_alert_shows_a_rejection_and_links_a_pull_request() {
    let rejection = Rejection { by: "ann".into(), at: DateTime::default(), reason: Some("not bob".into()) };
    let link = |url: &str| Some(PullRequestLink { url: url.into(), number: 7 });
    let finding = Finding {
        rejection: Some(rejection),
        pull_request: link("https://git.example.com/7"),
        ..drift("a", High)
    };
    let item = |finding: &Finding, values| {
        Watch::new(|route| route.values = values).alerts(&[finding], &[]).remove(0).items.remove(0)
    };
    assert!(
        item(&finding, true).notes[0].starts_with("It was rejected by ann at 1970-01-01 00:00 UTC: not bob")
    );
    assert!(!item(&finding, false).notes[0].contains("bob"));
    assert_eq!(item(&finding, false).links()[1], ("https://git.example.com/7", "Open the pull request"));
    assert_eq!(item(&Finding { pull_request: link("javascript:alert"), ..finding }, true).links().len(), 1);
}

#[test]
fn an_alert_says_what_changed_where_and_how_to_answer() {
    let mut finding = after(ActionStatus::Blocked, &drift("a", High));
    finding.address = r#"aws_instance.web["it's"]"#.parse().unwrap();
    let alerts = Watch::new(|_| {}).alerts(&[&finding], &[]);
    let item = &alerts[0].items[0];

    assert_eq!(alerts[0].title(), r#"prod: [high] aws_instance.web["it's"] was changed outside the code"#);
    assert_eq!(
        item.details().collect::<Vec<_>>(),
        [r#"tags.Owner: "alice" → "bob""#, r#"The revert was blocked: the tag stayed "bob""#]
    );
    assert_eq!(
        item.commands,
        [
            "driftd revert a --server https://driftd.example.com",
            "driftd accept a --server https://driftd.example.com",
            "driftd adopt a --patch --server https://driftd.example.com",
            r#"driftd hold "aws_instance.web[\"it's\"]" --for 4h --reason TEXT --stack prod --server https://driftd.example.com"#,
        ]
    );
    assert_eq!(item.link.as_deref(), Some("https://driftd.example.com/findings/a"));
}

#[test]
fn a_finding_is_told_once_and_cleared_once() {
    let (mut watch, a) = (Watch::new(|_| {}), drift("a", High));
    assert_eq!(watch.scan(&[&a], &[]), ["New a"]);
    assert_eq!(watch.scan(&[&a], &[]), NOTHING);
    assert_eq!(watch.scan(&[], &[&a]), ["Cleared a"]);
    assert_eq!(watch.scan(&[], &[&a]), NOTHING);
    assert!(watch.record.is_empty());
    assert_eq!(watch.scan(&[&a], &[]), ["New a"]);
}

#[test]
fn absorption_a_move_and_the_order_of_changes_are_not_news() {
    let (mut watch, mut a) = (Watch::new(|_| {}), drift("a", High));
    a.changes.extend(moved_again(&a).changes);
    watch.scan(&[&a], &[]);
    a.changes.reverse();
    let later =
        Finding { absorbed: true, last_seen: watch.now, address: "aws_instance.b".parse().unwrap(), ..a };
    assert_eq!(watch.scan(&[&later], &[]), NOTHING);
}

#[test]
fn other_changes_and_a_worse_severity_are_news() {
    let (mut watch, a) = (Watch::new(|_| {}), drift("a", Medium));
    watch.scan(&[&a], &[]);
    assert_eq!(watch.scan(&[&moved_again(&a)], &[]), ["Changed a"]);
    assert_eq!(watch.scan(&[&moved_again(&drift("a", High))], &[]), ["Worsened a"]);
}

#[test]
fn one_scan_is_one_message_with_the_worst_first() {
    let mut watch = Watch::new(|_| {});
    let [a, b, c] = [drift("a", High), drift("b", Medium), drift("c", High)];
    watch.scan(&[&a], &[]);
    let alerts = watch.alerts(&[&b, &c], &[&a]);
    assert_eq!(outline(&alerts), ["New c, New b, Cleared a"]);
    assert_eq!(alerts[0].title(), "prod: 3 findings (1 high, 1 medium, 1 cleared)");
}

#[test]
fn a_finding_closed_between_scans_still_gets_its_all_clear() {
    let mut watch = Watch::new(|_| {});
    watch.scan(&[&drift("a", High)], &[]);
    assert_eq!(watch.scan(&[], &[]), ["Cleared a"]);
}

#[test]
fn reminders_come_at_their_interval() {
    let (mut watch, a) = (Watch::new(|route| route.remind_every = Some(2 * HOUR)), drift("a", High));
    let told: Vec<String> = (0..5).map(|_| watch.scan(&[&a], &[]).concat()).collect();
    assert_eq!(told, ["New a", "", "Reminder a", "", "Reminder a"]);
}

#[test]
fn a_hold_lets_the_first_alert_out_and_keeps_later_news_until_it_ends() {
    let (mut watch, a) = (Watch::new(|route| route.remind_every = Some(HOUR)), drift("a", High));
    watch.silenced.insert("a".into());
    assert_eq!(watch.scan(&[&a], &[]), ["New a"]);
    assert_eq!(watch.scan(&[&a], &[]), NOTHING);
    assert_eq!(watch.scan(&[&moved_again(&a)], &[]), NOTHING);
    watch.silenced.clear();
    assert_eq!(watch.scan(&[&moved_again(&a)], &[]), ["Changed a"]);
}

#[test]
fn only_the_outcome_of_a_revert_is_told() {
    let (mut watch, a) = (Watch::new(|route| route.min_severity = Low), drift("a", Low));
    watch.awaiting_revert.insert("a".into());
    assert_eq!(watch.scan(&[&a], &[]), NOTHING);
    watch.awaiting_revert.clear();
    assert_eq!(watch.scan(&[], &[&after(ActionStatus::Reverted, &a)]), ["Reverted a"]);
}

#[test]
fn a_failed_revert_is_news_at_medium_and_only_once() {
    let a = drift("a", Low);
    let failed = after(ActionStatus::Failed, &a);
    for (min_severity, expected) in [(Low, "Worsened a"), (Medium, "New a"), (High, "")] {
        let mut watch = Watch::new(|route| route.min_severity = min_severity);
        watch.scan(&[&a], &[]);
        assert_eq!(watch.scan(&[&failed], &[]).concat(), expected);
        assert_eq!(watch.scan(&[&a], &[]), NOTHING);
        assert_eq!(watch.scan(&[&failed], &[]), NOTHING);
    }
}

#[test]
fn a_mass_deletion_is_one_alert_even_for_a_pager() {
    let (mut watch, deleted) = (Watch::new(|route| route.is_pager = true), deletions(8));
    let deleted: Vec<&Finding> = deleted.iter().collect();
    let alerts = watch.alerts(&deleted[..6], &[]);
    assert_eq!(outline(&alerts), ["New mass-deletion"]);
    assert_eq!(alerts[0].title(), "prod: [high] 6 of 10 resources read as deleted");
    assert!(alerts[0].items[0].notes[0].contains("credentials, account and region"));
    assert_eq!(watch.scan(&deleted, &[]), NOTHING);
    assert_eq!(watch.scan(&deleted[..1], &deleted[1..]), ["New d0", "Cleared mass-deletion"]);
}

#[test]
fn half_a_stack_is_no_mass_deletion() {
    let deleted = deletions(5);
    let told = Watch::new(|_| {}).scan(&deleted.iter().collect::<Vec<_>>(), &[]);
    assert_eq!(told, ["New d0, New d1, New d2, New d3, New d4"]);
}

#[test]
fn a_provider_upgrade_is_one_message_apart_from_drift_and_has_no_all_clear() {
    let [p, q] = ["p", "q"].map(|id| upgraded(id, "aws", "5.100.0", "6.46.0"));
    let (mut watch, a) = (Watch::new(|_| {}), drift("a", High));
    let alerts = watch.alerts(&[&p, &q, &a], &[]);
    assert_eq!(outline(&alerts), ["New a", "New provider-change"]);
    assert_eq!(alerts[1].title(), "prod: provider aws went from 5.100.0 to 6.46.0");
    assert_eq!(watch.scan(&[&p, &a], &[&q]), NOTHING);
    assert_eq!(watch.scan(&[&a, &upgraded("r", "random", "3.6.0", "3.7.0")], &[&p]), ["New provider-change"]);
}

#[test]
fn an_upgrade_that_the_first_release_announced_is_not_announced_again_and_ends() {
    let (mut watch, p) = (Watch::new(|_| {}), upgraded("p", "aws", "5.100.0", "6.46.0"));
    let incident = watch.alerts(&[&p], &[])[0].items[0].incident.clone();
    let stored =
        json!(watch.record).to_string().replace(&incident, "provider-change:b18a0376f2b8d23476bb99cf");
    watch.record = serde_json::from_str(&stored).unwrap();
    assert_eq!(watch.scan(&[&p], &[]), NOTHING);
    assert_eq!(watch.scan(&[], &[&p]), NOTHING);
    assert!(watch.record.is_empty());
}

#[test]
fn a_refused_alert_is_announced_anew_after_a_rest_and_has_no_all_clear_until_then() {
    let (mut watch, a, b) = (Watch::new(|_| {}), drift("a", High), drift("b", High));
    let refused = watch.alerts(&[&a, &b], &[]);
    watch.record.note_refusal(&refused[0], watch.now + TimeDelta::minutes(30));
    assert_eq!(watch.scan(&[&a], &[&b]), NOTHING);
    assert_eq!(watch.scan(&[&a], &[]), ["New a"]);
    assert_eq!(watch.scan(&[&a], &[]), NOTHING);
}

#[test]
fn a_long_value_leaves_room_for_the_new_one() {
    let mut a = drift("a", High);
    a.changes[0].state = json!("x".repeat(5_000));
    let alerts = Watch::new(|_| {}).alerts(&[&a], &[]);
    assert!(alerts[0].items[0].changes[0].text.ends_with("x…  + bob"));
}

#[test]
fn the_changed_lines_of_a_long_text_reach_only_a_channel_that_carries_values() {
    let (mut a, policy) = (drift("a", High), "allow read\n".repeat(500));
    (a.changes[0].state, a.changes[0].real) = (json!(policy), json!(policy + "allow sudo"));
    let item = Watch::new(|_| {}).alerts(&[&a], &[]).remove(0).items.remove(0);
    assert_eq!(item.changes[0].text, "tags.Owner: + allow sudo");
    assert_eq!(
        item.details().collect::<Vec<_>>(),
        ["tags.Owner: 1 line added", "    500 │ allow read", "  + 501 │ allow sudo"]
    );
    let without = Watch::new(|route| route.values = false).alerts(&[&a], &[]);
    assert!(!json!(without).to_string().contains("allow"));
}

#[test]
fn a_change_that_exposes_says_so_in_its_title() {
    let alert = Watch::new(|_| {}).alerts(&[&Finding { exposes: true, ..drift("a", High) }], &[]).remove(0);
    assert!(alert.items[0].exposes && alert.title().ends_with("outside the code, in a way that exposes it"));
}

#[test]
fn the_news_of_a_revert_shows_the_value_going_back() {
    let reverted = after(ActionStatus::Reverted, &drift("a", Low));
    let change = Watch::new(|_| {}).alerts(&[], &[&reverted]).remove(0).items.remove(0).changes.remove(0);
    assert_eq!(change.text, r#"tags.Owner: "bob" → "alice""#);
    assert_eq!(change.values, Some(json!({ "state": "alice", "real": "bob", "code": "alice" })));
}

#[test]
fn an_ignored_finding_reaches_no_channel_even_one_that_asks_for_it() {
    let mut watch = Watch::new(|route| (route.min_severity, route.kinds) = (Low, vec![Kind::Ignored]));
    assert_eq!(watch.scan(&[&of_kind("a", Kind::Ignored)], &[]), NOTHING);
    assert!(watch.record.is_empty());
}
