//! Moves that are nobody's edit, each beside the same move where it is one.

use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::{assert_mentions, drifted};
use crate::lab::{Cluster, Driftd, Engine, Root, Wrapper, clean_command, cli_configuration, run};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn on_aws_a_value_is_judged_by_who_the_evaluated_code_leaves_it_to() {
    let estate = Estate::written(Engine::Terraform, &["ownership"]);
    estate.edit("ownership", "package");
    estate.root.deploy();
    estate.edit("ownership", "use");
    let wrapper = Wrapper::around(Engine::Terraform);
    let driftd = Driftd::watching(&estate.root, &format!("engine = {:?}", wrapper.path()));

    let report = driftd.scan(&[]).exits(2);
    let (set, unset) = (r#"aws_autoscaling_group.web["set"]"#, r#"aws_autoscaling_group.web["unset"]"#);
    assert_eq!(drifted(&report), [set, "aws_lambda_function.owned"], "{}", report.output);
    assert_eq!(report.finding(set, "out_of_band")["severity"], "high");
    assert_mentions(
        text(&report.finding(unset, "ignored")["reason"]),
        r#"aws_autoscaling_policy.up["unset"]"#,
    );
    for rule in ["aws_security_group_rule.variable", "aws_security_group_rule.literal"] {
        assert_eq!(report.finding(rule, "state_stale")["changes"][0]["code"], -1);
    }
    for (address, cause) in [
        ("aws_lambda_function.shipped", "filename"),
        ("aws_secretsmanager_secret_version.api", "secret_string"),
    ] {
        assert_mentions(text(&report.finding(address, "ignored")["reason"]), cause);
    }
    let kept = &report.finding("aws_cloudwatch_log_group.kept", "ignored")["changes"][0];
    assert_eq!((&kept["real"], &kept["code"]), (&json!(30), &json!(7)));
    assert!(driftd.files_holding("CANARY").is_empty());

    let evaluations = || wrapper.take_calls().iter().filter(|call| call.contains("-replace")).count();
    assert_ne!(evaluations(), 0);
    assert_eq!(driftd.scan(&[]).exits(2).timeless(), report.timeless());
    assert_eq!(evaluations(), 0);
    let plain = Driftd::watching(&estate.root, "").scan(&["--no-fast-path"]).exits(2);
    assert_eq!(plain.verdicts(), report.verdicts());
}

fn with_utility_providers(engine: Engine) -> Root {
    Root::new(engine).with_env([("TF_CLI_CONFIG_FILE", cli_configuration("servers").to_str().unwrap())])
}

#[test]
fn a_due_rotation_or_renewal_is_an_input_that_names_what_the_next_deploy_replaces() {
    for engine in Engine::BOTH {
        let root = with_utility_providers(engine);
        let code = r#"
            resource "time_rotating" "key" {
              rfc3339       = "2020-01-01T00:00:00Z"
              rotation_days = 1
            }
            resource "random_password" "key" {
              length  = 20
              keepers = { period = time_rotating.key.id }
            }
            resource "tls_private_key" "site" { algorithm = "ED25519" }
            resource "tls_self_signed_cert" "site" {
              private_key_pem       = tls_private_key.site.private_key_pem
              validity_period_hours = 1
              early_renewal_hours   = 2
              allowed_uses          = ["server_auth"]
            }
            resource "terraform_data" "site" { input = tls_self_signed_cert.site.cert_pem }
        "#;
        root.write("main.tf", code).deploy();
        let due = ["time_rotating.key", "tls_self_signed_cert.site", "terraform_data.site"];
        let report =
            Driftd::watching(&root, "").scan(&[]).exits(0).lists(&due.map(|at| (at, "input_change")));
        assert_mentions(text(&report.finding(due[0], "input_change")["next_deploy"]), "random_password.key");
    }
}

#[test]
fn a_generated_file_is_missed_only_where_the_deploy_wrote_it() {
    const FILE: &str = "local_file.rendered";
    let root = Root::new(Engine::Tofu);
    let code = format!(
        "terraform {{\n backend \"local\" {{ path = \"{}.tfstate\" }}\n}}\n\
         resource \"local_file\" \"rendered\" {{\n filename = \"${{path.module}}/generated/app.conf\"\n content = \"a\"\n}}",
        root.dir()
    );
    root.write("main.tf", &code).deploy();
    let git =
        |words: &str| run(clean_command("git").current_dir(root.path()).args(words.split(' '))).succeeds();
    git("init -q -b main");
    git("add main.tf .terraform.lock.hcl");
    git("-c user.name=lab -c user.email=lab@example.invalid commit -qm code");
    git("clone -q . ../clone");

    let fetching = Driftd::beside(&root);
    fetching.configure(&format!("[[stack]]\nname = \"prod\"\ngit = \"file://{}\"", root.dir()));
    fetching.scan(&[]).exits(0).lists(&[(FILE, "ignored")]);
    let clone = root.path().with_file_name("clone");
    Driftd::beside(&root).scan(&[clone.to_str().unwrap()]).exits(0).lists(&[(FILE, "ignored")]);

    root.remove("generated/app.conf");
    Driftd::watching(&root, "").scan(&[]).exits(2).lists(&[(FILE, "deleted")]);
}

#[test]
fn an_edit_to_an_object_of_a_helm_release_is_one_finding_that_names_it_and_ends_with_the_fix() {
    const RELEASE: &str = "helm_release.app";
    let cluster = Cluster::start();
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.copy_estate("release").deploy();
    let driftd = Driftd::watching(&root, "");
    let set_image = |tag: &str| {
        cluster
            .kubectl(&["set", "image", "deployment/app", &format!("main=registry.invalid/app:{tag}")])
            .succeeds();
    };
    set_image("hotfix");

    let report = driftd.scan(&[]).exits(2).lists(&[(RELEASE, "out_of_band")]);
    let change = &report.finding(RELEASE, "out_of_band")["changes"][0];
    assert_mentions(text(&change["path"]), "deployment.apps/v1/default/app");
    assert_eq!(change["real"], "registry.invalid/app:hotfix");

    set_image("1");
    driftd.scan(&[]).finds_nothing();
    cluster
        .kubectl(&["patch", "secret/app", "--patch", r#"{"stringData":{"licence":"CANARY-2"}}"#])
        .succeeds();
    let report = driftd.scan(&[]).exits(2).lists(&[(RELEASE, "out_of_band")]);
    assert_eq!(report.finding(RELEASE, "out_of_band")["changes"][0]["real"], "(sensitive)");
    assert!(driftd.files_holding("CANARY").is_empty());
}
