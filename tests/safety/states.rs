//! One state under several names, and several states that look alike.

use std::fs;

use serde_json::Value;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Postgres, Report, RestCloud, Root, Slack, clean_command, run};

/// A repository of roots on the light cloud, whose states are kept outside it.
struct Estate {
    driftd: Driftd,
    repository: Root,
    cloud: RestCloud,
    /// Tables that every configuration ends with.
    shared: String,
}

impl Estate {
    fn new() -> Estate {
        let (driftd, repository) = (Driftd::new(), Root::new(Engine::Tofu));
        driftd.write("rest.toml", RestCloud::RULES);
        let estate = Estate { driftd, repository, cloud: RestCloud::start(), shared: String::new() };
        estate.configure(&[], "");
        estate
    }

    /// The stacks are pairs of a name and a folder.
    fn configure(&self, stacks: &[(&str, &str)], more: &str) {
        let table = |(name, folder): &(&str, &str)| {
            format!("[[stack]]\nname = {name:?}\npath = {:?}\n", self.dir(folder))
        };
        let (stacks, shared) = (stacks.iter().map(table).collect::<String>(), &self.shared);
        self.driftd.configure(&format!("rule_files = [\"rest.toml\"]\n{stacks}{more}\n{shared}{RATINGS}"));
    }

    fn dir(&self, folder: &str) -> String {
        format!("{}/{folder}", self.repository.dir())
    }

    fn state_file(&self, state: &str) -> String {
        format!("{}-{state}.tfstate", self.repository.dir())
    }

    /// Writes a root with these objects, on that state.
    fn write(&self, folder: &str, state: &str, objects: &[&str]) {
        let backend =
            format!("terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n", self.state_file(state));
        let code: String = objects.iter().map(|name| object(name)).collect();
        self.repository.write(&format!("{folder}/main.tf"), &(self.cloud.provider() + &backend + &code));
    }

    /// Deploys it too, and then edits each object by hand.
    fn drift(&self, folder: &str, state: &str, objects: &[&str]) {
        self.write(folder, state, objects);
        self.engine(folder, &["init", "-reconfigure"]);
        self.engine(folder, &["apply", "-auto-approve"]);
        objects.iter().for_each(|name| self.cloud.edit(name, BY_HAND));
        self.cloud.forget_requests();
    }

    fn engine(&self, folder: &str, arguments: &[&str]) {
        run(self.repository.command(arguments).current_dir(self.dir(folder))).succeeds();
    }

    fn scan(&self, folder: &str, more: &[&str]) -> Report {
        self.driftd.scan(&[&[self.dir(folder).as_str()], more].concat())
    }

    fn hold(&self, stack: &str, address: &str) {
        self.driftd
            .run(&["hold", address, "--stack", stack, "--for", "4h", "--reason", "an incident"])
            .succeeds();
    }

    fn without_configuration<T>(&self, work: impl FnOnce() -> T) -> T {
        let (file, aside) = (self.driftd.home().join("driftd.toml"), self.driftd.home().join("aside"));
        fs::rename(&file, &aside).unwrap();
        let outcome = work();
        fs::rename(aside, file).unwrap();
        outcome
    }

    /// Runs `work` as a release that knew no identities would have, on SQLite.
    fn before_identities<T>(&self, work: impl FnOnce() -> T) -> T {
        self.sql("UPDATE stacks SET state = '?' || name, lineage = '?' || lineage");
        let outcome = work();
        self.sql("UPDATE stacks SET state = '', lineage = ltrim(lineage, '?')");
        outcome
    }

    fn sql(&self, statement: &str) {
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let database = self.driftd.data_dir().join("driftd.db");
        run(clean_command("python3").args(["-c", script]).arg(database).arg(statement)).succeeds();
    }

    #[track_caller]
    fn assert_nothing_written(&self) {
        assert_eq!(self.cloud.writes(), [""; 0]);
    }
}

fn name_in(report: &Report) -> String {
    report.stack()["name"].as_str().unwrap().to_owned()
}

fn id_in(report: &Report, address: &str) -> String {
    report.id(address, "out_of_band")
}

#[test]
fn automatic_reverts_leave_an_excluded_root_alone() {
    let estate = Estate::new();
    estate.drift("envs/prod", "prod", &["tag"]);
    estate.drift("envs/sandbox", "sandbox", &["tag_in_sandbox"]);
    estate.configure(&[("infra", "envs")], &format!("exclude = [\"sandbox\"]\n{AUTO_REVERT}"));
    estate.scan("envs/sandbox", &[]).exits(2);
    estate.assert_nothing_written();
    estate.scan("envs/prod", &[]).exits(0);
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);
    estate.scan("envs/sandbox", &["--revert"]).exits(0);
    assert_eq!(estate.cloud.value("tag_in_sandbox"), DEPLOYED);
}

