//! Applies that lose their server, their locks or their driftd.

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::Server;
use super::team::{Team, names, object};
use crate::lab::{Engine, RestCloud, Wrapper, wait_until};

#[test]
fn an_upload_after_a_forced_unlock_is_kept_alerted_and_recovered() {
    let (server, cloud) = (Server::start(), RestCloud::start());
    let [first, second] = [(); 2].map(|()| Team::new(Engine::Tofu, &server, &cloud, &[object("a", 1)]));
    first.root.apply();
    let running = first.edit(&[object("a", 1), object("new", 1)]).start_stalled(&cloud, "POST", "new");
    let id = server.status()["holders"][0]["id"].as_str().unwrap().to_owned();
    second.root.run(&["force-unlock", "-force", &id]).succeeds();
    server.wait_for_alert("had locked restapi_object.new");
    second.edit(&[object("a", 2)]).apply(&[]).succeeds();

    cloud.heal();
    running.wait().exits(1).says("driftd state recover prod 1");
    assert_eq!((names(&server.state()), cloud.value("new")), (vec!["a"], json!(1)));
    server.wait_for_alert("driftd state recover prod 1");
    second.apply(&[]).succeeds().says("may lack what upload 1 changed");

    assert_eq!(server.admin(&["recover", "prod", "1"])["rows"], json!(["restapi_object.new"]));
    second
        .edit(&[object("a", 2), object("new", 1)])
        .root
        .run(&["plan", "-detailed-exitcode", "-refresh=false"])
        .exits(0);
}

#[test]
fn an_apply_outlives_a_crash_of_the_server_with_its_locks_and_its_changes() {
    let (mut server, cloud) = (Server::start(), RestCloud::start());
    let team = Team::new(Engine::Terraform, &server, &cloud, &[object("new", 1)]);
    let mut running = team.start_stalled(&cloud, "POST", "new");
    server.crash();
    cloud.heal();
    wait_until("the engine to give up", || {
        running.stderr().contains("trying again") || !running.is_running()
    });
    server.resume();
    running.wait().exits(1).says("has stored it and released the locks");
    assert_eq!(names(&server.state()), ["new"]);
    assert!(!team.root.path().join("errored.tfstate").exists());
    server.assert_unlocked();
}

#[test]
fn the_locks_of_a_dead_driftd_stay_while_its_engine_may_be_applying() {
    let (server, cloud) = (Server::on(None, "[daemon]\nlease = '10s'"), RestCloud::start());
    let [first, second] = [1, 2].map(|value| Team::new(Engine::Tofu, &server, &cloud, &[object("a", value)]));
    let running = first.start_stalled(&cloud, "POST", "a");
    running.signal(Signal::SIGKILL);
    running.wait();
    wait_until("the run to count as silent", || server.status()["holders"][0]["silent_since"].is_string());
    second.apply(&[]).exits(3).says("force-unlock");
    cloud.heal();
    wait_until("the engine's own upload", || server.status()["version"] == 1);
    assert_eq!((names(&server.state()), cloud.count("POST", "a")), (vec!["a"], 1));
}

#[test]
fn a_killed_engine_is_reported() {
    let (server, cloud, wrapper) = (Server::start(), RestCloud::start(), Wrapper::around(Engine::Tofu));
    let mut team = Team::new(Engine::Tofu, &server, &cloud, &[object("a", 1)]);
    team.driftd = team.driftd.with_engine(wrapper.path());
    let running = team.start_stalled(&cloud, "POST", "a");
    wrapper.kill();
    running.wait().exits(1);
    server.wait_for_alert("ended without unlocking");
    server.assert_unlocked();
}

#[test]
fn locks_stay_with_an_alert_when_the_last_state_cannot_be_uploaded() {
    let (server, cloud) = (Server::on(None, "max_size = '0.0005MB'"), RestCloud::start());
    let team = Team::new(Engine::Tofu, &server, &cloud, &[object("new", 1)]);
    team.apply(&[]).exits(1).says("max_size").says("driftd state recover prod --file");
    server.wait_for_alert("Its locks stay");
    team.apply(&[]).exits(3);

    let lock = server.status()["holders"][0]["id"].as_str().unwrap().to_owned();
    let file = team.driftd.data_dir().join(format!("rescued/{lock}.tfstate"));
    server.admin(&["recover", "prod", "--file", file.to_str().unwrap(), "--lock", &lock]);
    assert_eq!((names(&server.state()), cloud.count("POST", "new")), (vec!["new"], 1));
    server.assert_unlocked();
}
