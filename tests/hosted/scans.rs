//! Scans and reverts of a hosted state, while deploys run on it.

use serde_json::{Value, json};

use super::server::{Server, lock};
use super::team::{Team, object, object_after};
use crate::lab::{Driftd, Engine, Fault, Report, RestCloud};

const RULES: &str = "[[rule]]\nresource = 'restapi_object.tag'\nattribute = 'data'\nseverity = 'low'\n";

fn estate(app: u32) -> [String; 2] {
    [object("app", app), object("tag", 1)]
}

/// Watches the root as `prod`, with a subgraph for each object.
fn watcher(team: &Team) -> Driftd {
    let subgraph =
        |name: &str| format!("[[stack.subgraph]]\nname = {name:?}\nmatch = ['restapi_object.{name}']\n");
    let more = [subgraph("app"), subgraph("tag"), RULES.to_owned()].concat();
    let driftd = Driftd::new().with_engine(team.root.engine().path());
    driftd.write("rest.toml", RestCloud::RULES);
    driftd.configure(&format!(
        "rule_files = ['rest.toml']\n[[stack]]\nname = 'prod'\npath = {:?}\n{more}",
        team.root.dir()
    ));
    driftd
}

fn statuses(report: &Report) -> Vec<&Value> {
    report.stack()["subgraphs"].as_array().unwrap().iter().map(|subgraph| &subgraph["status"]).collect()
}

#[test]
fn a_scan_defers_only_what_a_deploy_writes_and_reverts_beside_it() {
    for engine in Engine::BOTH {
        let (server, cloud) = (Server::start(), RestCloud::start());
        let [deployer, checkout] = [(); 2].map(|()| Team::new(engine, &server, &cloud, &estate(1)));
        deployer.root.apply();
        let (watcher, running) =
            (watcher(&checkout), deployer.edit(&estate(2)).start_stalled(&cloud, "PUT", "app"));
        cloud.edit("tag", "by hand");
        cloud.forget_requests();

        let report = watcher.scan(&["--revert"]).exits(3);
        report.action("restapi_object.tag", "reverted");
        assert_eq!(statuses(&report), ["deferred", "clean"]);
        assert_eq!((cloud.value("tag"), cloud.count("GET", "app")), (json!(1), 0));

        cloud.heal();
        running.wait().succeeds();
        deployer.assert_converged();
        server.send("LOCK", "", lock("stock")).is(200);
        assert_eq!(statuses(&watcher.scan(&[]).exits(3)), ["deferred", "deferred"]);
    }
}

#[test]
fn a_deploy_that_begins_during_a_scan_is_not_kept_waiting_or_taken_for_drift() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let [deployer, checkout] = [(); 2].map(|()| Team::new(Engine::Tofu, &server, &cloud, &estate(1)));
    deployer.root.apply();
    cloud.forget_requests();
    cloud.inject("GET", "tag", Fault::Stall);
    let watcher = watcher(&checkout);
    let mut scan = watcher.spawn(&["scan", "--format", "json"]);
    scan.wait_until("the probe", || cloud.count("GET", "tag") > 0);
    deployer.edit(&estate(2)).apply(&[]).succeeds();
    cloud.heal();
    let report = Report::of(scan.wait()).exits(3);
    assert_eq!(statuses(&report), ["deferred", "clean"]);
    assert_eq!(report.verdicts(), []);
}

#[test]
fn an_accept_stores_only_its_own_resource() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &estate(1));
    team.root.apply();
    ["app", "tag"].iter().for_each(|name| cloud.edit(name, "by hand"));
    let watcher = watcher(&team);
    let id = watcher.scan(&[]).exits(2).id("restapi_object.app", "out_of_band");
    watcher.run(&["accept", &id, "--yes"]).succeeds();
    let stored = server.state()["resources"].as_array().unwrap().clone();
    assert_eq!(
        stored.iter().map(|resource| resource.to_string().contains("by hand")).collect::<Vec<_>>(),
        [true, false]
    );
    let wrote_app = |kind| {
        let entries = server.driftd.transactions("prod", kind);
        entries.iter().any(|entry| entry["detail"]["changed"]["addresses"][0] == "restapi_object.app")
    };
    assert_eq!((wrote_app("answer_stored"), wrote_app("state_write")), (true, false));
    server.assert_unlocked();
}

#[test]
fn a_deploy_is_told_what_the_gate_says_of_its_plan() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &estate(1));
    team.root.apply();
    let (watcher, deployed) = (watcher(&team), cloud.value("app"));
    cloud.edit("app", "by hand");
    let id = watcher.scan(&[]).exits(2).id("restapi_object.app", "out_of_band");
    watcher.run(&["plan", "--full-refresh"]).succeeds().says(&format!("driftd reject {id}"));

    watcher.run(&["reject", &id]).succeeds();
    let applied = watcher.run(&["apply", "--full-refresh", "--yes", "--format", "json"]).succeeds().json();
    assert_eq!((&applied["gate"]["passed"], cloud.value("app")), (&json!(true), deployed));
}

#[test]
fn a_revert_passes_by_the_pending_code_of_a_dependency() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let code = |app| [object("app", app), object_after("tag", 1, "app")];
    let team = Team::new(Engine::Tofu, &server, &cloud, &code(1));
    team.root.apply();
    team.edit(&code(2));
    cloud.edit("tag", "by hand");
    watcher(&team).scan(&["--revert"]).action("restapi_object.tag", "reverted");
    assert_eq!([cloud.value("app"), cloud.value("tag")], [1, 1]);
    server.assert_unlocked();
    team.apply(&[]).succeeds();
    assert_eq!(cloud.value("app"), 2);
}
