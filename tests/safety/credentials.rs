//! A stack that names an AWS profile uses it, or fails and says why.

use serde_json::json;

use crate::backends::estate::*;
use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Moto, RestCloud, Root};

const SPLIT: &str = "env = { AWS_PROFILE = 'reader' }\nrevert_env = { AWS_PROFILE = 'deployer' }";

/// Gives a pod's web identity, for a role that has no rights. In fetching credentials the engine can
/// disregard `AWS_ENDPOINT_URL`, so a proxy keeps those requests on this machine too.
fn web_identity(driftd: &Driftd, moto: &Moto) -> [(&'static str, String); 3] {
    let token = driftd.write("token", "the pod's token");
    [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.display().to_string()),
        ("AWS_ROLE_ARN", "arn:aws:iam::333333333333:role/pod".into()),
        ("HTTPS_PROXY", moto.url()),
    ]
}

fn with_profiles(estate: Estate, profiles: &str) -> Estate {
    let file = estate.write("aws-config", profiles).display().to_string();
    estate.with_driftd(|driftd| driftd.with_env([("AWS_CONFIG_FILE", file)]))
}

#[test]
fn the_reader_scans_and_the_deployer_reverts_whoever_the_pod_is() {
    let moto = bucket_and_table();
    // Moto checks signatures against a decoded URL, so the usual prefix would fail.
    let backend =
        s3("prod", "use_lockfile = true\nskip_requesting_account_id = true\nworkspace_key_prefix = \"\"");
    let estate = Estate::deployed(Engine::Tofu, &backend, moto.env());
    let profiles = moto.python(
        r#"
import os, urllib.request
iam, result = boto3.client('iam'), ''
for user, actions in [('reader', ['s3:GetObject', 's3:ListBucket', 'sts:*']), ('deployer', ['s3:*', 'sts:*'])]:
    policy = {'Version': '2012-10-17', 'Statement': [{'Effect': 'Allow', 'Action': actions, 'Resource': '*'}]}
    iam.create_user(UserName=user)
    iam.put_user_policy(UserName=user, PolicyName='only', PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(UserName=user)['AccessKey']
    result += f"[profile {user}]\naws_access_key_id = {key['AccessKeyId']}\naws_secret_access_key = {key['SecretAccessKey']}\n"
# From here on, Moto checks signatures and policies, and refuses the keys in driftd's environment.
url = os.environ['AWS_ENDPOINT_URL'] + '/moto-api/reset-auth'
urllib.request.urlopen(urllib.request.Request(url, b'0', {'Content-Type': 'text/plain'}))
"#,
    );
    let pod = web_identity(&estate, &moto);
    let estate = with_profiles(estate, profiles.as_str().unwrap()).with_driftd(|driftd| driftd.with_env(pod));
    estate.cloud.edit("tag", BY_HAND);

    estate.configure("env = { AWS_PROFILE = 'reader' }");
    let report = estate.scan(&[]).exits(2);
    assert!(!notes(&report).contains("deploy may be running"), "the lock is unseen: {}", report.output);
    let id = report.id(TAG, "out_of_band");
    estate.run(&["revert", &id, "--yes"]).exits(1).says("give other credentials in `revert_env`");
    estate.assert_nothing_written();

    estate.configure(SPLIT);
    estate.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
}

#[test]
fn a_provider_reads_the_account_of_the_stacks_profile() {
    let moto = Moto::start();
    let keys = moto.call(
        "sts",
        "assume_role",
        json!({"RoleArn": "arn:aws:iam::222222222222:role/prod", "RoleSessionName": "deploy"}),
    );
    let [id, secret, token] = ["AccessKeyId", "SecretAccessKey", "SessionToken"]
        .map(|field| keys["Credentials"][field].as_str().unwrap());
    let prod = [("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", secret), ("AWS_SESSION_TOKEN", token)];
    let root = Root::new(Engine::Tofu).with_env(moto.env()).with_env(prod);
    root.write("main.tf", "resource \"aws_cloudwatch_log_group\" \"app\" { name = \"app\" }\n").deploy();

    // In the accounts of the pod's keys and of its role, the group would read as deleted.
    let driftd = Driftd::new().with_env(moto.env());
    let pod = web_identity(&driftd, &moto);
    let driftd = driftd.with_env(pod);
    let profiles = driftd.write(
        "aws-config",
        &format!("[profile prod]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\naws_session_token = {token}\n"),
    );
    driftd.watch(&root, &format!("env = {{ AWS_PROFILE = 'prod', AWS_CONFIG_FILE = {profiles:?} }}"));
    driftd.scan(&[]).finds_nothing();
}

#[test]
fn a_profile_that_would_not_be_used_is_an_error_and_nobody_else_is_asked() {
    // It stands for AWS and for the source of the machine's own role.
    let aws = RestCloud::start();
    let mut env = vec![("AWS_ENDPOINT_URL", aws.url().to_owned()), ("AWS_REGION", "us-east-1".to_owned())];
    env.push(("HTTPS_PROXY", aws.url().to_owned()));
    env.push(("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/objects/role", aws.url())));
    env.extend(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "testing".to_owned())));
    let estate = with_profiles(
        Estate::written(Root::new(Engine::Tofu).with_env(env), &s3("prod", "")),
        "[profile reader]\naws_access_key_id = reader\naws_secret_access_key = testing\n\
         [profile bare]\nregion = us-east-1\n\
         [profile chained]\nrole_arn = arn:aws:iam::222222222222:role/prod\nsource_profile = bare\n\
         [profile circle]\nsource_profile = round\n[profile round]\nsource_profile = circle\n\
         [profile borrowed]\nrole_arn = arn:aws:iam::222222222222:role/prod\ncredential_source = Environment\n",
    );
    let cases = [
        ("env.AWS_PROFILE = 'mistyped'", "profile mistyped is missing or has no credentials"),
        ("env.AWS_DEFAULT_PROFILE = 'bare'", "profile bare is missing or has no credentials"),
        ("env.AWS_PROFILE = 'chained'", "profile chained leads to bare"),
        ("env.AWS_PROFILE = 'circle'", "leads in a circle"),
        ("env.AWS_PROFILE = 'borrowed'", "takes its keys from the environment"),
        ("env = { AWS_PROFILE = 'reader', AWS_ACCESS_KEY_ID = 'own' }", "also sets AWS_ACCESS_KEY_ID"),
        ("backend_config = [{ profile = 'bare' }]", "profile bare is missing or has no credentials"),
        (
            "backend_config = [{ profile = 'reader', use_legacy_workflow = true }]",
            "would use the credentials in the environment",
        ),
    ];
    for (settings, cause) in cases {
        estate.configure(settings);
        assert_mentions(error(&estate.scan(&[]).exits(1)), cause);
        assert_eq!(aws.requests(), [], "{settings}");
    }
}

#[test]
fn a_revert_does_not_fall_back_on_the_scans_profile() {
    let site = Site::drifted(&["tag"]);
    let file =
        site.write("aws-config", "[profile reader]\naws_access_key_id = a\naws_secret_access_key = b\n");
    site.configure(&SPLIT.replacen('{', &format!("{{ AWS_CONFIG_FILE = {file:?},"), 1));
    let id = site.found(TAG);
    site.run(&["revert", &id, "--yes"]).exits(1).says("profile deployer is missing");
    site.run(&["check"]).exits(1).says("profile deployer is missing");
    site.assert_nothing_written();
}
