//! What the built-in rules make of a change, by its values and its direction.

use serde_json::{Value, json};

use super::Rules;
use super::value_tests::rated;
use crate::drift::model::finding::Severity::{High, Medium};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Answer {
    Exposes,
    IsHigh,
    IsMedium,
    IsQuiet,
}
use Answer::*;

fn answer(resource_type: &str, before: &Value, after: &Value) -> Answer {
    let rating = rated(&Rules::new(Vec::new()).unwrap(), resource_type, before, after);
    match (rating.severity, rating.exposes) {
        (Some(High), true) => Exposes,
        (Some(High), false) => IsHigh,
        (Some(Medium), false) => IsMedium,
        (None, false) => IsQuiet,
        _ => panic!("{resource_type}: {rating:?}"),
    }
}

/// Each case has a type, a dotted path through blocks, two values, and the answers there and back.
fn check(cases: &[(&str, &str, Value, Value, Answer, Answer)]) {
    let mut wrong = Vec::new();
    for (resource_type, path, one, other, there, back) in cases {
        let [one, other] = [one, other].map(|value| {
            let object = path.rsplit('.').fold(value.clone(), |inner, key| json!([{ key: inner }]));
            object[0].clone()
        });
        let got = (answer(resource_type, &one, &other), answer(resource_type, &other, &one));
        if got != (*there, *back) {
            wrong.push(format!("{resource_type} {one} and {other}: {got:?}, not {:?}", (there, back)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn names_and_values_tell_what_exposes_on_a_provider_that_no_pack_knows() {
    let on = |path, there, back| ("other_thing", path, json!(false), json!(true), there, back);
    let moved = |path, one, other, there| ("other_thing", path, one, other, there, IsMedium);
    check(&[
        on("superuser", Exposes, IsMedium),
        on("is_admin", Exposes, IsMedium),
        on("network.public_access", Exposes, IsMedium),
        on("tls_skip_verify", Exposes, IsMedium),
        on("insecure_tls", Exposes, IsMedium),
        on("disable_ssl", Exposes, IsMedium),
        on("block_public_access", IsMedium, Exposes),
        on("storage.encrypted", IsMedium, Exposes),
        on("audit_logging.enabled", IsMedium, Exposes),
        on("require_mfa", IsMedium, Exposes),
        on("delete_protection", IsMedium, IsHigh),
        on("publish", IsMedium, IsMedium),
        on("notify_admins", IsMedium, IsMedium),
        on("labels.public", IsMedium, IsMedium),
        moved("sources", json!(["10.0.0.0/8"]), json!(["10.0.0.0/8", "0.0.0.0/0"]), Exposes),
        moved("sources", json!([]), json!(["10.0.0.0/0"]), IsMedium),
        moved("denied_ranges", json!([]), json!(["0.0.0.0/0"]), IsMedium),
        moved("allowed_domains", json!(["a.example"]), json!(["*"]), Exposes),
        moved("visibility", json!("private"), json!("public"), Exposes),
        moved("privileges", json!(["SELECT"]), json!(["SELECT", "DELETE"]), Exposes),
        ("other_thing", "scopes", json!(["read"]), json!(["write"]), Exposes, Exposes),
        moved("token_policies", json!(["app"]), json!(["app", "admin"]), Exposes),
        moved("roles", json!(["app"]), json!(["app", "reporting"]), IsMedium),
        moved("backup_retention_days", json!(30), json!(1), Exposes),
        moved("message_retention_seconds", json!(30), json!(1), IsMedium),
        moved("min_tls_version", json!("1.2"), json!("1.0"), Exposes),
        moved("logging", json!([{ "bucket": "logs" }]), json!([]), Exposes),
        moved("rule", json!([]), json!([{ "action": "allow", "port": 22 }]), Exposes),
        moved("rule", json!([{ "action": "deny", "port": 22 }]), json!([]), Exposes),
        moved("timeout", json!(30), json!(1), IsMedium),
    ]);
}

#[test]
fn a_policy_is_high_unless_it_can_only_allow_less() {
    let policy =
        |statements: Value| json!(json!({ "Version": "2012-10-17", "Statement": statements }).to_string());
    let with = |effect: &str, fields: Value| {
        let mut statement =
            json!({ "Effect": effect, "Action": "s3:GetObject", "Resource": "arn:aws:s3:::a/*" });
        fields.as_object().unwrap().iter().for_each(|(name, value)| statement[name] = value.clone());
        statement
    };
    let (allow, deny) = (with("Allow", json!({})), with("Deny", json!({})));
    let edit = |effect, one, other, there, back| {
        let [one, other] = [one, other].map(|fields| policy(json!([with(effect, fields)])));
        ("aws_iam_policy", "policy", one, other, there, back)
    };
    let condition = json!({ "Condition": { "Bool": { "aws:SecureTransport": "true" } } });
    let inline = |statements| json!([{ "name": "own", "policy": policy(statements) }]);
    check(&[
        (
            "aws_s3_bucket_policy",
            "policy",
            policy(json!([deny])),
            policy(json!([deny, allow])),
            Exposes,
            IsMedium,
        ),
        (
            "aws_s3_bucket_policy",
            "policy",
            policy(json!([deny, allow])),
            policy(json!([allow])),
            Exposes,
            IsMedium,
        ),
        ("aws_sqs_queue", "policy", json!(""), policy(json!([allow])), Exposes, IsMedium),
        ("other_thing", "document", policy(json!([deny])), policy(json!([allow])), Exposes, IsMedium),
        ("aws_iam_role", "inline_policy", json!([]), inline(json!([allow])), Exposes, IsMedium),
        ("aws_iam_role", "inline_policy", inline(json!([deny])), json!([]), Exposes, IsMedium),
        edit("Allow", json!({}), json!({ "Action": ["s3:GetObject", "s3:PutObject"] }), Exposes, IsMedium),
        edit("Allow", json!({}), json!({ "Action": "s3:*", "Resource": "*" }), Exposes, IsMedium),
        edit(
            "Allow",
            json!({}),
            json!({ "Action": "s3:*", "Resource": "arn:aws:s3:::a/b" }),
            Exposes,
            Exposes,
        ),
        edit("Allow", json!({ "Principal": { "AWS": "a" } }), json!({ "Principal": "*" }), Exposes, IsMedium),
        edit(
            "Allow",
            json!({ "NotPrincipal": "*" }),
            json!({ "NotPrincipal": { "AWS": "a" } }),
            Exposes,
            Exposes,
        ),
        edit("Allow", condition.clone(), json!({}), Exposes, IsMedium),
        edit("Allow", json!({}), json!({ "Sid": "Named" }), IsMedium, IsMedium),
        edit("Deny", json!({}), condition, Exposes, IsMedium),
        edit("Deny", json!({ "Action": "s3:*" }), json!({}), Exposes, IsMedium),
    ]);
}

#[test]
fn aws_changes_are_rated_by_their_direction() {
    let rule = |ports: [u16; 2], range: &str| json!({ "protocol": "tcp", "from_port": ports[0], "to_port": ports[1], "cidr_blocks": [range], "self": false });
    let https = rule([443, 443], "10.0.0.0/8");
    let entry = |action| json!([{ "rule_no": 9, "action": action, "cidr_block": "0.0.0.0/0" }]);
    let on = |of_type, path, there, back| (of_type, path, json!(false), json!(true), there, back);
    let (group, separate) = ("aws_security_group", "aws_vpc_security_group_ingress_rule");
    let logs = "aws_cloudwatch_log_group";
    let managed = |name: &str| json!([format!("arn:aws:iam::aws:policy/{name}")]);
    check(&[
        (group, "ingress", json!([https]), json!([https, rule([22, 22], "10.0.0.0/8")]), Exposes, IsMedium),
        (group, "egress", json!([]), json!([rule([0, 0], "0.0.0.0/0")]), Exposes, IsMedium),
        (separate, "cidr_ipv4", json!("10.1.0.0/16"), json!("10.0.0.0/8"), Exposes, IsMedium),
        (separate, "cidr_ipv4", json!("10.1.0.0/16"), json!("10.2.0.0/16"), Exposes, Exposes),
        (separate, "to_port", json!(443), json!(8443), Exposes, IsMedium),
        ("aws_network_acl", "ingress", json!([]), entry("allow"), Exposes, IsMedium),
        ("aws_network_acl", "ingress", json!([]), entry("deny"), IsMedium, Exposes),
        ("aws_route", "gateway_id", json!("vgw-1"), json!("igw-1"), Exposes, IsHigh),
        (
            "aws_instance",
            "vpc_security_group_ids",
            json!(["sg-1"]),
            json!(["sg-1", "sg-2"]),
            Exposes,
            IsMedium,
        ),
        ("aws_instance", "instance_type", json!("t3.micro"), json!("t3.large"), IsHigh, IsHigh),
        (
            "aws_instance",
            "metadata_options.http_tokens",
            json!("required"),
            json!("optional"),
            Exposes,
            IsMedium,
        ),
        ("aws_route53_record", "records", json!(["192.0.2.1"]), json!(["192.0.2.2"]), IsHigh, IsHigh),
        ("aws_route53_record", "ttl", json!(300), json!(60), IsMedium, IsMedium),
        (logs, "retention_in_days", json!(30), json!(1), Exposes, IsMedium),
        (logs, "retention_in_days", json!(0), json!(30), Exposes, IsMedium),
        (logs, "kms_key_id", json!("key"), json!(""), Exposes, IsMedium),
        (logs, "kms_key_id", json!("key"), json!("other"), IsHigh, IsHigh),
        ("aws_sqs_queue", "message_retention_seconds", json!(600), json!(60), IsMedium, IsMedium),
        ("aws_iam_role", "managed_policy_arns", json!([]), managed("AdministratorAccess"), Exposes, IsMedium),
        ("aws_iam_role", "managed_policy_arns", managed("AWSDenyAll"), json!([]), IsHigh, Exposes),
        ("aws_iam_role", "permissions_boundary", json!("arn"), json!(null), Exposes, IsMedium),
        ("aws_lambda_function_url", "authorization_type", json!("AWS_IAM"), json!("NONE"), Exposes, IsMedium),
        ("aws_cognito_user_pool", "mfa_configuration", json!("ON"), json!("OPTIONAL"), Exposes, IsMedium),
        ("aws_db_instance", "backup_retention_period", json!(7), json!(0), Exposes, IsMedium),
        ("aws_db_instance", "status", json!("available"), json!("stopped"), IsHigh, IsQuiet),
        ("aws_db_instance", "status", json!("available"), json!("backing-up"), IsQuiet, IsQuiet),
        ("aws_eks_cluster", "enabled_cluster_log_types", json!(["audit"]), json!([]), Exposes, IsMedium),
        (
            "aws_eks_cluster",
            "vpc_config.public_access_cidrs",
            json!(["192.0.2.0/24"]),
            json!(["192.0.2.0/24", "0.0.0.0/0"]),
            Exposes,
            IsMedium,
        ),
        (
            "aws_s3_bucket_versioning",
            "versioning_configuration.status",
            json!("Enabled"),
            json!("Suspended"),
            Exposes,
            IsMedium,
        ),
        on("aws_db_instance", "publicly_accessible", Exposes, IsMedium),
        on("aws_db_instance", "deletion_protection", IsMedium, IsHigh),
        on("aws_subnet", "map_public_ip_on_launch", Exposes, IsMedium),
        on("aws_s3_bucket_public_access_block", "block_public_acls", IsMedium, Exposes),
        on("aws_s3_bucket_public_access_block", "restrict_public_buckets", IsMedium, Exposes),
        on("aws_kms_key", "enable_key_rotation", IsMedium, Exposes),
        on("aws_cloudtrail", "enable_logging", IsMedium, Exposes),
        on("aws_dynamodb_table", "point_in_time_recovery.enabled", IsMedium, Exposes),
        on("aws_vpc", "enable_dns_hostnames", IsMedium, IsMedium),
    ]);
}

#[test]
fn an_element_that_comes_in_place_of_a_wider_one_only_tightens() {
    let rules = |port: u16, range: &str, description: &str| {
        let rule = json!({ "protocol": "tcp", "from_port": port, "to_port": 443, "cidr_blocks": [range], "description": description });
        json!([rule])
    };
    // Lists of one length are compared place by place where no schema says that they are sets.
    let rules_of = |user: &str| Rules::new(vec![("mine".into(), toml::from_str(user).unwrap())]).unwrap();
    let as_sets =
        rules_of("[[noise]]\nattribute = ['ingress', 'user']\ncompare = 'unordered'\nreason = 'a set'");
    let was = json!({ "ingress": rules(80, "10.0.0.0/8", "") });
    for (now, exposes) in [
        (rules(443, "10.1.0.0/16", ""), false),
        (rules(80, "10.0.0.0/8", "web"), false),
        (rules(22, "10.1.0.0/16", ""), true),
        (rules(443, "0.0.0.0/0", ""), true),
    ] {
        let rating = rated(&as_sets, "aws_security_group", &was, &json!({ "ingress": now }));
        assert_eq!(
            (rating.severity, rating.exposes),
            (Some(if exposes { High } else { Medium }), exposes),
            "{now}"
        );
    }
    let user = |mfa: bool| json!({ "user": [{ "name": "a", "mfa": mfa }] });
    assert!(rated(&as_sets, "other_thing", &user(true), &user(false)).exposes);
    assert!(!rated(&as_sets, "other_thing", &user(false), &user(true)).exposes);
}

#[test]
fn azure_and_google_changes_are_rated_by_their_direction() {
    let on = |of_type, path, there, back| (of_type, path, json!(false), json!(true), there, back);
    let bindings =
        |members| json!(json!({ "bindings": [{ "role": "roles/viewer", "members": members }] }).to_string());
    check(&[
        on("azurerm_storage_account", "public_network_access_enabled", Exposes, IsMedium),
        on("azurerm_cosmosdb_account", "is_virtual_network_filter_enabled", IsMedium, Exposes),
        ("azurerm_storage_account", "min_tls_version", json!("TLS1_2"), json!("TLS1_0"), Exposes, IsMedium),
        (
            "azurerm_key_vault",
            "network_acls.default_action",
            json!("Deny"),
            json!("Allow"),
            Exposes,
            IsMedium,
        ),
        (
            "azurerm_network_security_group",
            "security_rule",
            json!([]),
            json!([{ "access": "Allow" }]),
            Exposes,
            IsMedium,
        ),
        (
            "azurerm_postgresql_flexible_server_configuration",
            "value",
            json!("on"),
            json!("OFF"),
            Exposes,
            IsMedium,
        ),
        ("azurerm_virtual_machine_extension", "settings", json!("a"), json!("b"), IsHigh, IsHigh),
        ("google_project_iam_binding", "members", json!([]), json!(["user:a"]), Exposes, IsMedium),
        (
            "google_project_iam_policy",
            "policy_data",
            bindings(json!(["a"])),
            bindings(json!(["a", "b"])),
            Exposes,
            IsMedium,
        ),
        ("google_compute_firewall", "deny", json!([{ "protocol": "tcp" }]), json!([]), Exposes, IsMedium),
        (
            "google_storage_bucket",
            "public_access_prevention",
            json!("enforced"),
            json!("inherited"),
            Exposes,
            IsMedium,
        ),
        (
            "google_sql_database_instance",
            "settings.activation_policy",
            json!("ALWAYS"),
            json!("NEVER"),
            IsHigh,
            IsMedium,
        ),
    ]);
}