#[test]
fn a_hold_binds_every_checkout_and_name_of_its_state_even_before_the_first_scan() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["tag"]);
    estate.write("checkout", "prod", &["tag"]);
    estate.configure(&[("prod", "prod"), ("twin", "prod")], AUTO_REVERT);
    estate.hold("prod", TAG);

    let checkout = estate.scan("checkout", &["--revert"]).exits(2);
    assert_mentions(&checkout.action(TAG, "blocked"), "an incident");
    let id = id_in(&checkout, TAG);
    for stack in ["twin", "prod"] {
        assert_eq!(id_in(&estate.driftd.scan(&["--stack", stack]).exits(2), TAG), id);
    }
    estate.without_configuration(|| {
        let folder = estate.scan("prod", &["--revert"]).exits(2);
        assert_eq!(id_in(&folder, TAG), id);
        estate.driftd.run(&["hold", "--list", "--stack", &name_in(&folder)]).says("an incident");
    });
    estate.assert_nothing_written();
    estate.driftd.findings().lists(&[(TAG, "out_of_band")]);
    estate.driftd.run(&["status", "--stack", "twin"]).says("drifted").says("an incident");

    estate.driftd.run(&["hold", TAG, "--release", "--stack", &name_in(&checkout)]).succeeds();
    estate.scan("checkout", &[]).exits(2);
    estate.assert_nothing_written();
    estate.scan("checkout", &["--revert"]).exits(0);
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
    estate.driftd.findings().lists(&[]);
}

#[test]
fn a_hold_follows_its_object_to_another_address() {
    let (estate, renamed) = (Estate::new(), "restapi_object.tag_renamed");
    estate.drift("prod", "prod", &["tag"]);
    estate.configure(&[("prod", "prod")], AUTO_REVERT);
    estate.hold("prod", TAG);
    estate.driftd.scan(&[]).exits(2);
    estate.repository.replace(
        "prod/main.tf",
        r#""restapi_object" "tag""#,
        r#""restapi_object" "tag_renamed""#,
    );
    estate.engine("prod", &["state", "mv", TAG, renamed]);

    assert_mentions(&estate.driftd.scan(&[]).exits(2).action(renamed, "blocked"), "an incident");
    estate.assert_nothing_written();
}

#[test]
fn an_older_checkout_does_not_revert_what_the_configured_code_ignores() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["tag"]);
    estate.cloud.edit("tag", DEPLOYED);
    estate.write("checkout", "prod", &["tag"]);
    estate.repository.replace(
        "prod/main.tf",
        "  path = \"/objects\"",
        "  path = \"/objects\"\n  lifecycle { ignore_changes = [data] }",
    );
    estate.configure(&[("prod", "prod")], "");
    estate.driftd.scan(&[]).exits(0);
    estate.cloud.edit("tag", BY_HAND);

    assert_mentions(&estate.scan("checkout", &["--revert"]).action(TAG, "blocked"), "prod ignores");
    estate.assert_nothing_written();
}

#[test]
fn a_state_in_postgresql_is_one_state_however_its_connection_is_spelt() {
    let (estate, postgres) = (Estate::new(), Postgres::start());
    let url = postgres.fresh_database();
    for (folder, conn_str) in [("prod", url.clone()), ("checkout", url + "&application_name=laptop")] {
        let backend = format!("terraform {{\n  backend \"pg\" {{ conn_str = {conn_str:?} }}\n}}\n");
        estate
            .repository
            .write(&format!("{folder}/main.tf"), &(estate.cloud.provider() + &backend + &object("tag")));
    }
    estate.engine("prod", &["init"]);
    estate.engine("prod", &["apply", "-auto-approve"]);
    estate.cloud.edit("tag", BY_HAND);
    estate.configure(&[("prod", "prod")], "");
    let id = id_in(&estate.driftd.scan(&[]), TAG);
    estate.hold("prod", TAG);
    let checkout = estate.scan("checkout", &["--revert"]);
    assert_mentions(&checkout.action(TAG, "blocked"), "an incident");
    assert_eq!((id_in(&checkout, TAG), estate.cloud.value("tag")), (id, BY_HAND.into()));
    assert!(
        !estate
            .driftd
            .files_holding(Postgres::PASSWORD)
            .contains(&estate.driftd.data_dir().join("driftd.db"))
    );
}

