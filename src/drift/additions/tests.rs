//! The built-in kinds, on answers shaped as the provider and AWS give them. The right answers are model-labelled.

use serde_json::{Value, json};

use super::*;
use crate::drift::model::addition::Child;
use crate::drift::rules::RuleFile;

const FUNCTION: &str = "arn:aws:lambda:eu-west-1:111111111111:function:api";

/// One kind of one parent.
struct Kind(&'static str, Value, &'static str);

impl Kind {
    /// The children in an answer of the way at this position.
    fn read(&self, way: usize, answer: Value) -> Vec<Child> {
        let rules = Rules::built_in();
        let rule = rules.children(self.0).into_iter().find(|rule| rule.kind == self.2).unwrap();
        let items = items_in(rule, &rule.way[way], &self.1, &answer);
        children_of(rule, items.iter().map(|item| child_of(rule, &self.1, item).unwrap()).collect())
    }

    fn one(&self, way: usize, answer: Value) -> Child {
        let [child] = self.read(way, answer).try_into().unwrap();
        child
    }

    fn is_claimed(&self, child: &Child, resource_type: &str, attributes: &Value) -> bool {
        let rules = Rules::built_in();
        let claims = Claims::of(&rules, [((), resource_type, attributes)].into_iter());
        let is_claimed = !claims.on(&rules, self.0, &self.1, self.2, child).is_empty();
        assert!(!is_claimed || claiming_types(self.0, &rules).contains(resource_type));
        is_claimed
    }

    fn check_claims(&self, child: &Child, cases: &[(&str, Value, bool)]) {
        for (resource_type, attributes, expected) in cases {
            assert_eq!(
                self.is_claimed(child, resource_type, attributes),
                *expected,
                "{resource_type} {attributes}"
            );
        }
    }
}

fn user(kind: &'static str) -> Kind {
    Kind("aws_iam_user", json!({ "name": "Ci" }), kind)
}

fn zone() -> Kind {
    Kind("aws_route53_zone", json!({ "zone_id": "Z1", "name": "Example.com" }), "records")
}

fn function(kind: &'static str) -> Kind {
    Kind("aws_lambda_function", json!({ "arn": FUNCTION, "function_name": "api" }), kind)
}

#[test]
fn an_attachment_is_claimed_in_each_way_that_code_has() {
    let kind = user("attached_policies");
    let child = kind.one(0, json!({ "policy_arns": ["arn:p"] }));
    assert_eq!(child, kind.one(1, json!({ "PolicyArn": "arn:p", "PolicyName": "p" })));
    assert_eq!(child.addition.import_id, "Ci/arn:p");
    kind.check_claims(
        &child,
        &[
            ("aws_iam_user_policy_attachment", json!({ "user": "ci", "policy_arn": "arn:p" }), true),
            ("aws_iam_user_policy_attachment", json!({ "user": "cd", "policy_arn": "arn:p" }), false),
            ("aws_iam_user_policy_attachment", json!({ "user": "ci", "policy_arn": "arn:q" }), false),
            ("aws_iam_group_policy_attachment", json!({ "group": "ci", "policy_arn": "arn:p" }), false),
            ("aws_iam_policy_attachment", json!({ "users": ["ci"], "policy_arn": "arn:p" }), true),
            ("aws_iam_policy_attachment", json!({ "users": ["ci"], "policy_arn": "arn:q" }), false),
            ("aws_iam_user_policy_attachments_exclusive", json!({ "user_name": "Ci" }), true),
            ("aws_iam_user_policies_exclusive", json!({ "user_name": "Ci" }), false),
            ("aws_iam_user_policy_attachment", Value::Null, false),
        ],
    );
}

