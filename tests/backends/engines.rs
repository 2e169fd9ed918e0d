//! Which engine is run, and what is refused before it is.

use std::net::TcpListener;

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Engine, HttpState, Root, Wrapper, tool_from};

#[test]
fn the_engine_that_wrote_a_remote_state_is_found_once_and_followed_when_it_changes() {
    let server = HttpState::start();
    let [tofu, terraform] = Engine::BOTH.map(Wrapper::around);
    let folders = [&tofu, &terraform].map(|engine| engine.path().with_file_name("").display().to_string());
    let path = format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap());
    let estate = Estate::deployed(Engine::Terraform, &server.backend("prod"), server.env());
    let estate = estate.with_driftd(|driftd| driftd.with_env([("PATH", path)]));
    assert_eq!(estate.scan(&[]).finds_nothing().stack()["engine"], "Terraform 1.15.5");

    tofu.take_calls();
    terraform.take_calls();
    estate.cloud.edit("tag", BY_HAND);
    estate.scan(&["--revert"]).exits(0).action(TAG, "reverted");
    assert_eq!(tofu.take_calls(), [""; 0]);
    assert!(!terraform.take_calls().iter().any(|call| call.starts_with("init")));
    estate.pipeline.run(&["plan", "-detailed-exitcode"]).succeeds();

    // The team moves to OpenTofu.
    let migrated = Root::new(Engine::Tofu).with_env(server.env());
    for file in ["backend.tf", "provider.tf"] {
        migrated.write(file, &estate.pipeline.read(file));
    }
    migrated.write("main.tf", &code(NEWER)).deploy();
    estate.root.write("main.tf", &code(NEWER));
    assert_eq!(estate.scan(&[]).finds_nothing().stack()["engine"], "OpenTofu 1.11.5");
}

#[test]
fn an_engine_that_is_too_old_is_named_with_the_version_needed() {
    let site = Site::written(Engine::Terraform, &[object("tag")]);
    let old = tool_from("too-old-engine", "terraform");
    let report = site.scan(&["--engine", old.to_str().unwrap()]).exits(1);
    assert_mentions(error(&report), "Terraform 1.3.9 is too old; driftd needs Terraform 1.5");
}

#[test]
fn remote_execution_is_refused_before_the_service_is_called() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    service.set_nonblocking(true).unwrap();
    let host = service.local_addr().unwrap();
    let settings =
        format!("hostname = \"{host}\"\norganization = \"team\"\nworkspaces {{ name = \"prod\" }}");
    let cloud = format!("terraform {{\n  cloud {{\n{settings}\n  }}\n}}\n");
    for (kind, backend) in [("cloud", cloud), ("remote", block("remote", &settings))] {
        let site = Site::written(Engine::Terraform, &[object("tag"), backend]);
        assert_mentions(error(&site.scan(&[]).exits(1)), &format!("the `{kind}` backend is not supported"));
    }
    assert!(service.accept().is_err());
}
