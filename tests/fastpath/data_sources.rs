//! A data source whose every read makes a credential, on a real Vault with a real PostgreSQL behind it.

use crate::lab::{Driftd, Engine, Postgres, Root, Vault, Wrapper};

const CODE: &str = r#"
    provider "vault" {}
    data "vault_generic_secret" "login" {
      count = 2
      path  = "database/creds/app"
    }
    data "vault_generic_secret" "setting" { path = "secret/setting" }
    resource "terraform_data" "user" { input = data.vault_generic_secret.login[*].data.username }
    resource "terraform_data" "setting" { input = data.vault_generic_secret.setting.data.value }
    resource "vault_policy" "app" {
      name       = "app"
      policy     = "path \"a\" { capabilities = [\"read\"] }"
      depends_on = [data.vault_generic_secret.login]
    }
"#;

#[test]
fn a_scan_makes_as_many_credentials_as_one_plan_and_stops_planning_the_code_for_them() {
    let (vault, postgres) = (Vault::start(), Postgres::start());
    let url = postgres.fresh_database();
    vault.run(&["secrets", "enable", "database"]);
    let connection = ["plugin_name=postgresql-database-plugin", "allowed_roles=app"];
    vault
        .run(&[&["write", "database/config/pg", &format!("connection_url={url}")], &connection[..]].concat());
    vault.run(&[
        "write",
        "database/roles/app",
        "db_name=pg",
        "creation_statements=CREATE ROLE \"{{name}}\";",
    ]);
    vault.run(&["kv", "put", "secret/setting", "value=first"]);
    let root = Root::new(Engine::Tofu).with_env(vault.env());
    root.write("main.tf", CODE).deploy();
    let wrapper = Wrapper::around(Engine::Tofu);
    let driftd = Driftd::watching(&root, "").with_engine(wrapper.path());

    let users = || -> usize {
        postgres.query(&url, "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'v-%'").trim().parse().unwrap()
    };
    // Gives the users that it made, and whether it planned all of the code.
    let scan = |arguments: &[&str], findings: &[(&str, &str)]| {
        // A lease's start is in whole seconds, and must differ at every read as the credential does.
        std::thread::sleep(std::time::Duration::from_secs(1));
        let before = users();
        driftd.scan(arguments).lists(findings);
        let is_of_the_code = |call: &String| call.contains("-refresh=false") && !call.contains("-replace");
        (users() - before, wrapper.take_calls().iter().any(is_of_the_code))
    };
    let user = ("terraform_data.user", "input_change");
    assert_eq!(
        [scan(&[], &[user]), scan(&[], &[user]), scan(&[], &[user])],
        [(2, true), (2, true), (2, false)]
    );
    assert_eq!(scan(&["--no-fast-path"], &[user]), (2, false));

    // What does not move at every read is still noticed at once, and drift's own plans read nothing again.
    vault.run(&["kv", "put", "secret/setting", "value=second"]);
    vault.run(&["write", "sys/policies/acl/app", "policy=path \"b\" { capabilities = [\"read\"] }"]);
    let all = [user, ("terraform_data.setting", "input_change"), ("vault_policy.app", "out_of_band")];
    assert_eq!(scan(&[], &all), (2, true));
    Driftd::watching(&root, "").scan(&["--no-fast-path"]).lists(&all);
}
