//! Objects that cannot be read, and that a provider takes for gone.

use serde_json::Value;

use crate::lab::site::{assert_mentions, subgraph};
use crate::lab::{
    Cluster, Driftd, Engine, Report, Root, Vault, Wrapper, clean_command, free_port, run, tool_from,
};

const LIVE: &str = "helm_release.live";
const REMOVED: &str = "helm_release.removed";
/// In a release's values, which the provider logs. It reads like an error, too.
const LOGGED: &str = "forbidden-hunter2";

/// Its values hold [`LOGGED`]. `more` continues the block.
fn release(name: &str, more: &str) -> String {
    format!(
        "resource \"helm_release\" {name:?} {{\n  name = {name:?}\n  chart = \"./mini-0.1.0.tgz\"\n  wait = false\n  \
         values = [\"page: {LOGGED}\\nwhen: connection refused\\n\"]\n  {more}\n}}\n"
    )
}

fn deployed_to(cluster: &Cluster, root: Root, code: &[String]) -> Root {
    let root = root.with_env(cluster.env());
    let config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\n";
    root.write("chart/Chart.yaml", "apiVersion: v2\nname: mini\nversion: 0.1.0\n")
        .write("chart/templates/all.yaml", config_map)
        .write("main.tf", &code.concat());
    let mut helm = clean_command(tool_from("servers", "helm"));
    run(helm.envs(cluster.env()).current_dir(root.dir()).args(["package", "chart"])).succeeds();
    root.deploy();
    root
}

fn uninstall(cluster: &Cluster, name: &str) {
    run(clean_command(tool_from("servers", "helm")).envs(cluster.env()).args(["uninstall", name])).succeeds();
}

fn is_installed(cluster: &Cluster, name: &str) -> bool {
    cluster.kubectl(&["get", "configmap", name]).code == Some(0)
}

fn stored(root: &Root) -> Vec<String> {
    root.run(&["state", "list"]).succeeds().stdout.lines().map(str::to_owned).collect()
}

#[track_caller]
fn subgraph_of<'r>(report: &'r Report, name: &str) -> &'r Value {
    let found = report.stack()["subgraphs"].as_array().unwrap().iter().find(|one| one["name"] == name);
    found.unwrap_or_else(|| panic!("no subgraph {name}: {}", report.output))
}

#[track_caller]
fn assert_unreadable(report: &Report, name: &str, cause: &str) {
    let subgraph = subgraph_of(report, name);
    assert_eq!(subgraph["status"], "error", "{}", report.output);
    assert_mentions(subgraph["detail"].as_str().unwrap(), cause);
}

/// How often the engine was run to read objects again, since the last look.
fn rereads(wrapper: &Wrapper) -> usize {
    wrapper.take_calls().iter().filter(|call| call.ends_with("-parallelism=1")).count()
}

#[test]
fn a_stopped_api_server_is_an_error_and_no_answer_drops_a_release_from_the_state() {
    let mut cluster = Cluster::start();
    let unrelated = "resource \"terraform_data\" \"unrelated\" {}\n".to_owned();
    let code = [release("live", ""), release("removed", ""), unrelated];
    let root = deployed_to(&cluster, Root::new(Engine::Tofu), &code);
    let subgraphs = [("live", LIVE), ("removed", REMOVED), ("unrelated", "terraform_data.*")];
    let driftd = Driftd::watching(&root, &subgraphs.map(|(name, all)| subgraph(name, all)).concat());
    uninstall(&cluster, "removed");
    let id = driftd.scan(&[]).exits(2).lists(&[(REMOVED, "deleted")]).id(REMOVED, "deleted");
    let (findings, files) = (driftd.findings().json, root.files());

    cluster.stop();
    for flags in [&[][..], &["--no-fast-path"]] {
        let report = driftd.scan(flags).exits(1).lists(&[(REMOVED, "deleted")]);
        assert_unreadable(&report, "live", "connection refused");
        assert_unreadable(&report, "removed", "connection refused");
        assert_eq!(subgraph_of(&report, "unrelated")["status"], "clean");
        report.output.never_says(LOGGED);
    }
    driftd.run(&["accept", &id, "--yes"]).exits(1).says("connection refused").never_says(LOGGED);
    driftd.run(&["revert", &id, "--yes", "--recreate"]).exits(1).says("connection refused");

    assert_eq!(driftd.findings().json, findings);
    assert!(root.files() == files, "the code or the state was written");
    assert!(driftd.files_holding("getRelease").is_empty(), "the provider's log was left behind");
}

