//! On objects that moto cannot make, written after the providers' schemas.

use super::*;
use crate::drift::model::addition::Addition;
use crate::drift::rules::RuleFile;

fn policy(statement: Value) -> Value {
    json!({ "Statement": statement }).to_string().into()
}

fn role(name: &str, path: &str, principal: Value, condition: Value) -> Listed {
    let trust = policy(json!([{ "Effect": "Allow", "Principal": principal, "Condition": condition }]));
    object("aws_iam_role", "name", json!({ "name": name, "path": path, "assume_role_policy": trust }))
}

fn group(name: &str, source: &str, tags: Value) -> Listed {
    let (ingress, egress) = (json!([{ "cidr_blocks": [source] }]), json!([{ "cidr_blocks": ["0.0.0.0/0"] }]));
    let attributes =
        json!({ "id": "sg-1", "name": name, "ingress": ingress, "egress": egress, "tags": tags });
    object("aws_security_group", "id", attributes)
}

#[test]
fn a_name_is_managed_only_in_its_own_account_and_region_or_where_the_state_does_not_say() {
    let table = [object("aws_dynamodb_table", "name", json!({ "name": "orders" }))];
    for (arn, expected) in [
        ("arn:aws:dynamodb:us-east-1:123456789012:table/orders", "managed"),
        ("arn:aws:dynamodb:us-east-1::table/orders", "managed"),
        ("", "managed"),
        ("arn:aws:dynamodb:eu-west-1:123456789012:table/orders", "medium"),
        ("arn:aws:dynamodb:us-east-1:999999999999:table/orders", "medium"),
    ] {
        let run = Run::new().managing("aws_dynamodb_table", json!({ "name": "orders", "arn": arn }));
        assert_eq!(run.says(&table), expected, "{arn}");
    }
    assert_eq!(Run::new().managing("aws_sqs_queue", json!({ "name": "orders" })).says(&table), "medium");
    let replicated =
        json!({ "name": "orders", "region": "eu-west-1", "replica": [{ "region_name": "us-east-1" }] });
    let replica =
        object("aws_dynamodb_table", "name region", json!({ "name": "orders", "region": "us-east-1" }));
    assert_eq!(Run::new().managing("aws_dynamodb_table", replicated).says(&[replica]), "managed");
}

#[test]
fn tainted_and_deposed_objects_and_spot_requests_manage_and_data_sources_do_not() {
    let instance = [object("aws_instance", "id", json!({ "id": "i-1" }))];
    let (own, request) = (json!({ "id": "i-1" }), json!({ "id": "sir-1", "spot_instance_id": "i-1" }));
    for (mode, resource_type, entry, expected) in [
        ("managed", "aws_instance", json!({ "attributes": own, "status": "tainted" }), "managed"),
        ("managed", "aws_instance", json!({ "attributes": own, "deposed": "00000001" }), "managed"),
        ("managed", "aws_spot_instance_request", json!({ "attributes": request }), "managed"),
        ("data", "aws_instance", json!({ "attributes": own }), "medium"),
    ] {
        assert_eq!(Run::new().watching(&state_with(mode, resource_type, entry)).says(&instance), expected);
    }
}

#[test]
fn a_type_that_no_rule_knows_is_matched_by_its_whole_identity_and_rated_by_its_values() {
    let widget = |zone: &str, name: &str, more: Value| {
        let mut attributes = json!({ "zone": zone, "name": name, "account_id": ACCOUNT });
        attributes.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        object("aws_new_widget", "zone name account_id", attributes)
    };
    let mut run = Run::new()
        .managing("aws_new_widget", json!({ "zone": "a", "name": "one" }))
        .managing("aws_new_widget", json!({ "zone": "b", "name": "two" }));
    run.managed.add_owned(&run.place, "AWS::New::Widget", "formed", "a stack's");
    let objects = [
        widget("b", "two", Value::Null),
        widget("a", "two", Value::Null),
        widget("a", "open", json!({ "publicly_accessible": true })),
        widget("a", "open", json!({ "allowed": ["::/0"] })),
        widget("a", "open", json!({ "policy": policy(json!({ "Effect": "Allow", "Principal": "*" })) })),
        widget("a", "going", json!({ "status": "DELETING" })),
        widget("a", "shared", json!({ "owner_id": "999999999999" })),
        widget("a", "formed", Value::Null),
    ];
    assert_eq!(run.says(&objects), "managed medium high! high! high! hidden hidden hidden");
    assert_eq!(run.sighting(widget("a", "two", Value::Null)).import_id, None);

    let setting = [object("aws_new_setting", "account_id", json!({ "account_id": ACCOUNT }))];
    assert_eq!(run.says(&setting), "medium");
    assert_eq!(run.managing("aws_new_setting", json!({ "on": true })).says(&setting), "managed");
}

