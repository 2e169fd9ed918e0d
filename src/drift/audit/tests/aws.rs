use super::*;
use crate::drift::model::attribution::Effect::{Changed, Created, Deleted, Tagged};
use crate::drift::model::attribution::Means;

const QUEUE: &str = "https://sqs.us-east-1.amazonaws.com/111111111111/app";

fn arn(service: &str, resource: &str) -> String {
    format!("arn:aws:{service}:us-east-1:111111111111:{resource}")
}

/// Nearly everything is called `app`.
fn estate() -> Estate {
    let named = |service, resource| json!({"id": "app", "name": "app", "arn": arn(service, resource)});
    let ec2 = |kind: &str, id: &str| json!({"id": id, "arn": arn("ec2", &format!("{kind}/{id}"))});
    let rule = |port: u16| json!({"id": "sgrule-1", "security_group_id": "sg-1", "type": "ingress", "from_port": port, "cidr_blocks": ["10.0.0.0/8"], "self": false});
    let policy = arn("iam", "policy/app");
    let resources = [
        ("aws_s3_bucket.bucket", json!({"id": "app", "arn": "arn:aws:s3:::app"})),
        ("aws_s3_bucket_versioning.versioning", json!({"id": "app", "bucket": "app"})),
        ("aws_s3_bucket_policy.bucket_policy", json!({"id": "app", "bucket": "app"})),
        ("aws_sqs_queue.queue", json!({"id": QUEUE, "name": "app", "arn": arn("sqs", "app")})),
        ("aws_sqs_queue_policy.queue_policy", json!({"id": QUEUE, "queue_url": QUEUE})),
        ("aws_sns_topic.topic", named("sns", "app")),
        ("aws_security_group.group", with(ec2("security-group", "sg-1"), json!({"name": "app"}))),
        ("aws_security_group.group12", ec2("security-group", "sg-12")),
        ("aws_security_group_rule.ssh", rule(22)),
        ("aws_security_group_rule.https", rule(443)),
        ("aws_vpc_security_group_ingress_rule.by_id", json!({"id": "sgr-1", "security_group_id": "sg-1"})),
        ("aws_vpc.vpc", ec2("vpc", "vpc-1")),
        ("aws_subnet.subnet", ec2("subnet", "subnet-1")),
        ("aws_instance.instance", ec2("instance", "i-1")),
        ("aws_flow_log.flow", ec2("vpc-flow-log", "fl-1")),
        ("aws_internet_gateway.gateway", ec2("internet-gateway", "igw-1")),
        ("aws_route_table.table", ec2("route-table", "rtb-1")),
        ("aws_route.route", json!({"route_table_id": "rtb-1", "destination_cidr_block": "0.0.0.0/0"})),
        ("aws_route_table_association.association", json!({"id": "rtbassoc-0a1b2c3d"})),
        ("aws_iam_role.role", named("iam", "role/team/app")),
        ("aws_iam_user.user", named("iam", "user/app")),
        ("aws_iam_policy.policy", json!({"id": policy, "name": "app", "arn": policy})),
        ("aws_iam_instance_profile.profile", named("iam", "instance-profile/app")),
        ("aws_iam_role_policy.inline", json!({"id": "app:app", "name": "app", "role": "app"})),
        ("aws_iam_role_policy_attachment.attached", json!({"role": "app", "policy_arn": policy})),
        (
            "aws_iam_role_policy_attachment.other",
            json!({"role": "app", "policy_arn": arn("iam", "policy/b")}),
        ),
        (
            "aws_lambda_function.function",
            json!({"function_name": "app", "arn": arn("lambda", "function:app")}),
        ),
        ("aws_lambda_permission.permission", json!({"function_name": "app", "statement_id": "s3"})),
        ("aws_cloudwatch_log_group.logs", named("logs", "log-group:app")),
        (
            "aws_cloudwatch_metric_alarm.alarm",
            json!({"alarm_name": "app", "arn": arn("cloudwatch", "alarm:app")}),
        ),
        ("aws_cloudwatch_event_rule.schedule", named("events", "rule/app")),
        ("aws_cloudwatch_log_metric_filter.filter", json!({"name": "app", "log_group_name": "app"})),
        ("aws_db_snapshot.snapshot", json!({"id": "old", "db_snapshot_arn": arn("rds", "snapshot:old")})),
        ("aws_rds_cluster.aurora", json!({"id": "app", "arn": arn("rds", "cluster:app")})),
        ("aws_eks_cluster.eks", named("eks", "cluster/app")),
        ("aws_eks_node_group.nodes", json!({"cluster_name": "app", "node_group_name": "app"})),
        ("aws_ami_launch_permission.shared", json!({"image_id": "ami-1", "account_id": "222222222222"})),
        ("aws_ami_launch_permission.public", json!({"image_id": "ami-1", "group": "all"})),
        ("aws_iam_account_password_policy.passwords", json!({"id": "iam-account-password-policy"})),
        ("aws_cloudtrail.trail", named("cloudtrail", "trail/app")),
        ("aws_ssm_parameter.parameter", named("ssm", "parameter/app")),
        ("aws_ssm_document.document", named("ssm", "document/app")),
        ("aws_secretsmanager_secret.secret", named("secretsmanager", "secret:app-AbCdEf")),
        ("aws_kms_key.key", json!({"id": "1234-ab", "arn": arn("kms", "key/1234-ab")})),
        ("aws_db_instance.database", json!({"id": "db-ABC", "arn": arn("rds", "db:app")})),
        ("aws_db_parameter_group.parameters", named("rds", "pg:app")),
        ("aws_db_subnet_group.subnets", named("rds", "subgrp:app")),
        ("aws_ecs_cluster.cluster", named("ecs", "cluster/app")),
        ("aws_ecs_service.service", json!({"name": "app", "cluster": arn("ecs", "cluster/app")})),
        ("aws_ecs_service.elsewhere", json!({"name": "app", "cluster": arn("ecs", "cluster/b")})),
        ("aws_autoscaling_group.fleet", named("autoscaling", "autoScalingGroup:1:autoScalingGroupName/app")),
        (
            "aws_route53_zone.zone",
            json!({"id": "Z1", "name": "example.com", "arn": "arn:aws:route53:::hostedzone/Z1"}),
        ),
        ("aws_route53_record.www", json!({"zone_id": "Z1", "fqdn": "www.example.com", "type": "A"})),
        ("aws_route53_record.mail", json!({"zone_id": "Z1", "fqdn": "www.example.com", "type": "MX"})),
    ];
    Estate::of(resources.into_iter().collect())
}