#[test]
fn a_role_that_cannot_see_releases_deletes_none_and_an_uninstalled_one_is_still_answered() {
    let cluster = Cluster::start();
    cluster
        .kubectl(&["create", "clusterrolebinding", "view", "--clusterrole=view", "--user=reader"])
        .succeeds();
    let code = [release("live", ""), release("removed", "description = filesha1(\"mini-0.1.0.tgz\")")];
    let root = deployed_to(&cluster, Root::new(Engine::Terraform), &code);
    let wrapper = Wrapper::around(Engine::Terraform);
    let driftd = Driftd::watching(&root, &subgraph("apps", "helm_release.*")).with_engine(wrapper.path());

    let driftd = driftd.with_env(cluster.reader_env());
    assert_unreadable(&driftd.scan(&[]).exits(1).lists(&[]), "apps", "denied");
    let driftd = driftd.with_env(cluster.env());
    wrapper.take_calls();
    driftd.scan(&[]).finds_nothing();
    assert_eq!(rereads(&wrapper), 0);

    uninstall(&cluster, "removed");
    let id = driftd.scan(&[]).exits(2).id(REMOVED, "deleted");
    assert_eq!(rereads(&wrapper), 1);
    driftd.scan(&[]).exits(2).lists(&[(REMOVED, "deleted")]);
    assert_eq!(rereads(&wrapper), 0, "the other release shows that the server answers");
    driftd.run(&["revert", &id, "--yes", "--recreate"]).succeeds();
    assert!(is_installed(&cluster, "removed"));

    uninstall(&cluster, "removed");
    let id = driftd.scan(&[]).exits(2).id(REMOVED, "deleted");
    driftd.run(&["accept", &id, "--yes"]).succeeds();
    assert_eq!(stored(&root), [LIVE]);
    assert!(is_installed(&cluster, "live") && !is_installed(&cluster, "removed"));
}

#[test]
fn a_provider_that_logs_nothing_of_a_failed_read_is_found_out_by_its_plan() {
    let cluster = Cluster::start();
    let root = deployed_to(&cluster, Root::new(Engine::Tofu), &[release("live", "")]);
    let database = format!("postgres://helm:pw@127.0.0.1:{}/releases?sslmode=disable", free_port());
    let driftd = Driftd::watching(&root, &subgraph("apps", LIVE))
        .with_env([("HELM_DRIVER", "sql"), ("HELM_DRIVER_SQL_CONNECTION_STRING", &database)]);
    assert_unreadable(&driftd.scan(&[]).exits(1).lists(&[]), "apps", "connection refused");
}

const VAULT_CODE: &str = r#"
provider "vault" { skip_child_token = true }
resource "vault_token" "app" {
  policies = ["app"]
  ttl      = "24h"
  lifecycle { ignore_changes = all }
}
resource "vault_policy" "app" {
  name       = "app"
  policy     = "path \"secret/app\" { capabilities = [\"read\"] }"
  depends_on = [vault_token.app]
}
"#;

/// A Vault with a token, a policy that depends on it, and the token's accessor.
fn vault_with_a_token(root: Root) -> (Vault, Root, String) {
    let vault = Vault::start();
    let root = root.with_env(vault.env());
    root.write("main.tf", VAULT_CODE).deploy();
    let state = root.state();
    let token = state["resources"].as_array().unwrap().iter().find(|one| one["type"] == "vault_token");
    let accessor = token.unwrap()["instances"][0]["attributes"]["id"].as_str().unwrap().to_owned();
    (vault, root, accessor)
}

fn write_policy(vault: &Vault, name: &str, policy: &str) {
    vault.run(&["write", &format!("sys/policies/acl/{name}"), &format!("policy={policy}")]);
}

