//! One case for each thing that the check allows or refuses.

use super::*;

#[test]
fn a_plan_that_only_puts_the_tag_back_passes() {
    assert_eq!(Trial::new().objections(REVERT), "");
}

#[test]
fn each_objection_says_what_is_in_the_way() {
    for (cause, tamper) in TAMPERS {
        let mut trial = Trial::new();
        tamper(&mut trial, "w");
        let objections = trial.objections(REVERT);
        assert!(objections.contains(cause), "{cause}: {objections}");
    }
}

#[test]
fn a_document_that_the_code_respells_does_not_ship_with_a_tag() {
    for respelt in [r#"{ "a": 1 }"#, r#"{"a":1,"b":{}}"#] {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, json!({ "body": r#"{"a":1}"# })).deploy();
        estate.by_hand(LOGS, json!({ "tags": { "A": "hand" } })).in_code(LOGS, json!({ "body": respelt }));
        assert!(Trial::of(estate).objections(REVERT).contains("also change body"), "{respelt}");
    }
}

#[test]
fn an_empty_object_or_list_that_the_code_adds_to_a_document_does_not_ship() {
    let data = |document: Value| json!({ "data": document.to_string() });
    for pending in [json!({ "v": 1, "podSelector": {} }), json!({ "v": 1, "allow": [] })] {
        let mut estate = Estate::default().with(SECOND, data(json!({ "v": 1 })), json!({}));
        estate.by_hand(SECOND, data(json!({ "v": 2 }))).in_code(SECOND, data(pending));
        let mut trial = Trial::of(estate);
        assert_ne!(trial.objections(REVERT), "");
        assert_eq!(trial.pass_by().objections(REVERT), "");
        assert_eq!(trial.after(SECOND)["data"], r#"{"v":1}"#);
    }
}

#[test]
fn an_empty_object_that_a_server_filled_into_a_document_blocks_nothing() {
    let mut estate = Estate::default().with(SECOND, json!({ "data": r#"{"v":1}"# }), json!({}));
    estate.by_hand(SECOND, json!({ "data": r#"{"v":2,"labels":{}}"# }));
    assert_eq!(Trial::of(estate).objections(REVERT), "");
}

#[test]
fn a_part_of_a_tags_json_value_is_put_back_unless_the_mirror_keeps_it() {
    let deployed = r#"{"size":1,"users":["a","b"]}"#;
    for edited in [
        r#"{"size":1,"users":["a"]}"#,
        r#"{"size":1,"users":["a","b","c"]}"#,
        r#"{"size":1,"users":["a","c"]}"#,
        r#"{"size":2,"users":["a","b"]}"#,
        r#"{"more":1,"size":1,"users":["a","b"]}"#,
    ] {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, tagged(deployed)).deploy().by_hand(LOGS, tagged(edited));
        let mut trial = Trial::of(estate);
        assert_eq!(trial.objections(REVERT), "", "{edited}");
        trial.own_change()["after"]["tags_all"]["A"] = json!(edited);
        assert!(trial.objections(REVERT).contains("by hand"), "{edited}");
    }
}

#[test]
fn a_default_tag_is_put_back_by_dropping_the_key_that_shadows_it() {
    let mut estate = Estate::of_logs();
    estate.in_code(LOGS, tagged("a")).deploy();
    estate.by_hand(
        LOGS,
        json!({ "tags": { "A": "a", "Env": "hand" }, "tags_all": { "A": "a", "Env": "hand" } }),
    );
    assert_eq!(Trial::of(estate).objections(REVERT), "");
}

#[test]
fn drift_on_a_dependency_that_the_plan_would_undo_blocks() {
    let mut estate = Trial::new().estate;
    estate.by_hand(OTHER, json!({ "cidr_block": "10.9.0.0/16" }));
    assert_eq!(
        Trial::of(estate).objections(REVERT),
        format!("the plan would also update {OTHER}; answer its drift first\n")
    );
}

#[test]
fn an_output_may_follow_the_approved_value_and_nothing_else() {
    for (change, passes) in [
        (json!({ "actions": ["update"], "after": "owner is a" }), true),
        (json!({ "actions": ["update"], "after": "Owner: a" }), false),
        (json!({ "actions": ["update"], "after": "owner is a", "before_sensitive": true }), false),
        (json!({ "actions": ["update"], "after_unknown": true }), false),
        (json!({ "actions": ["delete"] }), false),
    ] {
        let mut trial = Trial::new();
        trial.output(json!("owner is hand"), change.clone());
        assert_eq!(trial.objections(REVERT).is_empty(), passes, "{change}");
    }
}

#[test]
fn replacing_and_recreating_each_need_their_own_permission() {
    let allowing = |recreate, replace| {
        Answer::Revert(Permissions { recreate, replace, overwrite_secrets: true, remove: false })
    };
    let mut replaced = Trial::new();
    replaced.own_change()["actions"] = json!(["delete", "create"]);
    replaced.own_change()["replace_paths"] = json!([["tags", "A"]]);
    assert!(replaced.objections(allowing(true, false)).contains("--replace"));
    assert_eq!(replaced.objections(allowing(false, true)), "");
    replaced.own_change()["replace_paths"] = json!([["tags", "A"], ["name"]]);
    assert!(replaced.objections(allowing(true, true)).contains("another reason"));

    let mut estate = Estate::of_logs();
    estate.real.clear();
    let deleted = Trial::of(estate);
    assert!(deleted.objections(allowing(false, true)).contains("--recreate"));
    assert_eq!(deleted.objections(allowing(true, false)), "");
}

#[test]
fn an_update_that_may_resend_a_secret_needs_a_voucher_or_its_own_permission() {
    const OVERWRITE: Answer = Answer::Revert(Permissions {
        recreate: false,
        replace: false,
        overwrite_secrets: true,
        remove: false,
    });
    let edited = |address: &str, edit: Value| {
        let code = json!({ "description": "a", "tags": { "A": "a" }, "bindpass": "CANARY-old" });
        let mut estate = Estate::default().with(address, code, json!({}));
        estate.by_hand(address, edit);
        let mut trial = Trial {
            plan: estate.plan_json(&estate.real),
            estate,
            outputs: json!({}),
            passed_by: Dependencies::new(),
        };
        trial.own_change()["before_sensitive"] = json!({ "bindpass": true });
        trial.own_change()["after_sensitive"] = json!({ "bindpass": true });
        let pass = trial.estate.pass();
        let marked = Pass { code: Plan::parse(&trial.plan.to_string()).unwrap(), ..pass };
        marked.judge(&RULES, &Default::default(), &mut trial.estate.memory);
        trial
    };
    let unvouched = edited("vault_ldap_auth_backend.app", json!({ "description": "hand" }));
    let objection = unvouched.objections(REVERT);
    assert!(objection.contains("bindpass") && objection.contains("--overwrite-secrets"), "{objection}");
    assert_eq!(unvouched.objections(OVERWRITE), "");
    assert_eq!(edited("aws_db_instance.app", json!({ "tags": { "A": "hand" } })).objections(REVERT), "");
    assert_ne!(edited("aws_db_instance.app", json!({ "description": "hand" })).objections(REVERT), "");
    assert_eq!(
        edited("vault_ldap_auth_backend.app", json!({ "bindpass": "CANARY-new" })).objections(REVERT),
        ""
    );
}

#[test]
fn accepting_takes_only_a_plan_that_changes_nothing() {
    let mut trial = Trial::new();
    assert!(trial.objections(Answer::Accept).contains("would also update"));
    trial.plan["resource_changes"] = json!([]);
    trial.open_an_ephemeral_resource();
    assert_eq!(trial.objections(Answer::Accept), "");
}

#[test]
fn a_digest_that_the_code_has_moved_is_passed_by_only_under_a_voucher() {
    for (edit, passes) in
        [(json!({ "tags": { "A": "hand" } }), true), (json!({ "retention_in_days": 1 }), false)]
    {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, json!({ "source_hash": "old" })).deploy();
        estate.by_hand(LOGS, edit).in_code(LOGS, json!({ "source_hash": "new" }));
        assert_eq!(Trial::of(estate).pass_by().objections(REVERT).is_empty(), passes);
    }
    let mut estate = Estate::default().with(SECOND, json!({ "etag": "old" }), json!({}));
    estate.by_hand(SECOND, json!({ "etag": "hand" })).in_code(SECOND, json!({ "etag": "new" }));
    assert!(Trial::of(estate).pass_by().objections(REVERT).contains("not deployed yet"));
}

#[test]
fn a_digest_under_any_name_keeps_a_resource_that_names_a_file_from_being_updated() {
    let [old, new] = ["0", "f"].map(|digit| digit.repeat(40));
    for (source, before, after, passes) in [
        ("site/index.html", json!({ "built": old }), json!({ "built": new }), false),
        ("site/index.html", json!({ "team": "a" }), json!({ "team": "b" }), true),
        ("", json!({ "built": old }), json!({ "built": new }), true),
        ("", json!({ "Content-Hash": "a" }), json!({ "Content-Hash": "b" }), false),
    ] {
        let code = json!({ "source": source, "metadata": before, "size": 1 });
        let mut estate = Estate::default().with(SECOND, code, json!({}));
        estate.by_hand(SECOND, json!({ "size": 2 })).in_code(SECOND, json!({ "metadata": after }));
        let said = Trial::of(estate).pass_by().objections(REVERT);
        assert_eq!(
            (said.is_empty(), said.contains("not deployed yet")),
            (passes, !passes),
            "{source} {after}"
        );
    }
}

#[test]
fn a_deletion_that_the_state_has_absorbed_is_undone_only_by_the_code_that_was_deployed() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (days, passes) in [(json!(7), true), (json!(30), false), (json!(UNKNOWN), false)] {
        let mut estate = Estate::of_logs().with(OTHER, json!({}), json!({}));
        estate.real.remove(LOGS);
        estate.scan();
        estate.absorb().in_code(LOGS, json!({ "retention_in_days": days }));
        let mut trial = Trial::of(estate);
        trial.own_change()["after_unknown"] = json!({ "id": true });
        let said = trial.objections(recreate);
        assert_eq!((said.is_empty(), said.contains("deploy it instead")), (passes, !passes), "{said}");
    }
}

#[test]
fn a_new_object_gets_the_old_ones_values_or_is_not_made() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (argument, is_pinned) in [("size", true), ("password", false)] {
        let deployed = json!({ argument: "the live value" });
        let mut estate = Estate::default().with(SECOND, deployed, json!({}));
        estate.real.remove(SECOND);
        let mut trial = Trial::of(estate);
        assert_eq!(trial.objections(recreate), "");
        trial.own_change()["after"][argument] = json!("a placeholder");
        assert!(trial.objections(recreate).contains("would not have the old one's"));
        let bypass = trial.ask(recreate, |plan, request| Bypass::default().widened(&plan, request));
        let pinned = bypass.iter().flat_map(|bypass| bypass.blocks.values()).flat_map(|block| block.pinned());
        assert_eq!(pinned.map(|(_, value)| value).eq([&json!("the live value")]), is_pinned, "{argument}");
    }
}

#[test]
fn a_new_objects_blocks_may_lack_what_was_filled_in_and_may_not_differ() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    let old = json!({ "options": [{ "tokens": "required", "hops": 1 }] });
    for (planned, is_absorbed, passes) in [
        (json!({ "tokens": "required", "hops": UNKNOWN }), false, true),
        (json!({ "tokens": "optional", "hops": 1 }), false, false),
        (json!({ "tokens": "required", "hops": 1 }), true, true),
        (json!({ "tokens": "optional", "hops": 1 }), true, false),
    ] {
        let mut estate =
            Estate::default().with(SECOND, old.clone(), json!({})).with(OTHER, json!({}), json!({}));
        estate.real.remove(SECOND);
        estate.scan();
        if is_absorbed {
            estate.absorb();
        }
        let mut trial = Trial::of(estate);
        trial.plan["configuration"] = json!({});
        let mut changes = trial.plan["resource_changes"].as_array_mut().unwrap().iter_mut();
        let change = &mut changes.find(|entry| entry["address"] == SECOND).unwrap()["change"];
        change["after"]["options"] = json!([planned]);
        change["after_unknown"] = json!({ "id": true });
        assert_eq!(trial.objections(recreate).is_empty(), passes, "{planned} {is_absorbed}");
    }
}

#[test]
fn a_new_object_loses_no_value_that_the_code_leaves_to_others() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (theirs, ignored, is_lost) in [
        (json!({ "boundary": "arn" }), "boundary", true),
        (json!({ "labels": { "a": "1", "team": "x" } }), "labels", true),
        (json!({ "groups": ["g"] }), "groups", true),
        (json!({ "days": 0 }), "days", false),
        (json!({ "class": "STANDARD" }), "boundary", false),
    ] {
        let mut estate = Estate::default()
            .with(SECOND, json!({ "labels": { "a": "1" } }), json!({}))
            .ignoring(SECOND, ignored);
        estate.in_code(SECOND, theirs.clone()).deploy().real.remove(SECOND);
        let mut trial = Trial::of(estate);
        trial.own_change()["after"] = json!({ "labels": { "a": "1" } });
        trial.own_change()["after_unknown"] = json!({ "id": true });
        assert_eq!(trial.objections(recreate).contains("would not have the old one's"), is_lost, "{theirs}");
    }
}

#[test]
fn an_ignored_value_is_not_left_to_the_provider_of_a_new_object() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (ignored, is_absorbed, passes) in [
        ("policy", false, false),
        ("", false, false),
        ("policy", true, false),
        ("size", false, true),
        ("size", true, true),
    ] {
        let estate = Estate::default().with(SECOND, json!({ "size": 1 }), json!({ "policy": "deny" }));
        let mut estate = estate.ignoring(SECOND, ignored);
        estate.real.remove(SECOND);
        estate.scan();
        if is_absorbed {
            estate.absorb();
        }
        let mut trial = Trial::of(estate.with(OTHER, json!({}), json!({})));
        let mut changes = trial.plan["resource_changes"].as_array_mut().unwrap().iter_mut();
        let change = &mut changes.find(|entry| entry["address"] == SECOND).unwrap()["change"];
        change["after_unknown"] = json!({ "id": true, "policy": true });
        assert_eq!(trial.objections(recreate).is_empty(), passes, "{ignored} {is_absorbed}");
    }
}

