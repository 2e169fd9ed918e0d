use serde_json::json;

use super::*;
use crate::drift::estate::cloud::{Providers, locate};
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::secrets::resealing::Resealer;
use crate::drift::view::{Knowledge, marks_in_state};

const AWS: &str = "https://console.aws.amazon.com";
const GROUP: &str = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/net";

/// Each resource is a type, its attributes, and the names of those that are sensitive.
fn state_of(resources: &[(&str, Value, &[&str])]) -> State {
    let entry = |((of_type, attributes, sensitive), number): (&(&str, Value, &[&str]), usize)| {
        let marks: Vec<Value> =
            sensitive.iter().map(|name| json!([{ "type": "get_attr", "value": name }])).collect();
        let provider = of_type.split('_').next().unwrap();
        json!({
            "mode": "managed", "type": of_type, "name": format!("r{number}"),
            "provider": format!("provider[\"registry.opentofu.org/hashicorp/{provider}\"]"),
            "instances": [{ "attributes": attributes, "sensitive_attributes": marks }],
        })
    };
    let resources: Vec<Value> = resources.iter().zip(0..).map(entry).collect();
    State::parse(&json!({ "version": 4, "resources": resources }).to_string()).unwrap()
}

/// The first resource's.
fn shown_among(resources: &[(&str, Value, &[&str])]) -> Cloud {
    let state = state_of(resources);
    let mut knowledge = Knowledge::new(&RULES, &KEY);
    knowledge.learn_state(&state);
    let address: Address = format!("{}.r0", resources[0].0).parse().unwrap();
    let instance = &state.instances[&address];
    let view = knowledge.view(&address, &marks_in_state(instance), &[&instance.attributes]);
    let cloud = locate(&state, &Providers::default(), &knowledge).remove(&address).unwrap().cloud;
    cloud.shown(&address, &state, RULES.cloud(&cloud.provider), &view)
}

fn assert_links(console: &str, cases: &[(&str, Value, &str)]) {
    for (of_type, attributes, path) in cases {
        let cloud = shown_among(&[(of_type, attributes.clone(), &[])]);
        assert_eq!(cloud.link(), Some(format!("{console}{path}").as_str()), "{of_type}");
    }
}

#[test]
fn an_aws_object_links_to_its_page_or_its_parents_or_by_its_arn() {
    let group = "/ec2/home?region=eu-west-1#SecurityGroup:groupId=sg-0a1b";
    let region = "eu-west-1";
    assert_links(
        AWS,
        &[
            (
                "aws_security_group",
                json!({ "id": "sg-0a1b", "arn": "arn:aws:ec2:eu-west-1:111111111111:security-group/sg-0a1b" }),
                group,
            ),
            (
                "aws_vpc_security_group_ingress_rule",
                json!({ "id": "sgr-1", "security_group_id": "sg-0a1b", "region": region }),
                group,
            ),
            ("aws_s3_bucket_policy", json!({ "id": "logs", "bucket": "logs" }), "/s3/buckets/logs"),
            ("aws_iam_role_policy", json!({ "id": "a+b:p", "role": "a+b" }), "/iam/home#/roles/a%2Bb"),
            (
                "aws_lambda_permission",
                json!({ "function_name": "arn:aws:lambda:eu-west-1:111111111111:function:f:live", "region": region }),
                "/lambda/home?region=eu-west-1#/functions/f",
            ),
            (
                "aws_kms_key",
                json!({ "id": "4bd42b4b", "region": region }),
                "/kms/home?region=eu-west-1#/kms/keys/4bd42b4b",
            ),
            (
                "aws_cloudwatch_log_group",
                json!({ "name": "/app/a#1", "region": region }),
                "/cloudwatch/home?region=eu-west-1#logsV2:log-groups/log-group/$252Fapp$252Fa$25231",
            ),
            (
                "aws_sqs_queue",
                json!({ "id": "https://sqs.eu-west-1.amazonaws.com/1/q", "region": region }),
                "/sqs/v2/home?region=eu-west-1#/queues/https%3A%2F%2Fsqs.eu-west-1.amazonaws.com%2F1%2Fq",
            ),
            (
                "aws_secretsmanager_secret",
                json!({ "arn": "arn:aws:secretsmanager:eu-west-1:111111111111:secret:db-AbC" }),
                "/go/view?arn=arn%3Aaws%3Asecretsmanager%3Aeu-west-1%3A111111111111%3Asecret%3Adb-AbC",
            ),
            (
                "aws_ebs_encryption_by_default",
                json!({ "id": "x", "region": region }),
                "/console/home?region=eu-west-1",
            ),
            ("aws_iam_account_alias", json!({ "id": "x" }), "/console/home"),
            ("aws_iam_user", json!({ "name": "a b|<c>)&ü" }), "/iam/home#/users/a%20b%7C%3Cc%3E%29%26%C3%BC"),
            ("aws_iam_user", json!({ "name": "é".repeat(200) }), "/console/home"),
        ],
    );
}

#[test]
fn an_azure_object_links_by_its_resource_id() {
    let firewall = format!("{GROUP}/providers/Microsoft.Network/networkSecurityGroups/web");
    let vault = format!("{GROUP}/providers/Microsoft.KeyVault/vaults/v");
    let [to_group, to_firewall, to_vault] = [GROUP, &firewall, &vault].map(|id| format!("/#resource{id}"));
    assert_links(
        "https://portal.azure.com",
        &[
            ("azurerm_resource_group", json!({ "id": GROUP, "location": "germanywestcentral" }), &to_group),
            ("azurerm_resource_group", json!({ "id": format!("{GROUP}(1)") }), &format!("{to_group}%281%29")),
            (
                "azurerm_network_security_rule",
                json!({ "id": format!("{firewall}/securityRules/ssh") }),
                &to_firewall,
            ),
            ("azurerm_some_association", json!({ "id": format!("{firewall}|{vault}") }), &to_firewall),
            (
                "azurerm_key_vault_secret",
                json!({ "id": "https://v.vault.azure.net/secrets/s/1", "key_vault_id": vault }),
                &to_vault,
            ),
        ],
    );
}

