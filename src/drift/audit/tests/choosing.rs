use chrono::DateTime;

use super::*;
use crate::drift::model::attribution::ChangedBy;
use crate::drift::model::attribution::Effect::{self, Changed, Created, Deleted, Tagged};
use crate::drift::model::attribution::Means::{self, Cli, Driftd, Terraform};
use crate::drift::model::path::AttributePath;

fn write(second: i64, how: Means, action: &str, effect: Effect) -> Write {
    let at = DateTime::from_timestamp(second, 0).unwrap();
    let by = ChangedBy { who: how.to_string(), how, action: action.to_owned(), at, role: None };
    Write { id: format!("{second} {action}"), by, effect }
}

/// The seconds of the candidates. Without paths, the drift is a deletion.
fn chosen(resource_type: &str, paths: &str, may_be_deployed: bool, writes: &[Write]) -> Vec<i64> {
    let address = format!("{resource_type}.a").parse().unwrap();
    let paths: Vec<AttributePath> = paths.split_whitespace().map(|path| path.parse().unwrap()).collect();
    let drift = Drift {
        address: &address,
        is_deletion: paths.is_empty(),
        paths: paths.iter().collect(),
        may_be_deployed,
    };
    candidates(&drift, writes).iter().map(|write| write.by.at.timestamp()).collect()
}

#[test]
fn a_call_explains_only_what_it_can_have_changed() {
    let group = [
        write(1, Cli, "AuthorizeSecurityGroupIngress", Changed),
        write(2, Cli, "CreateTags", Tagged),
        write(3, Cli, "AuthorizeSecurityGroupEgress", Changed),
        write(4, Cli, "RevokeSecurityGroupIngress", Changed),
    ];
    assert_eq!(chosen("aws_security_group", "ingress", false, &group), [4, 1]);
    assert_eq!(chosen("aws_security_group", "tags.Owner", false, &group), [2]);
    assert_eq!(chosen("aws_security_group", "egress tags_all.Owner", false, &group), [3, 2]);
    assert_eq!(chosen("aws_security_group", "", false, &group), [0; 0]);
    assert_eq!(chosen("aws_security_group_rule", "", false, &group), [4]);

    let bucket = [write(1, Cli, "DeleteBucketPolicy", Changed)];
    assert_eq!(chosen("aws_s3_bucket", "versioning[0].enabled", false, &bucket), [0; 0]);
    assert_eq!(chosen("aws_s3_bucket", "", false, &bucket), [0; 0]);
    assert_eq!(chosen("aws_s3_bucket_policy", "", false, &bucket), [1]);

    let stream =
        [write(1, Cli, "UpdateShardCount", Changed), write(2, Cli, "StartStreamEncryption", Changed)];
    assert_eq!(chosen("aws_kinesis_stream", "shard_count", false, &stream), [1]);
    assert_eq!(chosen("aws_kinesis_stream", "kms_key_id", false, &stream), [2, 1]);

    let machine =
        [write(1, Cli, "v1.compute.instances.setTags", Changed), write(2, Cli, "a.setLabels", Tagged)];
    assert_eq!(chosen("google_compute_instance", "tags", false, &machine), [1]);
    assert_eq!(chosen("google_compute_instance", "labels.team", false, &machine), [2]);

    let rule =
        [write(1, Cli, "N/g/securityRules/delete", Effect::Fields(vec![AttributePath::of("securityrules")]))];
    assert_eq!(chosen("azurerm_network_security_group", "security_rule", false, &rule), [1]);
    assert_eq!(chosen("azurerm_network_security_group", "tags.a", false, &rule), [0; 0]);
    assert_eq!(chosen("azurerm_network_security_group", "", false, &rule), [0; 0]);
}