#[test]
fn an_object_is_not_recreated_without_an_ignored_value_that_only_a_scan_has_seen() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (boundary, passes) in [("deployed", true), ("another system's", false)] {
        let estate = Estate::default().with(SECOND, json!({ "boundary": "deployed" }), json!({}));
        let mut estate = estate.ignoring(SECOND, "boundary");
        estate.by_hand(SECOND, json!({ "boundary": boundary })).scan();
        estate.real.remove(SECOND);
        estate.scan();
        assert_eq!(Trial::of(estate).objections(recreate).is_empty(), passes, "{boundary}");
    }
}

#[test]
fn no_update_sends_a_placeholder_over_content_that_is_left_to_a_pipeline() {
    for (content, ignored, passes) in [
        ("source", "etag", false),
        ("content", "content", false),
        ("s3_key", "s3_key", false),
        ("image_uri", "source_code_hash", false),
        ("source", "owner", true),
        ("note", "etag", true),
    ] {
        let estate =
            Estate::default().with(SECOND, json!({ "cache": 60, content: "placeholder" }), json!({}));
        let mut estate = estate.ignoring(SECOND, ignored);
        estate.by_hand(SECOND, json!({ "cache": 1 }));
        assert_eq!(Trial::of(estate).objections(REVERT).is_empty(), passes, "{content} {ignored}");
    }
}