#[test]
fn a_role_exposes_by_whom_it_trusts() {
    let github =
        json!({ "Federated": "arn:aws:iam::123456789012:oidc-provider/token.actions.githubusercontent.com" });
    let (anybody, none) = (json!({ "AWS": "*" }), Value::Null);
    for (principal, condition, expected) in [
        (json!({ "AWS": "arn:aws:iam::123456789012:root" }), none.clone(), "medium"),
        (json!({ "AWS": [ACCOUNT, "999999999999"] }), none.clone(), "high!"),
        (json!("*"), none.clone(), "high!"),
        (anybody.clone(), json!({ "StringEquals": { "aws:PrincipalOrgID": "o-1" } }), "medium"),
        (anybody.clone(), json!({ "StringNotEquals": { "aws:PrincipalOrgID": "o-1" } }), "high!"),
        (anybody.clone(), json!({ "StringLike": { "aws:PrincipalArn": "*" } }), "high!"),
        (anybody, json!({ "Bool": { "aws:SecureTransport": "true" } }), "high!"),
        (
            github.clone(),
            json!({ "StringEquals": { "token.actions.githubusercontent.com:aud": "sts" } }),
            "high!",
        ),
        (
            github,
            json!({ "StringLike": { "token.actions.githubusercontent.com:sub": "repo:a/*" } }),
            "medium",
        ),
        (json!({ "Federated": "accounts.google.com" }), none, "high!"),
    ] {
        let said = Run::new().says(&[role("it", "/", principal.clone(), condition.clone())]);
        assert_eq!(said, expected, "{principal} {condition}");
    }
}

#[test]
fn an_administrators_policy_of_the_accounts_own_exposes_what_it_is_attached_to() {
    let arn = "arn:aws:iam::123456789012:policy/p";
    for (statement, expected) in [
        (json!({ "Effect": "Allow", "Action": "iam:*", "Resource": "*" }), "managed hidden high! high!"),
        (json!({ "Effect": "Allow", "NotAction": "s3:*", "Resource": "*" }), "managed hidden high! high!"),
        (json!({ "Effect": "Allow", "Action": "s3:*", "Resource": "*" }), "managed hidden medium medium"),
        (json!({ "Effect": "Deny", "Action": "*", "Resource": "*" }), "managed hidden medium medium"),
    ] {
        let objects = [
            object("aws_iam_policy", "arn", json!({ "arn": arn, "policy": policy(statement) })),
            object(
                "aws_iam_role_policy_attachment",
                "role policy_arn",
                json!({ "role": "r", "policy_arn": arn }),
            ),
            role("r", "/", json!({ "Service": "ec2.amazonaws.com" }), Value::Null),
            object(
                "aws_iam_group_policy_attachment",
                "group policy_arn",
                json!({ "group": "g", "policy_arn": arn }),
            ),
        ];
        assert_eq!(Run::new().managing("aws_iam_policy", json!({ "arn": arn })).says(&objects), expected);
    }
}

