//! The CLI with `--server`, on a machine that has neither the code nor the database.

use super::served::*;
use crate::lab::site::*;
use crate::lab::{Driftd, free_port};

fn client(served: &Served, token: &str) -> Driftd {
    Driftd::new().with_env([("DRIFTD_SERVER", served.url.as_str()), ("DRIFTD_TOKEN", token)])
}

#[test]
fn the_commands_work_through_the_daemon_in_the_tokens_name() {
    let literal = "resource \"restapi_object\" \"size\" {\n  path = \"/objects\"\n  \
                   data = \"{\\\"id\\\":\\\"size\\\",\\\"value\\\":\\\"deployed\\\"}\"\n}\n";
    let site = Site::deployed(&[object("port"), literal.to_owned()]);
    ["port", "size"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    let served = Served::site(&site, "");
    let (operator, pipeline) = (client(&served, OPERATOR), client(&served, PIPELINE));
    let (port, size) = (served.id_of(PORT), served.id_of("restapi_object.size"));
    assert_eq!(operator.run(&["findings"]).succeeds().stdout, site.run(&["findings"]).stdout);
    operator.run(&["status"]).succeeds().says("prod").says("drifted");
    operator.run(&["status", "--stack", "typo"]).exits(1).says("typo");

    operator.run(&["hold", PORT, "--for", "4h", "--reason", "incident 7"]).succeeds().says("held by oncall");
    operator.run(&["hold", "--list"]).succeeds().says("incident 7");
    let plan = site.root.plan_file(&[]);
    pipeline.run(&["gate", plan.to_str().unwrap()]).exits(2).says(PORT).says("incident 7");
    pipeline.run(&["gate", pipeline.write("empty.json", "{}").to_str().unwrap()]).exits(1);
    pipeline.run(&["revert", &port, "--yes"]).exits(1).says("role operate");
    operator.run(&["revert", &port, "--yes"]).exits(1).says("incident 7");
    site.assert_nothing_written();

    operator.run(&["hold", PORT, "--release"]).succeeds();
    operator
        .run(&["revert", &port[..6], "--yes", "--reason", "ticket 12"])
        .succeeds()
        .says("change nothing else");
    assert_eq!(site.cloud.value("port"), DEPLOYED);
    assert_eq!(site.transactions("prod", "revert_intent")[0]["actor"], "oncall");

    let code = site.root.read("main.tf");
    operator.run(&["adopt", &size, "--yes"]).exits(1).says("--patch");
    operator.run(&["adopt", &size, "--patch"]).succeeds().says("+++ b/main.tf").says(BY_HAND);
    assert_eq!(site.root.read("main.tf"), code);
    operator.run(&["accept", &size, "--yes"]).succeeds().says("next deploy");
    operator.findings().lists(&[]);
    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert!(!operator.data_dir().exists() && !pipeline.data_dir().exists());
}

#[test]
fn each_way_of_not_reaching_the_daemon_names_its_fix() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let stranger = client(&served, "a-wrong-secret");
    stranger.run(&["findings"]).exits(1).says("DRIFTD_TOKEN").never_says("a-wrong-secret");
    let file = stranger.write("token", &format!("{VIEWER}\r\n"));
    stranger.run(&["findings", "--token-file", file.to_str().unwrap()]).succeeds();
    stranger.run(&["scan"]).exits(1).says("drop --server");
    stranger
        .run(&["findings", "--server", "http://ci:hunter2@127.0.0.1"])
        .exits(1)
        .says("--server")
        .never_says("hunter2");
    stranger
        .run(&["findings", "--server", &format!("http://127.0.0.1:{}", free_port())])
        .exits(1)
        .says("cannot reach");
}
