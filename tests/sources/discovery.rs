//! One entry, or one folder, for all the roots of a repository.

use super::estate::*;
use crate::lab::{Driftd, Engine, Slack};

/// Two roots that are deployed, one that is broken, and folders that are no roots.
fn monorepo() -> Estate {
    let estate = Estate::new(Engine::Tofu);
    estate.repository.write("common/name/main.tf", "output \"name\" { value = \"x\" }\n");
    estate.write("examples/basic", &object("example")).write("modules/unused", &object("unused"));
    for name in ["dev", "prod"] {
        let code = object(name) + "module \"m\" { source = \"../../common/name\" }\n";
        estate.write(&format!("envs/{name}"), &code).deploy(&format!("envs/{name}"), &[]);
    }
    estate.write("envs/broken", "resource \"restapi_object\" {\n");
    estate.cloud.edit("prod", BY_HAND);
    estate
}

#[test]
fn an_entry_finds_the_roots_and_a_broken_one_stops_no_other() {
    let estate = monorepo();
    let entry = "[[stack]]\nname = \"infra\"\npath = \"REPOSITORY\"\n";
    estate.configure(&format!("{entry}discover = true"));
    let report = estate.driftd.scan(&[]).exits(1);
    assert_statuses(&report, &["infra/envs/broken error", "infra/envs/dev clean", "infra/envs/prod drifted"]);
    estate.driftd.run(&["revert", &report.id("restapi_object.prod", "out_of_band"), "--yes"]).succeeds();
    assert_eq!(estate.cloud.value("prod"), DEPLOYED);
    assert_statuses(&estate.driftd.scan(&["--stack", "infra/envs/dev"]), &["infra/envs/dev clean"]);

    let own = "[[stack]]\nname = \"live\"\npath = \"REPOSITORY/envs/prod\"";
    estate.configure(&format!("{entry}include = \"envs/*\"\nexclude = [\"**/broken\", \"envs/dev\"]\n{own}"));
    assert_statuses(&estate.driftd.scan(&[]), &["live clean"]);

    estate.configure(&format!("{entry}include = \"typo/*\""));
    estate.driftd.scan(&[]).exits(1).output.says("no root module was found");
}

#[test]
fn a_scan_of_a_folder_finds_the_roots_under_it() {
    let estate = monorepo();
    estate.repository.remove("envs/broken");
    let before = estate.repository.files();
    let report = Driftd::new().scan(&[estate.repository.dir()]).exits(2);
    let [dev, prod] = &statuses(&report)[..] else { panic!("{}", report.output) };
    assert!(dev.starts_with("dev-") && dev.ends_with("clean"), "{dev}");
    assert!(prod.starts_with("prod-") && prod.ends_with("drifted"), "{prod}");
    assert!(before == estate.repository.files());
}

#[test]
fn a_listing_that_fails_is_an_error_and_loses_no_stack() {
    let estate = Estate::new(Engine::Tofu);
    estate.write("envs/a", &object("a")).deploy("envs/a", &[]);
    estate.configure("[[stack]]\nname = \"infra\"\npath = \"REPOSITORY/envs\"\ndiscover = true");
    estate.driftd.scan(&[]).finds_nothing();
    estate.repository.remove("envs");
    assert_statuses(&estate.driftd.scan(&[]).exits(1), &["infra error", "infra/a error"]);
}

#[test]
fn a_running_daemon_follows_roots_and_workspaces_as_they_come_and_go() {
    let estate = Estate::new(Engine::Tofu);
    let code = |name: &str| {
        let states = estate.state_file(name).with_extension("d");
        let backend =
            estate.backend(name).replace(" }\n}", &format!("\n workspace_dir = {states:?}\n }}\n}}"));
        let id = format!("\"{name}-${{terraform.workspace}}\"");
        backend.replace("{ path", "{\n path") + &object_from(&id, &format!("{DEPLOYED:?}"), "")
    };
    estate.write("old", &code("old")).deploy("old", &[]);
    estate.commit();
    estate.configure(
        r#"
        daemon = { relist_every = "2s", jitter = "0s" }
        stack = [{ name = "infra", git = "REPOSITORY", discover = true, workspaces = "*" }]
        "#,
    );
    let mut daemon = estate.driftd.daemon();
    daemon.wait_until("the first root to be probed", || estate.cloud.count("GET", "old-default") > 0);

    estate.write("new", &code("new")).engine("new", &["init"]);
    estate.engine("new", &["workspace", "new", "eu"]);
    estate.apply("new", &[]);
    estate.cloud.edit("new-eu", BY_HAND);
    estate.repository.remove("old");
    estate.commit();
    daemon.wait_until("the new root to be probed", || estate.cloud.count("GET", "new-eu") > 0);
    daemon.wait_until("its drift to be recorded", || !estate.driftd.findings().findings().is_empty());
    assert_eq!(estate.driftd.findings().findings()[0]["stack"], "infra/new@eu");
    let log = daemon.stop().succeeds().stderr;
    let is_removal = |line: &str| line.contains("no longer watched") && line.contains("infra/old");
    assert!(log.lines().any(is_removal), "{log}");
}

#[test]
fn a_finding_outlives_its_root_until_someone_accepts_it() {
    let (estate, slack) = (Estate::new(Engine::Tofu), Slack::start());
    estate.write("old", &object("old")).deploy("old", &[]);
    estate.write("kept", &object("kept")).deploy("kept", &[]);
    estate.configure(&format!(
        "[[stack]]\nname = \"infra\"\npath = \"REPOSITORY\"\ndiscover = true\n\
         [[channel]]\nname = \"team\"\nkind = \"slack\"\nmin_severity = \"low\"\nwebhook_url = {:?}",
        slack.webhook_url()
    ));
    estate.cloud.edit("old", BY_HAND);
    let id = estate.driftd.scan(&["--stack", "infra/old"]).exits(2).id("restapi_object.old", "out_of_band");
    estate.repository.remove("old");
    let told = slack.messages().len();

    estate.driftd.run(&["revert", &id, "--yes"]).exits(1).says("driftd accept");
    assert_eq!(estate.driftd.findings().findings().len(), 1);
    estate.driftd.run(&["accept", &id, "--yes"]).succeeds().says("nothing was looked at");
    estate.driftd.findings().lists(&[]);
    assert_eq!((told, slack.messages().len()), (1, 2));
}
