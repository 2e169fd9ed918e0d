//! `tests/estates/casebook`, replayed from what both engines recorded.

use super::*;
use crate::drift::model::finding::{Kind, Severity};
use crate::drift::plan::lifecycle::Declaration;

const ENGINES: [&str; 2] = ["tofu", "terraform"];

fn pass(engine: &str, step: &str) -> Pass {
    let plan = |name: &str| Plan::parse(&recorded(engine, &format!("{step}{name}"))).unwrap();
    let state = State::parse(&recorded(engine, if step == "absorbed-" { "absorbed-state" } else { "state" }))
        .unwrap();
    let ignored = [
        ("aws_cloudwatch_log_group.ign_attr", "retention_in_days"),
        ("aws_cloudwatch_log_group.ign_key", "tags.X"),
        ("aws_cloudwatch_log_group.ign_tags", "tags"),
        ("aws_cloudwatch_log_group.ign_tags_all", "tags_all"),
        ("aws_cloudwatch_log_group.ign_all", ""),
        ("module.child.aws_cloudwatch_log_group.this", "retention_in_days"),
    ];
    let declare = |(block, path): (&str, &str)| {
        (
            block.parse().unwrap(),
            Declaration { ignore_changes: vec![path.parse().unwrap()], ..Declaration::default() },
        )
    };
    Pass {
        state,
        probe: plan("probe"),
        code: plan("code"),
        normal: plan("explain"),
        evaluated: Plan::default(),
        now: DateTime::UNIX_EPOCH,
        births: Births::default(),
        children: BTreeMap::new(),
        declarations: ignored.map(declare).into(),
    }
}

#[test]
fn an_untouched_estate_raises_nothing_and_needs_no_further_plan() {
    for engine in ENGINES {
        let pass = pass(engine, "clean-");
        let (needed, judgement) = pass.ask_and_judge(&RULES, &Neighbours::new(), &mut Memory::default());
        assert_eq!(lines(&judgement), [""; 0]);
        assert_eq!(needed, Needs::default());
        let noisy: BTreeSet<&Address> = judgement.noise.iter().map(|noise| &noise.address).collect();
        assert!(noisy.len() >= 5 && noisy.iter().all(|address| pass.probe.drift.contains_key(address)));
    }
}

#[test]
fn every_edit_gets_its_verdict() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/estates/casebook/expected.json");
    let expected: BTreeMap<Address, BTreeMap<Kind, Option<String>>> =
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    for engine in ENGINES {
        let mut found: BTreeMap<Address, BTreeMap<Kind, Option<String>>> = BTreeMap::new();
        for TrackedFinding { finding, .. } in
            pass(engine, "").judge(&RULES, &Neighbours::new(), &mut Memory::default()).open
        {
            let wanted =
                expected.get(&finding.address).and_then(|kinds| kinds.get(&finding.kind)?.as_deref());
            let severity = match finding.severity {
                Some(Severity::Medium | Severity::High) if wanted == Some("medium+") => {
                    Some("medium+".to_owned())
                }
                severity => severity.map(|severity| severity.to_string()),
            };
            found.entry(finding.address).or_default().insert(finding.kind, severity);
        }
        assert_eq!(found, expected, "{engine}");
    }
}

#[test]
fn the_differences_are_readable_and_the_same_on_both_engines() {
    let [tofu, terraform] = ENGINES.map(|engine| {
        let lines =
            lines(&pass(engine, "").judge(&RULES, &Neighbours::new(), &mut Memory::default())).join("\n");
        regex::Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}").unwrap().replace_all(&lines, "UUID").into_owned()
    });
    assert_eq!(tofu, terraform);
    insta::assert_snapshot!(tofu);
}

#[test]
fn no_drift_is_lost_when_an_apply_stores_the_refreshed_state() {
    for engine in ENGINES {
        let mut memory = Memory::default();
        pass(engine, "clean-").judge(&RULES, &Neighbours::new(), &mut memory);
        let drift = |judgement: Judgement| -> BTreeMap<String, (Kind, bool)> {
            let findings = judgement.open.into_iter().map(|tracked| tracked.finding);
            findings
                .filter(|finding| finding.kind.is_drift())
                .map(|finding| (finding.id, (finding.kind, finding.absorbed)))
                .collect()
        };
        let mut expected = drift(pass(engine, "").judge(&RULES, &Neighbours::new(), &mut memory));
        expected.values_mut().for_each(|(_, absorbed)| *absorbed = true);
        for _ in 0..2 {
            assert_eq!(
                drift(pass(engine, "absorbed-").judge(&RULES, &Neighbours::new(), &mut memory)),
                expected,
                "{engine}"
            );
        }
    }
}

#[test]
fn echoes_that_were_absorbed_between_two_scans_are_still_found() {
    for engine in ENGINES {
        let mut memory = Memory::default();
        pass(engine, "clean-").judge(&RULES, &Neighbours::new(), &mut memory);
        let judgement = pass(engine, "absorbed-").judge(&RULES, &Neighbours::new(), &mut memory);
        let addresses = |test: fn(&TrackedFinding) -> bool| -> Vec<String> {
            judgement
                .open
                .iter()
                .filter(|tracked| test(tracked))
                .map(|tracked| tracked.finding.address.to_string())
                .collect()
        };
        let drifted = addresses(|tracked| tracked.finding.kind.is_drift());
        assert_eq!(drifted, ["aws_iam_role.optcomp", "aws_s3_bucket.optcomp", "aws_security_group.separate"]);
        assert!(
            addresses(|tracked| tracked.grounds.state_moved)
                .contains(&"aws_security_group.inline".to_owned())
        );
    }
}
