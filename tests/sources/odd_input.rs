//! Names that are legal and awkward.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::estate::*;
use crate::lab::{Engine, Wrapper};

fn keyed(keys: &[String]) -> (String, String) {
    let ids: serde_json::Map<_, _> =
        keys.iter().zip(0..).map(|(key, id)| (key.clone(), json!(format!("o{id}")))).collect();
    let code =
        object_from("each.value", &format!("{DEPLOYED:?}"), "for_each = var.ids") + "variable \"ids\" {}\n";
    (code, json!({ "ids": ids }).to_string())
}

#[test]
fn odd_paths_links_and_addresses_are_scanned_and_reverted() {
    const FOLDER: &str = "clients/Zoë's café = [1] $HOME";
    let keys = ["a.b", "say \"hi\"", "日本語 é", "back\\slash", "${not} %{this}", "-x, y\n", "untouched"]
        .map(String::from);
    for engine in Engine::BOTH {
        let estate = Estate::new(engine);
        let (code, values) = keyed(&keys);
        estate.write(FOLDER, "").repository.write("common/objects.tf", &code);
        estate.repository.write(&format!("{FOLDER}/terraform.tfvars.json"), &values);
        symlink("../../common/objects.tf", estate.path(FOLDER).join("objects.tf")).unwrap();
        symlink(estate.path("clients"), estate.driftd.home().join("lien à moi")).unwrap();
        estate.deploy(FOLDER, &[]);
        estate.repository.remove(&format!("{FOLDER}/.terraform"));
        estate.configure("[[stack]]\nname = \"é\"\npath = \"lien à moi\"\ndiscover = true");

        let drifted = ["o0", "o1", "o2", "o3", "o4", "o5"];
        drifted.iter().for_each(|id| estate.cloud.edit(id, BY_HAND));
        let report = estate.driftd.scan(&["--revert"]).exits(0);
        assert_statuses(&report, &["é/Zoë's café = [1] $HOME clean"]);
        assert_eq!(drifted.map(|id| estate.cloud.value(id)), [DEPLOYED; 6]);
        assert_eq!(estate.cloud.writes().len(), 6);
    }
}

#[test]
fn more_targets_than_a_command_line_holds_are_scanned_and_then_reverted_in_turns() {
    let (estate, wrapper) = (Estate::new(Engine::Tofu), Wrapper::around(Engine::Tofu));
    let keys: Vec<String> = (0..7).map(|number| format!("{number}{}", "k".repeat(24_000))).collect();
    let (code, values) = keyed(&keys);
    estate.write("a", &code).repository.write("a/terraform.tfvars.json", &values);
    estate.deploy("a", &[]);
    estate.configure(&format!(
        "[[stack]]\nname = \"a\"\npath = \"REPOSITORY/a\"\nengine = {:?}",
        wrapper.path()
    ));
    let ids = ["o0", "o1", "o2", "o3", "o4", "o5"];
    ids.iter().for_each(|id| estate.cloud.edit(id, BY_HAND));

    assert_eq!(estate.driftd.scan(&["--revert"]).exits(2).findings().len(), 6);
    estate.driftd.scan(&["--revert"]).exits(0);
    assert_eq!(ids.map(|id| estate.cloud.value(id)), [DEPLOYED; 6]);
    assert!(wrapper.take_calls().iter().all(|call| call.len() < 110_000));
}
