use super::*;
use crate::drift::model::attribution::{ChangedBy, Means};
use crate::drift::model::unmanaged::Unmanaged;

impl Watch {
    fn listing(&mut self, open: &[Unmanaged]) -> Vec<Alert> {
        self.now += TimeDelta::hours(1);
        let events = UnmanagedEvents {
            now: self.now,
            open,
            labels: &BTreeMap::from([("prod".into(), BTreeMap::from([("team".into(), "net".into())]))]),
            base_url: Some("https://driftd.example.com/"),
        };
        let alerts = after_listing(&self.route, &events, &mut self.record);
        let stored = if self.record.is_empty() { json!({}) } else { json!(self.record) };
        self.record = serde_json::from_value(stored).unwrap();
        alerts
    }

    fn list(&mut self, open: &[Unmanaged]) -> Vec<String> {
        outline(&self.listing(open))
    }
}

fn bucket(id: &str, severity: Severity) -> Unmanaged {
    let object = json!({
        "id": id, "type": "aws_s3_bucket", "name": format!("name-{id}"), "severity": severity, "exposes": false,
        "cloud": { "provider": "aws", "account": "123456789012", "region": "us-east-1", "id": id,
                   "url": "https://console.aws.amazon.com/s3" },
        "reason": "its tag says so", "hidden": false, "new": true, "import": { "provider": "aws" },
        "stack": "prod", "first_seen": DateTime::UNIX_EPOCH,
    });
    serde_json::from_value(object).unwrap()
}

fn buckets(count: usize) -> Vec<Unmanaged> {
    (0..count).map(|number| bucket(&format!("b{number:04}"), Medium)).collect()
}

fn made_by(who: &str, object: Unmanaged) -> Unmanaged {
    let at = "2026-03-02T00:50:00Z".parse().unwrap();
    let call =
        ChangedBy { who: who.into(), how: Means::Console, action: "CreateBucket".into(), at, role: None };
    Unmanaged { changed_by: vec![call], ..object }
}

#[test]
fn a_new_object_is_told_once_again_if_it_worsens_and_cleared_once() {
    let mut watch = Watch::new(|route| route.remind_every = Some(HOUR));
    assert_eq!(watch.list(&[bucket("a", Medium), bucket("b", High)]), ["New b, New a"]);
    assert_eq!(watch.list(&[bucket("a", Medium), bucket("b", High)]), NOTHING);
    assert_eq!(watch.list(&[bucket("a", High)]), ["Worsened a, Cleared b"]);
    assert_eq!(watch.list(&[bucket("a", Low)]), ["Cleared a"]);
    assert_eq!(watch.list(&[]), NOTHING);
    assert!(watch.record.is_empty());
}

#[test]
fn the_baseline_and_what_is_hidden_are_never_told() {
    let old = Unmanaged { new: false, ..bucket("old", High) };
    let hidden = Unmanaged { hidden: true, severity: None, ..bucket("hidden", High) };
    assert_eq!(Watch::new(|_| {}).list(&[old, hidden]), NOTHING);
}

#[test]
fn an_alert_names_the_object_its_maker_its_console_and_the_command() {
    let object = made_by("oncall@example.com", Unmanaged { exposes: true, ..bucket("a", High) });
    let alert = Watch::new(|_| {}).listing(std::slice::from_ref(&object)).remove(0);
    assert_eq!(
        alert.title(),
        "[high] aws_s3_bucket \"name-a\" is new and exposed, and no code manages it: a (123456789012, us-east-1), \
         by oncall@example.com, from the console, 10 minutes ago"
    );
    assert_eq!(alert.items[0].commands, ["driftd adopt a --patch --server https://driftd.example.com"]);
    let links: Vec<&str> = alert.items[0].links().into_iter().map(|(url, _)| url).collect();
    assert_eq!(links, ["https://driftd.example.com/unmanaged?q=a", "https://console.aws.amazon.com/s3"]);
    assert_eq!(Scope::of(&alert, &alert.items[0]), Scope::unmanaged());

    let bare = json!(Watch::new(|route| route.values = false).listing(&[object])).to_string();
    assert!(!bare.contains("name-a") && !bare.contains("its tag"), "{bare}");
}

