//! Code whose values depend on where it is checked out, and on how.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::estate::*;
use crate::lab::{Engine, Report, RestCloud, Wrapper, clean_command, cli_configuration, run, tool_from};

const FROM_GIT: &str = "[[stack]]\nname = \"prod\"\ngit = \"file://REPOSITORY\"\n";

/// A scan under the umask of the systemd units.
fn scan_under_umask(estate: &Estate, arguments: &[&str]) -> Report {
    let scan = estate.driftd.command(&[&["scan", "--format", "json"], arguments].concat());
    let mut shell = clean_command("sh");
    shell.args(["-c", "umask 027 && exec \"$@\"", "sh"]).arg(scan.get_program()).args(scan.get_args());
    Report::of(run(shell.envs(scan.get_envs().filter_map(|(name, value)| Some((name, value?))))))
}

#[test]
fn the_folder_alone_is_no_change_and_a_revert_writes_the_deployers() {
    let (path, after) = ("restapi_object.path", "restapi_object.after");
    for engine in Engine::BOTH {
        let (estate, wrapper) = (Estate::new(engine), Wrapper::around(engine));
        let library = "resource \"terraform_data\" \"m\" {\n count = 2\n input = \"${path.module}/${count.index}\"\n \
                       triggers_replace = abspath(path.module)\n}\n";
        estate.repository.write("../library/main.tf", library);
        let library = estate.path("../library").canonicalize().unwrap();
        commit_in(&library);
        let code = [
            estate.backend("prod"),
            format!("module \"m\" {{ source = \"git::file://{}\" }}\n", library.display()),
            "resource \"terraform_data\" \"here\" {\n triggers_replace = <<END\ncd ${path.cwd}\nEND\n}\n"
                .to_owned(),
            RestCloud::resource("path", "\"${abspath(path.root)}/old/a\"", ""),
            RestCloud::resource("after", "terraform_data.here.id", ""),
            RestCloud::resource("name", "basename(path.cwd)", ""),
            "output \"both\" { value = [path.cwd, restapi_object.path.id] }\n".to_owned(),
        ];
        estate.write(".", &code.concat()).deploy(".", &[]);
        estate.commit();
        estate.configure(&format!("{FROM_GIT}engine = {:?}", wrapper.path()));
        estate.driftd.scan(&[]).finds_nothing();
        wrapper.take_calls();
        estate.driftd.scan(&[]).finds_nothing();
        let is_work = |call: &&String| call.starts_with("plan") || call.starts_with("get");
        assert_eq!(wrapper.take_calls().iter().filter(is_work).count(), 1);

        let deployed = ["path", "after"].map(|name| estate.cloud.value(name));
        ["path", "after"].iter().for_each(|name| estate.cloud.edit(name, BY_HAND));
        let report = estate.driftd.scan(&["--revert"]).exits(0);
        report.lists(&[(path, "out_of_band"), (after, "out_of_band")]);
        assert_eq!(["path", "after"].map(|name| estate.cloud.value(name)), deployed);
        estate.engine(".", &["plan", "-detailed-exitcode"]);

        estate.repository.replace("main.tf", "/old/a", "/a");
        estate.commit();
        let report = estate.driftd.scan(&[]).exits(0).lists(&[(path, "code_change")]);
        report.output.says(&format!("{}/a", estate.repository.dir())).never_says("clones");
    }
}

#[test]
fn a_hash_of_the_folder_is_no_change_and_an_edit_beside_it_is() {
    let estate = Estate::new(Engine::Tofu);
    let code = r#"
        resource "terraform_data" "hashed" { triggers_replace = md5(path.cwd) }
        resource "terraform_data" "after" { input = terraform_data.hashed.id }
        resource "terraform_data" "named" {
          input = { name = "web-${substr(sha1(abspath(path.root)), 0, 8)}", folder = base64encode(path.cwd) }
        }
        resource "terraform_data" "sized" { input = { folder = sha256(path.cwd), size = "small" } }
    "#;
    estate.write(".", &(estate.backend("prod") + code)).deploy(".", &[]);
    estate.commit();
    estate.configure(FROM_GIT);
    estate.driftd.scan(&[]).finds_nothing();

    estate.repository.replace("main.tf", "web-", "api-");
    estate.repository.replace("main.tf", "small", "large");
    estate.commit();
    let edited = [("terraform_data.named", "input.name"), ("terraform_data.sized", "input.size")];
    let report = estate.driftd.scan(&[]).exits(0).lists(&edited.map(|(address, _)| (address, "code_change")));
    for (address, path) in edited {
        let changes = report.finding(address, "code_change")["changes"].as_array().unwrap();
        assert_eq!(Vec::from_iter(changes.iter().map(|change| &change["path"])), [path]);
    }
}