#[test]
fn the_stacks_own_deploy_is_no_candidate_and_another_run_is() {
    let tags =
        |may_be_deployed, writes: &[Write]| chosen("aws_sqs_queue", "tags.Owner", may_be_deployed, writes);
    let tagged = |second, how| write(second, how, "TagQueue", Tagged);
    let created = write(0, Terraform, "CreateQueue", Created);
    assert_eq!(tags(true, &[created.clone(), tagged(2, Terraform)]), [0; 0]);
    assert_eq!(tags(true, &[created.clone(), tagged(2, Terraform), tagged(600, Terraform)]), [600]);
    assert_eq!(tags(true, &[tagged(1, Terraform), tagged(9, Cli)]), [9]);
    assert_eq!(tags(false, &[tagged(1, Terraform), tagged(9, Cli)]), [9, 1]);
    assert_eq!(tags(true, &[tagged(1, Cli), tagged(9, Terraform)]), [9, 1]);
    assert_eq!(tags(true, &[tagged(1, Terraform), write(9, Cli, "SetQueueAttributes", Changed)]), [1]);
    let remade =
        [tagged(1, Cli), write(2, Cli, "DeleteQueue", Deleted), write(90, Cli, "CreateQueue", Created)];
    assert_eq!(tags(true, &remade), [90]);
    assert_eq!(chosen("aws_sqs_queue", "", true, &remade[..2]), [2]);
}

#[test]
fn a_revert_and_what_it_undid_explain_no_later_drift() {
    let writes = [
        write(1, Cli, "TagQueue", Tagged),
        write(2, Terraform, "SetQueueAttributes", Changed),
        write(3, Driftd, "TagQueue", Tagged),
        write(4, Cli, "UntagQueue", Tagged),
    ];
    assert_eq!(chosen("aws_sqs_queue", "tags.Owner", false, &writes[..3]), [0; 0]);
    assert_eq!(chosen("aws_sqs_queue", "tags.Owner delay_seconds", false, &writes), [4, 2]);
}

#[test]
fn managed_fields_explain_their_own_fields_and_yield_to_the_audit_event() {
    let entry = |second, manager: &str, fields: Value| json!({"manager": manager, "time": DateTime::from_timestamp(second, 0).unwrap(), "fieldsV1": fields});
    let containers = json!({"f:containers": {"k:{\"name\":\"a\"}": {".": {}, "f:imagePullPolicy": {}}}});
    let entries = [
        entry(
            10,
            "HashiCorp",
            json!({"f:metadata": {"f:labels": {".": {}, "f:app": {}}}, "f:spec": {"f:strategy": {}}}),
        ),
        entry(20, "kubectl-label", json!({"f:metadata": {"f:labels": {"f:team": {}}}})),
        entry(
            30,
            "kubectl-edit",
            json!({"f:spec": {"f:strategy": {"f:type": {}}, "f:template": {"f:spec": containers}}}),
        ),
        entry(40, "kube-controller-manager", json!({"f:status": {"f:replicas": {}}})),
    ];
    let object = json!({"kind": "Deployment", "metadata": {"name": "web", "managedFields": entries}});
    let mut writes: Vec<Write> = of_managed_fields(&object).into_iter().map(|event| event.write).collect();
    assert_eq!(Vec::from_iter(writes.iter().map(|write| write.by.how)), [Terraform, Cli, Cli]);
    let at = |path, writes: &[Write]| chosen("kubernetes_deployment_v1", path, false, writes);
    assert_eq!(at("metadata[0].labels.team", &writes), [20]);
    assert_eq!(at("metadata[0].labels.teams", &writes), [0; 0]);
    assert_eq!(at("spec[0].strategy[0].type", &writes), [30]);
    assert_eq!(at("spec[0].template[0].spec[0].container[1].image_pull_policy", &writes), [30]);
    assert_eq!(at("", &writes), [0; 0]);

    writes
        .extend([write(21, Cli, "patch deployments", Changed), write(31, Cli, "patch deployments", Changed)]);
    assert_eq!(at("metadata[0].labels.team", &writes), [21]);
    assert_eq!(at("metadata[0].labels.removed", &writes), [31, 21]);
}
