//! One copy of each provider for all stacks.
//!
//! The engines' own cache unpacks over a package that another stack may be running. Here the engine
//! downloads into a folder of the stack's own, and a package enters the store whole, by a rename, and
//! is never written again. The engine checks whatever it takes from the store against the lock file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::engine::hcl::LockedProvider;

/// Host, namespace, type, version and platform.
const PACKAGE_DEPTH: usize = 5;

/// Whether these folders, between them, have each locked provider.
pub fn have_all(folders: &[PathBuf], locked: &[LockedProvider]) -> bool {
    let has = |provider: &LockedProvider| {
        folders.iter().any(|folder| folder.join(&provider.source).join(&provider.version).is_dir())
    };
    !locked.is_empty() && locked.iter().all(has)
}

/// Moves the packages that `init` downloaded under `data_dir` to the store, and leaves links to them.
pub fn share(data_dir: &Path, store: &Path) -> io::Result<()> {
    let installed = data_dir.join("providers");
    for place in packages_in(&installed) {
        let Ok(package) = place.canonicalize() else { continue };
        let Ok(name) = place.strip_prefix(&installed) else { continue };
        if !package.starts_with(data_dir) && place.is_symlink() {
            // It is in a mirror or in the store already, but the link may lead through the downloads.
            fs::remove_file(&place)?;
            symlink(&package, &place)?;
            continue;
        }
        if package != place {
            fs::remove_file(&place)?;
            fs::rename(&package, &place)?;
        }
        let shared = store.join(name);
        fs::create_dir_all(shared.parent().unwrap_or(store))?;
        // Another mirror can have other bytes under the same name. Those stay the stack's own.
        if fs::rename(&place, &shared).is_err() {
            if !are_same(&place, &shared).unwrap_or(false) {
                continue;
            }
            fs::remove_dir_all(&place)?;
        }
        symlink(&shared, &place)?;
    }
    Ok(())
}

pub fn unlink(data_dir: &Path) -> io::Result<()> {
    packages_in(&data_dir.join("providers"))
        .iter()
        .filter(|place| place.is_symlink())
        .try_for_each(fs::remove_file)
}

/// Newer engines keep a lock file beside each package.
fn packages_in(folder: &Path) -> Vec<PathBuf> {
    let entries =
        WalkDir::new(folder).min_depth(PACKAGE_DEPTH).max_depth(PACKAGE_DEPTH).into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn are_same(one: &Path, other: &Path) -> io::Result<bool> {
    let files = |top: &Path| -> Vec<PathBuf> {
        let entries = WalkDir::new(top).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|file| Some(file.path().strip_prefix(top).ok()?.to_owned())).collect()
    };
    let names = files(one);
    if names != files(other) {
        return Ok(false);
    }
    for name in names {
        let open =
            |top: &Path| File::open(top.join(&name)).map(|file| BufReader::with_capacity(1 << 20, file));
        let (mut left, mut right) = (open(one)?, open(other)?);
        loop {
            let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
            let length = ours.len().min(theirs.len());
            if ours[..length] != theirs[..length] || ours.is_empty() != theirs.is_empty() {
                return Ok(false);
            } else if length == 0 {
                break;
            }
            left.consume(length);
            right.consume(length);
        }
    }
    Ok(true)
}
