//! Code that several workspaces or stacks use, and the lines around an edit.

use crate::lab::site::*;
use crate::lab::{Engine, Output, clean_command, run};

/// `port`, with its document as a literal. `more` is the line after it.
fn literal(value: &str, more: &str) -> String {
    let data = format!(r#"{{"id":"port","value":"{value}"}}"#);
    format!("resource \"restapi_object\" \"port\" {{\n  path = \"/objects\"\n  data = {data:?}{more}\n}}\n")
}

fn git(site: &Site, arguments: &[&str]) -> Output {
    run(clean_command("git").current_dir(site.root.path()).args(arguments))
}

/// Both forms of `adopt` name these, and nothing is written.
#[track_caller]
fn assert_refused(site: &Site, id: &str, names: &[&str]) {
    let files = site.root.files();
    for form in ["--yes", "--patch"] {
        let refusal = site.run(&["adopt", id, form]).exits(1).says("would also change");
        names.iter().for_each(|name| assert_mentions(&refusal.text(), name));
    }
    assert!(site.root.files() == files);
}

#[test]
fn an_edit_that_another_workspace_would_get_is_refused_even_if_that_is_not_watched() {
    let site = Site::written(Engine::Tofu, &[literal(DEPLOYED, "")]);
    site.root.init().run(&["workspace", "new", "dev"]).succeeds();
    site.root.apply().run(&["workspace", "new", "live"]).succeeds();
    site.configure("workspace = \"dev\"");
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    assert_refused(&site, &id, &["main.tf", "the workspace live"]);

    // `default` is always listed, and counts only once it is used.
    site.root.run(&["workspace", "select", "default"]).succeeds();
    site.root.run(&["workspace", "delete", "live"]).succeeds();
    site.run(&["adopt", &id, "--patch"]).succeeds().says(BY_HAND);
    site.root.write("other.tf", &table("other", "key", ""));
    site.root.run(&["apply", "-auto-approve", "-target=terraform_data.other"]).succeeds();
    site.root.remove("other.tf");
    assert_refused(&site, &id, &["the workspace default"]);
}

#[test]
fn an_edit_that_another_stack_on_the_folder_would_get_is_refused() {
    let backend = "terraform {\n  backend \"local\" {}\n}\n".to_owned();
    let site = Site::deployed(&[backend, literal(DEPLOYED, "")]);
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    let folder = site.root.dir();
    site.configure(&format!(
        "[[stack]]\nname = \"eu\"\npath = {folder:?}\nbackend_config = {{ path = \"eu.tfstate\" }}"
    ));
    assert_refused(&site, &id, &["the stack eu"]);
}

#[test]
fn an_edit_to_a_module_or_a_file_that_another_root_uses_is_refused() {
    let site = Site::written(Engine::Tofu, &["module \"m\" { source = \"./module\" }\n".into()]);
    let requirements = site.cloud.provider().split("provider \"").next().unwrap().to_owned();
    site.root.write("module/main.tf", &(requirements + &literal(DEPLOYED, ""))).deploy();
    site.cloud.edit("port", BY_HAND);
    let id = site.found("module.m.restapi_object.port");

    let backend = "terraform {\n  backend \"local\" {}\n}\n";
    site.root.write("../staging/main.tf", "module \"m\" { source = \"../infra/module\" }\n");
    site.root.write("../unit/terragrunt.hcl", "terraform {\n  source = \"../infra//module\"\n}\n");
    site.root.write("../apart/main.tf", &literal(DEPLOYED, ""));
    site.root.write("unwatched/backend.tf", backend);
    std::os::unix::fs::symlink("../module/main.tf", site.root.path().join("unwatched/main.tf")).unwrap();
    let stack = |name| format!("[[stack]]\nname = {name:?}\npath = \"{}/../{name}\"\n", site.root.dir());
    site.configure(&["staging", "unit", "apart"].map(stack).concat());
    assert_refused(
        &site,
        &id,
        &["module/main.tf", "the stack staging", "the stack unit", "the root unwatched"],
    );

    site.root.remove("unwatched");
    site.configure(&stack("apart"));
    site.run(&["adopt", &id, "--yes"]).succeeds();
    assert!(site.root.read("module/main.tf").contains(BY_HAND));
}

#[test]
fn a_secret_on_the_next_line_or_on_the_same_one_is_never_shown() {
    let next_line = "\n  # password: CANARY-1";
    let site = Site::deployed(&[literal(DEPLOYED, next_line)]);
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    let patch =
        site.run(&["adopt", &id, "--patch"]).succeeds().says("--unidiff-zero").never_says("CANARY").stdout;
    git(&site, &["init"]).succeeds();
    git(&site, &["apply", "--unidiff-zero", site.write("adopt.patch", &patch).to_str().unwrap()]).succeeds();
    assert_eq!(site.root.read("main.tf"), literal(BY_HAND, next_line));

    let same_line = " # password=CANARY-1";
    site.merge(&[literal(DEPLOYED, same_line)]);
    site.run(&["adopt", &id, "--patch"]).exits(1).says("main.tf:3").never_says("CANARY");
    site.run(&["adopt", &id, "--yes"]).succeeds().never_says("CANARY");
    assert_eq!(site.root.read("main.tf"), literal(BY_HAND, same_line));
}
