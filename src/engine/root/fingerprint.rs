//! A digest of the files that a plan may read, to tell when the code has changed.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::engine::names::DATA_FOLDER;

/// Larger files go by their size and time.
const LARGEST_READ: u64 = 1 << 20;
/// Below this depth, and past this count, lie build trees rather than templates.
const DEPTH: usize = 6;
const MOST_FILES: usize = 20_000;

/// Covers every file under `folders`, because `file()` and `templatefile()` can read any of them.
/// `own_folder` is driftd's, changes with every scan, and is left out.
pub fn of_files(folders: &[PathBuf], own_folder: &Path) -> Sha256 {
    let mut digest = Sha256::new();
    let folders: BTreeSet<PathBuf> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    // A folder inside another has a walk of its own, and so limits of its own.
    let is_entered = |entry: &DirEntry| {
        entry.depth() == 0
            || (is_input(entry) && entry.path() != own_folder && !folders.contains(entry.path()))
    };
    for folder in &folders {
        // Files before folders, so that the limit never cuts off a module's own sources.
        let walk = WalkDir::new(folder)
            .max_depth(DEPTH)
            .sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
        for entry in walk.into_iter().filter_entry(is_entered).flatten().take(MOST_FILES) {
            let Some(file) = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file) else { continue };
            digest.update(entry.path().as_os_str().as_bytes());
            match (file.len() <= LARGEST_READ).then(|| fs::read(entry.path())) {
                Some(Ok(bytes)) => digest.update(Sha256::digest(bytes)),
                _ => digest.update(format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec())),
            }
        }
    }
    digest
}

fn is_input(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !([".git", DATA_FOLDER, "node_modules"].contains(&&*name)
        || name.starts_with(".terragrunt-")
        || name.contains(".tfstate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_counts_wherever_it_lies_and_states_and_driftds_own_files_do_not() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        let (root, own) = (top.join("root"), top.join("data"));
        for folder in [&root.join("child"), &own] {
            fs::create_dir_all(folder).unwrap();
        }
        let folders = [root.clone(), root.join(".."), root.join("child")];
        let is_noticed = |file: &str| {
            let before = of_files(&folders, &own).finalize();
            fs::write(top.join(file), "new").unwrap();
            before != of_files(&folders, &own).finalize()
        };
        for file in ["main.tf", "root/main.tf", "root/child/policy.json"] {
            assert!(is_noticed(file), "{file}");
        }
        for file in ["root/terraform.tfstate", "data/driftd.db"] {
            assert!(!is_noticed(file), "{file}");
        }
    }
}
