use serde_json::json;

use super::model::{Estate, ingress};
use super::verdicts::kinds;
use super::*;
use crate::drift::model::finding::Kind;

const GROUP: &str = "aws_security_group.web";

fn rule_of(group: &str, port: u16) -> Value {
    json!({ "security_group_id": format!("id of {group}"), "from_port": port, "to_port": port, "ip_protocol": "tcp", "cidr_ipv4": "10.0.0.0/8" })
}

#[test]
fn drift_on_a_sibling_is_one_finding() {
    let sibling = "aws_vpc_security_group_ingress_rule.web";
    let mut estate = Estate::default()
        .with(GROUP, json!({}), json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] }))
        .with(sibling, rule_of(GROUP, 443), json!({}));
    estate
        .by_hand(GROUP, json!({ "ingress": [ingress(22, &["10.0.0.0/8"])] }))
        .by_hand(sibling, rule_of(GROUP, 22));
    assert_eq!(
        estate.scan(),
        [format!("{sibling} out_of_band high; from_port: 443 → 22; to_port: 443 → 22")]
    );
}

#[test]
fn a_sibling_in_another_stack_explains_an_echo_of_an_object_that_it_names_by_id() {
    let mut estate = Estate::default().with(GROUP, json!({}), json!({ "ingress": [] }));
    estate.by_hand(GROUP, json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] }));
    let (needed, _) = estate.pass().ask_and_judge(&RULES, &Neighbours::new(), &mut estate.memory);
    assert!(needed.has_new_echo && needed.drifted.contains(&GROUP.parse().unwrap()));

    let other =
        Estate::default().with("aws_vpc_security_group_ingress_rule.x", rule_of(GROUP, 443), json!({}));
    assert_eq!(kinds(estate.beside(&other)), []);
}

#[test]
fn a_sibling_that_links_by_name_explains_only_within_its_own_account() {
    const ROLE: &str = "aws_iam_role.app";
    const ADMIN: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
    let arn =
        |account: &str| json!({ "arn": format!("arn:aws:iam::{account}:role/x"), "managed_policy_arns": [] });
    for (account, expected) in
        [("111111111111", vec![]), ("222222222222", vec![Kind::OutOfBand]), ("", vec![Kind::OutOfBand])]
    {
        let other = Estate::default()
            .with("aws_iam_role.unrelated", json!({ "name": "unrelated" }), arn(account))
            .with(
                "aws_iam_role_policy_attachment.a",
                json!({ "role": "app", "policy_arn": ADMIN }),
                json!({}),
            );
        let mut estate = Estate::default().with(ROLE, json!({ "name": "app" }), arn("111111111111"));
        estate.by_hand(ROLE, json!({ "managed_policy_arns": [ADMIN] })).beside(&other);
        assert_eq!(kinds(&mut estate), expected, "in the account {account:?}");
    }
}

#[test]
fn a_removed_element_is_drift_only_where_the_code_sets_the_path() {
    let rules = json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] });
    for (code, expected) in
        [(rules.clone(), vec![Kind::OutOfBand]), (json!({}), vec![]), (json!({ "ingress": null }), vec![])]
    {
        let mut estate = Estate::default().with(GROUP, code, rules.clone());
        assert_eq!(kinds(estate.by_hand(GROUP, json!({ "ingress": [] }))), expected);
    }
}

#[test]
fn a_port_absorbed_unseen_is_found_where_the_block_gives_its_rules_null() {
    let web = ingress(443, &["10.0.0.0/8"]);
    let mut estate = Estate::default()
        .with(GROUP, json!({ "ingress": null }), json!({ "ingress": [web] }))
        .with("aws_vpc_security_group_ingress_rule.web", rule_of(GROUP, 443), json!({}));
    assert_eq!(kinds(&mut estate), []);
    estate.by_hand(GROUP, json!({ "ingress": [web, ingress(22, &["0.0.0.0/0"])] })).absorb();
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand]);
}

#[test]
fn undoing_an_edit_to_an_element_is_not_another_edit() {
    let rules = |port| json!({ "ingress": [ingress(port, &["10.0.0.0/8"])] });
    let mut estate = Estate::default().with(GROUP, json!({}), rules(443));
    assert_eq!(kinds(estate.by_hand(GROUP, rules(22))), [Kind::OutOfBand]);
    assert_eq!(kinds(estate.by_hand(GROUP, rules(443))), []);
}

