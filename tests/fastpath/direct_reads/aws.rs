//! Direct reads with the AWS provider, beside the listing of children.

use serde_json::json;

use super::asked::{Asked, OUT_OF_BAND};
use crate::lab::{Engine, Moto, Root};

const CODE: &str = r#"
    provider "aws" {}
    data "aws_caller_identity" "current" {}
    resource "aws_iam_user" "ci" { name = "ci-${data.aws_caller_identity.current.account_id}" }
    resource "aws_security_group" "web" { name = "web" }
    resource "aws_vpc_security_group_ingress_rule" "https" {
      security_group_id = aws_security_group.web.id
      ip_protocol       = "tcp"
      from_port         = 443
      to_port           = 443
      cidr_ipv4         = "10.0.0.0/8"
    }
    resource "aws_cloudwatch_log_group" "app" { name = "app" }
    resource "aws_ssm_parameter" "token" {
      name  = "token"
      type  = "SecureString"
      value = "CANARY-deployed"
    }
"#;

#[test]
fn a_quiet_scan_makes_a_probes_calls_and_still_finds_additions_edits_and_deletions() {
    let moto = Moto::start();
    let root =
        Root::new(Engine::Tofu).with_env(moto.env()).with_env([("AWS_SECRET_ACCESS_KEY", "CANARY-key")]);
    root.write("main.tf", CODE).deploy();
    let no_audit = "[audit]\nenabled = false\n";
    let (mut daemon, _) = Asked::start(root, no_audit);
    let before = moto.api_calls();
    daemon.scan().quiet_on(5).lists(&[]);
    let direct = moto.api_calls() - before;
    daemon.driftd.scan(&[]).finds_nothing();
    let probed = moto.api_calls() - before - direct;
    assert!(0 < direct && direct <= probed, "{direct} calls, against the probe's {probed}");

    moto.call("iam", "create_access_key", json!({ "UserName": "ci-123456789012" }));
    let user = ("aws_iam_user.ci", OUT_OF_BAND);
    let added = daemon.scan().lists(&[user]);
    assert_eq!(added.read_directly(), 5);
    assert_eq!(added.report.finding(user.0, user.1)["changes"][0]["path"], "access_keys");

    moto.python(
        "boto3.client('logs').delete_log_group(logGroupName='app')\n\
         boto3.client('ssm').put_parameter(Name='token', Value='CANARY-edited', Overwrite=True)\n\
         boto3.client('ec2').authorize_security_group_ingress(GroupName='web', IpProtocol='tcp', FromPort=22, \
         ToPort=22, CidrIp='0.0.0.0/0')",
    );
    let edited = daemon.scan().probes_all_but(1).lists(&[
        user,
        ("aws_cloudwatch_log_group.app", "deleted"),
        ("aws_security_group.web", OUT_OF_BAND),
        ("aws_ssm_parameter.token", OUT_OF_BAND),
    ]);
    assert_eq!(daemon.scan().report.timeless(), edited.report.timeless());
    assert_eq!(daemon.driftd.scan(&[]).timeless(), edited.report.timeless());
    daemon.stop(&["CANARY"]);
}