#[test]
fn a_membership_shows_on_the_group_if_that_is_managed_and_otherwise_on_the_user() {
    let (of_user, of_group) = (user("groups"), Kind("aws_iam_group", json!({ "name": "ops" }), "members"));
    let group = of_user.one(0, json!({ "GroupName": "ops" }));
    let member = of_group.one(0, json!({ "users": [{ "user_name": "Ci" }] }));
    assert_eq!(group.addition, member.addition);
    let in_code = [
        ("aws_iam_user_group_membership", json!({ "user": "ci", "groups": ["dev", "OPS"] }), true),
        ("aws_iam_user_group_membership", json!({ "user": "ci", "groups": ["dev"] }), false),
        ("aws_iam_group_membership", json!({ "group": "ops", "users": ["ci"] }), true),
        ("aws_iam_group_membership", json!({ "group": "dev", "users": ["ci"] }), false),
        ("aws_iam_user", json!({ "name": "Ci" }), false),
    ];
    of_user.check_claims(&group, &in_code);
    of_group.check_claims(&member, &in_code);
    assert!(of_user.is_claimed(&group, "aws_iam_group", &of_group.1));
    assert!(!of_group.is_claimed(&member, "aws_iam_group", &of_group.1));
}

#[test]
fn a_record_is_the_same_by_every_way_and_in_every_spelling() {
    let read = json!({ "resource_record_sets": [{ "name": "\\052.example.com.", "type": "TXT", "ttl": 60,
        "set_identifier": "Blue", "resource_records": [{ "value": "\"a\"" }, { "value": "\"b\"" }] }] });
    let called = json!({ "Name": "\\052.example.com.", "Type": "TXT", "SetIdentifier": "Blue", "TTL": "60",
        "ResourceRecords": { "ResourceRecord": [{ "Value": "\"a\"" }, { "Value": "\"b\"" }] } });
    let child = zone().one(0, read);
    assert_eq!(child, zone().one(1, called));
    assert_eq!(child.addition.import_id, "Z1_*.example.com_TXT_Blue");

    let record = |zone: &str, name: &str, fqdn: &str, set: &str| json!({ "zone_id": zone, "name": name, "fqdn": fqdn, "type": "TXT", "set_identifier": set });
    zone().check_claims(
        &child,
        &[
            ("aws_route53_record", record("Z1", "*", "*.example.com", "Blue"), true),
            ("aws_route53_record", record("/hostedzone/Z1", "*", "\\052.example.com", "Blue"), true),
            ("aws_route53_record", record("Z1", "*.EXAMPLE.com.", "", "Blue"), true),
            ("aws_route53_record", record("Z1", "*", "*.example.com", "blue"), false),
            ("aws_route53_record", record("Z1", "*", "*.example.com", ""), false),
            ("aws_route53_record", record("Z2", "*", "*.example.com", "Blue"), false),
            ("aws_route53_records_exclusive", json!({ "zone_id": "Z1" }), true),
        ],
    );
    let apex = zone().one(1, json!({ "Name": "example.com.", "Type": "TXT" }));
    assert!(zone().is_claimed(&apex, "aws_route53_record", &record("Z1", "", "example.com", "")));
}

/// Of lines `NAME TYPE VALUE`, the names and types of those that nothing is known to have made. `@` is the zone.
fn additions_among(lines: &[&str]) -> Vec<String> {
    let records = lines.iter().map(|line| {
        let line =
            line.replace('@', "example.com").replace("OWNED", "heritage=external-dns,external-dns/owner=k");
        let [name, record_type, value] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
        match value {
            "ALIAS" => json!({ "Name": name, "Type": record_type, "AliasTarget": { "DNSName": "lb.example" } }),
            _ => json!({ "Name": name, "Type": record_type, "ResourceRecords": { "ResourceRecord": { "Value": value } } }),
        }
    });
    let children = zone().read(1, records.collect());
    let added = children.iter().filter(|child| child.made_by.is_none());
    added.map(|child| child.key.replace("example.com", "@")).collect()
}