#[test]
fn no_update_sends_content_other_than_the_etag_says_is_there() {
    for (etag, passes) in [
        ("5d41402abc4b2a76b9719d911017c592", true),
        ("7d793037a0760186574b0282f2f435e7", false),
        ("7d793037a0760186574b0282f2f435e7-2", false),
    ] {
        let code = json!({ "cache": 60, "content": "hello" });
        let mut estate = Estate::default().with(SECOND, code, json!({ "etag": etag }));
        estate.by_hand(SECOND, json!({ "cache": 1 }));
        assert_eq!(Trial::of(estate).objections(REVERT).is_empty(), passes, "{etag}");
    }
}

#[test]
fn a_new_object_with_an_unknown_argument_waits_for_the_drift_of_what_it_reads() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (has_drifted, ignored) in [(false, "cidr"), (true, "other"), (true, "cidr")] {
        let estate = Estate::default()
            .with(SECOND, json!({ "policy": "a" }), json!({}))
            .ignoring("zone.base", ignored);
        let mut estate =
            estate.with("zone.base", json!({ "cidr": "10" }), json!({})).depending(SECOND, "zone.base");
        estate
            .by_hand("zone.base", json!({ "cidr": if has_drifted { "0" } else { "10" } }))
            .real
            .remove(SECOND);
        let mut trial = Trial::of(estate);
        trial.own_change()["after_unknown"] = json!({ "id": true, "policy": true });
        assert_eq!(trial.objections(recreate).contains("built from the drift of zone.base"), has_drifted);
    }
}