#[test]
fn a_rule_that_a_deploy_removed_and_a_person_added_again_is_drift() {
    let rules = json!({ "ingress": [ingress(22, &["0.0.0.0/0"])] });
    let mut estate = Estate::default().with(GROUP, json!({}), rules.clone());
    assert_eq!(kinds(estate.by_hand(GROUP, json!({ "ingress": [] }))), []);
    assert_eq!(kinds(estate.by_hand(GROUP, rules)), [Kind::OutOfBand]);
}

#[test]
fn an_echo_that_moves_with_a_deploy_of_its_parent_is_not_drift() {
    let group = "aws_autoscaling_group.web";
    let sources = |arn: &str| json!({ "traffic_source": [{ "identifier": arn, "type": "elbv2" }] });
    let mut estate = Estate::default().with(group, json!({ "target_group_arns": ["old"] }), sources("old"));
    estate.scan();
    estate.in_code(group, json!({ "target_group_arns": ["new"] })).deploy();
    assert_eq!(kinds(estate.by_hand(group, sources("new")).absorb()), []);
    assert_eq!(kinds(estate.by_hand(group, sources("by hand")).absorb()), [Kind::OutOfBand]);
}

#[test]
fn a_default_policy_that_follows_its_siblings_removal_is_not_drift() {
    let (topic, sibling) = ("aws_sns_topic.news", "aws_sns_topic_policy.news");
    let policy = |id: &str| json!({ "arn": "arn:news", "policy": json!({ "Id": id }).to_string() });
    let mut estate =
        Estate::default().with(topic, json!({}), policy("own")).with(sibling, policy("own"), json!({}));
    estate.scan();
    for side in [&mut estate.state, &mut estate.real, &mut estate.code] {
        side.remove(sibling);
    }
    for _ in 0..2 {
        assert_eq!(kinds(estate.by_hand(topic, policy("default"))), [Kind::StateStale]);
    }
    assert_eq!(kinds(estate.by_hand(topic, policy("by hand"))), [Kind::OutOfBand]);
}

#[test]
fn a_probe_of_a_parent_takes_in_its_own_siblings_and_no_others() {
    let (own, other) = ("aws_vpc_security_group_ingress_rule.web", "aws_vpc_security_group_ingress_rule.db");
    let estate = Estate::default()
        .with(other, rule_of("aws_security_group.db", 443), json!({}))
        .with(GROUP, json!({}), json!({}))
        .with(own, rule_of(GROUP, 443), json!({}));
    let state = estate.pass().state;
    let siblings = &siblings_by_parent(&state, &RULES)[&GROUP.parse().unwrap()];
    assert_eq!(Vec::from_iter(siblings.iter().map(ToString::to_string)), [own]);
}

#[test]
fn a_port_absorbed_unseen_is_found_although_its_group_was_renamed() {
    let mut estate = Estate::default().with(GROUP, json!({}), json!({ "ingress": [] }));
    estate.scan();
    estate.by_hand(GROUP, json!({ "ingress": [ingress(22, &["0.0.0.0/0"])] })).absorb();
    for side in [&mut estate.state, &mut estate.real, &mut estate.code] {
        let object = side.remove(GROUP).unwrap();
        side.insert("aws_security_group.renamed".into(), object);
    }
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand]);
}

#[test]
fn an_import_block_takes_an_added_element_only_while_the_code_has_it() {
    let mut estate = Estate::default().with(GROUP, json!({}), json!({ "ingress": [] }));
    estate.by_hand(GROUP, json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] }));
    for (port, is_drift) in [(22, true), (443, false)] {
        let (mut pass, values) = (estate.pass(), rule_of(GROUP, port));
        pass.import("aws_vpc_security_group_ingress_rule.it", &values);
        let open = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory).open;
        assert_eq!(open.iter().any(|open| open.finding.kind.is_drift()), is_drift, "{port}");
    }
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand]);
}

#[test]
fn an_import_block_takes_a_policy_only_with_the_text_that_it_read() {
    let role = "aws_iam_role.app";
    let text = |action: &str| json!({ "Statement": [{ "Effect": "Allow", "Action": action }] }).to_string();
    for (action, is_drift) in [("s3:GetObject", false), ("*", true)] {
        let mut estate =
            Estate::default().with(role, json!({ "name": "app" }), json!({ "inline_policy": [] }));
        estate.by_hand(role, json!({ "inline_policy": [{ "name": "i", "policy": text(action) }] }));
        let (mut pass, values) =
            (estate.pass(), json!({ "role": "app", "name": "i", "policy": text("s3:GetObject") }));
        pass.import("aws_iam_role_policy.it", &values);
        let open = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory).open;
        assert_eq!(open.iter().any(|open| open.finding.kind.is_drift()), is_drift, "{action}");
    }
}
