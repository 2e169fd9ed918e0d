use super::*;

fn answering(route: &mut Route) {
    route.answering = Some(Answering { users: BTreeMap::new(), hold_for: HOUR });
}

fn offered(answers: serde_json::Value) -> Finding {
    serde_json::from_value(json!({
        "id": "a", "stack": "prod", "address": "aws_instance.web[\"x\"]", "subgraph": "main",
        "kind": "out_of_band", "severity": "medium", "absorbed": false, "action": {"status": "none"},
        "changes": [
            {"path": "tags[\"cost centre\"]", "state": "alice", "real": "bob", "code": "alice"},
            {"path": "size", "state": 1, "real": 2, "code": 1},
            {"path": "keys", "state": null, "real": {}, "code": null, "addition": {"type": "aws_key", "import_id": "K1"}},
        ],
        "answers": answers, "first_seen": "2026-03-02T00:00:00Z", "last_seen": "2026-03-02T00:00:00Z",
    }))
    .unwrap()
}

#[test]
fn only_an_offered_answer_that_needs_no_flag_gets_a_button() {
    use Button::*;
    let finding = |flags: &[&str]| {
        offered(json!([
            {"answer": "revert", "flags": flags}, {"answer": "accept", "flags": []},
            {"answer": "adopt", "flags": ["--pr"]}, {"answer": "adopt", "flags": ["--patch"]},
        ]))
    };
    let buttons =
        |mut watch: Watch, finding| watch.alerts(&[&finding], &[]).remove(0).items.remove(0).buttons;
    assert_eq!(buttons(Watch::new(|_| {}), finding(&[])), []);
    assert_eq!(buttons(Watch::new(answering), finding(&[])), [Revert, Accept, PullRequest, Hold]);
    for flag in ["--recreate", "--replace", "--remove"] {
        assert_eq!(buttons(Watch::new(answering), finding(&[flag])), [Accept, PullRequest, Hold]);
    }
    let mut held_and_without_values = Watch::new(answering);
    held_and_without_values.route.values = false;
    held_and_without_values.silenced.insert("a".into());
    assert_eq!(buttons(held_and_without_values, finding(&[])), [Revert, Accept]);
}

#[test]
fn a_route_shows_the_drift_that_it_would_be_told_of() {
    let finding = offered(json!([]));
    let adjustments: [fn(&mut Route); 4] = [
        |_| {},
        |route| route.min_severity = High,
        |route| route.kinds = vec![Kind::Deleted],
        |route| route.exclude_addresses = vec!["aws_instance.*".parse().unwrap()],
    ];
    for (number, adjust) in adjustments.into_iter().enumerate() {
        let mut watch = Watch::new(adjust);
        let is_told = !watch.alerts(&[&finding], &[]).is_empty();
        assert_eq!([watch.route.shows(&finding), is_told], [number == 0; 2]);
    }
}

#[test]
fn a_plans_line_loses_its_values_or_is_withheld() {
    let findings = [offered(json!([]))];
    let undone = findings[0].changes[0].undone().describe(Kind::OutOfBand);
    let harmless = r#"the code says otherwise at tags["cost centre"] of aws_instance.web["x"], and a.b["y"]"#;
    for (line, expected) in [
        (undone.as_str(), Some(r#"undo tags["cost centre"]: changed"#)),
        (harmless, Some(harmless)),
        ("leave aws_key K1 as it is", Some("leave the added aws_key as it is")),
        (r#"set it to "alice""#, None),
        (r#"set it to ["alice"]"#, None),
        ("count 2 → 1", None),
        ("size: - 2", None),
    ] {
        assert_eq!(line_without_values(line, &findings).as_deref(), expected, "{line}");
    }
}
