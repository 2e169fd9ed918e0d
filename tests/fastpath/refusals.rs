//! What the fast path leaves to the plain engine.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use driftd::engine::fastpath::Unavailable;
use serde_json::Value;
use walkdir::WalkDir;

use super::harness::{Fast, attached, rest_root};
use crate::lab::{Engine, RestCloud, Root, files_under, run, wait_until};

/// Replaces the link into the provider mirror with a copy, and returns the copy's executable.
fn own_copy_of_provider(root: &Root) -> PathBuf {
    let mut installed = WalkDir::new(root.path().join(".terraform/providers")).into_iter().flatten();
    let link = installed.find(|entry| entry.path_is_symlink()).unwrap().into_path();
    let original = fs::read_dir(link.canonicalize().unwrap()).unwrap().next().unwrap().unwrap();
    fs::remove_file(&link).unwrap();
    fs::create_dir(&link).unwrap();
    // By another process: a file that this one has open for writing cannot be run while other tests fork.
    run(std::process::Command::new("cp").arg(original.path()).arg(&link)).succeeds();
    link.join(original.file_name())
}

#[test]
fn a_binary_altered_after_it_was_verified_never_runs() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    let binary = own_copy_of_provider(&root);
    wait_until("the checksum to be remembered", || {
        fast.attach(&root).unwrap();
        files_under(&fast.settings.cache_dir)
            .keys()
            .any(|file| file.to_string_lossy().starts_with("checksum"))
    });
    fast.runtime.block_on(fast.pool.shut_down());

    let later = Fast::with(|settings| settings.cache_dir = fast.settings.cache_dir.clone());
    let attachment = later.attach(&root).unwrap();
    let modified = binary.metadata().unwrap().modified().unwrap();
    let mut file = fs::File::options().write(true).open(&binary).unwrap();
    file.write_all(b"same size, same modification time").unwrap();
    file.set_modified(modified).unwrap();
    drop(file);

    run(&mut attached(&root, &attachment, &["plan"])).exits(1);
    assert!(attachment.trouble().unwrap().contains("changed on disk"));
    assert!(matches!(later.attach(&root), Err(Unavailable::Unverified { .. })));
    assert_eq!(later.pool.running(), []);
}

#[test]
fn a_lock_file_that_the_engine_would_refuse_is_refused() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Terraform, &cloud);
    root.replace("main.tf", "source =", r#"version = "< 2", source ="#);
    root.run(&["plan"]).exits(1).says("Inconsistent dependency lock file");
    assert!(matches!(fast.attach(&root), Err(Unavailable::Constraint { .. })));

    root.replace("main.tf", "< 2", ">= 2").replace(".terraform.lock.hcl", "h1:", "zh:");
    assert!(matches!(fast.attach(&root), Err(Unavailable::Unverified { .. })));
    root.remove(".terraform");
    assert!(matches!(fast.attach(&root), Err(Unavailable::NotInstalled { .. })));
    root.remove(".terraform.lock.hcl");
    assert!(matches!(fast.attach(&root), Err(Unavailable::NothingLocked)));
}

#[test]
fn a_type_missing_from_the_trimmed_schema_fails_the_run() {
    for engine in Engine::BOTH {
        let (cloud, fast) = (RestCloud::start(), Fast::new());
        let root = rest_root(engine, &cloud);
        root.write("main.tf", &cloud.provider());
        let attachment = fast.attach_as("prod", &root, &BTreeSet::new()).unwrap();
        for mode in ["-refresh-only", "-refresh=false"] {
            run(&mut attached(&root, &attachment, &["plan", mode])).exits(1);
        }
    }
}

#[test]
fn nothing_can_be_applied_through_it() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    root.replace("main.tf", "value = 1", "value = 2");
    let attachment = fast.attach(&root).unwrap();
    run(&mut attached(&root, &attachment, &["apply", "-auto-approve"])).exits(1);
    assert!(attachment.trouble().unwrap().contains("ApplyResourceChange"));
    assert_eq!(cloud.value("web"), 1);
}

#[test]
fn sockets_are_private_and_go_with_the_attachment() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    let attachment = fast.attach(&root).unwrap();
    let reattach: Value = serde_json::from_str(attachment.environment().1.to_str().unwrap()).unwrap();
    let relay = &reattach["registry.opentofu.org/hashicorp/restapi"];
    assert_eq!(relay["ProtocolVersion"], 6);
    assert_ne!(relay["Pid"], std::process::id());
    let folder = Path::new(relay["Addr"]["String"].as_str().unwrap()).parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    fast.finish(attachment, &root, &[]);
    let left = fs::read_dir(&fast.settings.run_dir).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), ["cache"]);
}