#[test]
fn a_replacement_takes_no_other_value_in_a_block_that_the_plan_does_not_list() {
    let replace = Answer::Revert(Permissions { replace: true, ..Permissions::default() });
    for (tokens, passes) in [("required", true), ("optional", false)] {
        let code = json!({ "image": "a", "options": { "tokens": "required" } });
        let mut estate = Estate::default().with(SECOND, code, json!({}));
        estate.by_hand(SECOND, json!({ "image": "b" }));
        let mut trial = Trial::of(estate);
        trial.plan["configuration"] = json!({});
        trial.own_change()["actions"] = json!(["delete", "create"]);
        trial.own_change()["replace_paths"] = json!([["image"]]);
        trial.own_change()["after"]["options"]["tokens"] = json!(tokens);
        assert_eq!(trial.objections(replace).is_empty(), passes, "{tokens}");
    }
}

#[test]
fn a_new_object_fetches_a_package_only_if_that_is_pinned() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (code, passes) in [
        (json!({ "s3_key": "latest.zip" }), false),
        (json!({ "s3_key": "latest.zip", "s3_object_version": "v7" }), true),
        (json!({ "image_uri": "registry.example/app:prod" }), false),
        (json!({ "image_uri": "registry.example/app@sha256:0a1b" }), true),
    ] {
        let mut estate = Estate::default().with(SECOND, code.clone(), json!({}));
        estate.real.remove(SECOND);
        let said = Trial::of(estate).objections(recreate);
        assert_eq!((said.is_empty(), said.contains("would fetch")), (passes, !passes), "{code} {said}");
    }
}