#[test]
fn a_borrowed_name_or_tag_alone_hides_nothing_that_is_open() {
    let (none, foreign) = (Value::Null, json!({ "AWS": "arn:aws:iam::999999999999:root" }));
    let two = json!({ "AWS": ["arn:aws:iam::999999999999:root", "arn:aws:iam::888888888888:root"] });
    let tag = json!({ "kubernetes.io/cluster/shop": "owned" });
    let cluster = object("aws_eks_cluster", "name", json!({ "name": "shop" }));
    let balancer = json!({ "arn": "arn:lb", "internal": false, "tags": { "elbv2.k8s.aws/cluster": "shop" } });
    let balancer = object("aws_lb", "arn", balancer);
    for (objects, expected) in [
        (vec![role("OrganizationAccountAccessRole", "/", foreign.clone(), none.clone())], "hidden"),
        (vec![role("OrganizationAccountAccessRole", "/", json!({ "AWS": "*" }), none.clone())], "high!"),
        (vec![role("OrganizationAccountAccessRole", "/", two, none.clone())], "high!"),
        (vec![role("AWSReservedSSO_Admin_1", "/aws-reserved/x/", foreign.clone(), none.clone())], "high!"),
        (vec![role("aws-elasticbeanstalk-ec2-role", "/", foreign, none.clone())], "high!"),
        (vec![group("default", "10.0.0.0/8", none.clone())], "hidden"),
        (vec![group("default", "0.0.0.0/0", none.clone())], "high!"),
        (vec![group("k8s", "10.0.0.0/8", tag.clone())], "hidden"),
        (vec![group("k8s", "0.0.0.0/0", tag.clone())], "high!"),
        (vec![group("k8s", "0.0.0.0/0", tag), cluster.clone()], "hidden medium"),
        (vec![balancer.clone()], "high!"),
        (vec![balancer, cluster], "hidden medium"),
    ] {
        assert_eq!(Run::new().says(&objects), expected, "{}", objects[0].attributes);
    }
}

#[test]
fn what_aws_makes_for_itself_is_hidden() {
    let named = |resource_type, name: &str| object(resource_type, "name", json!({ "name": name }));
    let objects = [
        object("aws_kms_key", "id", json!({ "id": "k" })),
        object("aws_kms_alias", "name", json!({ "name": "alias/aws/s3", "target_key_id": "k" })),
        named("aws_secretsmanager_secret", "rds!db-1"),
        named("aws_db_subnet_group", "default"),
        object("aws_ssm_document", "name", json!({ "name": "AWS-RunShellScript", "owner": "Amazon" })),
        object("aws_s3_bucket", "bucket", json!({ "bucket": "elasticbeanstalk-us-east-1-123456789012" })),
        object("aws_route53_resolver_rule", "id", json!({ "id": "rslvr-autodefined-rr-internet-resolver" })),
        object(
            "aws_instance",
            "id",
            json!({ "id": "i-1", "instance_state": "shutting-down", "public_ip": "x" }),
        ),
        group("eks-cluster-sg-shop-1", "10.0.0.0/8", Value::Null),
    ];
    let cluster = json!({ "name": "shop", "vpc_config": [{ "cluster_security_group_id": "sg-1" }] });
    assert_eq!(Run::new().managing("aws_eks_cluster", cluster).says(&objects), ["hidden"; 9].join(" "));
}

#[test]
fn a_part_of_a_managed_object_is_shown_where_no_scan_would_report_it() {
    let block = |on: bool| {
        let attributes = json!({ "bucket": "b", "block_public_acls": true, "block_public_policy": on });
        object("aws_s3_bucket_public_access_block", "bucket", attributes)
    };
    let open = json!({ "repository": "r", "policy": policy(json!({ "Effect": "Allow", "Principal": "*" })) });
    let repository = object("aws_ecr_repository", "name", json!({ "name": "r" }));
    let objects =
        [block(true), block(false), object("aws_ecr_repository_policy", "repository", open), repository];
    assert_eq!(Run::new().says(&objects), "hidden hidden hidden high!");
    let run = Run::new().managing("aws_s3_bucket", json!({ "bucket": "b" }));
    let run = run.managing("aws_ecr_repository", json!({ "name": "r" }));
    assert_eq!(run.says(&objects), "hidden high! high! managed");
}