#[test]
fn records_that_aws_or_a_certificate_needs_are_made_and_their_lookalikes_are_not() {
    let added = additions_among(&[
        "@ NS ns.example",
        "@ SOA ns.example",
        "sub.@ NS ns.example",
        "_0123456789abcdef0123456789abcdef.@ CNAME _a.b.acm-validations.aws.",
        "_1123456789abcdef0123456789abcdef.@ CNAME _a.acm-validations.aws.evil.example",
        "_acme-challenge.@ TXT LoqXcYV8q5ONbJQxbmR7SCTNo3tiAXDfowyjxAjEuX0",
        "_acme-challenge.a.@ CNAME evil.example",
    ]);
    assert_eq!(added, ["_1123456789abcdef0123456789abcdef.@ CNAME", "_acme-challenge.a.@ CNAME", "sub.@ NS"]);
}

#[test]
fn external_dns_owns_what_its_registry_names_and_nothing_beside_it() {
    let cases: [(&[&str], &[&str]); 14] = [
        (&["app.@ A 1", "app.@ TXT OWNED", "app.@ MX 1", "pp.@ A 1"], &["app.@ MX", "pp.@ A"]),
        (&["app.@ A 1", "a-app.@ TXT OWNED", "app.@ AAAA 1", "@ A 1"], &["app.@ AAAA", "@ A"]),
        (&["app.@ A ALIAS", "app.@ AAAA ALIAS", "cname-app.@ TXT OWNED"], &[]),
        (&["my-app.@ CNAME x", "cname-my-app.@ TXT OWNED", "app.@ CNAME x"], &["app.@ CNAME"]),
        (&["app.@ MX 1", "mx-app.@ TXT OWNED", "app.@ A 1"], &["app.@ A"]),
        (&["app.@ CNAME x", "txt-app.@ TXT OWNED", "txt-cname-app.@ TXT OWNED"], &[]),
        (&["app.@ A 1", "_dns.a-app.@ TXT OWNED", "@ A 1"], &["@ A"]),
        (&["app.@ AAAA 1", "ednsaaaa-app.@ TXT OWNED"], &[]),
        (&["@ A ALIAS", "a-abc-.@ TXT OWNED", "www.@ CNAME x", "cname-abc-.www.@ TXT OWNED"], &[]),
        (&["app.@ A 1", "a-app-own.@ TXT OWNED", "app-own.@ TXT OWNED"], &[]),
        (&["www.@ CNAME x", "www-.cname.@ TXT OWNED"], &[]),
        (
            &["*.a.@ A 1", "a-wildcard.a.@ TXT OWNED", "*.b.@ A 1", "a-\\052.b.@ TXT OWNED", "*.@ A 1"],
            &["*.@ A"],
        ),
        (
            &["app.@ A 1", "a-app.@ TXT OWNED", "a-gone.@ TXT OWNED", "@ A 1", "one.@ A 1"],
            &["@ A", "one.@ A"],
        ),
        (&["app.@ A 1", "a-app.@ TXT heritage=other"], &["a-app.@ TXT", "app.@ A"]),
    ];
    for (records, expected) in cases {
        assert_eq!(additions_among(records), expected, "{records:?}");
    }
}

#[test]
fn a_permission_is_claimed_by_its_function_qualifier_and_region() {
    let kind = function("permissions");
    let child = kind.one(
        1,
        json!({ "Sid": "s", "Action": "lambda:InvokeFunction", "Resource": FUNCTION,
        "Principal": { "Service": "sns.amazonaws.com" },
        "Condition": { "ArnLike": { "AWS:SourceArn": "arn:aws:sns:eu-west-1:222222222222:t" } } }),
    );
    let listed = json!({ "statement_id": "s", "action": "lambda:InvokeFunction", "principal": "sns.amazonaws.com",
        "source_arn": "arn:aws:sns:eu-west-1:222222222222:t", "qualifier": "", "event_source_token": "hunter2",
        "invoked_via_function_url": false });
    assert_eq!(child, kind.one(0, listed));
    assert_eq!(
        (&*child.addition.import_id, &child.values["foreign_account"]),
        ("api/s", &json!("222222222222"))
    );
    let permission = "aws_lambda_permission";
    kind.check_claims(
        &child,
        &[
            (permission, json!({ "function_name": "api", "statement_id": "s" }), true),
            (
                permission,
                json!({ "function_name": FUNCTION, "statement_id": "s", "region": "eu-west-1" }),
                true,
            ),
            (
                permission,
                json!({ "function_name": "api", "statement_id": "s", "region": "us-east-1" }),
                false,
            ),
            (permission, json!({ "function_name": "api", "statement_id": "S" }), false),
            (permission, json!({ "function_name": "api", "statement_id": "s", "qualifier": "live" }), false),
        ],
    );

    let alias = Kind("aws_lambda_alias", json!({ "arn": format!("{FUNCTION}:live") }), "permissions");
    let child = alias.one(1, json!({ "Sid": "s", "Principal": "*", "Resource": alias.1["arn"] }));
    assert_eq!((&*child.addition.import_id, &child.values["principal"]), ("api:live/s", &json!("*")));
    assert!(alias.is_claimed(
        &child,
        permission,
        &json!({ "function_name": "api", "statement_id": "s", "qualifier": "live" })
    ));
}