#[test]
fn a_google_object_links_to_its_page_or_its_project() {
    assert_links(
        "https://console.cloud.google.com",
        &[
            (
                "google_compute_firewall",
                json!({ "name": "ssh", "project": "p1" }),
                "/networking/firewalls/details/ssh?project=p1",
            ),
            ("google_storage_bucket_iam_member", json!({ "bucket": "b/logs" }), "/storage/browser/logs"),
            (
                "google_kms_crypto_key",
                json!({ "id": "projects/p1/locations/global/keyRings/r/cryptoKeys/k" }),
                "/security/kms/key/manage/global/r/k?project=p1",
            ),
            (
                "google_redis_instance",
                json!({ "id": "r", "project": "example.com:p1" }),
                "/home/dashboard?project=example.com%3Ap1",
            ),
        ],
    );
    assert_eq!(shown_among(&[("google_folder", json!({ "id": "folders/1" }), &[])]).url, None);
    assert_eq!(shown_among(&[("restapi_object", json!({ "id": "a" }), &[])]).url, None);
}

#[test]
fn a_link_is_in_the_partition_of_the_object_or_else_of_its_fellows() {
    for (partition, region, console) in [
        ("aws", "us-east-1", Some(AWS)),
        ("aws-cn", "cn-north-1", Some("https://console.amazonaws.cn")),
        ("aws-us-gov", "us-gov-west-1", Some("https://console.amazonaws-us-gov.com")),
        ("aws-iso-b", "us-isob-east-1", None),
        ("aws-eusc", "eusc-de-east-1", None),
    ] {
        let role = (
            "aws_iam_role",
            json!({ "name": "r", "arn": format!("arn:{partition}:iam::111111111111:role/r") }),
            &[][..],
        );
        let policy = ("aws_iam_role_policy", json!({ "role": "r" }), &[][..]);
        let bucket = ("aws_s3_bucket", json!({ "bucket": "b", "region": region }), &[][..]);
        let expected = console.map(|console| format!("{console}/iam/home#/roles/r"));
        for resources in [vec![role.clone()], vec![policy.clone(), role], vec![policy, bucket]] {
            assert_eq!(shown_among(&resources).url, expected, "{resources:?}");
        }
    }
    for (location, portal) in
        [("usgovvirginia", "https://portal.azure.us/#"), ("chinanorth3", "https://portal.azure.cn/#")]
    {
        let zone = ("azurerm_dns_zone", json!({ "id": format!("{GROUP}/providers/a/b/c") }), &[][..]);
        let group = ("azurerm_resource_group", json!({ "id": GROUP, "location": location }), &[][..]);
        assert!(shown_among(&[zone, group]).url.unwrap().starts_with(portal));
    }
}

#[test]
fn a_location_or_a_zone_is_shown_for_want_of_a_region() {
    for (of_type, attributes, expected) in [
        ("azurerm_resource_group", json!({ "id": GROUP, "location": "westeurope" }), "westeurope"),
        ("google_compute_instance", json!({ "zone": "europe-west1-b" }), "europe-west1-b"),
        ("google_x", json!({ "region": "europe-west1", "zone": "europe-west1-b" }), "europe-west1"),
    ] {
        assert_eq!(shown_among(&[(of_type, attributes, &[])]).region.as_deref(), Some(expected));
    }
}

#[test]
fn a_secret_is_in_no_part_of_the_identity() {
    const SECRET: &str = "canary-7f3a91c2e5";
    let arn = format!("arn:aws:iam::111111111111:user/{SECRET}");
    let user = json!({ "id": SECRET, "name": SECRET, "arn": arn });
    let source = ("random_password", json!({ "result": SECRET }), &["result"][..]);
    for resources in [
        vec![("aws_iam_user", user.clone(), &["name"][..])],
        vec![("aws_iam_user", user, &[][..]), source],
        vec![(
            "google_compute_firewall",
            json!({ "id": format!("projects/{SECRET}/global/firewalls/f"), "name": "f", "project": SECRET }),
            &["project"][..],
        )],
    ] {
        let cloud = json!(shown_among(&resources)).to_string();
        assert!(!cloud.contains("canary"), "{cloud}");
    }
}

#[test]
fn what_turns_out_to_be_a_secret_leaves_a_stored_identity() {
    const SECRET: &str = "canary+7f3a91c2e5";
    let cloud = shown_among(&[("aws_iam_user", json!({ "id": SECRET, "name": SECRET }), &[])]);
    let mut record = json!({ "cloud": cloud });
    assert_eq!(record.to_string().matches("canary").count(), 2);
    let mut knowledge = Knowledge::new(&RULES, &KEY);
    knowledge.learn_state(&state_of(&[("random_password", json!({ "result": SECRET }), &["result"])]));
    Resealer::new("prod", &knowledge, &Default::default()).record(&mut record);
    assert_eq!(record["cloud"], json!({ "provider": "aws", "account": null, "region": null, "id": MASK }));
}

#[test]
fn only_a_plain_https_address_is_a_link() {
    for url in [
        "javascript:alert(1)",
        "https://example.com/a)[b](c",
        "https://example.com/|<!channel>",
        "https://a\u{1b}[2J",
    ] {
        assert_eq!(Cloud { url: Some(url.into()), ..Cloud::default() }.link(), None);
    }
}
