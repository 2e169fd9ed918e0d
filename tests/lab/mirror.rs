//! The providers that a test's engine can install.
//!
//! An engine checksums its providers at every start, so here a short script stands in for each, and runs it.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::tools::{copy_program, installed, write_script};

/// It has no script, so that driftd's checksum of a real binary is still held against the engines'.
const AS_IT_IS: &str = "terraform-provider-random";

/// The value of `TF_CLI_CONFIG_FILE` that offers the providers of `scripts/tools/LIST.txt`, and no others.
pub fn cli_configuration(list: &str) -> PathBuf {
    folder_of(list).join("cli.tfrc")
}

/// The folder of those providers.
pub fn provider_mirror(list: &str) -> PathBuf {
    folder_of(list).join("mirror")
}

fn folder_of(list: &str) -> PathBuf {
    static FOLDERS: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    // Before the lock, which a missing tool would poison for the tests that need only other ones.
    let real = installed(list, "mirror");
    FOLDERS.lock().unwrap().entry(list.to_owned()).or_insert_with(|| build(&real)).clone()
}

/// The folder is named after what it offers, so later runs find it until a version changes.
fn build(real: &Path) -> PathBuf {
    let entries = WalkDir::new(real).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let binaries: Vec<PathBuf> = entries.filter(|path| path.is_file()).collect();
    let mut hasher = DefaultHasher::new();
    (&binaries, AS_IT_IS).hash(&mut hasher);
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = parent.join(format!("providers-{:x}", hasher.finish()));
    if folder.exists() {
        return folder;
    }

    fs::create_dir_all(parent).unwrap();
    let draft = TempDir::new_in(parent).unwrap();
    for binary in &binaries {
        let offered = draft.path().join("mirror").join(binary.strip_prefix(real).unwrap());
        fs::create_dir_all(offered.parent().unwrap()).unwrap();
        if binary.file_name().unwrap().to_string_lossy().starts_with(AS_IT_IS) {
            copy_program(binary, &offered);
        } else {
            write_script(&offered, &format!("#!/bin/sh\nexec {binary:?} \"$@\"\n"));
        }
    }
    let mirror = folder.join("mirror");
    let settings = format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
    fs::write(draft.path().join("cli.tfrc"), settings).unwrap();
    // Another run of the tests may have been quicker.
    let renamed = fs::rename(&draft, &folder);
    assert!(folder.exists(), "cannot create {}: {renamed:?}", folder.display());
    folder
}
