//! Modules and sources at a branch, which each deploy fetches anew.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::estate::*;
use crate::lab::{Engine, Wrapper, clean_command, run, tool_from};

/// Commits a module beside the repository, and gives its source.
fn publish(estate: &Estate, more: &str, value: &str) -> String {
    let code = format!("{more}resource \"terraform_data\" \"it\" {{ input = {value:?} }}\n");
    estate.repository.write("../library/main.tf", &code);
    let library = estate.path("../library").canonicalize().unwrap();
    commit_in(&library);
    format!("git::file://{}//.?ref=main", library.display())
}

fn let_two_hours_pass(estate: &Estate) {
    let homes = WalkDir::new(estate.driftd.data_dir().join("stacks")).max_depth(2).into_iter().flatten();
    for file in homes.filter(|entry| entry.file_type().is_file()) {
        File::open(file.path()).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    }
}

#[test]
fn a_module_at_a_branch_is_fetched_after_a_deploy_and_hourly_and_outlasts_a_failed_fetch() {
    let undeployed = [("module.m.terraform_data.it", "code_change")];
    for engine in Engine::BOTH {
        let (estate, wrapper) = (Estate::new(engine), Wrapper::around(engine));
        let call = format!("module \"m\" {{ source = {:?} }}\n", publish(&estate, "", "first"));
        estate.repository.write("main.tf", &(estate.backend("prod") + &call));
        estate.deploy(".", &[]);
        estate.commit();
        estate.configure(&format!(
            "[[stack]]\nname = 'prod'\ngit = 'REPOSITORY'\nengine = {:?}",
            wrapper.path()
        ));
        let fetches = || wrapper.take_calls().iter().filter(|call| call.starts_with("get")).count();
        estate.driftd.scan(&[]).finds_nothing();

        publish(&estate, "", "second");
        estate.repository.remove(".terraform");
        estate.deploy(".", &[]);
        estate.driftd.scan(&[]).finds_nothing();
        publish(&estate, "", "third");
        estate.driftd.scan(&[]).finds_nothing();
        assert_eq!(fetches(), 1);

        let_two_hours_pass(&estate);
        estate.driftd.scan(&[]).exits(0).lists(&undeployed);
        let_two_hours_pass(&estate);
        fs::remove_dir_all(estate.path("../library")).unwrap();
        estate.driftd.scan(&[]).exits(0).lists(&undeployed).output.says("as they were last fetched");
    }
}

#[test]
fn a_units_source_at_a_branch_is_fetched_after_a_deploy() {
    let (estate, terragrunt) = (Estate::new(Engine::Tofu), tool_from("terragrunt", "terragrunt"));
    let deploy = |value| {
        let source = publish(&estate, &estate.backend("prod"), value);
        estate.repository.write("terragrunt.hcl", &format!("terraform {{ source = {source:?} }}\n"));
        let words = ["run", "--source-update", "--tf-path", "tofu", "--", "apply", "-auto-approve"];
        run(clean_command(&terragrunt).current_dir(estate.path(".")).args(words)).succeeds();
    };
    deploy("first");
    estate.commit();
    estate.configure(&format!("[[stack]]\nname = 'prod'\ngit = 'REPOSITORY'\nterragrunt = {terragrunt:?}"));
    estate.driftd.scan(&[]).finds_nothing();

    deploy("second");
    estate.driftd.scan(&[]).finds_nothing();
    estate.driftd.scan(&[]).finds_nothing();
    publish(&estate, &estate.backend("prod"), "third");
    let_two_hours_pass(&estate);
    estate.driftd.scan(&[]).exits(0).lists(&[("terraform_data.it", "code_change")]);
}
