//! What a person can do about a finding: revert it, accept it, or adopt it into the code.

use crate::lab::site::*;
use crate::lab::{clean_command, run};

/// `port` with its document as a literal, in a file with comments and CRLF line ends.
fn literal(value: &str) -> String {
    let data = format!(r#"{{"id":"port","value":"{value}"}}"#);
    format!(
        "# The way in.\r\nresource \"restapi_object\" \"port\" {{\r\n  path =   \"/objects\"\r\n  data = {data:?} # reviewed\r\n}}\r\n"
    )
}

#[test]
fn without_a_terminal_each_answer_needs_yes() {
    let site = Site::deployed(&[literal(DEPLOYED)]);
    site.cloud.edit("port", BY_HAND);
    let (id, files) = (site.found(PORT), site.root.files());
    for answer in ["revert", "accept", "adopt"] {
        site.run(&[answer, &id, "--reason", "x"]).exits(1).says("--yes");
    }
    site.assert_nothing_written();
    assert!(site.root.files() == files);
    assert_eq!(site.findings().id(PORT, "out_of_band"), id);
}

#[test]
fn an_unknown_id_is_an_error() {
    let site = Site::drifted(&["port"]);
    site.found(PORT);
    for answer in ["revert", "accept", "adopt"] {
        site.run(&[answer, "zzzzzz", "--yes"]).exits(1).says("zzzzzz");
    }
}

#[test]
fn revert_takes_a_shortened_id_of_any_severity_and_records_who_asked_and_why() {
    let site = Site::drifted(&["port", "other"]);
    let id = site.found(PORT);
    site.run(&["revert", &id[..6], "--yes", "--reason", "ticket 12"]).succeeds().says(PORT);

    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert_eq!(site.cloud.value("port"), DEPLOYED);
    site.findings().lists(&[("restapi_object.other", "out_of_band")]);
    let intent = &site.transactions("prod", "revert_intent")[0];
    assert_ne!(intent["actor"].as_str().unwrap(), "");
    assert_mentions(&intent["detail"].to_string(), "ticket 12");
}

#[test]
fn revert_undoes_absorbed_drift() {
    let site = Site::drifted(&["port"]);
    let id = site.found(PORT);
    site.root.absorb();
    site.found(PORT);
    site.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(site.cloud.value("port"), DEPLOYED);
    site.scan(&[]).finds_nothing();
}

#[test]
fn revert_ships_no_pending_code_even_for_a_person() {
    let site = Site::drifted(&["port"]);
    let id = site.found(PORT);
    site.merge(&[object("merged"), object_after("port", "merged")]);
    site.run(&["revert", &id, "--yes", "--recreate"]).succeeds().says("restapi_object.merged");
    assert_eq!(site.cloud.writes(), ["PUT port"]);
}

#[test]
fn a_deleted_object_is_made_again_only_with_recreate() {
    let file = "resource \"local_file\" \"motd\" {\n  filename = \"motd.txt\"\n  content = \"hello\"\n  \
                lifecycle { ignore_changes = [content] }\n}\n";
    let site = Site::deployed(&[file.to_owned(), object("other")]);
    site.merge(&[file.replace("hello", "never deployed"), object("other")]);
    site.configure(AUTO_REVERT);
    site.root.remove("motd.txt");
    let id = site.scan(&[]).exits(2).id("local_file.motd", "deleted");

    site.run(&["revert", &id, "--yes"]).exits(1).says("--recreate");
    site.run(&["revert", &id, "--yes", "--replace"]).exits(1).says("--recreate");
    assert!(!site.root.path().join("motd.txt").exists());

    site.run(&["revert", &id, "--yes", "--recreate"])
        .succeeds()
        .says("ignores (content) will be as the state has it");
    assert_eq!(site.root.read("motd.txt"), "hello");
    site.scan(&[]).finds_nothing();
}

#[test]
fn a_new_object_takes_nothing_from_a_changed_file_or_a_drifted_dependency_and_runs_no_provisioner() {
    let outside = tempfile::tempdir().unwrap();
    let text = outside.path().join("text");
    std::fs::write(&text, "deployed").unwrap();
    let file = |name: &str, more: &str| {
        format!("resource \"local_file\" {name:?} {{\n  filename = \"{name}.txt\"\n  {more}\n}}\n")
    };
    let site = Site::deployed(&[
        object("base"),
        file("read", &format!("content = file({text:?})")),
        file("copied", &format!("source = {text:?}")),
        file("derived", "content = restapi_object.base.api_data.value"),
        file(
            "provisioned",
            "content = \"x\"\n  provisioner \"local-exec\" { command = \"echo ran >> ran.txt\" }",
        ),
    ]);
    let names = ["read", "copied", "derived", "provisioned"];
    names.iter().for_each(|name| _ = site.root.remove(&format!("{name}.txt")));
    site.cloud.edit("base", BY_HAND);
    let report = site.scan(&[]).exits(2);
    let recreate = |name| {
        site.run(&["revert", &report.id(&format!("local_file.{name}"), "deleted"), "--yes", "--recreate"])
    };

    std::fs::write(&text, "never deployed").unwrap();
    recreate("read").exits(1).says("undeployed code");
    recreate("copied").exits(1).says("no hash in the state");
    recreate("provisioned").exits(1).says("provisioners");
    recreate("derived").succeeds();
    assert_eq!(site.root.read("derived.txt"), DEPLOYED);
    assert_eq!(site.root.read("ran.txt"), "ran\n");
    assert_eq!(
        names.map(|name| site.root.path().join(format!("{name}.txt")).exists()),
        [false, false, true, false]
    );
    std::fs::write(&text, "deployed").unwrap();
    recreate("copied").succeeds();
    assert_eq!(site.root.read("copied.txt"), "deployed");
    site.assert_nothing_written();
}

#[test]
fn accept_stores_one_finding_changes_no_object_and_warns_of_the_next_deploy() {
    let site = Site::deployed(&[object("other"), object_after("port", "other")]);
    ["port", "other"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    let id = site.found(PORT);
    site.run(&["accept", &id, "--yes", "--reason", "ticket 12"]).succeeds().says("next deploy");

    site.assert_nothing_written();
    site.root.run(&["state", "show", PORT]).says(BY_HAND);
    // The targeted apply has stored the dependency's drift too, which nobody accepted.
    assert_eq!(drifted(&site.scan(&[]).exits(2)), ["restapi_object.other"]);
    site.run(&["state", "log", "prod"]).succeeds().says("ticket 12");
}

#[test]
fn accept_refuses_a_value_that_has_moved_again_since_it_was_shown() {
    let site = Site::drifted(&["port"]);
    let id = site.found(PORT);
    site.cloud.edit("port", "wide open");
    site.run(&["accept", &id, "--yes"]).exits(1);
    assert_eq!(site.found(PORT), id);
}

#[test]
fn adopt_changes_only_the_bytes_of_the_value() {
    let site = Site::deployed(&[literal(DEPLOYED)]);
    site.cloud.edit("port", BY_HAND);
    site.run(&["adopt", &site.found(PORT), "--yes"]).succeeds();

    assert_eq!(site.root.read("main.tf"), literal(BY_HAND));
    site.assert_nothing_written();
    assert_eq!(drifted(&site.scan(&[]).exits(0)), [""; 0]);
}

#[test]
fn adopt_prints_a_patch_that_git_applies() {
    let site = Site::deployed(&[literal(DEPLOYED)]);
    site.cloud.edit("port", BY_HAND);
    let git = |arguments: &[&str]| {
        run(clean_command("git").current_dir(site.root.path()).args(arguments)).succeeds()
    };
    git(&["init"]);

    let patch = site.run(&["adopt", &site.found(PORT), "--patch"]).succeeds().stdout;
    assert_eq!(site.root.read("main.tf"), literal(DEPLOYED));
    git(&["apply", site.write("adopt.patch", &patch).to_str().unwrap()]);
    assert_eq!(site.root.read("main.tf"), literal(BY_HAND));
}

#[test]
fn adopt_writes_nothing_when_the_plan_does_not_prove_it() {
    let condition = "lifecycle {\r\n postcondition {\r\n condition = !strcontains(self.data, \"by hand\")\r\n \
                     error_message = \"Not allowed.\"\r\n}\r\n}\r\n";
    let site = Site::deployed(&[literal(DEPLOYED)]);
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    let code = literal(DEPLOYED).replace("# reviewed\r\n", &format!("\r\n{condition}"));
    site.root.write("main.tf", &code).run(&["plan"]).succeeds();

    for form in ["--yes", "--patch"] {
        site.run(&["adopt", &id, form]).exits(1).says("main.tf:4").says("Not allowed");
    }
    assert_eq!(site.root.read("main.tf"), code);
    assert_eq!(site.findings().id(PORT, "out_of_band"), id);
}