#[test]
fn nothing_is_replaced_while_another_resource_uses_it() {
    let replace = Answer::Revert(Permissions { replace: true, ..Permissions::default() });
    for (user, used, passes) in [("zone.base", SECOND, false), (SECOND, "zone.base", true)] {
        let estate = Estate::default().with(SECOND, json!({ "image": "a" }), json!({}));
        let mut estate = estate.with("zone.base", json!({}), json!({})).depending(user, used);
        estate.by_hand(SECOND, json!({ "image": "b" }));
        let mut trial = Trial::of(estate);
        trial.own_change()["actions"] = json!(["delete", "create"]);
        trial.own_change()["replace_paths"] = json!([["image"]]);
        let said = trial.objections(replace);
        assert_eq!((said.is_empty(), said.contains("what uses it, zone.base")), (passes, !passes), "{said}");
    }
}

#[test]
fn only_an_empty_object_that_the_state_lacks_may_go_with_a_revert() {
    let document = |size: u8, has_selector: bool| {
        let from = if has_selector { json!({ "selector": {}, "x": 1 }) } else { json!({ "x": 1 }) };
        json!({ "data": json!({ "size": size, "from": from }).to_string() })
    };
    for was_deployed in [false, true] {
        let mut estate = Estate::default().with(SECOND, document(1, was_deployed), json!({}));
        estate.by_hand(SECOND, document(2, true)).in_code(SECOND, document(1, false));
        assert_eq!(Trial::of(estate).objections(REVERT).is_empty(), !was_deployed);
    }
}

