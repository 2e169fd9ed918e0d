use serde_json::json;

use super::model::Estate;
use super::verdicts::kinds;
use super::*;
use crate::drift::model::finding::Kind;

const VPC: &str = "aws_vpc.main";
const TAG: &str = "aws_ec2_tag.tier";

fn tag(key: &str) -> Value {
    json!({ "resource_id": format!("id of {VPC}"), "key": key, "value": "private" })
}

fn vpc() -> Estate {
    Estate::default().with(VPC, json!({ "tags": { "Name": "main" } }), json!({}))
}

fn with_tier() -> Value {
    json!({ "tags": { "Name": "main", "Tier": "private" } })
}

fn other_owners(estate: &mut Estate) -> Vec<String> {
    estate.judge().open.remove(0).grounds.other_owners
}

#[test]
fn a_tag_that_another_resource_manages_is_no_drift_in_this_stack_or_from_another() {
    assert_eq!(kinds(vpc().with(TAG, tag("Tier"), json!({})).by_hand(VPC, with_tier())), []);
    let other = Estate::default().with(TAG, tag("Tier"), json!({}));
    assert_eq!(kinds(vpc().by_hand(VPC, with_tier()).beside(&other)), []);
    assert_eq!(kinds(vpc().with(TAG, tag("tier"), json!({})).by_hand(VPC, with_tier())), [Kind::OutOfBand]);
}

#[test]
fn an_edit_to_such_a_tag_is_one_finding_on_its_owner_even_after_the_parent_has_stored_it() {
    let mut estate = vpc().with(TAG, tag("Tier"), json!({}));
    estate.by_hand(VPC, with_tier()).absorb().scan();
    estate.by_hand(VPC, json!({ "tags": { "Name": "main", "Tier": "public" } }));
    let judgement = estate.by_hand(TAG, json!({ "value": "public" })).judge();
    let drift = judgement.open.iter().filter(|open| open.finding.kind.is_drift());
    assert_eq!(Vec::from_iter(drift.map(|open| open.finding.address.to_string())), [TAG]);
}

#[test]
fn a_tag_that_both_set_names_both() {
    let mut estate = vpc().with(TAG, tag("Name"), json!({}));
    assert_eq!(other_owners(estate.by_hand(VPC, json!({ "tags": { "Name": "private" } }))), [TAG]);
}

#[test]
fn labels_are_owned_only_on_the_kind_that_they_name_and_in_a_cluster_known_to_be_the_same() {
    const MAP: &str = "kubernetes_config_map_v1.web";
    let metadata =
        |labels: Value| json!({ "metadata": [{ "name": "web", "namespace": "app", "labels": labels }] });
    let labels = |kind: &str| json!({ "kind": kind, "metadata": [{ "name": "web", "namespace": "app" }], "labels": { "team": "a" } });
    let drifted = || {
        let mut estate = Estate::default().with(MAP, metadata(json!({})), json!({}));
        estate.by_hand(MAP, metadata(json!({ "team": "a" })));
        estate
    };
    assert_eq!(kinds(&mut drifted().with("kubernetes_labels.a", labels("ConfigMap"), json!({}))), []);
    assert_eq!(
        kinds(&mut drifted().with("kubernetes_labels.a", labels("Service"), json!({}))),
        [Kind::OutOfBand]
    );
    let other = Estate::default().with("kubernetes_labels.a", labels("ConfigMap"), json!({}));
    assert_eq!(other_owners(drifted().beside(&other)), ["kubernetes_labels.a in the stack other"]);
}

#[test]
fn two_resources_are_one_object_only_if_more_than_their_id_agrees() {
    let owners = |of_type: &str, first: Value, second: Value| {
        let (one, two, id) = (format!("{of_type}.one"), format!("{of_type}.two"), json!({ "id": "same" }));
        let mut estate = Estate::default().with(&one, first, id.clone()).with(&two, second, id);
        other_owners(estate.by_hand(&one, json!({ "rule": "two" })))
    };
    let policy = |rule: &str| json!({ "bucket": "same", "rule": rule });
    assert_eq!(owners("aws_s3_bucket_policy", policy("one"), policy("two")), ["aws_s3_bucket_policy.two"]);
    let permission = |function: &str| json!({ "function_name": function, "rule": "one" });
    assert_eq!(owners("aws_lambda_permission", permission("a"), permission("b")), [""; 0]);
}

