use super::*;
use crate::drift::audit::candidates::{Drift, candidates};
use crate::drift::model::addition::fingerprint;
use crate::drift::model::attribution::Effect;
use crate::drift::model::path::AttributePath;

const BALANCER: &str = "arn:aws:elasticloadbalancing:us-east-1:111111111111:loadbalancer/app/web/1";
const LISTENER: &str = "arn:aws:elasticloadbalancing:us-east-1:111111111111:listener/app/web/1/2";
const TOPIC: &str = "arn:aws:sns:us-east-1:111111111111:app";
const KEY: &str = "arn:aws:kms:us-east-1:111111111111:key/1234";

fn parents() -> Value {
    json!({
        "aws_iam_user.user": {"id": "app", "name": "app", "arn": "arn:aws:iam::111111111111:user/app"},
        "aws_iam_group.group": {"id": "ops", "name": "ops", "arn": "arn:aws:iam::111111111111:group/ops"},
        "aws_route53_zone.zone": {"id": "Z1", "name": "example.com", "arn": "arn:aws:route53:::hostedzone/Z1"},
        "aws_lb.balancer": {"id": BALANCER, "arn": BALANCER, "name": "web"},
        "aws_lb_listener.listener": {"id": LISTENER, "arn": LISTENER},
        "aws_lambda_function.function": {"id": "app", "function_name": "app", "arn": "arn:aws:lambda:us-east-1:111111111111:function:app"},
        "aws_sns_topic.topic": {"id": TOPIC, "arn": TOPIC, "name": "app"},
        "aws_kms_key.key": {"id": "1234", "arn": KEY},
        "aws_cloudwatch_event_rule.rule": {"id": "app", "name": "app", "event_bus_name": "default"},
    })
}

#[test]
fn a_call_that_adds_a_child_explains_that_kind_on_its_parent_and_nothing_else() {
    let change =
        json!({"action": "CREATE", "resourceRecordSet": {"name": "\\052.Example.com.", "type": "A"}});
    let cases = json!([
        ["iam:AttachUserPolicy", {"userName": "app", "policyArn": "arn:p"}, null, "user attached_policies", "arn:p"],
        ["iam:AttachGroupPolicy", {"groupName": "ops", "policyArn": "arn:p"}, null, "group attached_policies", "arn:p"],
        ["iam:PutUserPolicy", {"userName": "app", "policyName": "p"}, null, "user inline_policies", "p"],
        ["iam:PutGroupPolicy", {"groupName": "ops", "policyName": "p"}, null, "group inline_policies", "p"],
        ["iam:AddUserToGroup", {"groupName": "other", "userName": "app"}, null, "user groups", "other"],
        ["iam:AddUserToGroup", {"groupName": "ops", "userName": "other"}, null, "group members", "other"],
        ["iam:CreateAccessKey", null, {"accessKey": {"userName": "app", "accessKeyId": "AKIA1"}}, "user access_keys", "AKIA1"],
        ["iam:CreateLoginProfile", {"userName": "app"}, null, "user login_profile", null],
        ["route53:ChangeResourceRecordSets", {"hostedZoneId": "/hostedzone/Z1", "changeBatch": {"changes": [change]}}, null, "zone records", "*.example.com A"],
        ["elasticloadbalancing:CreateListener", {"loadBalancerArn": BALANCER}, {"listeners": [{"listenerArn": "arn:l"}]}, "balancer listeners", "arn:l"],
        ["elasticloadbalancing:CreateRule", {"listenerArn": LISTENER}, {"rules": [{"ruleArn": "arn:r"}]}, "listener rules", "arn:r"],
        ["lambda:AddPermission20150331v2", {"functionName": "app", "statementId": "s"}, null, "function permissions", "s"],
        ["lambda:CreateFunctionUrlConfig", {"functionName": "app"}, null, "function url", null],
        ["lambda:CreateAlias20150331", {"functionName": "app", "name": "live"}, null, "function aliases", "live"],
        ["sns:Subscribe", {"topicArn": TOPIC}, {"subscriptionArn": "pending confirmation"}, "topic subscriptions", null],
        ["kms:CreateGrant", {"keyId": KEY}, {"grantId": "g"}, "key grants", "g"],
        ["kms:CreateGrant", {"keyId": "1234"}, {"grantId": "g"}, "key grants", "g"],
        ["events:PutTargets", {"rule": "app", "targets": [{"id": "t"}]}, null, "rule targets", "t"],
    ]);
    let (rules, estate) = (Rules::built_in(), Estate::of(parents()));
    for case in cases.as_array().unwrap() {
        let events = events_in(&record(case[0].as_str().unwrap(), case[1].clone(), case[2].clone()));
        let mut explained = Vec::new();
        for (name, keys) in &estate.0 {
            let address: Address = name.parse().unwrap();
            let own = events.iter().filter(|event| !event.keys.is_disjoint(keys));
            let writes: Vec<Write> = own.map(|event| event.write.clone()).collect();
            for rule in rules.children(&address.resource_type) {
                let path = AttributePath::of(&rule.kind);
                let drift = Drift {
                    address: &address,
                    is_deletion: false,
                    paths: vec![&path],
                    may_be_deployed: false,
                };
                let found = candidates(&drift, &writes).into_iter();
                explained.extend(
                    found.map(|write| (format!("{} {}", address.name, rule.kind), write.effect.clone())),
                );
            }
        }
        let subject = case[3].as_str().unwrap();
        let kind = subject.split_once(' ').unwrap().1.to_owned();
        let effect = Effect::Added { kind, children: Vec::from_iter(case[4].as_str().map(fingerprint)) };
        assert_eq!(explained, [(subject.to_owned(), effect)], "{case}");
    }
}