#[test]
fn azure_matches_in_any_case_and_hides_what_is_in_a_services_group() {
    const SUBSCRIPTION: &str = "00000000-0000-0000-0000-00000000000a";
    let id = |group: &str, name: &str| {
        format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{group}/providers/x/{name}")
    };
    let inside = |resource_type: &str, group: &str, name: &str, rules: Value| {
        let attributes = json!({
            "id": id(group, name), "name": name, "resource_group_name": group, "subscription_id": SUBSCRIPTION,
            "security_rule": rules,
        });
        object(resource_type, "name resource_group_name subscription_id", attributes)
    };
    let nsg = |group, name, rules| inside("azurerm_network_security_group", group, name, rules);
    let rule =
        |access, source| json!({ "direction": "Inbound", "access": access, "source_address_prefix": source });
    let owned = json!({ "name": "MC_shop_aks_westeurope", "managed_by": id("shop", "aks") });
    let objects = [
        nsg("SHOP", "Web", Value::Null),
        nsg("other", "web", json!([rule("Deny", "*"), rule("Allow", "10.0.0.0/8")])),
        nsg("other", "open", json!([rule("Allow", "*")])),
        nsg("mc_shop_aks_westeurope", "aks", json!([rule("Allow", "Internet")])),
        object("azurerm_resource_group", "name", owned),
        object("azurerm_resource_group", "name", json!({ "name": "MC_by_hand" })),
        object("azurerm_resource_group", "name", json!({ "name": "NetworkWatcherRG" })),
        inside("azurerm_public_ip", "NetworkWatcherRG", "mine", Value::Null),
        inside("azurerm_mssql_virtual_machine", "SHOP", "sql", Value::Null),
    ];
    let web = json!({ "id": id("shop", "web"), "name": "web", "resource_group_name": "shop" });
    let mut run = Run::new().managing("azurerm_network_security_group", web);
    run = run.managing("azurerm_mssql_virtual_machine", json!({ "id": id("shop", "sql") }));
    run.place = Place { provider: "azurerm".into(), account: SUBSCRIPTION.to_uppercase(), region: None };
    assert_eq!(run.says(&objects), "managed medium high! hidden hidden low hidden medium managed");
    assert_eq!(run.sighting(objects[2].clone()).import_id, Some(id("other", "open")));
}

#[test]
fn users_rules_ignore_and_rate_by_type_tag_and_name_and_show_the_hidden_only_if_asked() {
    let run = Run::with_rules(
        r#"inventory = [
          { tags = { Team = "sand*" }, severity = "ignore" },
          { type = "aws_security_*", name = "tmp-*", severity = "low" },
          { type = "aws_cloudwatch_log_group", severity = "high" },
          { name = "/aws/mine", severity = "medium", unhide = true },
        ]"#,
    );
    let logs = |name: &str| object("aws_cloudwatch_log_group", "name", json!({ "name": name }));
    let objects = [
        group("a", "0.0.0.0/0", json!({ "Team": "sandbox" })),
        group("a", "0.0.0.0/0", json!({ "Team": "shop" })),
        group("tmp-1", "0.0.0.0/0", Value::Null),
        logs("tmp-1"),
        logs("/aws/lambda/a"),
        logs("/aws/mine"),
    ];
    assert_eq!(run.says(&objects), "hidden high! low! high hidden medium");
    assert_eq!(run.sighting(objects[0].clone()).reason.unwrap(), "by a rule in own.toml");
}