#[test]
fn objects_are_routed_as_drift_is() {
    let hears = |adjust: &dyn Fn(&mut Route)| !Watch::new(adjust).list(&[bucket("a", Medium)]).is_empty();
    let patterns = |text: &str| vec![text.parse().unwrap()];
    assert!(!hears(&|route| route.min_severity = High));
    assert!(!hears(&|route| route.unmanaged = false));
    assert!(!hears(&|route| route.stacks = vec!["dev-*".into()]));
    assert!(hears(&|route| route.labels = BTreeMap::from([("team".into(), "net".into())])));
    assert!(!hears(&|route| route.labels = BTreeMap::from([("team".into(), "db".into())])));
    assert!(hears(&|route| route.addresses = patterns("aws_s3_*")));
    assert!(!hears(&|route| route.addresses = patterns("module.network")));
    assert!(!hears(&|route| route.exclude_addresses = patterns("aws_s3_bucket.*")));
    assert!(hears(&|route| route.exclude_addresses = patterns("aws_s3_bucket.name-a")));
    assert!(!hears(&|route| route.actors.how = vec![Means::Console]));
}

#[test]
fn a_late_name_reaches_the_channel_that_waits_for_it_and_edits_the_others() {
    let (unknown, named) = ([bucket("a", High)], [made_by("oncall@example.com", bucket("a", High))]);
    let mut waiting = Watch::new(|route| route.actors.how = vec![Means::Console]);
    assert_eq!(waiting.list(&unknown), NOTHING);
    assert_eq!(waiting.list(&named), ["New a"]);
    let mut bot = Watch::new(|route| route.can_edit = true);
    bot.list(&unknown);
    let edits = bot.listing(&named);
    assert_eq!(Vec::from_iter(edits.iter().map(|alert| alert.topic)), [Topic::Attribution]);
}

#[test]
fn a_burst_is_one_message_that_counts_all_and_shows_the_worst() {
    let mut objects = buckets(5_000);
    objects[4_321].severity = Some(High);
    let mut watch = Watch::new(|_| {});
    let alerts = watch.listing(&objects);
    let [alert] = alerts.as_slice() else { panic!("{} messages", alerts.len()) };
    assert_eq!(alert.title(), "5000 unmanaged objects (1 high, 4999 medium)");
    assert_eq!((alert.items.len(), alert.items[0].incident.as_str()), (201, "b4321"));
    assert!(alert.overflow(10).unwrap().starts_with("… and 4990 more."));
    assert_eq!(watch.list(&objects), NOTHING);
}

#[test]
fn a_burst_pages_once_and_is_resolved_with_its_last_object() {
    let mut objects = buckets(3);
    let mut pager = Watch::new(|route| route.is_pager = true);
    assert_eq!(pager.list(&objects), ["New unmanaged"]);
    objects[2].severity = Some(High);
    assert_eq!(pager.list(&objects), ["New b0002"]);
    assert_eq!(pager.list(&objects[1..]), NOTHING);
    assert_eq!(pager.list(&objects[2..]), ["Cleared unmanaged"]);
    assert_eq!(pager.list(&[]), ["Cleared b0002"]);
    assert!(pager.record.is_empty());
}

#[test]
fn what_a_channel_refused_is_told_again() {
    for (is_pager, told) in [(false, "New b0000, New b0001"), (true, "New unmanaged")] {
        let mut watch = Watch::new(|route| route.is_pager = is_pager);
        let alert = watch.listing(&buckets(2)).remove(0);
        watch.record.note_refusal(&alert, watch.now);
        assert_eq!(watch.list(&buckets(2)), [told]);
        assert_eq!(watch.list(&buckets(2)), NOTHING);
    }
}

#[test]
fn what_is_below_high_waits_for_the_digest() {
    let mut watch = Watch::new(|route| route.digest = Some(Cadence::After(5 * HOUR)));
    assert_eq!(watch.list(&[bucket("a", Medium), bucket("b", High), bucket("c", Medium)]), ["New b"]);
    assert_eq!(watch.list(&[bucket("a", Medium), bucket("b", High)]), NOTHING);
    let digests = due_digests(std::slice::from_mut(&mut watch.record), watch.now + TimeDelta::hours(5));
    assert_eq!(outline(&digests), ["New a"]);
}

#[test]
fn a_finding_of_additions_alone_is_told_as_such() {
    let mut finding = drift("ci", High);
    let key = json!({
        "path": "access_keys", "element": true, "state": null, "real": { "id": "key-1" }, "code": null,
        "addition": { "type": "aws_iam_access_key", "import_id": "key-1" },
    });
    finding.changes = vec![serde_json::from_value(key).unwrap()];
    let alert = Watch::new(|route| route.values = false).alerts(&[&finding], &[]).remove(0);
    assert_eq!(alert.title(), "prod: [high] aws_instance.ci has 1 addition that no code manages");
    assert_eq!(alert.items[0].changes[0].text, "access_keys: an unmanaged aws_iam_access_key was added");
}
