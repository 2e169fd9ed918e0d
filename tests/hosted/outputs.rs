//! Outputs, which a targeted apply leaves stale and two runs can both feed.

use serde_json::json;

use super::server::Server;
use super::team::{Team, object};
use crate::lab::{Engine, RestCloud};

fn estate(a: u32, b: u32, more: &str) -> Vec<String> {
    let outputs = r#"
        locals { values = [jsondecode(restapi_object.a.data).value, jsondecode(restapi_object.b.data).value] }
        output "least" { value = min(local.values...) }
        output "paths" { value = [restapi_object.a.path, restapi_object.c.path] }
    "#;
    vec![object("a", a), object("b", b), object("c", 1), outputs.to_owned(), more.to_owned()]
}

#[test]
fn two_runs_that_feed_one_output_take_turns_and_leave_it_right() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let [first, second] = [(); 2].map(|()| Team::new(engine, &server, &cloud, &estate(1, 1, "")));
        first.root.apply();
        // Neither change alone moves the output.
        let running = first.edit(&estate(5, 1, "")).start_stalled(&cloud, "PUT", "a");
        second.edit(&estate(1, 7, "")).apply(&[]).exits(3).says("output:least");
        cloud.heal();
        let locks = running.wait().succeeds().json()["locks"].take();
        assert_eq!(
            locks,
            json!({ "output:least": "write", "restapi_object.a": "write", "restapi_object.b": "read" })
        );

        second.edit(&estate(5, 7, "")).apply(&[]).succeeds();
        assert_eq!(server.state()["outputs"]["least"]["value"], 5);
        second.assert_converged();

        let targeted = second.edit(&estate(6, 8, "")).apply(&["--", "-target=restapi_object.a"]).succeeds();
        targeted.says("outputs least, and does not cover them");
        assert_eq!(["a", "b"].map(|name| cloud.value(name)), [6, 7]);
    }
}

#[test]
fn outputs_that_no_resource_feeds_are_stored_and_removed() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let fixed = |value: &str| format!("output \"fixed\" {{\n  value = {value}\n  sensitive = true\n}}\n");
        let team = Team::new(engine, &server, &cloud, &estate(1, 1, &fixed("\"first\"")));
        team.apply(&[]).succeeds();
        assert_eq!(
            server.state()["outputs"]["fixed"],
            json!({ "value": "first", "type": "string", "sensitive": true })
        );

        cloud.forget_requests();
        team.edit(&estate(1, 1, &fixed("[\"hunter2\"]"))).apply(&[]).succeeds().never_says("hunter2");
        assert_eq!(
            (&server.state()["outputs"]["fixed"]["value"], cloud.requests().len()),
            (&json!(["hunter2"]), 0)
        );
        team.assert_converged();

        team.edit(&estate(2, 1, "")).apply(&[]).succeeds();
        assert!(server.state()["outputs"].get("fixed").is_none());
    }
}
