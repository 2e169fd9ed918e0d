//! Clearing away a folder that an engine has worked in, without losing the only copy of a state.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::atomic;
use super::scratch::create_private_folder;
use crate::engine::names::ERRORED_STATE;

/// In the data directory: the states that an engine could not store.
pub const RESCUED: &str = "rescued";

#[derive(Clone)]
pub struct Leftovers {
    /// Where applies work whose outcome is not known. An engine can outlive the driftd that started it.
    pub in_use: Vec<PathBuf>,
    pub data_dir: PathBuf,
}

impl Leftovers {
    /// Whether `folder` may be removed now. Any state that an engine left in it has then been copied out.
    pub fn release(&self, folder: &Path) -> bool {
        if self.in_use.iter().any(|path| path.starts_with(folder)) {
            return false;
        }
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        let mut states =
            entries.filter(|entry| entry.file_name() == ERRORED_STATE && entry.file_type().is_file());
        let copied = states.try_for_each(|state| self.copy_out(state.path()));
        copied
            .inspect_err(|cause| tracing::error!("{} holds a state, and stays: {cause}", folder.display()))
            .is_ok()
    }

    /// The copy is named by its content, so a file that is committed with the code is kept only once.
    fn copy_out(&self, state: &Path) -> io::Result<()> {
        let bytes = fs::read(state)?;
        let name = format!("{}.tfstate", hex::encode(&Sha256::digest(&bytes)[..16]));
        let copy = self.data_dir.join(RESCUED).join(name);
        if !bytes.is_empty() && !copy.exists() {
            write_new(&copy, &bytes)?;
            tracing::error!("an engine left {}, which is now kept as {}", state.display(), copy.display());
        }
        Ok(())
    }
}

/// Creates a private file, and its folder if that is missing.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_private_folder(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    atomic::create(path, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_released_only_when_no_apply_works_in_it_and_its_state_is_safe() {
        let home = tempfile::tempdir().unwrap();
        let [busy, idle, data_dir] = ["busy", "idle", "data"].map(|name| home.path().join(name));
        write_new(&idle.join("prod").join(ERRORED_STATE), b"the only copy").unwrap();
        let leftovers = Leftovers { in_use: vec![busy.join("prod")], data_dir: data_dir.clone() };
        assert!(!leftovers.release(&busy));

        fs::write(&data_dir, "not a folder").unwrap();
        assert!(!leftovers.release(&idle));
        fs::remove_file(&data_dir).unwrap();
        assert!(leftovers.release(&idle) && leftovers.release(&idle));
        let copies = fs::read_dir(data_dir.join(RESCUED)).unwrap().map(|copy| fs::read(copy.unwrap().path()));
        assert_eq!(copies.flatten().collect::<Vec<_>>(), [b"the only copy"]);
    }
}
