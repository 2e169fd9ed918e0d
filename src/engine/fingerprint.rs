//! A digest of the files that a plan may read, to tell when the code has changed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

/// Larger files go by their size and time.
const LARGEST_READ: u64 = 1 << 20;
/// Below this depth, and past this count, lie build trees rather than templates.
const DEPTH: usize = 6;
const MOST_FILES: usize = 20_000;

/// Covers every file under `folders`, because `file()` and `templatefile()` can read any of them.
pub fn of_files(folders: &[PathBuf], own_folder: &Path) -> Sha256 {
    let mut digest = Sha256::new();
    let is_inside_another = |folder: &Path| {
        folders.iter().any(|other| other != folder && folder.parent().is_some_and(|parent| parent == other))
    };
    for folder in folders.iter().filter(|folder| !is_inside_another(folder)) {
        // Files before folders, so that the limit never cuts off a module's own sources.
        let walk = WalkDir::new(folder)
            .max_depth(DEPTH)
            .sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
        let entries = walk
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || (is_input(entry) && entry.path() != own_folder));
        for entry in entries.flatten().take(MOST_FILES) {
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
    !([".git", ".terraform", "node_modules"].contains(&&*name)
        || name.starts_with(".terragrunt-")
        || name.contains(".tfstate"))
}