#[test]
fn a_managed_url_claims_only_the_permissions_that_come_with_it() {
    let kind = function("permissions");
    let cases = [
        ("NONE", "FunctionURLAllowPublicAccess", "lambda:InvokeFunctionUrl", false, true),
        ("NONE", "FunctionURLAllowInvokeAction", "lambda:InvokeFunction", true, true),
        ("NONE", "FunctionURLAllowInvokeAction", "lambda:*", false, false),
        ("NONE", "other", "lambda:InvokeFunction", true, false),
        ("AWS_IAM", "FunctionURLAllowInvokeAction", "lambda:InvokeFunction", true, true),
        ("AWS_IAM", "FunctionURLAllowInvokeAction", "lambda:InvokeFunction", false, false),
    ];
    for (authorization, id, action, via_url, expected) in cases {
        let child =
            kind.one(0, json!({ "statement_id": id, "action": action, "invoked_via_function_url": via_url }));
        let url = json!({ "function_name": "api", "authorization_type": authorization });
        assert_eq!(
            kind.is_claimed(&child, "aws_lambda_function_url", &url),
            expected,
            "{authorization} {id} {action}"
        );
    }
}

#[test]
fn grants_that_services_make_are_told_from_a_persons() {
    let kind = Kind(
        "aws_kms_key",
        json!({ "id": "k", "arn": "arn:aws:kms:eu-west-1:111111111111:key/k" }),
        "grants",
    );
    let scaling = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";
    let (ec2, lambda) = ("ec2.eu-west-1.amazonaws.com", "aws:lambda:FunctionArn");
    let cases = [
        ("rds.eu-west-1.amazonaws.com", "", "", true),
        ("AWS Internal", "", "", true),
        ("arn:aws:sts::111111111111:assumed-role/aws:ec2-infrastructure/i-1", ec2, "aws:ebs:id", true),
        ("222222222222:aws:ec2-infrastructure:i-1", ec2, "aws:ebs:id", true),
        (&format!("arn:aws:iam::111111111111:{scaling}"), "", "", true),
        ("arn:aws:sts::111111111111:assumed-role/api/api", "", lambda, true),
        ("arn:aws:iam::111111111111:role/cluster", "eks.eu-west-1.amazonaws.com", "", true),
        (&format!("arn:aws:iam::222222222222:{scaling}"), "", "", false),
        ("arn:aws:iam::222222222222:role/x", ec2, lambda, false),
        ("arn:aws:iam::222222222222:role/x.amazonaws.com", "", "", false),
        ("arn:aws:iam::222222222222:role/aws:ec2-infrastructure/x", ec2, "aws:ebs:id", false),
        ("arn:aws:iam::111111111111:user/x:role/aws-service-role/eve", ec2, lambda, false),
        ("arn:aws:iam::111111111111:user/eve", ec2, lambda, false),
        ("arn:aws:iam::111111111111:role/app", "", "team", false),
    ];
    for (grantee, retiring, context, is_made) in cases {
        let constraints = if context.is_empty() {
            json!({})
        } else {
            json!({ "EncryptionContextEquals": { context: "x" } })
        };
        let grant = json!({ "GrantId": "g", "GranteePrincipal": grantee, "RetiringPrincipal": retiring, "Constraints": constraints });
        assert_eq!(kind.one(0, grant).made_by.is_some(), is_made, "{grantee}");
    }
}

