//! `driftd plan` and `driftd apply`: what they refresh and lock, and who may run beside them.

use serde_json::json;

use super::server::{DEPLOY, Server};
use super::team::{Team, names, object, object_after};
use crate::lab::{Driftd, Engine, Fault, Moment, RestCloud, Root, Wrapper};

/// Three objects on one base.
fn estate([a, b, c]: [u32; 3]) -> Vec<String> {
    vec![
        object("base", 0),
        object_after("a", a, "base"),
        object_after("b", b, "base"),
        object_after("c", c, "base"),
    ]
}

#[test]
fn three_applies_on_one_base_run_at_once_and_all_are_merged() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let teams = [(); 3].map(|()| Team::new(engine, &server, &cloud, &estate([1, 1, 1])));
        teams[0].apply(&[]).succeeds();
        let changes = [("a", [2, 1, 1]), ("b", [1, 2, 1]), ("c", [1, 1, 2])];
        let running: Vec<_> = (teams.iter().zip(changes))
            .map(|(team, (name, values))| team.edit(&estate(values)).start_stalled(&cloud, "PUT", name))
            .collect();
        assert_eq!(server.status()["holders"].as_array().unwrap().len(), 3);
        cloud.heal();
        for (apply, (name, _)) in running.into_iter().zip(changes) {
            let locks = json!({ format!("restapi_object.{name}"): "write", "restapi_object.base": "read" });
            assert_eq!(apply.wait().succeeds().json()["locks"], locks);
        }
        assert_eq!(["a", "b", "c"].map(|name| cloud.value(name)), [2, 2, 2]);
        // Without a refresh, which would hide a row that the merge had lost.
        teams[0]
            .edit(&estate([2, 2, 2]))
            .root
            .run(&["plan", "-detailed-exitcode", "-refresh=false"])
            .exits(0);
        server.assert_unlocked();
    }
}

#[test]
fn only_the_cone_is_refreshed_unless_all_is_asked_for() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &estate([1, 1, 1]));
    team.root.apply();
    cloud.edit("c", 9);
    cloud.forget_requests();
    let plan = team.edit(&estate([2, 1, 1])).driftd.run(&["plan", team.root.dir()]).succeeds();
    plan.says("restapi_object.a will be updated").says("Refreshed 2 of 4").never_says(DEPLOY);
    assert_eq!(["base", "a", "b", "c"].map(|name| cloud.count("GET", name) > 0), [true, true, false, false]);
    assert_eq!(cloud.writes(), [""; 0]);

    assert_eq!(team.apply(&["--full-refresh"]).succeeds().json()["locks"], json!({ "*": "write" }));
    assert_eq!(["a", "c"].map(|name| cloud.value(name)), [2, 1]);
    assert_eq!(team.apply(&[]).succeeds().json()["status"], "unchanged");
    team.apply(&["--", "-destroy"]).succeeds();
    assert_eq!(names(&server.state()), [""; 0]);
}

#[test]
fn overlapping_runs_are_refused_by_name_before_anything_changes() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let deployed = [object("base", 0), object("idle", 0)];
    let [first, second] = [(); 2].map(|()| Team::new(Engine::Terraform, &server, &cloud, &deployed));
    first.root.apply();
    let with_new = |value| [object("base", 0), object("idle", 0), object_after("new", value, "base")];
    let running = first.edit(&with_new(1)).start_stalled(&cloud, "POST", "new");
    let holder = server.status()["holders"][0]["who"].as_str().unwrap().to_owned();
    cloud.forget_requests();

    second.edit(&with_new(2)).apply(&[]).exits(3).says(&holder).says("locked restapi_object.new");
    second.edit(&[object("idle", 0)]).apply(&[]).exits(3).says("locked restapi_object.base");
    second.root.run(&["apply", "-auto-approve"]).exits(1).says("state lock");
    // Terraform does not say which lock it means, and this one's run is alive.
    second.root.run(&["force-unlock", "-force", "anything"]).exits(1);
    assert_eq!(cloud.writes(), [""; 0]);

    // The base's destruction was planned before the state knew of its new dependent.
    let mut waiting = second.start(&["--lock-timeout", "10m"]);
    crate::lab::wait_until("the wait for the lock", || {
        waiting.stderr().contains("waiting:") || !waiting.is_running()
    });
    cloud.heal();
    running.wait().succeeds();
    waiting.wait().exits(3).says("stale").says("restapi_object.new");
    assert_eq!(["base", "new"].map(|name| cloud.value(name)), [0, 1]);
}

#[test]
fn a_plan_is_stale_only_if_its_own_rows_moved() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let (wrapper, other) =
        (Wrapper::around(Engine::Tofu), Team::new(Engine::Tofu, &server, &cloud, &estate([1, 1, 1])));
    other.root.apply();
    let mut slow = Team::new(Engine::Tofu, &server, &cloud, &estate([2, 1, 1]));
    slow.driftd = slow.driftd.with_engine(wrapper.path());
    for (own, theirs, code, outcome) in [([2, 1, 1], [1, 2, 1], 0, [2, 2]), ([3, 2, 1], [4, 2, 1], 3, [4, 2])]
    {
        wrapper.pause(Moment::Before, "^show -no-color");
        let mut apply = slow.edit(&estate(own)).start(&[]);
        wrapper.wait_for_pause(&mut apply);
        other.edit(&estate(theirs)).root.apply();
        wrapper.resume();
        apply.wait().exits(code);
        assert_eq!(["a", "b"].map(|name| cloud.value(name)), outcome);
    }
}