/// A token that may manage policies, and may not look tokens up.
fn policy_admin(vault: &Vault) -> String {
    write_policy(vault, "policies", r#"path "sys/policies/*" { capabilities = ["read", "update"] }"#);
    vault.run(&["token", "create", "-policy=policies", "-field=token"]).stdout.trim().to_owned()
}

#[test]
fn a_denied_token_is_an_error_and_a_revoked_one_is_deleted_on_every_engine() {
    let old = Engine::BOTH.map(|engine| (engine, "old-engines"));
    for (engine, list) in Engine::BOTH.map(|engine| (engine, "lab")).into_iter().chain(old) {
        let (vault, root, accessor) = vault_with_a_token(Root::new(engine).with_engine_from(list));
        let driftd = Driftd::watching(&root, &subgraph("app", "vault_*"))
            .with_engine(tool_from(list, engine.name()))
            .with_env([("VAULT_TOKEN", policy_admin(&vault))]);
        let report = driftd.scan(&[]).exits(1).lists(&[]);
        assert_unreadable(&report, "app", "vault_token.app");
        assert_unreadable(&report, "app", "denied");
        report.output.never_says(&accessor);

        // Under another name that is not deployed yet, the engine reads it at its new address.
        vault.run(&["token", "revoke", "-accessor", &accessor]);
        let renamed = VAULT_CODE.replace("\"vault_token\" \"app\"", "\"vault_token\" \"new\"");
        let moved = "moved {\n  from = vault_token.app\n  to = vault_token.new\n}\n";
        root.write("main.tf", &(renamed.replace("vault_token.app", "vault_token.new") + moved));
        assert_unreadable(&driftd.scan(&[]).exits(1).lists(&[]), "app", "denied");

        root.write("main.tf", VAULT_CODE);
        let driftd = driftd.with_env(vault.env());
        let id = driftd.scan(&[]).exits(2).id("vault_token.app", "deleted");
        driftd.run(&["accept", &id, "--yes"]).succeeds();
        assert_eq!(stored(&root), ["vault_policy.app"]);
    }
}

#[test]
fn an_answer_does_not_drop_a_dependency_that_its_credentials_cannot_read() {
    let (vault, root, accessor) = vault_with_a_token(Root::new(Engine::Tofu));
    let by_hand = r#"path "secret/*" { capabilities = ["read"] }"#;
    write_policy(&vault, "app", by_hand);
    let driftd = Driftd::watching(&root, "");
    let id = driftd.scan(&[]).exits(2).id("vault_policy.app", "out_of_band");
    let state = root.read("terraform.tfstate");

    let driftd = driftd.with_env([("VAULT_TOKEN", policy_admin(&vault))]);
    for answer in ["accept", "revert"] {
        driftd.run(&[answer, &id, "--yes"]).exits(1).says("vault_token.app").says("denied");
    }
    assert_eq!(root.read("terraform.tfstate"), state);
    assert_eq!(vault.read("sys/policies/acl/app")["policy"], by_hand);
    vault.run(&["token", "lookup", "-accessor", &accessor]);
}

#[test]
fn a_file_that_is_gone_stays_deleted_whatever_became_of_its_code_and_is_not_read_again_each_scan() {
    let file = |name: &str, more: &str| {
        format!(
            "resource \"local_file\" {name:?} {{\n  filename = \"out/{name}\"\n  content = \"x\"\n  {more}\n}}\n"
        )
    };
    let kept = [
        file("guarded", "lifecycle { prevent_destroy = true }"),
        file("after", "depends_on = [local_file.guarded]"),
        "module \"each\" {\n  source = \"./each\"\n  for_each = toset([\"a b\"])\n}\n".to_owned(),
    ]
    .concat();
    for engine in Engine::BOTH {
        let (root, wrapper) = (Root::new(engine), Wrapper::around(engine));
        root.write("each/main.tf", &file("inner", ""))
            .write("main.tf", &[kept.clone(), file("orphan", ""), file("old", "")].concat())
            .deploy();
        let renamed = file("old", "").replacen("\"old\"", "\"new\"", 1);
        let moved = "moved {\n  from = local_file.old\n  to = local_file.new\n}\n";
        root.write("main.tf", &format!("{kept}{renamed}{moved}")).remove("out");

        let driftd = Driftd::watching(&root, "").with_engine(wrapper.path());
        for is_first in [true, false] {
            let report = driftd.scan(&[]).exits(2);
            for name in [
                "local_file.guarded",
                "local_file.after",
                "local_file.new",
                r#"module.each["a b"].local_file.inner"#,
            ] {
                report.finding(name, "deleted");
            }
            report.finding("local_file.orphan", "state_stale");
            assert_eq!(rereads(&wrapper) > 0, is_first, "{}", report.output);
        }
    }
}
