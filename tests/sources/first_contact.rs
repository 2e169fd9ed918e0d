//! From a first scan of a folder to a configuration: `driftd init` and `driftd check`.

use super::estate::*;
use crate::lab::{Engine, Slack, free_port, run};

#[test]
fn init_writes_a_configuration_that_checks_and_scans_clean() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("net", &object("net")).deploy("net", &[]);
    estate.write("draft", &object("draft"));
    estate.write("app", &format!("variable \"v\" {{}}\n{}", object_from("terraform.workspace", "var.v", "")));
    estate.repository.write("app/vars/eu.tfvars", "v = 1\n").write("app/vars/us.tfvars", "v = 2\n");
    estate.engine("app", &["workspace", "new", "eu"]);
    estate.deploy("app", &["-var-file=vars/eu.tfvars"]);
    let in_repository =
        |arguments| run(estate.driftd.command(arguments).current_dir(estate.repository.path()));

    in_repository(&["init"]).succeeds().says("3 roots").says("draft is excluded");
    in_repository(&["init"]).exits(1).says("--force");
    in_repository(&["check"]).exits(1).says("pass --config");
    in_repository(&["run"]).exits(1).says("driftd.toml in this folder is not read");
    in_repository(&["check", "--config", "driftd.toml"])
        .succeeds()
        .says("stack infra/app@eu")
        .says("nobody is alerted");
    assert_eq!(estate.cloud.requests(), []);
    let report =
        estate.driftd.scan(&["--config", estate.path("driftd.toml").to_str().unwrap()]).finds_nothing();
    assert_statuses(&report, &["infra/net clean", "infra/app@eu clean"]);

    estate.driftd.run(&["init", "tmp"]).exits(1).says("no root module");
}

#[test]
fn a_configured_stack_goes_on_with_what_a_scan_of_its_folder_found_and_gives_it_back() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("net", &(object("seen") + &object("absorbed"))).deploy("net", &[]);
    estate.configure("");
    estate.cloud.edit("seen", BY_HAND);
    estate.cloud.edit("absorbed", BY_HAND);
    let ids = |arguments: &[&str]| {
        let report = estate.driftd.scan(arguments).exits(2);
        ["seen", "absorbed"].map(|name| report.id(&format!("restapi_object.{name}"), "out_of_band"))
    };
    let folder = estate.path("net");
    let first = ids(&[folder.to_str().unwrap()]);
    estate.apply("net", &["-refresh-only", "-target=restapi_object.absorbed"]);

    estate.configure("[[stack]]\nname = 'net'\npath = 'REPOSITORY/net'");
    assert_eq!(ids(&[]), first);
    assert_eq!(estate.driftd.findings().findings().len(), 2);

    estate.apply("net", &["-refresh-only"]);
    estate.configure("");
    assert_eq!(ids(&[folder.to_str().unwrap()]), first);
}

#[test]
fn a_configured_stack_takes_over_the_holds_of_its_folder_until_they_are_released() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("net", &object("net")).deploy("net", &[]);
    estate.configure("");
    estate.cloud.edit("net", BY_HAND);
    estate.driftd.scan(&[estate.path("net").to_str().unwrap()]).exits(2);
    estate.driftd.run(&["hold", "restapi_object.net", "--for", "4h", "--reason", "incident"]).succeeds();

    estate.configure(
        "[[stack]]\nname = 'net'\npath = 'REPOSITORY/net'\n[revert]\nauto = true\n\
         [[rule]]\nresource = 'restapi_object.*'\nattribute = 'data'\nseverity = 'low'",
    );
    estate.driftd.run(&["scan"]).exits(2).says("incident");
    estate.driftd.run(&["hold", "restapi_object.net", "--release"]).succeeds();
    estate.driftd.run(&["scan"]).succeeds().says("reverted");
}

#[test]
fn the_status_of_a_stack_follows_its_answers_without_another_scan() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("net", &object("net")).deploy("net", &[]);
    estate.configure("[[stack]]\nname = 'net'\npath = 'REPOSITORY/net'");
    estate.cloud.edit("net", BY_HAND);
    let id = estate.driftd.scan(&[]).exits(2).id("restapi_object.net", "out_of_band");
    let status = || estate.driftd.run(&["status", "--format", "json"]).json()["stacks"][0]["status"].clone();
    assert_eq!(status(), "drifted");
    estate.driftd.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(status(), "clean");
    estate.driftd.run(&["status"]).says("clean").never_says("drifted");
}

#[test]
fn check_tries_everything_and_says_what_to_fix_about_each() {
    let (estate, slack) = (Estate::new(Engine::Tofu), Slack::start());
    estate.write("good", &object("good")).deploy("good", &[]);
    estate.write("unapplied", &object("unapplied"));
    let stack = |name: &str, folder: &str, more: &str| {
        format!("[[stack]]\nname = {name:?}\npath = \"REPOSITORY/{folder}\"\n{more}\n")
    };
    let channel = |name: &str, url: &str| {
        format!("[[channel]]\nname = {name:?}\nkind = \"slack\"\nwebhook_url = {url}\n")
    };
    estate.configure(
        &[
            format!("[database]\nurl = \"postgres://driftd:hunter2@127.0.0.1:{}/driftd\"\n", free_port()),
            stack("good", "good", ""),
            stack("unapplied", "unapplied", ""),
            stack("engine", "good", "engine = \"missing/tofu\""),
            stack("files", "good", "var_files = \"typo.tfvars\""),
            stack("writer", "good", "revert_env.KEY = { env = \"WRITER\" }"),
            channel("team", &format!("{:?}", slack.webhook_url())),
            channel("unset", "{ env = \"HOOK\" }"),
        ]
        .concat(),
    );
    let result = estate.driftd.run(&["check", "--format", "json"]).exits(1).never_says("hunter2").json();
    let failed = result["checks"].as_array().unwrap().iter().filter(|check| check["status"] == "failed");
    let failed: Vec<_> =
        failed.map(|check| (check["subject"].as_str().unwrap(), check["detail"].as_str().unwrap())).collect();
    let expected = [
        ("database", "database.digest_key"),
        ("stack unapplied", "apply the code first"),
        ("stack engine", "missing/tofu"),
        ("stack files", "typo.tfvars"),
        ("stack writer", "WRITER"),
        ("channel unset", "HOOK"),
    ];
    let is_expected = |((subject, detail), (wanted, words)): (&(&str, &str), (&str, &str))| {
        *subject == wanted && detail.contains(words)
    };
    assert!(failed.len() == expected.len() && failed.iter().zip(expected).all(is_expected), "{result:#}");
    assert!(slack.requests() > 0 && slack.messages().is_empty());

    estate.configure("[defaults]\nvar_file = \"a\"");
    estate.driftd.run(&["check"]).exits(1).says("driftd.toml:3").says("did you mean `var_files`");
}