#[test]
fn a_namesake_in_another_account_is_another_object() {
    const LOGS: &str = "aws_cloudwatch_log_group.app";
    let logs = |account: &str| {
        let arn = format!("arn:aws:logs:eu-west-1:{account}:log-group:app");
        Estate::default().with(LOGS, json!({ "tags": { "A": "a" } }), json!({ "arn": arn }))
    };
    for (account, expected) in [("111111111111", 1), ("222222222222", 0)] {
        let mut estate = logs("111111111111");
        estate.by_hand(LOGS, json!({ "tags": { "A": "b" } })).beside(&logs(account));
        assert_eq!(other_owners(&mut estate).len(), expected, "{account}");
    }
}

#[test]
fn a_value_that_no_other_object_has_shows_one_object_whatever_the_stacks_and_types() {
    let owners = |own: (&str, Value), other: (&str, Value), edit: Value| {
        let mut estate = Estate::default().with(own.0, own.1, json!({}));
        other_owners(estate.by_hand(own.0, edit).beside(&Estate::default().with(other.0, other.1, json!({}))))
            .len()
    };
    let side = |side: &str| json!({ "id": "pcx-0123456789abcdef0", "tags": { "Side": side } });
    let (connection, accepter) = ("aws_vpc_peering_connection.a", "aws_vpc_peering_connection_accepter.a");
    assert_eq!(owners((connection, side("a")), (accepter, side("b")), side("b")), 1);

    const MAP: &str = "kubernetes_config_map_v1.a";
    let map = |uid: &str, team: &str| json!({ "metadata": [{ "uid": uid, "labels": { "team": team } }] });
    assert_eq!(owners((MAP, map("one", "a")), (MAP, map("one", "b")), map("one", "b")), 1);
    assert_eq!(owners((MAP, map("one", "a")), (MAP, map("two", "b")), map("one", "b")), 0);
}

#[test]
fn owners_are_found_by_each_id_that_they_may_use_and_whatever_their_value() {
    let is_quiet = |parent: (&str, Value), sibling: (&str, Value), edit: Value| {
        let mut estate =
            Estate::default().with(parent.0, parent.1, json!({})).with(sibling.0, sibling.1, json!({}));
        kinds(estate.by_hand(parent.0, edit)).is_empty()
    };
    let key_pair = ("aws_key_pair.a", json!({ "key_pair_id": "key-1" }));
    assert!(is_quiet(
        key_pair,
        (TAG, json!({ "resource_id": "key-1", "key": "A" })),
        json!({ "tags": { "A": "a" } })
    ));

    let tags = |value: &str| json!([{ "key": "A", "value": value }]);
    let of_group =
        ("aws_autoscaling_group_tag.a", json!({ "autoscaling_group_name": "g", "tag": tags("a") }));
    assert!(is_quiet(
        ("aws_autoscaling_group.a", json!({ "name": "g" })),
        of_group,
        json!({ "tag": tags("hand") })
    ));

    let map =
        |labels: Value| json!({ "metadata": [{ "name": "m", "namespace": "default", "labels": labels }] });
    let labels = json!({ "kind": "ConfigMap", "metadata": [{ "name": "m", "namespace": "" }], "labels": { "a": "b" } });
    assert!(is_quiet(
        ("kubernetes_config_map.a", map(json!({}))),
        ("kubernetes_labels.a", labels),
        map(json!({ "a": "b" }))
    ));
}

#[test]
fn a_manifest_of_the_same_object_is_another_owner_of_its_labels() {
    const MAP: &str = "kubernetes_config_map_v1.a";
    let metadata = |team: &str| json!({ "name": "m", "namespace": "app", "labels": { "team": team } });
    let manifest =
        json!({ "manifest": { "type": [], "value": { "kind": "ConfigMap", "metadata": metadata("b") } } });
    let mut estate = Estate::default().with(MAP, json!({ "metadata": [metadata("a")] }), json!({}));
    estate.by_hand(MAP, json!({ "metadata": [metadata("b")] }));
    estate.beside(&Estate::default().with("kubernetes_manifest.b", manifest, json!({})));
    assert_eq!(other_owners(&mut estate), ["kubernetes_manifest.b in the stack other"]);
}
