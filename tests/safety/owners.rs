//! Objects and elements that another resource manages.

use serde_json::json;

use crate::lab::site::{AUTO_REVERT, assert_mentions};
use crate::lab::{Driftd, Engine, Moto, Root};

const FIRST: &str = "aws_s3_bucket_policy.first";
const APP: &str = r#"aws_iam_role.role["app"]"#;
const WORKER: &str = r#"aws_iam_role.role["worker"]"#;

#[test]
fn what_another_resource_manages_is_left_to_it_but_only_in_the_same_account_and_while_it_is_watched() {
    let moto = Moto::with_managed_policies();
    let [prod, access] = [(); 2].map(|()| Root::new(Engine::Tofu).with_env(moto.env()));
    prod.copy_estate("owners/prod").deploy();
    moto.python(
        r#"
keys = boto3.client('sts').assume_role(
    RoleArn='arn:aws:iam::222222222222:role/deployer', RoleSessionName='test')['Credentials']
dev = boto3.client('iam', aws_access_key_id=keys['AccessKeyId'], aws_secret_access_key=keys['SecretAccessKey'],
                   aws_session_token=keys['SessionToken'])
dev.create_role(RoleName='app', AssumeRolePolicyDocument='{}')
boto3.client('iam').attach_role_policy(RoleName='app', PolicyArn='arn:aws:iam::aws:policy/AdministratorAccess')
"#,
    );
    access.copy_estate("owners/access").deploy();
    let reverting = format!("{AUTO_REVERT}remove_added_keys = true");
    let driftd = Driftd::watching(
        &prod,
        &format!("[[stack]]\nname = 'access'\npath = {:?}\n{reverting}", access.dir()),
    );

    let report = driftd.scan(&[]).exits(2).lists(&[(APP, "out_of_band"), (FIRST, "out_of_band")]);

    let admin = report.finding(APP, "out_of_band");
    assert_eq!(admin["severity"], "high");
    assert_eq!(
        admin["cloud"],
        json!({
            "provider": "aws", "account": "123456789012", "region": null, "id": "app",
            "arn": "arn:aws:iam::123456789012:role/app", "url": "https://console.aws.amazon.com/iam/home#/roles/app",
        })
    );
    assert_mentions(
        report.finding(FIRST, "out_of_band")["reason"].as_str().unwrap(),
        "aws_s3_bucket_policy.second",
    );
    let refusal = driftd.run(&["revert", &report.id(FIRST, "out_of_band"), "--yes"]).exits(1);
    refusal.says(FIRST).says("aws_s3_bucket_policy.second");
    let cloud = moto.python(
        r#"
[vpc] = boto3.client('ec2').describe_vpcs(Filters=[{'Name': 'tag:Name', 'Values': ['shared']}])['Vpcs']
policy = json.loads(boto3.client('s3').get_bucket_policy(Bucket='twice')['Policy'])
result = [sorted(tag['Key'] for tag in vpc['Tags']), policy['Statement'][0]['Sid']]
"#,
    );
    assert_eq!(cloud, json!([["Name", "Tier"], "Second"]));

    driftd.watch(&prod, &reverting);
    driftd.scan(&[]).exits(2).lists(&[(APP, "out_of_band"), (WORKER, "out_of_band"), (FIRST, "out_of_band")]);
}