#[test]
fn a_mistaken_rule_is_refused_with_what_to_do() {
    for (keys, complaint) in [
        ("type = 'aws_vpc'", "needs either a `severity`"),
        ("type = 'aws_vpc.*'\nseverity = 'low'", "not addresses"),
        ("managed = true", "without `beside`"),
        ("severity = 'low'\nunless_exposed = true", "only with the severity `ignore`"),
    ] {
        let file: RuleFile = toml::from_str(&format!("[[inventory]]\n{keys}")).unwrap();
        let error = Rules::new(vec![("own.toml".into(), file)]).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn no_secret_in_a_name_or_a_reason_is_shown() {
    const SECRET: &str = "Zq8vN3kLp0Xw7Rt2";
    let mut run = Run::new().managing("aws_db_instance", json!({ "id": "db", "password": SECRET }));
    run.managed.add_owned(&run.place, "AWS::Logs::LogGroup", "formed", &format!("in the stack {SECRET}"));
    for name in [format!("copy-of-{SECRET}"), format!("postgres://app:{SECRET}x@db/app"), "formed".into()] {
        let attributes = json!({ "name": name, "arn": format!("arn:aws:logs:::log-group:{name}") });
        let sighting = run.sighting(object("aws_cloudwatch_log_group", "name", attributes));
        assert!(!format!("{sighting:?}").contains(SECRET), "{sighting:?}");
    }
}

#[test]
fn parameters_are_listed_without_the_provider_even_if_the_pack_is_off() {
    for rules in [RULES.clone(), RULES.clone().without("aws").unwrap()] {
        let how = how_to_list("aws_ssm_parameter", &rules);
        assert!(how.by_call && !how.with_objects);
    }
}

#[test]
fn an_unasked_owner_leaves_its_types_unchecked_in_its_region_and_among_global_ones() {
    let mut run = Run::new();
    run.managed.add_unasked(&run.place, &["aws_i*".into()], "throttled");
    let at = |region: Option<&str>| Place { region: region.map(str::to_owned), ..run.place.clone() };
    assert_eq!(run.managed.unchecked("aws_instance", &run.place), Some("throttled"));
    assert_eq!(run.managed.unchecked("aws_iam_role", &at(None)), Some("throttled"));
    assert_eq!(run.managed.unchecked("aws_instance", &at(Some("eu-west-1"))), None);
    assert_eq!(run.managed.unchecked("aws_vpc", &run.place), None);
}

#[test]
fn one_revision_stands_for_its_family_even_if_it_is_listed_again() {
    let revision = |number: u8| {
        object("aws_ecs_task_definition", "family revision", json!({ "family": "app", "revision": number }))
    };
    let objects = [revision(1), revision(2), revision(1), revision(2)];
    assert_eq!(Run::new().says(&objects), "low hidden low hidden");
    let run = Run::new().managing("aws_ecs_task_definition", json!({ "family": "app", "revision": 2 }));
    assert_eq!(run.says(&objects), "hidden managed hidden managed");
}

#[test]
fn users_rules_reach_the_children_of_managed_objects_and_built_in_ones_do_not() {
    let run = Run::with_rules("[[inventory]]\ntype = 'aws_iam_*'\nname = 'ci/*'\nseverity = 'ignore'");
    let rated = |import_id: &str| {
        let addition =
            Addition { resource_type: "aws_iam_user_policy_attachment".into(), import_id: import_id.into() };
        let child = Child { key: import_id.into(), values: Value::Null, addition, made_by: None };
        rated_by_user(&child, ACCOUNT, &run.rules).map(|(severity, _)| severity)
    };
    assert_eq!([rated("ci/arn"), rated("bob/arn")], [Some(None), None]);
}

#[test]
fn the_cloud_control_provider_manages_objects_too() {
    let arn = "arn:aws:sqs:us-east-1:123456789012:jobs";
    let queue =
        object("aws_sqs_queue", "url", json!({ "url": "https://sqs/1/jobs", "name": "jobs", "arn": arn }));
    assert_eq!(Run::new().sighting(queue.clone()).name, "jobs");
    assert_eq!(Run::new().managing("awscc_sqs_queue", json!({ "arn": arn })).says(&[queue]), "managed");
}

#[test]
fn thousands_of_attachments_of_one_policy_are_told_apart() {
    let pair =
        |role: usize| json!({ "role": format!("r{role}"), "policy_arn": "arn:aws:iam::aws:policy/Read" });
    let instance = |role: usize| json!({ "index_key": role, "attributes": pair(role) });
    let instances = Vec::from_iter((0..4000).step_by(2).map(instance));
    let resource = json!({ "mode": "managed", "type": "aws_iam_role_policy_attachment", "name": "it", "instances": instances });
    let run = Run::new().watching(&json!({ "version": 4, "resources": [resource] }).to_string());
    let listed = |role| object("aws_iam_role_policy_attachment", "role policy_arn", pair(role));
    assert_eq!(run.says(&Vec::from_iter((3000..4000).map(listed))), ["managed hidden"; 500].join(" "));
}

#[test]
fn a_bucket_that_every_region_lists_counts_once() {
    let bucket =
        |name, region| object("aws_s3_bucket", "bucket region", json!({ "bucket": name, "region": region }));
    let run = Run::new().managing("aws_s3_bucket", json!({ "bucket": "coded", "region": "eu-west-1" }));
    let objects = [bucket("coded", "us-east-1"), bucket("hand", "us-east-1"), bucket("hand", "eu-west-1")];
    assert_eq!(run.says(&objects), "hidden medium hidden");
}

#[test]
fn a_rule_on_one_bus_does_not_manage_its_namesake_on_another() {
    const RULE: &str = "aws_cloudwatch_event_rule";
    let on = |bus: &str| json!({ "name": "same", "event_bus_name": bus });
    let is_managed = |bus| {
        matches!(
            Run::new().managing(RULE, on(bus)).judge(&[object(RULE, "name", on("default"))])[0],
            Standing::Managed
        )
    };
    assert_eq!((is_managed("default"), is_managed("orders")), (true, false));
}