#[test]
fn a_call_names_what_it_changed_and_nothing_else_that_it_mentions() {
    let policy = arn("iam", "policy/app");
    let ssh = json!({"items": [{"fromPort": 22, "ipRanges": {"items": [{"cidrIp": "10.0.0.0/8"}]}}]});
    let from_group = json!({"items": [{"fromPort": 80, "groups": {"items": [{"groupId": "sg-1"}]}}]});
    let launch = json!({"subnetId": "subnet-1", "groupSet": {"items": [{"groupId": "sg-1"}]}});
    let instances = json!({"instancesSet": {"items": [{"instanceId": "i-1", "vpcId": "vpc-1"}]}});
    let www = json!({"changes": [{"resourceRecordSet": {"name": "WWW.example.com.", "type": "A"}}]});
    let none = || Value::Null;
    #[rustfmt::skip]
    let cases = [
        ("s3:PutBucketPolicy", json!({"bucketName": "app"}), none(), "bucket bucket_policy", Changed),
        ("s3:PutBucketVersioning", json!({"bucketName": "app"}), none(), "bucket versioning", Changed),
        ("s3:PutBucketLogging", json!({"bucketName": "b", "BucketLoggingStatus": {"TargetBucket": "app"}}), none(), "", Changed),
        ("s3:DeleteBucketTagging", json!({"bucketName": "app"}), none(), "bucket", Tagged),
        ("s3:DeleteBucket", json!({"bucketName": "app"}), none(), "bucket bucket_policy versioning", Deleted),
        ("sqs:SetQueueAttributes", json!({"queueUrl": QUEUE, "attributes": {"DelaySeconds": "5"}}), none(), "queue", Changed),
        ("sqs:SetQueueAttributes", json!({"queueUrl": QUEUE, "attributes": {"Policy": "{}"}}), none(), "queue queue_policy", Changed),
        ("sqs:TagQueue", json!({"queueUrl": "https://sqs/1/b", "tags": {"queueName": "app"}}), none(), "", Tagged),
        ("sqs:CreateQueue", json!({"queueName": "app"}), none(), "queue", Created),
        ("sns:SetTopicAttributes", json!({"topicArn": arn("sns", "app"), "attributeName": "DisplayName"}), none(), "topic", Changed),
        ("sns:Subscribe", json!({"topicArn": arn("sns", "app")}), json!({"subscriptionArn": arn("sns", "app:1")}), "", Created),
        ("ec2:AuthorizeSecurityGroupIngress", json!({"groupId": "sg-12", "ipPermissions": from_group}), none(), "group12", Changed),
        ("ec2:RevokeSecurityGroupIngress", json!({"groupId": "sg-1", "ipPermissions": ssh}), none(), "group ssh", Changed),
        ("ec2:ModifySecurityGroupRules", json!({"ModifySecurityGroupRulesRequest": {"GroupId": "sg-1", "SecurityGroupRule": {"SecurityGroupRuleId": "sgr-1"}}}), none(), "by_id group", Changed),
        ("ec2:CreateSecurityGroup", json!({"groupName": "app", "vpcId": "vpc-1", "groupDescription": "sg-1"}), json!({"groupId": "sg-9"}), "", Created),
        ("ec2:CreateTags", json!({"resourcesSet": {"items": [{"resourceId": "sg-12"}, {"resourceId": "vpc-1"}]}, "tagSet": {"items": [{"key": "Id", "value": "sg-1"}]}}), none(), "group12 vpc", Tagged),
        ("ec2:RunInstances", launch.clone(), instances.clone(), "instance", Created),
        ("ec2:RunInstances", launch, none(), "", Changed),
        ("ec2:TerminateInstances", instances, none(), "instance", Deleted),
        ("ec2:ModifyInstanceAttribute", json!({"instanceId": "i-1", "groupSet": {"items": [{"groupId": "sg-1"}]}}), none(), "instance", Changed),
        ("ec2:CreateVpcEndpoint", json!({"vpcId": "vpc-1"}), json!({"vpcEndpoint": {"vpcEndpointId": "vpce-1"}}), "", Created),
        ("ec2:CreateRoute", json!({"routeTableId": "rtb-1", "gatewayId": "igw-1", "destinationCidrBlock": "0.0.0.0/0"}), none(), "route table", Changed),
        ("ec2:DisassociateRouteTable", json!({"associationId": "rtbassoc-0a1b2c3d"}), none(), "association", Changed),
        ("ec2:DeleteFlowLogs", json!({"DeleteFlowLogsRequest": {"FlowLogId": {"tag": 1, "content": "fl-1"}}}), none(), "flow", Deleted),
        ("iam:AttachRolePolicy", json!({"roleName": "APP", "policyArn": policy}), none(), "attached role", Changed),
        ("iam:DeleteRolePolicy", json!({"roleName": "app", "policyName": "app"}), none(), "inline role", Changed),
        ("iam:CreatePolicyVersion", json!({"policyArn": policy}), json!({"policyVersion": {"versionId": "v2"}}), "policy", Changed),
        ("iam:AddRoleToInstanceProfile", json!({"roleName": "app", "instanceProfileName": "app"}), none(), "profile", Changed),
        ("lambda:UpdateFunctionCode20150331v2", json!({"functionName": arn("lambda", "function:app:7")}), none(), "function", Changed),
        ("lambda:RemovePermission20150331v2", json!({"functionName": "app", "statementId": "s3"}), none(), "function permission", Changed),
        ("lambda:TagResource20170331v2", json!({"resource": arn("lambda", "function:app")}), none(), "function", Tagged),
        ("logs:PutRetentionPolicy", json!({"logGroupName": "app"}), none(), "logs", Changed),
        ("logs:DeleteMetricFilter", json!({"logGroupName": "app", "filterName": "app"}), none(), "filter", Deleted),
        ("logs:CreateLogStream", json!({"logGroupName": "app", "logStreamName": "a"}), none(), "", Created),
        ("logs:TagResource", json!({"resourceArn": arn("logs", "log-group:app:*")}), none(), "logs", Tagged),
        ("monitoring:DeleteAlarms", json!({"alarmNames": ["app"]}), none(), "alarm", Deleted),
        ("events:DisableRule", json!({"name": "app"}), none(), "schedule", Changed),
        ("events:DisableRule", json!({"name": "app", "eventBusName": "other"}), none(), "", Changed),
        ("cloudtrail:StopLogging", json!({"name": "app"}), none(), "trail", Changed),
        ("ssm:PutParameter", json!({"name": "app", "keyId": "1234-ab"}), none(), "parameter", Changed),
        ("ssm:PutParameter", json!({"name": "app"}), json!({"version": 1}), "parameter", Created),
        ("rds:DeleteDBSnapshot", json!({"dBSnapshotIdentifier": "old"}), none(), "snapshot", Deleted),
        ("eks:UpdateNodegroupConfig", json!({"name": "app", "nodegroupName": "app"}), none(), "nodes", Changed),
        ("monitoring:PutMetricAlarm", json!({"alarmName": "app", "metricName": "load"}), none(), "alarm", Changed),
        ("kms:PutKeyPolicy", json!({"keyId": "1234-ab", "policyName": "default"}), none(), "key", Changed),
        ("ec2:CreateVpcEndpoint", json!({"vpcId": "vpc-1"}), none(), "", Changed),
        ("ec2:CreateFlowLogs", json!({"ResourceId": "vpc-1"}), json!({"flowLogIdSet": {"item": "fl-1"}}), "flow", Created),
        ("ec2:ModifyImageAttribute", json!({"imageId": "ami-1", "launchPermission": {"remove": {"items": [{"group": "all"}]}}}), none(), "public", Changed),
        ("iam:UpdateAccountPasswordPolicy", json!({"minimumPasswordLength": 6}), none(), "passwords", Changed),
        ("ssm:AddTagsToResource", json!({"resourceType": "Parameter", "resourceId": "app"}), none(), "parameter", Tagged),
        ("ssm:DeleteParameters", json!({"names": ["app", "b"]}), json!({"invalidParameters": ["app"]}), "", Deleted),
        ("secretsmanager:UpdateSecret", json!({"secretId": arn("secretsmanager", "secret:app"), "kmsKeyId": arn("kms", "key/1234-ab")}), none(), "secret", Changed),
        ("kms:ScheduleKeyDeletion", json!({"keyId": "1234-ab"}), none(), "key", Deleted),
        ("rds:ModifyDBInstance", json!({"dBInstanceIdentifier": "app", "dBParameterGroupName": "app"}), none(), "database", Changed),
        ("rds:ModifyDBParameterGroup", json!({"dBParameterGroupName": "app"}), none(), "parameters", Changed),
        ("rds:CreateDBSnapshot", json!({"dBInstanceIdentifier": "app", "dBSnapshotIdentifier": "app"}), none(), "", Created),
        ("ecs:UpdateService", json!({"cluster": "app", "service": "app"}), none(), "service", Changed),
        ("autoscaling:SetDesiredCapacity", json!({"autoScalingGroupName": "app"}), none(), "fleet", Changed),
        ("route53:ChangeResourceRecordSets", json!({"hostedZoneId": "/hostedzone/Z1", "changeBatch": www}), none(), "www zone", Changed),
    ];
    let estate = estate();
    let mut wrong = Vec::new();
    for (call, request, response, expected, effect) in cases {
        let mut events = events_in(&record(call, request, response));
        events.truncate(1);
        let found = (estate.named_by(&events), events.first().map(|event| event.write.effect.clone()));
        if found != (expected.to_owned(), Some(effect)) {
            wrong.push(format!("{call} should name {expected:?}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn reads_failures_dry_runs_and_uses_are_no_events() {
    let write = record("s3:PutBucketPolicy", json!({"bucketName": "app"}), Value::Null);
    for change in [
        json!({"errorCode": "AccessDenied"}),
        json!({"responseElements": {"_return": false}}),
        json!({"readOnly": "true"}),
        json!({"eventName": "GetBucketPolicy"}),
        json!({"eventName": "PutObject"}),
        json!({"eventCategory": "Data"}),
        json!({"requestParameters": {"dryRun": true}}),
        json!({"eventSource": "ssm.amazonaws.com", "eventName": "SendCommand"}),
        json!({"eventSource": "ssm.amazonaws.com", "eventName": "UpdateInstanceAssociationStatus"}),
    ] {
        assert_eq!(events_in(&with(write.clone(), change.clone())), [], "{change}");
    }
    assert_eq!(events_in(&with(write, json!({"errorCode": null}))).len(), 1);
}

#[test]
fn the_person_behind_a_role_is_named() {
    let assumed = |role_and_session: &str| json!({"type": "AssumedRole", "arn": format!("arn:aws:sts::111111111111:assumed-role/{role_and_session}")});
    let sourced = with(assumed("admin/s"), json!({"sessionContext": {"sourceIdentity": "oncall"}}));
    let scaler =
        with(assumed("AWSServiceRoleForAutoScaling/a"), json!({"invokedBy": "autoscaling.amazonaws.com"}));
    for (identity, who, role) in [
        (
            assumed("AWSReservedSSO_Admin_0a/oncall@example.com"),
            "oncall@example.com",
            Some("AWSReservedSSO_Admin_0a"),
        ),
        (assumed("deploy/botocore-session-17"), "deploy", None),
        (sourced, "oncall", Some("admin")),
        (scaler, "autoscaling.amazonaws.com", Some("AWSServiceRoleForAutoScaling")),
        (json!({"arn": "arn:aws:iam::111111111111:root"}), "root", None),
        (json!({"arn": "arn:aws:iam::111111111111:user/team/oncall"}), "oncall", None),
        (json!({"invokedBy": "ec2.amazonaws.com"}), "ec2.amazonaws.com", None),
        (Value::Null, "unknown", None),
    ] {
        let by = only_write(&with(
            record("sqs:TagQueue", json!({}), json!({})),
            json!({"userIdentity": identity}),
        ))
        .by;
        assert_eq!((&*by.who, by.role.as_deref()), (who, role));
    }
}

#[test]
fn the_means_come_from_the_agent_and_the_session() {
    let terraform = "[APN/1.0 HashiCorp/1.0 Terraform/1.11.5 terraform-provider-aws/6.0.0 aws-sdk-go-v2/1.3]";
    for (agent, is_from_console, expected) in [
        (terraform, true, Means::Terraform),
        (&*format!("{terraform} {OWN_AGENT}"), false, Means::Driftd),
        ("aws-cli/2.15.0 exec-env/CloudShell botocore/2.4", true, Means::Cli),
        ("AWS Internal", true, Means::Console),
        ("[S3Console/0.4, aws-internal/3 aws-sdk-java/1.12]", false, Means::Console),
        ("console.ec2.amazonaws.com", false, Means::Console),
        ("Boto3/1.34.0 Python/3.12", false, Means::Sdk),
        ("cloudformation.amazonaws.com", true, Means::Service),
        ("AWS Internal", false, Means::Unknown),
    ] {
        let changes =
            json!({"userAgent": agent, "sessionCredentialFromConsole": is_from_console.to_string()});
        assert_eq!(
            only_write(&with(record("sqs:TagQueue", json!({}), json!({})), changes)).by.how,
            expected,
            "{agent}"
        );
    }
}
