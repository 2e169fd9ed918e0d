//! `driftd apply` where the root or the server is not the plain kind.

use serde_json::json;

use super::server::{KEY, Server};
use super::team::{Team, names, object};
use crate::lab::{Driftd, Engine, Postgres, RestCloud, Root, clean_command, run, tool_from};

#[test]
fn applies_through_two_replicas_see_each_others_locks_and_both_land() {
    let (postgres, cloud) = (Postgres::start(), RestCloud::start());
    let server = Server::on(Some(&postgres), KEY);
    let replica = server.replica();
    let code = |a, b| [object("a", a), object("b", b)];
    let [first, second] = [&server, &replica].map(|at| Team::new(Engine::Tofu, at, &cloud, &code(1, 1)));
    first.root.apply();

    let running = first.edit(&code(2, 1)).start_stalled(&cloud, "PUT", "a");
    second.edit(&code(3, 1)).apply(&[]).exits(3).says("restapi_object.a");
    second.edit(&code(1, 2)).apply(&[]).succeeds();
    cloud.heal();
    running.wait().succeeds();
    assert_eq!((cloud.value("a"), cloud.value("b")), (json!(2), json!(2)));
    second.edit(&code(2, 2)).assert_converged();
    replica.assert_unlocked();
}

#[test]
fn an_ephemeral_variable_is_given_once_and_is_not_stored() {
    for engine in [Engine::Tofu, Engine::Terraform] {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let variable = "variable \"token\" { ephemeral = true }\n".to_owned();
        let team = Team::new(engine, &server, &cloud, &[variable, object("a", 1)]);
        team.apply(&["--", "-var", "token=short-lived"]).succeeds();
        assert_eq!((names(&server.state()), cloud.value("a")), (vec!["a"], json!(1)));
        assert!(!server.state().to_string().contains("short-lived"));
    }
}

#[test]
fn a_terragrunt_unit_is_told_to_get_a_lock_file_and_is_then_applied() {
    let (server, cloud, root) = (Server::start(), RestCloud::start(), Root::new(Engine::Tofu));
    root.write("module/main.tf", &(server.backend() + &cloud.provider() + &object("a", 1)));
    root.write("unit/terragrunt.hcl", "terraform { source = \"../module\" }\n");
    let (driftd, unit) = (Driftd::beside(&root), root.path().join("unit"));
    let terragrunt = tool_from("terragrunt", "terragrunt");
    driftd.configure(&format!("[[stack]]\nname = 'unit'\npath = {unit:?}\nterragrunt = {terragrunt:?}"));

    driftd.run(&["apply", "--yes"]).exits(1).says("unit has no complete lock file; run `terragrunt init`");
    assert_eq!(cloud.writes(), [""; 0]);
    run(clean_command(terragrunt).current_dir(unit).args(["run", "--tf-path", "tofu", "--", "init"]))
        .succeeds();
    driftd.run(&["apply", "--yes"]).succeeds();
    assert_eq!((names(&server.state()), cloud.value("a")), (vec!["a"], json!(1)));

    // As in Terragrunt, the unit's own protection stops a destroy, and no replacement.
    root.write("unit/terragrunt.hcl", &(root.read("unit/terragrunt.hcl") + "prevent_destroy = true\n"));
    cloud.forget_requests();
    driftd.run(&["apply", "--yes", "--", "-destroy"]).exits(1).says("sets `prevent_destroy`");
    assert_eq!(cloud.writes(), [""; 0]);
    driftd.run(&["apply", "--yes", "--", "-replace=restapi_object.a"]).succeeds();
    assert_eq!(cloud.writes(), ["DELETE a", "POST a"]);
}

#[test]
fn a_configuration_without_stacks_leaves_the_current_folder_to_be_planned() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &[object("a", 1)]);
    team.driftd.configure("[[hosted_state]]\nname = 'prod'");
    run(team.driftd.command(&["plan"]).current_dir(team.root.path())).succeeds().says("restapi_object.a");
}

#[test]
fn a_units_mocks_are_planned_and_never_applied() {
    let (server, cloud, root) = (Server::start(), RestCloud::start(), Root::new(Engine::Tofu));
    let code = "variable \"net\" {}\n".to_owned() + &RestCloud::resource("a", "var.net", "");
    root.write("unit/main.tf", &(server.backend() + &cloud.provider() + &code));
    let backend =
        format!("terraform {{\n backend \"local\" {{ path = {:?} }}\n}}\n", root.path().join("net.state"));
    root.write("net/main.tf", &backend).write("net/terragrunt.hcl", "");
    let (driftd, unit) = (Driftd::beside(&root), root.path().join("unit"));
    let terragrunt = tool_from("terragrunt", "terragrunt");
    driftd.configure(&format!("[[stack]]\nname = 'unit'\npath = {unit:?}\nterragrunt = {terragrunt:?}"));
    run(root.command(&["init"]).current_dir(&unit)).succeeds();
    root.remove("unit/.terraform");
    let depend = |more: &str| {
        let block = format!("config_path = \"../net\"\nmock_outputs = {{ id = \"mocked\" }}\n{more}");
        let inputs = "inputs = { net = dependency.net.outputs.id }";
        root.write("unit/terragrunt.hcl", &format!("dependency \"net\" {{\n{block}\n}}\n{inputs}\n"));
    };
    let deploy_net = |output: &str| {
        root.write("net/output.tf", &format!("output {output:?} {{ value = \"real\" }}\n"));
        for words in [&["init"][..], &["apply", "-auto-approve"]] {
            run(root.command(words).current_dir(root.path().join("net"))).succeeds();
        }
    };
    let (only_plans, merged) = (
        "mock_outputs_allowed_terraform_commands = [\"plan\"]",
        "mock_outputs_merge_strategy_with_state = \"shallow\"",
    );

    depend(only_plans);
    driftd.run(&["plan"]).succeeds().says("mocked");
    driftd.run(&["apply", "--yes"]).exits(1).says("Terragrunt would not apply");
    depend("");
    driftd.run(&["apply", "--yes"]).exits(1).says("the dependency net");
    depend(&format!("{only_plans}\nskip_outputs = true"));
    driftd.run(&["apply", "--yes"]).exits(1).says("Terragrunt would not apply");
    depend(&format!("{only_plans}\nenabled = false"));
    driftd.run(&["apply", "--yes"]).exits(1).says("the dependency net is not enabled");
    deploy_net("another");
    depend(&format!("{only_plans}\n{merged}"));
    driftd.run(&["apply", "--yes"]).exits(1).says("Terragrunt would not apply");
    depend(merged);
    driftd.run(&["apply", "--yes"]).exits(1).says("the dependency net");
    assert_eq!(cloud.writes(), [""; 0]);

    deploy_net("id");
    driftd.run(&["apply", "--yes"]).succeeds();
    assert_eq!(cloud.value("a"), "real");
}