#[test]
fn a_revert_locks_out_a_scan_of_another_checkout() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["tag"]);
    estate.write("checkout", "prod", &["tag"]);
    estate.configure(&[("prod", "prod")], "");
    let wrapper = crate::lab::Wrapper::around(Engine::Tofu);
    wrapper.pause(crate::lab::Moment::Before, "^apply");
    let mut revert = estate.driftd.spawn(&["scan", "--revert", "--engine", wrapper.path().to_str().unwrap()]);
    wrapper.wait_for_pause(&mut revert);
    let reads = estate.cloud.count("GET", "tag");
    estate.scan("checkout", &["--revert"]).output.says("write-locked for a revert");
    assert_eq!(estate.cloud.count("GET", "tag"), reads);
    wrapper.resume();
    revert.wait().succeeds();
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);
}

#[test]
fn findings_holds_and_alerts_follow_a_state_from_its_folder_through_a_rename_and_a_move() {
    let postgres = Postgres::start();
    let on_postgres = format!(
        "[database]\nurl = {:?}\ndigest_key = \"a key that guards nothing\"\n",
        postgres.fresh_database()
    );
    for database in [String::new(), on_postgres] {
        let slack = Slack::start();
        let estate = Estate { shared: database + &slack_channel(&slack), ..Estate::new() };
        estate.configure(&[], "");
        estate.drift("prod", "prod", &["port", "tag"]);
        let first = estate.scan("prod", &[]).exits(2);
        let (folder, id) = (name_in(&first), id_in(&first, PORT));
        estate.hold(&folder, TAG);
        estate.engine("prod", &["apply", "-refresh-only", "-auto-approve", "-target", PORT]);

        let assert_goes_on = |name: &str| {
            estate.configure(&[(name, "prod")], AUTO_REVERT);
            let report = estate.driftd.scan(&[]).exits(2);
            assert_eq!((id_in(&report, PORT), id_in(&report, TAG)), (id.clone(), id_in(&first, TAG)));
            assert_eq!(report.finding(PORT, "out_of_band")["stack"], name);
            assert_eq!(estate.driftd.findings().findings().len(), 2);
        };
        assert_goes_on("old");
        assert_goes_on("new");
        fs::rename(estate.state_file("prod"), estate.state_file("moved")).unwrap();
        estate.write("prod", "moved", &["port", "tag"]);
        estate.engine("prod", &["init", "-reconfigure"]);
        assert_goes_on("new");
        estate.assert_nothing_written();
        assert_eq!(slack.messages().len(), 1);

        for name in [&folder, "old", "new"] {
            estate.driftd.run(&["findings", "--stack", name]).says(&id);
            estate.driftd.run(&["hold", "--list", "--stack", name]).says("an incident");
            assert_eq!(estate.driftd.transactions(name, "drift_opened").len(), 2);
        }
        assert_eq!(name_in(&estate.driftd.scan(&["--stack", "old"])), "new");
        estate.driftd.run(&["revert", &id, "--yes"]).succeeds();
        assert_eq!(slack.messages().len(), 2);
        estate.cloud.edit("port", BY_HAND);
        assert_eq!(id_in(&estate.driftd.scan(&[]), PORT), id);
    }
}

#[test]
fn another_checkouts_code_explains_no_drift_away_and_is_not_recorded() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["port"]);
    estate.configure(&[("prod", "prod")], &subgraph("edge", PORT));
    let before = estate.driftd.scan(&[]).exits(2).timeless();
    estate.write("branch", "prod", &["port", "queue"]);
    estate.without_configuration(|| {
        let report = estate.scan("branch", &[]).exits(2);
        assert!(report.findings().iter().any(|finding| finding["address"] == "restapi_object.queue"));
        let finding = estate.driftd.findings().finding(PORT, "out_of_band").clone();
        assert_eq!((&finding["severity"], &finding["subgraph"]), (&"high".into(), &"edge".into()));
    });
    // It lacked the rules for noise, so the stack is due at once, and puts that right.
    assert_eq!(estate.driftd.scan(&["--due"]).exits(2).timeless(), before);
    estate
        .repository
        .write("branch/main.tf", &estate.repository.read("branch/main.tf").replace(DEPLOYED, BY_HAND));
    estate.scan("branch", &[]).exits(2);
    assert_eq!(estate.driftd.findings().timeless(), before);
}

