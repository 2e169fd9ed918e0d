//! What one stack is given, and what it is not.

use serde_json::json;

use super::estate::*;
use crate::lab::{Engine, Wrapper, clean_command, run};

const IT: &str = "restapi_object.it";

#[test]
fn variables_and_backend_settings_come_from_the_defaults_and_the_stack() {
    const SECRET: &str = "correct-horse-battery";
    for engine in Engine::BOTH {
        let wrapper = Wrapper::around(engine);
        let estate = Estate::new(engine).with_env(&[("VAULTED", SECRET)]);
        let variables = ["a", "b", "c", "d", "e"].map(|name| format!("variable {name:?} {{}}\n")).concat();
        let code = object_from("\"it\"", "[var.a, var.b, var.c.list, var.d, length(var.e)]", "");
        estate.write("app", &format!("terraform {{\n backend \"local\" {{}}\n}}\n{variables}{code}"));
        let all =
            json!({ "a": "common", "b": "${own}", "c": { "list": [1, 2] }, "d": "exported", "e": SECRET });
        estate.repository.write("all.tfvars.json", &all.to_string());
        estate.repository.write("common.tfvars", "a = \"common\"\nb = \"overruled\"\n");
        let state = estate.state_file("${odd}");
        estate.engine("app", &["init", &format!("-backend-config=path={}", state.display())]);
        estate.apply("app", &["-var-file=../all.tfvars.json"]);
        // The folder is now initialised for another environment, which driftd must not scan.
        estate.engine("app", &["init", "-reconfigure", "-backend-config=path=other.tfstate"]);
        estate.configure(&format!(
            r#"
            [defaults]
            engine = {:?}
            var_files = ["../common.tfvars"]
            parallelism = 3
            env = {{ TF_VAR_d = "exported" }}

            [[stack]]
            name = "app"
            path = "REPOSITORY/app"
            backend_config = {{ path = {state:?} }}
            variables = {{ b = "${{own}}", c = {{ list = [1, 2] }}, e = {{ env = "VAULTED" }} }}
            "#,
            wrapper.path()
        ));

        let deployed = estate.cloud.value("it");
        estate.cloud.edit("it", BY_HAND);
        let report = estate.driftd.scan(&["--revert"]).exits(0).lists(&[(IT, "out_of_band")]);
        report.action(IT, "reverted");
        assert_eq!(estate.cloud.value("it"), deployed);
        let calls = wrapper.take_calls();
        let mut runs = calls.iter().filter(|call| call.starts_with("plan") || call.starts_with("apply"));
        assert!(runs.all(|call| call.contains("-parallelism=3")), "{calls:#?}");
        assert!(!calls.concat().contains(SECRET) && estate.driftd.files_holding(SECRET).is_empty());
    }
}

#[test]
fn a_glob_finds_the_workspaces_in_use_and_each_gets_its_own_variables() {
    for engine in Engine::BOTH {
        let estate = Estate::new(engine);
        estate.write(
            "app",
            &format!("variable \"v\" {{}}\n{}", object_from("terraform.workspace", "var.v", "")),
        );
        estate.engine("app", &["init"]);
        for name in ["eu", "us"] {
            estate.repository.write(&format!("app/{name}.tfvars"), &format!("v = \"for {name}\"\n"));
            estate.engine("app", &["workspace", "new", name]);
            estate.apply("app", &[&format!("-var-file={name}.tfvars")]);
        }
        estate.engine("app", &["workspace", "new", "scratch"]);
        let configure = |workspaces: &str| {
            estate.configure(&format!(
                "[[stack]]\nname = \"app\"\npath = \"REPOSITORY/app\"\nworkspaces = {workspaces}\n\
                 var_files = \"{{workspace}}.tfvars\""
            ));
        };
        configure(r#"["*", "!scratch"]"#);
        estate.cloud.edit("eu", BY_HAND);
        let report = estate.driftd.scan(&[]).exits(2).lists(&[(IT, "out_of_band")]);
        assert_statuses(&report, &["app@eu drifted", "app@us clean"]);
        estate.driftd.run(&["revert", &report.id(IT, "out_of_band"), "--yes"]).succeeds();
        assert_eq!([estate.cloud.value("eu"), estate.cloud.value("us")], ["for eu", "for us"]);

        // A name must exist, and a scan does not create it.
        configure(r#"["typo"]"#);
        estate.repository.write("app/typo.tfvars", "v = 1\n");
        estate.driftd.scan(&[]).exits(1).output.says("no state for the workspace typo");
        assert!(!estate.path("app/terraform.tfstate.d/typo").exists());
    }
}

#[test]
fn each_stack_sees_only_its_own_environment_and_only_a_revert_sees_its_credentials() {
    let estate = Estate::new(Engine::Tofu).with_env(&[
        ("READER_A", "reader-of-a"),
        ("WRITER_A", "writer-of-a"),
        ("OWN_KEY", "driftds-own-long-key"),
        ("SHARED", "for-everyone"),
    ]);
    let seen = estate.driftd.home().join("seen");
    let script = format!("#!/bin/sh\necho \"$(basename \"$PWD\") $1\" $(env) >>{seen:?}\nexec tofu \"$@\"\n");
    let spy = estate.driftd.write("spy.txt", &script).with_extension("sh");
    run(clean_command("install").arg(spy.with_extension("txt")).arg(&spy)).succeeds();
    for name in ["a", "b"] {
        estate.write(name, &object(name)).deploy(name, &[]);
    }
    estate.configure(
        r#"
        database.digest_key = { env = "OWN_KEY" }
        defaults.engine = "./spy.sh"

        [[stack]]
        name = "a"
        path = "REPOSITORY/a"
        env = { CLOUD_KEY = { env = "READER_A" } }
        revert_env = { CLOUD_KEY = { env = "WRITER_A" } }

        [[stack]]
        name = "b"
        path = "REPOSITORY/b"
        env = { CLOUD_KEY = "reader-of-b", SHARED = "" }
        "#,
    );
    let values_in = |start: &str| {
        let log = std::fs::read_to_string(&seen).unwrap();
        let calls: String = log.lines().filter(|line| line.starts_with(start)).collect();
        let values = ["reader-of-a", "writer-of-a", "reader-of-b", "driftds-own-long-key", "for-everyone"];
        values.into_iter().filter(|value| calls.contains(value)).collect::<Vec<_>>()
    };

    estate.cloud.edit("a", BY_HAND);
    estate.driftd.scan(&[]).exits(2);
    assert_eq!(values_in("a "), ["reader-of-a", "for-everyone"]);
    estate.driftd.scan(&["--revert", "--stack", "a"]).exits(0);
    assert_eq!(estate.cloud.value("a"), DEPLOYED);
    assert_eq!(values_in("a apply"), ["writer-of-a", "for-everyone"]);
    assert_eq!(values_in("b "), ["reader-of-b"]);
}

#[test]
fn drift_is_found_without_the_credentials_for_reverts_and_its_revert_says_what_is_missing() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("a", &object("a")).deploy("a", &[]);
    estate
        .configure("[[stack]]\nname = \"a\"\npath = \"REPOSITORY/a\"\nrevert_env.KEY = { env = \"WRITER\" }");
    estate.cloud.edit("a", BY_HAND);
    let reason = estate.driftd.scan(&["--revert"]).exits(2).action("restapi_object.a", "blocked");
    assert!(reason.contains("revert_env.KEY") && reason.contains("WRITER"), "{reason}");
    assert_eq!(estate.cloud.value("a"), BY_HAND);
}
