//! Large sets, documents and plans are judged as small ones are.

use serde_json::json;

use super::model::{Estate, ingress};
use super::*;
use crate::drift::model::piece::LARGE;

const GROUP: &str = "aws_security_group.web";
const THING: &str = "other_thing.it";

#[test]
fn each_of_thousands_of_elements_is_followed_from_scan_to_scan() {
    let rules = |ports: std::ops::Range<u16>| json!({ "ingress": Vec::from_iter(ports.map(|port| ingress(port, &["10.0.0.0/8"]))) });
    let mut estate = Estate::default().with(GROUP, rules(1..501), json!({}));
    let mut scan = |edit: &dyn Fn(&mut Estate)| {
        edit(&mut estate);
        let open = estate.judge().open;
        let changes = || open.iter().flat_map(|tracked| &tracked.finding.changes);
        let came = changes().filter(|change| change.element && change.state.is_null()).count();
        (came, changes().count() - came, open.iter().any(|tracked| tracked.finding.absorbed))
    };
    assert_eq!(scan(&|estate| _ = estate.by_hand(GROUP, rules(201..1_501))), (1_000, 200, false));
    assert_eq!(scan(&|estate| _ = estate.by_hand(GROUP, rules(101..1_401))), (900, 100, false));
    assert_eq!(scan(&|estate| _ = estate.absorb()), (900, 100, true));
    assert_eq!(scan(&|estate| _ = estate.deploy()), (0, 0, false));
}

/// What three scans say of an edit to a document, in which `padding` stands at every level.
fn scans_of_edit(before: &str, after: &str, padding: &str) -> Vec<Vec<String>> {
    let body = |text: &str| json!({ "body": text.replace("PAD", padding) });
    let mut estate = Estate::default().with(THING, body(before), json!({}));
    estate.by_hand(THING, body(after));
    let scans = [estate.scan(), estate.scan(), estate.absorb().scan()];
    scans.into()
}

#[test]
fn a_large_document_has_the_findings_of_a_small_one_and_keeps_its_secrets() {
    let before = r#"{"pad":"PAD","in":{"pad":"PAD","n":1,"rows":["PAD",{"a":1},{"name":"DB_PASSWORD","value":"CANARY-1"}],
        "args":["PAD","--token","CANARY-2"],"kind":"Secret","data":{"k":"CANARY-3"},"copy":"x CANARY-1"},
        "Statement":[{"Sid":"PAD"},{"Effect":"Allow","Action":["a","b"]}]}"#;
    for (from, to, differs) in [
        (r#""n":1"#, r#""n":2"#, true),
        (r#""n":1,"#, "", true),
        (r#""n":1"#, r#""n": 1.0"#, false),
        (r#"{"a":1}"#, r#"{"a":1,"b":[]}"#, false),
        (r#"{"a":1}"#, r#"{"a":2}"#, true),
        (r#"{"a":1},"#, "", true),
        ("CANARY-1", "CANARY-4", true),
        ("CANARY-2", "CANARY-4", true),
        ("CANARY-3", "CANARY-4", true),
        (r#"["a","b"]"#, r#"["b","a"]"#, false),
        (r#"["a","b"]"#, r#"["*"]"#, true),
    ] {
        let after = before.replace(from, to);
        let large = scans_of_edit(before, &after, &"x".repeat(LARGE));
        assert_eq!(large, scans_of_edit(before, &after, "x"), "{from} to {to}");
        assert_eq!(!large[0].is_empty(), differs, "{from} to {to}");
    }
}

#[test]
fn many_edits_to_a_large_document_are_each_found() {
    let body = |value: &str| {
        let fields: Value =
            (0..2_000).map(|n| (format!("key{n}"), if n % 100 == 0 { value } else { "same" })).collect();
        json!({ "body": fields.to_string() })
    };
    let mut estate = Estate::default().with(THING, body("old"), json!({}));
    estate.by_hand(THING, body("new")).judge();
    let changes = &estate.judge().open[0].finding.changes;
    assert_eq!(changes.len(), 20);
    assert!(
        changes.iter().all(|change| change.state == "old" && change.real == "new" && change.code == "old")
    );
}

#[test]
fn a_packed_plan_has_the_changes_and_the_secrets_of_a_plain_one() {
    let mut estate = Estate::default()
        .with(
            THING,
            json!({ "password": "CANARY-code", "ratio": 0.1, "note": "CANARY-unchanged" }),
            json!({}),
        )
        .with("other_thing.same", json!({ "token": "CANARY-unchanged" }), json!({}));
    estate
        .by_hand(THING, json!({ "password": "CANARY-real" }))
        .in_code(THING, json!({ "password": "CANARY-new" }));
    let text = estate.plan_json(&estate.real).to_string();
    let [plain, packed] = [Plan::parse, Plan::parse_packed].map(|parse| parse(&text).unwrap());
    assert!(plain.changes.keys().all(|address| packed.change(address) == plain.change(address)));

    let records = [plain, packed].map(|plan| {
        let mut knowledge = Knowledge::new(&RULES, &KEY);
        knowledge.learn_plan(&plan);
        assert!(
            !knowledge
                .secrets
                .scrub("CANARY-code CANARY-real CANARY-new CANARY-unchanged")
                .contains("CANARY")
        );
        knowledge.record
    });
    assert!(records[0] == records[1] && records[0].paths_of(&THING.parse().unwrap()).is_some());
}

#[test]
fn a_kept_plan_is_not_used_once_a_secret_in_it_is_no_longer_known() {
    let mut estate =
        Estate::default().with(THING, json!({ "note": "from a variable", "size": 1 }), json!({}));
    let pass = estate.by_hand(THING, json!({ "size": 2 })).pass();
    let (mut probed, read) = (ProbeResult::default(), BTreeSet::from([THING.parse().unwrap()]));
    probed.add(pass.probe.clone(), &read);
    let premises = Premises { read, probed: &probed, state: &pass.state };
    let mut knowing = pass.knowledge(&RULES);
    knowing.secrets.add(&json!("a variable"));
    let kept = CachedNormalPlan::of(&pass.normal, &premises, &knowing).unwrap();
    assert!(kept.open(&premises, &knowing).is_some());
    assert!(kept.open(&premises, &pass.knowledge(&RULES)).is_none());
}

#[test]
fn an_object_that_was_seen_before_is_read_again_for_what_has_been_learnt_since() {
    let pass = Estate::default()
        .with(THING, json!({ "note": "holds later-secret", "pin": "by-the-schema" }), json!({}))
        .pass();
    let mut knowledge = pass.knowledge(&RULES);
    assert!(knowledge.record.paths_of(&THING.parse().unwrap()).is_none());
    knowledge.secrets.add(&json!("later-secret"));
    let block = json!({ "attributes": { "pin": { "type": "string", "optional": true, "sensitive": true } } });
    knowledge.schemas.insert("other_thing".into(), Schema::of_block(&block));
    knowledge.learn_plan(&pass.probe);
    assert!(knowledge.record.paths_of(&THING.parse().unwrap()).unwrap().covers(&"note".parse().unwrap()));
    assert!(knowledge.secrets.holds_known(&json!("by-the-schema")));
}