#[test]
fn copies_of_a_state_stay_apart_even_where_one_takes_the_others_name() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["tag"]);
    fs::copy(estate.state_file("prod"), estate.state_file("copy")).unwrap();
    estate.write("copy", "copy", &["tag"]);
    estate.configure(&[("prod", "prod"), ("copy", "copy")], "");
    estate.hold("prod", TAG);
    let both = estate.driftd.scan(&[]).exits(2);
    let [own, copys] = ["prod", "copy"].map(|name| both.stack_named(name)["findings"][0]["id"].clone());
    assert_ne!(own, copys);
    estate.driftd.run(&["hold", "--list", "--stack", "copy"]).says("No holds");

    // Another estate, at the same address, gets the name before the first one is scanned under its new name.
    let other =
        RestCloud::resource("tag", &format!("{DEPLOYED:?}"), "").replace("id = \"tag\"", "id = \"other\"");
    estate.write("other", "other", &[]);
    estate.repository.write("other/more.tf", &other);
    estate.drift("other", "other", &[]);
    estate.cloud.edit("other", BY_HAND);
    estate.configure(&[("prod", "other"), ("former", "prod")], "");
    assert_ne!(Value::from(id_in(&estate.driftd.scan(&["--stack", "prod"]).exits(2), TAG)), own);
    let former = estate.driftd.scan(&["--stack", "former", "--revert"]).exits(2);
    assert_eq!(Value::from(id_in(&former, TAG)), own);
    estate.assert_nothing_written();
    assert_eq!(estate.driftd.findings().findings().len(), 3);
}

#[test]
fn a_hold_on_a_state_that_is_committed_binds_a_checkout_of_it() {
    let site = Site::drifted(&["tag"]);
    site.root.write(".gitignore", ".terraform/\n");
    for command in ["init -q", "add --all", "-c user.name=a -c user.email=a@example.com commit -qm code"] {
        run(clean_command("git").args(command.split(' ')).current_dir(site.root.path())).succeeds();
    }
    let configure = |name: &str| {
        let stack = format!("[[stack]]\nname = {name:?}\ngit = \"file://{}\"\n", site.root.dir());
        site.driftd.configure(&format!("rule_files = [\"rest.toml\"]\n{stack}{RATINGS}"));
    };
    configure("old");
    let id = site.found(TAG);
    site.run(&["hold", TAG, "--for", "4h", "--reason", "an incident"]).succeeds();
    configure("new");
    assert_eq!(site.found(TAG), id);
    assert_mentions(&site.scan(&[site.root.dir(), "--revert"]).action(TAG, "blocked"), "an incident");
    site.assert_nothing_written();
}

#[test]
fn a_database_with_one_state_under_several_names_keeps_the_holds_and_findings_of_each() {
    let estate = Estate::new();
    let (size, second) = ("restapi_object.size", "restapi_object.tag2");
    let objects = ["port", "size", "tag", "tag2"];
    estate.drift("prod", "prod", &objects);
    estate.write("checkout", "prod", &objects);
    estate.write("copy", "copy", &objects);
    fs::copy(estate.state_file("prod"), estate.state_file("copy")).unwrap();
    estate.configure(&[("old", "prod")], "");
    let old = estate.driftd.scan(&[]).exits(2);
    estate.hold("old", TAG);
    // Only the first name has seen this drift.
    estate.engine("prod", &["apply", "-refresh-only", "-auto-approve", "-target", size]);
    let checkout = estate.before_identities(|| estate.scan("checkout", &[]).exits(2));
    estate.hold(&name_in(&checkout), second);
    let copy = estate.before_identities(|| estate.scan("copy", &[]).exits(2));
    assert_eq!(drifted(&estate.driftd.findings()).len(), 4 + 3 + 4);

    estate.configure(&[("new", "prod")], AUTO_REVERT);
    let new = estate.driftd.scan(&[]).exits(2);
    estate.assert_nothing_written();
    assert_eq!(drifted(&new), [PORT, size, TAG, second]);
    let kept = id_in(&new, PORT);
    assert_eq!((id_in(&new, size), &kept), (id_in(&old, size), &id_in(&old, PORT)));
    let closed = id_in(&checkout, PORT);
    estate.driftd.run(&["revert", &closed, "--yes"]).exits(1).says(&format!("goes on as finding {kept}"));
    assert_eq!(estate.driftd.findings().findings().len(), 4 + 4);
    estate.driftd.run(&["hold", "--list", "--stack", &name_in(&copy)]).says("No holds");
}

#[test]
fn a_hold_from_before_identities_binds_a_scan_without_the_configuration() {
    let estate = Estate::new();
    estate.drift("prod", "prod", &["tag", "port"]);
    estate.write("checkout", "prod", &["tag", "port"]);
    estate.configure(&[("prod", "prod")], "");
    estate.driftd.findings();
    let id = id_in(&estate.before_identities(|| estate.driftd.scan(&[])), PORT);
    estate.hold("prod", TAG);
    estate.engine("prod", &["apply", "-refresh-only", "-auto-approve"]);
    estate.without_configuration(|| {
        let report = estate.scan("checkout", &[]).exits(2);
        assert_eq!(id_in(&report, PORT), id);
        estate.driftd.run(&["hold", "--list", "--stack", &name_in(&report)]).says("an incident");
    });
    estate.assert_nothing_written();
}