#[test]
fn subscriptions_and_rules_show_no_secret() {
    let topic =
        Kind("aws_sns_topic", json!({ "arn": "arn:aws:sns:eu-west-1:111111111111:t" }), "subscriptions");
    let subscription = |arn: &str, endpoint: &str| json!({ "SubscriptionArn": arn, "Protocol": "https", "Endpoint": endpoint });
    let hook = topic.one(1, subscription("s", "https://me:hunter2@example.com/hunter2?key=hunter2"));
    assert_eq!(hook.values, json!({ "arn": "s", "protocol": "https", "endpoint": "https://example.com" }));
    assert_eq!(topic.read(1, subscription("PendingConfirmation", "")), []);
    let chat = "https://global.sns-api.chatbot.amazonaws.com";
    assert!(topic.one(1, subscription("s", chat)).made_by.is_some());
    assert!(topic.one(1, subscription("s", &format!("{chat}@evil.example"))).made_by.is_none());

    let listener = Kind("aws_alb_listener", json!({}), "rules");
    let rule = listener.one(
        0,
        json!({ "arn": "r",
        "action": [{ "type": "authenticate-oidc", "authenticate_oidc": [{ "client_secret": "hunter2" }] }],
        "condition": [{ "http_header": [{ "http_header_name": "X-Origin", "values": ["hunter2"] }] }] }),
    );
    assert_eq!(
        rule.values,
        json!({ "arn": "r", "actions": ["authenticate-oidc"], "header_names": ["X-Origin"] })
    );
    assert_eq!(listener.read(1, json!({ "RuleArn": "d", "IsDefault": "true" })), []);
}

#[test]
fn a_controllers_tag_hides_a_listener_only_under_a_load_balancer_that_has_it() {
    let tagged = json!({ "arn": "l", "tags_all": { "elbv2.k8s.aws/cluster": "prod" } });
    let is_made = |parent: &Value, listener: &Value| {
        Kind("aws_lb", parent.clone(), "listeners").one(0, listener.clone()).made_by.is_some()
    };
    let plain = json!({ "arn": "l" });
    assert_eq!(
        [
            is_made(&tagged, &tagged),
            is_made(&plain, &tagged),
            is_made(&tagged, &plain),
            is_made(&plain, &plain)
        ],
        [true, false, false, false]
    );
}

#[test]
fn a_users_entry_replaces_the_built_in_one_and_cannot_write() {
    let rules_with = |call: &str| {
        let text = format!(
            "[[child]]\nparent = 'aws_iam_user'\nkind = 'groups'\ntype = 'mine'\nkey = '{{a}}'\nimport_id = '{{a}}'\n\
             values = {{ a = '{{a}}' }}\nway = [{{ ask.call = {{ service = 'iam', version = '1', {call} }} }}]"
        );
        Rules::new(vec![("mine".to_owned(), toml::from_str::<RuleFile>(&text).unwrap())])
    };
    let rules = rules_with("action = 'ListGroups'").unwrap();
    let groups = rules.children("aws_iam_user").into_iter().filter(|rule| rule.kind == "groups");
    assert_eq!(groups.map(|rule| &rule.resource_type).collect::<Vec<_>>(), ["mine"]);
    for call in ["action = 'DeleteUser'", "action = 'ListGroups', input = { Action = 'DeleteUser' }"] {
        assert!(rules_with(call).unwrap_err().to_string().contains("begins with List"), "{call}");
    }
    assert!(!has_children("aws_iam_role", &rules));
    assert!(!has_children("aws_iam_user", &Rules::built_in().without("aws").unwrap()));
}
