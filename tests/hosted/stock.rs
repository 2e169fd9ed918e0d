//! Unmodified engines, with driftd as their `http` backend.

use serde_json::{Value, json};

use super::server::{DEPLOY, Server, lock};
use super::team::{Team, names, object};
use crate::lab::{Engine, Fault, Process, RestCloud, Root};

#[test]
fn every_state_command_works_from_migrating_in_to_migrating_out() {
    for engine in Engine::BOTH {
        let (server, root) = (Server::start(), Root::new(engine));
        let code = "resource \"terraform_data\" \"a\" {\n  count = 11\n  input = 123456789012345678901234567890\n}\n\
                    resource \"terraform_data\" \"b\" {}\noutput \"id\" { value = terraform_data.a[0].id }\n";
        root.write("main.tf", code).deploy();
        let local = root.state();
        root.write("backend.tf", &server.backend())
            .run(&["init", "-migrate-state", "-force-copy"])
            .succeeds();
        assert_eq!(server.state()["resources"], local["resources"]);
        server.send("GET", "", "").says("123456789012345678901234567890");
        root.run(&["plan", "-detailed-exitcode"]).exits(0);

        root.replace("main.tf", "\"b\"", "\"c\"")
            .run(&["state", "mv", "terraform_data.b", "terraform_data.c"])
            .succeeds();
        let pulled = root.run(&["state", "pull"]).succeeds().stdout;
        root.run(&["state", "rm", "terraform_data.c"]).succeeds();
        assert_eq!(names(&server.state()), ["a"]);
        root.run(&["import", "terraform_data.c", "imported"]).succeeds();
        assert_eq!(server.state()["resources"][1]["instances"][0]["attributes"]["id"], "imported");
        root.write("old.json", &pulled).run(&["state", "push", "-force", "old.json"]).succeeds();
        assert_eq!(server.state()["resources"][1]["instances"], local["resources"][1]["instances"]);

        root.replace("main.tf", "count = 11", "count = 12").apply();
        let last = server.driftd.transactions("prod", "state_write").pop().unwrap();
        assert_eq!((&last["actor"], &last["detail"]["changed"]["count"]), (&json!("ci"), &json!(0)));
        assert_eq!(last["detail"]["added"]["addresses"], json!(["terraform_data.a[11]"]));

        root.remove("backend.tf").run(&["init", "-migrate-state", "-force-copy"]).succeeds();
        let back: Value = serde_json::from_str(&root.read("terraform.tfstate")).unwrap();
        assert_eq!(back["resources"], server.state()["resources"]);
        server.assert_unlocked();
    }
}

#[test]
fn an_apply_locks_everything_and_a_plan_neither_waits_nor_blocks() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let team = Team::new(engine, &server, &cloud, &[object("a", 1)]);
        team.root.apply();

        cloud.forget_requests();
        cloud.inject("GET", "a", Fault::Stall);
        let mut plan = Process::spawn(&mut team.root.command(&["plan"]));
        plan.wait_until("the plan to refresh", || cloud.count("GET", "a") > 0);
        server.send("LOCK", "", lock("stuck")).is(200);
        cloud.heal();
        plan.wait().succeeds();

        team.edit(&[object("a", 2)]).root.run(&["plan"]).succeeds();
        team.root.run(&["apply", "-auto-approve"]).exits(1).says("stuck");
        team.apply(&[]).exits(3).says("pipeline@runner").says("the whole state");
        assert_eq!(cloud.value("a"), 1);

        team.root.run(&["force-unlock", "-force", "stuck"]).succeeds();
        server.wait_for_alert("released by force");
        team.root.apply();
        assert_eq!(cloud.value("a"), 2);
    }
}

#[test]
fn a_wrong_token_or_name_is_an_error_and_never_an_empty_state() {
    let server = Server::start();
    for engine in Engine::BOTH {
        for (old, new) in [(DEPLOY, "wrong"), ("/state/prod", "/state/prdo"), ("/state/prod", "/states/prod")]
        {
            let root = Root::new(engine);
            root.write("main.tf", &server.backend().replace(old, new)).run(&["init"]).exits(1);
        }
    }
}

#[test]
fn a_state_that_opentofu_encrypts_is_stored_and_locked_whole() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase = "correct horse battery staple"
          iterations = 200000
        }
        method "aes_gcm" "all" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.all }
      }
    }
    "#;
    let code = |value| [encryption.to_owned(), object("a", value), object("b", 1)];
    let team = Team::new(Engine::Tofu, &server, &cloud, &code(1));
    team.root.apply();
    assert!(server.state()["encrypted_data"].is_string());

    let applied = team.edit(&code(2)).apply(&[]).succeeds().json();
    assert_eq!((&applied["locks"], cloud.value("a")), (&json!({ "*": "write" }), json!(2)));
    assert!(server.state()["encrypted_data"].is_string());
    team.assert_converged();
}
