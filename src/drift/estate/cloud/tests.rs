use serde_json::json;

use super::*;
use crate::drift::judge::tests::{KEY, RULES};

const AWS: &str = r#"provider["registry.opentofu.org/hashicorp/aws"]"#;
const ONE: &str = "111111111111";

fn entry(address: &str, alias: &str, instance: Value) -> Value {
    let (mode, address) = address.strip_prefix("data.").map_or(("managed", address), |rest| ("data", rest));
    let (of_type, name) = address.split_once('.').unwrap();
    json!({ "mode": mode, "type": of_type, "name": name, "provider": format!("{AWS}{alias}"), "instances": [instance] })
}

fn role(address: &str, alias: &str, account: &str) -> Value {
    entry(
        address,
        alias,
        json!({ "attributes": { "id": "r", "arn": format!("arn:aws:iam::{account}:role/r") } }),
    )
}

/// Where an attachment is, which has no ARN, among `others` and under this provider block.
fn attachment(stack: &str, environment: Option<&str>, block: Value, others: &[Value]) -> Location {
    const ADDRESS: &str = "aws_iam_role_policy_attachment.a";
    let resources = [&[entry(ADDRESS, "", json!({ "attributes": { "id": "a" } }))], others].concat();
    let state = State::parse(&json!({ "version": 4, "resources": resources }).to_string()).unwrap();
    let providers = Providers {
        blocks: [("aws".to_owned(), serde_json::from_value(block).unwrap())].into(),
        stack: stack.into(),
        environment: environment.map(str::to_owned),
    };
    locate(&state, &providers, &Knowledge::new(&RULES, &KEY)).remove(&ADDRESS.parse().unwrap()).unwrap()
}

#[test]
fn a_resource_without_an_arn_is_in_the_account_of_its_provider_configuration() {
    let identified = entry("aws_x.a", "", json!({ "attributes": {}, "identity": { "account_id": ONE } }));
    let other = || role("aws_iam_role.b", "", "222222222222");
    for (block, others, expected) in [
        (json!({}), vec![], None),
        (json!({}), vec![role("aws_iam_role.a", "", ONE)], Some(ONE)),
        (json!({}), vec![role("aws_iam_role.a", ".dev", ONE)], None),
        (json!({}), vec![role("aws_iam_role.a", "", ONE), other()], None),
        (json!({}), vec![role("data.aws_caller_identity.a", "", ONE), other()], Some(ONE)),
        (json!({}), vec![role("data.aws_subnet.shared", "", ONE)], None),
        (json!({}), vec![identified], Some(ONE)),
        (json!({ "allowed_account_ids": [ONE] }), vec![], Some(ONE)),
        (json!({ "allowed_account_ids": [ONE, "222222222222"] }), vec![], None),
        (json!({ "assume_role.role_arn": format!("arn:aws:iam::{ONE}:role/ci") }), vec![other()], Some(ONE)),
    ] {
        let cloud = attachment("a", None, block.clone(), &others).cloud;
        assert_eq!(cloud.account.as_deref(), expected, "{block} {others:?}");
    }
}

#[test]
fn unknown_accounts_are_the_same_only_under_the_same_credentials() {
    let own = attachment("a", Some("env"), json!({ "profile": "p", "region": "eu-west-1" }), &[]);
    for (environment, block, expected) in [
        (
            Some("env"),
            json!({ "profile": "p", "region": "us-east-1", "default_tags.tags": null }),
            Some(true),
        ),
        (Some("env"), json!({ "profile": "q" }), None),
        (Some("env"), json!({ "profile": null }), None),
        (Some("another"), json!({ "profile": "p" }), None),
        (None, json!({ "profile": "p" }), None),
    ] {
        let other = attachment("b", environment, block.clone(), &[]);
        assert_eq!(own.is_same_place(&other), expected, "{environment:?} {block}");
    }
}