#[test]
fn a_path_that_no_edit_reaches_is_no_change_and_is_never_written() {
    let estate = Estate::new(Engine::Tofu);
    let code = r#"{ "resource": { "restapi_object": { "it": { "path": "/objects",
        "data": "${jsonencode({ id = \"it\", value = path.cwd })}" } } } }"#;
    estate.repository.write("prod/it.tf.json", code);
    estate.write("prod", &estate.backend("prod")).deploy("prod", &[]);
    estate.commit();
    estate.configure(&format!("{FROM_GIT}path = \"prod\""));
    estate.cloud.edit("it", BY_HAND);

    let report = estate.driftd.scan(&["--revert"]).exits(2).lists(&[("restapi_object.it", "out_of_band")]);
    assert!(report.action("restapi_object.it", "blocked").contains("a path of driftd's own"));
    assert_eq!(estate.cloud.writes(), [""; 0]);
}

#[test]
fn a_unit_sees_the_repositorys_name_remote_branch_and_file_modes_as_its_deployer_does() {
    let providers = cli_configuration("servers").display().to_string();
    let estate = Estate::new(Engine::Tofu).with_env(&[("TF_CLI_CONFIG_FILE", &providers)]);
    let module = r#"
        variable "facts" { type = map(string) }
        data "archive_file" "code" {
          type        = "zip"
          source_dir  = "${path.module}/code"
          output_path = "${path.module}/code.zip"
          excludes    = [".terragrunt-*"]
        }
        resource "terraform_data" "facts" { input = merge(var.facts, { cwd = path.cwd }) }
        resource "terraform_data" "code" { input = data.archive_file.code.output_sha256 }
    "#;
    let unit = r#"
        terraform { source = "${get_repo_root()}/catalog//app" }
        inputs = { facts = {
          top    = get_repo_root()
          name   = basename(get_repo_root())
          unit   = "${get_terragrunt_dir()}/a"
          remote = run_cmd("--terragrunt-quiet", "git", "remote", "get-url", "origin")
          branch = run_cmd("--terragrunt-quiet", "git", "rev-parse", "--abbrev-ref", "HEAD")
        } }
    "#;
    let repository = &estate.repository;
    repository
        .write("catalog/app/main.tf", &(estate.backend("app") + module))
        .write("live/terragrunt.hcl", unit);
    for (file, mode) in [("catalog/app/code/text", 0o644), ("catalog/app/code/program", 0o755)] {
        repository.write(file, "1");
        fs::set_permissions(estate.path(file), Permissions::from_mode(mode)).unwrap();
    }
    estate.commit();
    git(repository.path(), &["remote", "add", "origin", &format!("file://{}", repository.dir())]);
    let terragrunt = tool_from("terragrunt", "terragrunt");
    let mut apply = clean_command(&terragrunt);
    apply.current_dir(estate.path("live")).env("TF_CLI_CONFIG_FILE", &providers);
    run(apply.args(["run", "--tf-path", "tofu", "--", "apply", "-auto-approve"])).succeeds();
    estate.commit();
    estate.configure(&format!("{FROM_GIT}path = \"live\"\nterragrunt = {terragrunt:?}"));
    scan_under_umask(&estate, &["--no-fast-path"]).finds_nothing();

    repository.replace("live/terragrunt.hcl", "}/a", "}/b");
    fs::set_permissions(estate.path("catalog/app/code/text"), Permissions::from_mode(0o755)).unwrap();
    estate.commit();
    let report = scan_under_umask(&estate, &[])
        .lists(&[("terraform_data.facts", "code_change"), ("terraform_data.code", "input_change")]);
    let changes = report.finding("terraform_data.facts", "code_change")["changes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change["path"])), ["input.unit"]);
}

#[test]
fn a_revert_never_turns_a_set_of_folders_into_a_tuple() {
    let estate = Estate::new(Engine::Tofu);
    let output = "output \"set\" { value = toset([path.cwd, restapi_object.tag.id]) }\n";
    estate.write("prod", &(estate.backend("prod") + &object("tag") + output)).deploy("prod", &[]);
    estate.commit();
    estate.configure(&format!("{FROM_GIT}path = \"prod\""));
    estate.cloud.edit("tag", BY_HAND);
    let outputs = || {
        let state = std::fs::read(estate.state_file("prod")).unwrap();
        serde_json::from_slice::<serde_json::Value>(&state).unwrap()["outputs"].take()
    };
    let stored = outputs();

    estate.driftd.scan(&["--revert"]).action("restapi_object.tag", "reverted");
    assert_eq!(outputs(), stored);
}