#[test]
fn no_resource_that_is_passed_by_may_lose_a_dependency_that_the_state_still_has() {
    for (used, kept, passes) in
        [(SECOND, Some(SECOND), true), (SECOND, None, false), ("thing.gone", None, true)]
    {
        let mut estate = Trial::new().estate.with(SECOND, json!({}), json!({})).depending(OTHER, used);
        estate.scan();
        let mut trial = Trial::of(estate);
        trial.passed_by.insert(OTHER.parse().unwrap(), kept.iter().map(|it| it.parse().unwrap()).collect());
        let said = trial.objections(REVERT);
        assert_eq!((said.is_empty(), said.contains("would forget")), (passes, !passes), "{said}");
    }
}

#[test]
fn only_a_value_that_was_filled_in_beside_an_undone_change_goes_with_it() {
    let spec = |kind: &str, port: u16| json!([{ "type": kind, "node_port": port }]);
    let objections = |deployed: Value, edit: Value, planned: Value| {
        let mut estate = Estate::default().with(SECOND, json!({ "spec": deployed }), json!({}));
        estate.by_hand(SECOND, edit);
        let mut trial = Trial::of(estate);
        trial.own_change()["after"]["spec"] = planned;
        trial.objections(REVERT)
    };
    let (inner, opened) = (spec("inner", 0), json!({ "spec": spec("outer", 30001) }));
    assert_eq!(objections(inner.clone(), opened.clone(), spec("inner", 30001)), "");
    assert!(objections(inner.clone(), opened.clone(), spec("inner", 30002)).contains("not back"));
    assert!(objections(spec("inner", 7), opened.clone(), spec("inner", 30001)).contains("only a part"));
    assert!(objections(inner.clone(), opened, spec("outer", 30001)).contains("no plan can undo"));
    let with_a_policy =
        json!({ "spec": spec("outer", 0), "policy": r#"{"Statement":[{"Effect":"Allow"}]}"# });
    assert!(objections(inner.clone(), with_a_policy, inner).contains("only a part"));
}

#[test]
fn a_field_that_kubernetes_has_given_away_is_put_back_only_by_force() {
    const LABELS: &str = "kubernetes_labels.app";
    for (force, real, passes) in [
        (false, json!({ "a": "hand" }), false),
        (true, json!({ "a": "hand" }), true),
        (false, json!({}), true),
    ] {
        let code = json!({ "labels": { "a": "a" }, "force": force });
        let mut estate = Estate::default().with(LABELS, code, json!({}));
        estate.by_hand(LABELS, json!({ "labels": real }));
        let objections = Trial::of(estate).objections(REVERT);
        assert!(
            if passes { objections.is_empty() } else { objections.contains("force = true") },
            "{objections}"
        );
    }
}