#[test]
fn two_first_applies_on_an_empty_state_are_merged() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let [first, second] = ["a", "b"].map(|name| Team::new(Engine::Tofu, &server, &cloud, &[object(name, 1)]));
    let running = first.start_stalled(&cloud, "POST", "a");
    second.apply(&[]).succeeds();
    cloud.heal();
    running.wait().succeeds();
    assert_eq!(names(&server.state()), ["a", "b"]);
}

#[test]
fn moves_imports_and_deposed_objects_are_locked_and_merged() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let table = |label: &str, key: u32| {
            format!(
                "resource \"terraform_data\" {label:?} {{\n  triggers_replace = {key}\n  lifecycle {{ create_before_destroy = true }}\n}}\n{}",
                RestCloud::resource("user", &format!("terraform_data.{label}.id"), "")
            )
        };
        let team = Team::new(engine, &server, &cloud, &[table("old", 1), object("idle", 0)]);
        team.root.apply();
        let rest = "moved {\n  from = terraform_data.old\n  to = terraform_data.new\n}\n\
                    import {\n  to = terraform_data.found\n  id = \"x\"\n}\nresource \"terraform_data\" \"found\" {}\n";
        let moved =
            team.edit(&[table("new", 1), object("idle", 0), rest.into()]).apply(&[]).succeeds().json();
        assert_eq!(
            moved["changes"],
            json!({ "terraform_data.new": "move", "terraform_data.found": "import" })
        );
        assert_eq!(moved["locks"]["terraform_data.old"], "write");
        assert_eq!(names(&server.state()), ["idle", "user", "found", "new"]);
        let recorded = server.state()["resources"][1]["instances"][0]["dependencies"].to_string();
        assert!(recorded.contains("terraform_data.new"), "{recorded}");

        // The old table cannot go while its user fails to let go of it.
        cloud.inject("PUT", "user", Fault::Fail(400, "no".into()));
        team.edit(&[table("new", 2), object("idle", 0), rest.into()])
            .apply(&[])
            .exits(1)
            .says("did not complete");
        let objects = || server.state()["resources"][3]["instances"].as_array().unwrap().clone();
        assert!(objects().len() == 2 && objects()[1]["deposed"].is_string());
        server.assert_unlocked();
        cloud.heal();
        assert_eq!(team.apply(&[]).succeeds().json()["locks"]["terraform_data.new"], "write");
        assert_eq!((objects().len(), cloud.value("user")), (1, objects()[0]["attributes"]["id"].clone()));
        team.assert_converged();
    }
}

#[test]
fn settings_from_the_environment_do_and_the_folder_needs_no_init() {
    let server = Server::start();
    let address = format!("{}/state/prod", server.origin);
    let env =
        [("TF_HTTP_ADDRESS", address.as_str()), ("TF_HTTP_USERNAME", "ci"), ("TF_HTTP_PASSWORD", DEPLOY)];
    let root = Root::new(Engine::Tofu).with_env(env);
    let code = "terraform {\n  backend \"http\" {}\n}\nvariable \"size\" {}\nresource \"terraform_data\" \"a\" { input = var.size }\n";
    let (before, driftd) = (root.write("main.tf", code).files(), Driftd::beside(&root));
    driftd.run(&["apply", root.dir(), "--", "-auto-approve", "-var", "size=big"]).succeeds().says("Applied.");
    assert_eq!(server.state()["resources"][0]["instances"][0]["attributes"]["input"]["value"], "big");
    assert_eq!(root.files(), before);
    let pipeline = Driftd::beside(&root).with_env([("TF_CLI_ARGS_apply", "-var size=small")]);
    pipeline.run(&["apply", root.dir(), "--yes"]).succeeds();
    assert_eq!(server.state()["resources"][0]["instances"][0]["attributes"]["input"]["value"], "small");

    driftd.run(&["apply", root.dir()]).exits(1).says("--yes");
    driftd.run(&["plan", root.dir(), "--", "-lock=false"]).exits(1).says("-lock");
    let local = Root::new(Engine::Tofu);
    driftd.run(&["plan", local.write("main.tf", "locals {}").dir()]).exits(1).says("not hosted");
}

#[test]
fn a_module_with_a_data_source_can_be_renamed() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &[]);
    let module =
        "data \"local_file\" \"own\" { filename = \"main.tf\" }\nresource \"terraform_data\" \"a\" {}\n";
    team.root.write("m/main.tf", module).write("main.tf", "module \"old\" { source = \"./m\" }\n");
    team.apply(&[]).exits(1).says("init");
    team.root.deploy();
    let renamed = "module \"new\" { source = \"./m\" }\nmoved {\n  from = module.old\n  to = module.new\n}\n";
    team.root.write("main.tf", renamed).init();
    team.apply(&[]).succeeds();
    let state = server.state();
    assert_eq!([0, 1].map(|at| &state["resources"][at]["module"]), ["module.new"; 2]);
}

#[test]
fn a_change_in_one_instance_of_a_module_leaves_the_others_alone() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let team = Team::new(engine, &server, &cloud, &[]);
        let module = "variable \"size\" {}\nresource \"terraform_data\" \"base\" {}\n\
                      resource \"terraform_data\" \"top\" { input = [terraform_data.base.id, var.size] }\n";
        let call = "module \"m\" {\n  source = \"./m\"\n  count = 3\n  size = [1, 1, 1][count.index]\n}\n";
        team.root.write("m/main.tf", module).write("main.tf", call).deploy();
        team.root.replace("main.tf", "[1, 1, 1]", "[1, 2, 1]");
        let locks =
            json!({ "module.m[1].terraform_data.base": "read", "module.m[1].terraform_data.top": "write" });
        assert_eq!(team.apply(&[]).succeeds().json()["locks"], locks);
        team.assert_converged();
    }
}
