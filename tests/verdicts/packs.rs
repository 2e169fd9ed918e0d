//! Each pack against the real thing: everyday use raises nothing, and edits by hand are rated by what they do.

use std::collections::BTreeMap;

use serde_json::json;

use crate::lab::site::{assert_mentions, is_drift};
use crate::lab::{Driftd, Engine, Postgres, Report, Root, Vault, cli_configuration, wait_until};

/// A severity, and whether the change exposes.
pub type Rated = (&'static str, bool);

pub const EXPOSES: Rated = ("high", true);
pub const HIGH: Rated = ("high", false);
pub const MEDIUM: Rated = ("medium", false);

/// Asserts that exactly these resources have drift, each rated so.
#[track_caller]
pub fn assert_drift(report: &Report, expected: &[(&str, Rated)]) {
    let mut found = BTreeMap::new();
    for finding in report.findings() {
        if is_drift(finding["kind"].as_str().unwrap()) {
            let rated = (finding["severity"].as_str().unwrap(), finding["exposes"] == true);
            let address = finding["address"].as_str().unwrap();
            assert!(found.insert(address, rated).is_none(), "{address} twice: {}", report.output);
        }
    }
    let mut missing: BTreeMap<_, _> = expected.iter().copied().collect();
    found.retain(|address, rated| missing.get(address) != Some(rated) || missing.remove(address).is_none());
    assert!(found.is_empty() && missing.is_empty(), "{}\ngot {found:#?}\nnot {missing:#?}", report.output);
    assert_eq!(report.output.code, Some(if expected.is_empty() { 0 } else { 2 }), "{}", report.output);
}

#[test]
fn postgresql_is_quiet_in_everyday_use_and_pages_for_a_new_superuser() {
    let postgres = Postgres::start();
    let root = Root::new(Engine::Terraform).with_env(postgres.env());
    root.copy_estate("packs/postgresql").deploy();
    let driftd = Driftd::watching(&root, "");
    let sql = |text: &str| postgres.query(&postgres.url("shop"), text);

    sql(
        "CREATE TABLE sales.orders (id serial PRIMARY KEY); INSERT INTO sales.orders DEFAULT VALUES; ANALYZE",
    );
    assert_drift(&driftd.scan(&[]), &[]);

    sql("ALTER ROLE promoted SUPERUSER; GRANT pg_execute_server_program TO enrolled; GRANT auditors TO member;
         ALTER ROLE locked_out NOLOGIN; ALTER ROLE slowed SET statement_timeout = 5000;
         ALTER ROLE demoted NOCREATEDB; REVOKE writers FROM demoted; ALTER ROLE contractor VALID UNTIL 'infinity';
         GRANT readers TO app WITH ADMIN OPTION; ALTER SCHEMA given_away OWNER TO app;
         GRANT DELETE ON sales.orders TO readers; REVOKE INSERT ON sales.orders FROM writers;
         ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT TRUNCATE ON TABLES TO writers;
         ALTER FUNCTION total SECURITY DEFINER; ALTER PUBLICATION chosen ADD TABLE sales.orders;
         ALTER DATABASE shop CONNECTION LIMIT 50");
    assert_drift(
        &driftd.scan(&[]),
        &[
            (r#"postgresql_role.user["promoted"]"#, EXPOSES),
            (r#"postgresql_role.user["enrolled"]"#, EXPOSES),
            (r#"postgresql_role.user["member"]"#, EXPOSES),
            (r#"postgresql_role.user["locked_out"]"#, MEDIUM),
            (r#"postgresql_role.user["slowed"]"#, MEDIUM),
            ("postgresql_role.demoted", MEDIUM),
            ("postgresql_role.contractor", EXPOSES),
            (r#"postgresql_grant_role.reader["app"]"#, EXPOSES),
            (r#"postgresql_schema.area["given_away"]"#, EXPOSES),
            (r#"postgresql_grant.tables["readers"]"#, EXPOSES),
            (r#"postgresql_grant.tables["writers"]"#, MEDIUM),
            (r#"postgresql_default_privileges.tables["writers"]"#, EXPOSES),
            ("postgresql_function.total", EXPOSES),
            ("postgresql_publication.chosen", EXPOSES),
            ("postgresql_database.shop", MEDIUM),
        ],
    );
}

#[test]
fn vault_is_quiet_in_everyday_use_and_pages_for_a_wider_policy() {
    let vault = Vault::start();
    let root = Root::new(Engine::Tofu).with_env(vault.env());
    root.copy_estate("packs/vault").deploy();
    let driftd = Driftd::watching(&root, "");
    let run = |line: &str| vault.run(&line.split_whitespace().collect::<Vec<_>>());
    let state = root.state();
    let tokens =
        state["resources"].as_array().unwrap().iter().find(|one| one["type"] == "vault_token").unwrap();
    let accessor = |name: &str| {
        let token = tokens["instances"].as_array().unwrap().iter().find(|one| one["index_key"] == name);
        token.unwrap()["attributes"]["id"].as_str().unwrap()
    };

    for line in [
        &format!("token renew -increment=2h -accessor {}", accessor("renewed")),
        "write auth/approle/login role_id=counted secret_id=often-secret-id",
        "write auth/approle/login role_id=counted secret_id=once-secret-id",
        "kv put kv/seeded key=CANARY-written-by-an-app",
        "kv put kv/generic key=CANARY-written-by-an-app",
        "write -f transit/keys/data/rotate",
        "write pki/issue/widened common_name=api.example.com ttl=60",
    ] {
        run(line);
    }
    wait_until("a token's lease to end", || {
        !run("list auth/token/accessors").stdout.contains(accessor("expired"))
    });
    let report = driftd.scan(&[]);
    assert_drift(&report, &[]);
    report.finding(r#"vault_token.lease["expired"]"#, "input_change");
    report.finding("vault_kv_secret_v2.seeded", "ignored");

    let rewrite = |name: &str, edit: &dyn Fn(&str) -> String| {
        let policy = edit(vault.read(&format!("sys/policies/acl/{name}"))["policy"].as_str().unwrap());
        vault.run(&["write", &format!("sys/policies/acl/{name}"), &format!("policy={policy}")]);
    };
    rewrite("widened", &|old| format!("{old}path \"*\" {{ capabilities = [\"sudo\", \"update\"] }}\n"));
    rewrite("shortened", &|old| old.lines().skip(3).collect::<Vec<_>>().join("\n"));
    rewrite("narrowed", &|old| old.replacen(", \"list\"", "", 1));
    rewrite("guarded", &|old| old.lines().take(1).collect());
    let outsider = vault.read("identity/entity/name/outsider")["id"].as_str().unwrap().to_owned();
    for line in [
        "write auth/approle/role/widened token_policies=app,metrics,admin token_bound_cidrs=0.0.0.0/0",
        "write auth/approle/role/narrowed token_policies=app",
        "write auth/approle/role/bounded token_bound_cidrs=10.1.0.0/16",
        "write auth/approle/role/endless secret_id_ttl=0",
        "write auth/approle/role/longer token_ttl=7200",
        &format!("token revoke -accessor {}", accessor("revoked")),
        &format!("write identity/group/name/admins member_entity_ids={outsider}"),
        "write identity/group/name/staff policies=app,admin",
        "secrets tune -description=hand pki",
        "secrets tune -audit-non-hmac-request-keys=plaintext transit",
        "kv put kv/managed key=CANARY-by-hand",
        "write transit/keys/data/config exportable=true",
        "patch pki/roles/widened allow_any_name=true",
        "patch pki/roles/narrowed allowed_domains=example.com",
        "write ssh/roles/shell key_type=ca allow_user_certificates=true allowed_users=deploy,root",
    ] {
        run(line);
    }
    let report = driftd.scan(&[]);
    assert_drift(
        &report,
        &[
            (r#"vault_policy.team["widened"]"#, EXPOSES),
            (r#"vault_policy.team["shortened"]"#, MEDIUM),
            (r#"vault_policy.team["narrowed"]"#, MEDIUM),
            ("vault_policy.guarded", EXPOSES),
            (r#"vault_approle_auth_backend_role.service["widened"]"#, EXPOSES),
            (r#"vault_approle_auth_backend_role.service["narrowed"]"#, MEDIUM),
            (r#"vault_approle_auth_backend_role.service["bounded"]"#, MEDIUM),
            (r#"vault_approle_auth_backend_role.service["endless"]"#, EXPOSES),
            (r#"vault_approle_auth_backend_role.service["longer"]"#, MEDIUM),
            (r#"vault_token.lease["revoked"]"#, HIGH),
            ("vault_identity_group.admins", EXPOSES),
            ("vault_identity_group_policies.staff", EXPOSES),
            (r#"vault_mount.engine["pki"]"#, MEDIUM),
            (r#"vault_mount.engine["transit"]"#, EXPOSES),
            ("vault_kv_secret_v2.managed", HIGH),
            ("vault_transit_secret_backend_key.data", EXPOSES),
            (r#"vault_pki_secret_backend_role.web["widened"]"#, EXPOSES),
            (r#"vault_pki_secret_backend_role.web["narrowed"]"#, MEDIUM),
            ("vault_ssh_secret_backend_role.shell", EXPOSES),
        ],
    );
    report.output.never_says("CANARY");
    for format in ["text", "markdown"] {
        driftd.run(&["findings", "--format", format]).says("sudo").says("\"admin\"").never_says("CANARY");
    }
}

#[test]
fn a_secret_id_that_is_destroyed_long_before_its_time_is_deleted() {
    const SECRET: &str = "vault_approle_auth_backend_role_secret_id.day";
    let vault = Vault::start();
    vault.run(&["auth", "enable", "approle"]);
    let root = Root::new(Engine::Tofu).with_env(vault.env());
    root.write("main.tf", r#"resource "vault_approle_auth_backend_role" "app" { role_name = "app" }"#)
        .deploy();
    let driftd = Driftd::watching(&root, "");
    driftd.scan(&[]).finds_nothing();

    let code = r#"resource "vault_approle_auth_backend_role_secret_id" "day" {
      role_name = "app"
      secret_id = "for-a-day"
      ttl       = 86400
    }"#;
    root.write("secret.tf", code).deploy();
    vault.run(&["write", "auth/approle/role/app/secret-id/destroy", "secret_id=for-a-day"]);
    driftd.scan(&[]).exits(2).lists(&[(SECRET, "deleted")]);
}

#[test]
fn timers_and_generated_files_are_no_drift() {
    let root = Root::new(Engine::Tofu)
        .with_env([("TF_CLI_CONFIG_FILE", cli_configuration("servers").display().to_string())]);
    root.copy_estate("packs/utilities").deploy();
    let driftd = Driftd::watching(&root, "");

    // The shortest validity is an hour, so the state is told that the day has passed.
    let mut state = root.state();
    let resources = state["resources"].as_array_mut().unwrap();
    let certificate = resources.iter_mut().find(|one| one["type"] == "tls_self_signed_cert").unwrap();
    certificate["instances"][0]["attributes"]["validity_end_time"] = json!("2020-01-01T00:00:00Z");
    root.write("terraform.tfstate", &state.to_string());
    let is_due = || {
        root.run(&["plan", "-refresh-only", "-no-color"])
            .stdout
            .contains("time_rotating.key has been deleted")
    };
    wait_until("the rotation", is_due);
    // As another checkout has it, a commit later.
    root.remove("generated").remove(".terraform").write("handler.txt", "second\n");

    let report = driftd.scan(&[]);
    assert_drift(&report, &[]);
    assert_mentions(&report.finding("time_rotating.key", "input_change").to_string(), "random_password.key");
    report.finding("tls_self_signed_cert.ca", "input_change");
}
