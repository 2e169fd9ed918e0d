//! On what the real provider listed, by `scripts/record-lists`.

use super::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/lists/{name}.json", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn listed() -> Vec<Listed> {
    let rows: Vec<(String, String, Map<String, Value>, Value)> =
        serde_json::from_str(&fixture("listed")).unwrap();
    let listed =
        |(resource_type, name, identity, attributes)| Listed { resource_type, identity, name, attributes };
    rows.into_iter().map(listed).collect()
}

/// Each object that is shown, without the IDs that differ from one recording to the next.
fn shown(run: &Run) -> Vec<String> {
    let (objects, mut lines) = (listed(), Vec::new());
    for (listed, standing) in objects.iter().zip(run.judge(&objects)) {
        let Standing::Unmanaged(sighting) = &standing else { continue };
        assert!(sighting.import_id.is_some() && sighting.cloud.link().is_some(), "{sighting:?}");
        if sighting.severity.is_none() {
            assert!(sighting.reason.is_some(), "{sighting:?}");
            continue;
        }
        assert!(!sighting.audit_keys.is_empty(), "{sighting:?}");
        let mut words = sighting.name.split([' ', '/']);
        let name =
            words.find(|word| ["hand", "formed", "coded", "AWS"].iter().any(|it| word.starts_with(it)));
        lines.push(format!("{} {} {}", &listed.resource_type[4..], name.unwrap_or("_"), word(&standing)));
    }
    lines.sort();
    lines
}

#[test]
fn each_hand_made_object_is_shown_once_and_nothing_that_code_manages_is() {
    let expected = [
        "cloudwatch_log_group hand-logs low",
        "cloudwatch_log_group hand-user low",
        "ecs_task_definition hand-task low",
        "iam_policy hand-everything high!",
        "iam_role AWSServiceRoleForNothing high!",
        "iam_role hand-anybody high!",
        "iam_role hand-foreign high!",
        "iam_role hand-role medium",
        "iam_user hand-boss high!",
        "iam_user hand-user high",
        // Only the services can say that this one, the route table and the `formed` ones are theirs.
        "instance _ medium",
        "instance hand-private medium",
        "instance hand-reachable high!",
        "kms_key _ medium",
        "lambda_function hand-function medium",
        "route_table _ medium",
        "s3_bucket formed-bucket medium",
        "s3_bucket hand-plain medium",
        "s3_bucket hand-public high!",
        "s3_bucket hand-public-acl high!",
        "secretsmanager_secret hand-secret medium",
        "security_group formed-group medium",
        "security_group hand-closed medium",
        "security_group hand-open high!",
        "sns_topic formed-topic medium",
        "sns_topic hand-topic medium",
        "sqs_queue formed-queue medium",
        "sqs_queue hand-open-queue high!",
        "sqs_queue hand-queue medium",
        "ssm_parameter hand low",
    ];
    assert_eq!(shown(&Run::new().watching(&fixture("state"))), expected);
}

#[test]
fn rules_and_attachments_that_code_has_in_any_form_count_as_managed() {
    let objects = listed();
    let standings = Run::new().watching(&fixture("state")).judge(&objects);
    let managed = |name: &str| {
        let of_type =
            objects.iter().zip(&standings).filter(|(listed, _)| listed.resource_type.ends_with(name));
        of_type.filter(|(_, standing)| **standing == Standing::Managed).count()
    };
    let types =
        ["ingress_rule", "egress_rule", "policy_attachment", "security_group", "target_group", "access_key"];
    assert_eq!(types.map(managed), [6, 1, 5, 3, 1, 1]);
}

#[test]
fn what_a_service_says_it_made_is_hidden_but_no_object_of_another_type_with_that_name() {
    let mut run = Run::new().watching(&fixture("state"));
    let before = shown(&run);
    for (kind, id) in [
        ("AWS::S3::Bucket", "formed-bucket"),
        ("AWS::SQS::Queue", "https://sqs.us-east-1.amazonaws.com/123456789012/formed-queue"),
        ("AWS::SNS::Topic", "arn:aws:sns:us-east-1:123456789012:formed-topic"),
        ("AWS::Logs::LogGroup", "hand-user"),
        ("AWS::IAM::Role", "hand-role"),
        ("AWS::IAM::Group", "hand-open"),
    ] {
        run.managed.add_owned(&run.place, kind, id, "a stack's");
    }
    let elsewhere = Place { region: Some("eu-west-1".into()), ..run.place.clone() };
    run.managed.add_owned(&elsewhere, "AWS::Lambda::Function", "hand-function", "a stack's");
    let after = shown(&run);
    let hidden =
        before.iter().filter(|line| !after.contains(line)).map(|line| line.rsplit_once(' ').unwrap().0);
    let expected = [
        "cloudwatch_log_group hand-user",
        "iam_role hand-role",
        "s3_bucket formed-bucket",
        "sns_topic formed-topic",
        "sqs_queue formed-queue",
    ];
    assert_eq!(Vec::from_iter(hidden), expected);
}
