//! Scans with credentials that can only read, and reverts with others.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Azurite, Engine, Postgres, Root};

/// Gives driftd the `reader`'s variables in place of the pipeline's, and has it find drift on `tag`.
fn scanned_by(estate: Estate, reader: &[(&str, &str)]) -> (Estate, String) {
    let estate = estate.with_driftd(|driftd| driftd.with_env(reader.iter().copied()));
    estate.cloud.edit("tag", BY_HAND);
    let report = estate.scan(&[]).exits(2);
    assert!(!notes(&report).contains("deploy may be running"), "the lock is unseen: {}", report.output);
    (estate, report.id(TAG, "out_of_band"))
}

fn give_for_reverts(estate: &Estate, writer: &[(&str, &str)]) {
    let variables = writer.iter().map(|(name, value)| format!("{name} = {value:?}"));
    estate.configure(&format!("revert_env = {{ {} }}", variables.collect::<Vec<_>>().join(", ")));
}

fn assert_reads_and_reverts(estate: Estate, reader: &[(&str, &str)], writer: &[(&str, &str)]) {
    let (estate, tag) = scanned_by(estate, reader);
    estate.run(&["revert", &tag, "--yes"]).exits(1).says("give other credentials in `revert_env`");
    estate.assert_nothing_written();

    give_for_reverts(&estate, writer);
    estate.scan(&["--revert"]).exits(0).action(TAG, "reverted");
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
}

#[test]
fn an_s3_user_who_can_only_read_scans_and_another_reverts() {
    let moto = bucket_and_table();
    // Moto checks signatures against a decoded URL, so the usual prefix would fail.
    let backend =
        s3("prod", "use_lockfile = true\nskip_requesting_account_id = true\nworkspace_key_prefix = \"\"");
    let estate = Estate::deployed(Engine::Tofu, &backend, moto.env());
    let keys = moto.python(
        r#"
import os, urllib.request
iam, result = boto3.client('iam'), {}
for user, actions in [('reader', ['s3:GetObject', 's3:ListBucket', 'sts:*']), ('writer', ['s3:*', 'sts:*'])]:
    policy = {'Version': '2012-10-17', 'Statement': [{'Effect': 'Allow', 'Action': actions, 'Resource': '*'}]}
    iam.create_user(UserName=user)
    iam.put_user_policy(UserName=user, PolicyName='only', PolicyDocument=json.dumps(policy))
    result[user] = iam.create_access_key(UserName=user)['AccessKey']
# From here on, Moto checks signatures and policies.
url = os.environ['AWS_ENDPOINT_URL'] + '/moto-api/reset-auth'
urllib.request.urlopen(urllib.request.Request(url, b'0', {'Content-Type': 'text/plain'}))
"#,
    );
    let [reader, writer] = ["reader", "writer"].map(|user| {
        [("AWS_ACCESS_KEY_ID", "AccessKeyId"), ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey")]
            .map(|(variable, field)| (variable, keys[user][field].as_str().unwrap()))
    });
    assert_reads_and_reverts(estate, &reader, &writer);
}

#[test]
fn a_read_only_azure_token_scans_and_the_accounts_key_reverts() {
    let azurite = Azurite::start();
    let estate = Estate::deployed(Engine::Tofu, &azurite.backend("prod"), azurite.env());
    let reader = [("ARM_ACCESS_KEY", ""), ("ARM_SAS_TOKEN", azurite.read_only_token())];
    assert_reads_and_reverts(
        estate,
        &reader,
        &[("ARM_ACCESS_KEY", Azurite::ACCESS_KEY), ("ARM_SAS_TOKEN", "")],
    );
}

#[test]
fn a_postgres_user_who_can_only_read_scans_and_another_stores_the_state() {
    let postgres = Postgres::start();
    let url = postgres.fresh_database();
    let writer = [("PG_CONN_STR", url.as_str())];
    let estate = Estate::deployed_by(Root::new(Engine::Terraform).with_env(writer), &block("pg", ""));
    postgres.query(
        &url,
        &format!(
            "CREATE USER reader PASSWORD '{}'; GRANT USAGE ON SCHEMA terraform_remote_state TO reader; \
             GRANT SELECT ON terraform_remote_state.states TO reader",
            Postgres::PASSWORD
        ),
    );
    let reader = url.replacen(Postgres::USER, "reader", 1);
    let (estate, tag) = scanned_by(estate, &[("PG_CONN_STR", &reader)]);

    // Anyone can take an advisory lock, so only a write tells the two users apart.
    give_for_reverts(&estate, &writer);
    estate.run(&["accept", &tag, "--yes"]).succeeds();
    assert_eq!(estate.stored("tag"), BY_HAND);
}
