//! This process's private folder for plan files, and the clearing of those that dead processes left.
//!
//! The folder is in the system's temporary directory, so that no backup of the data directory ever
//! holds a plan. The data directory has a locked note of it: a note that can be locked is a dead process's.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir, TempPath};

use super::leftovers::Leftovers;
use super::space::Folders;
use crate::engine::EngineError;

const PREFIX: &str = "driftd-";
const RANDOM_LETTERS: usize = 6;
const PLANS: &str = "plans";

pub struct Scratch {
    /// Names this process among all that ever used the database.
    pub process: String,
    pub folders: Folders,
    folder: TempDir,
    /// The user that the file system gave the folder to.
    owner: u32,
    notes: PathBuf,
    _note: NamedTempFile,
}

impl Scratch {
    pub fn create(data_dir: &Path) -> Result<Scratch, EngineError> {
        let process = uuid::Uuid::new_v4().simple().to_string();
        let notes = data_dir.join("processes");
        let temporary = std::env::temp_dir();
        let failed = || EngineError::io("make a private folder in", &temporary);
        let folder = private_folder_in(&temporary).map_err(failed())?;
        let owner = folder.path().metadata().map_err(failed())?.uid();
        create_private_folder(&folder.path().join(PLANS)).map_err(failed())?;
        let leave_note = || {
            create_private_folder(&notes)?;
            let mut note = tempfile::Builder::new().prefix(&process).rand_bytes(0).tempfile_in(&notes)?;
            note.as_file().lock()?;
            note.write_all(folder.path().as_os_str().as_bytes())?;
            Ok(note)
        };
        let note = leave_note().map_err(EngineError::io("write to", &notes))?;
        Ok(Scratch { process, folders: Folders::with(data_dir), folder, owner, notes, _note: note })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// An empty file that only this user can read. The engine keeps its mode when it writes a plan there.
    pub fn plan_file(&self) -> Result<TempPath, EngineError> {
        self.private_file("")
    }

    pub fn private_file(&self, suffix: &str) -> Result<TempPath, EngineError> {
        let plans = self.path().join(PLANS);
        let create = || {
            self.restore()?;
            create_private_folder(&plans)?;
            NamedTempFile::with_suffix_in(suffix, &plans)
        };
        Ok(create().map_err(EngineError::io("write to", &plans))?.into_temp_path())
    }

    /// An empty folder for an engine to work in.
    pub fn workplace(&self) -> io::Result<TempDir> {
        self.restore()?;
        TempDir::new_in(self.path())
    }

    /// A cleaner of old temporary files may remove the folder under a daemon that scans seldom.
    /// Its name is then free for anyone to take.
    pub(in crate::engine) fn restore(&self) -> io::Result<()> {
        create_private_folder(self.path())?;
        let found = self.path().symlink_metadata()?;
        if found.is_dir() && found.uid() == self.owner {
            return Ok(());
        }
        Err(io::Error::other("something else has taken the place of driftd's private folder; restart driftd"))
    }

    /// Removes dead processes' plans, and names those processes. A folder that an interrupted
    /// apply may still be working in stays for a later sweep.
    pub fn sweep(&self, leftovers: &Leftovers) -> Vec<String> {
        let sweep_one = |note: PathBuf| {
            let file = File::open(&note).ok()?;
            file.try_lock().ok()?;
            let folder = PathBuf::from(std::ffi::OsString::from_vec(fs::read(&note).ok()?));
            // An empty note belongs to a process that is starting, and has yet to lock it.
            folder.file_name()?.to_str().filter(|name| name.starts_with(PREFIX))?;
            let keep_workplaces = !leftovers.release(&folder);
            let doomed = if keep_workplaces { folder.join(PLANS) } else { folder };
            let is_gone = fs::remove_dir_all(&doomed).is_ok() || !doomed.exists();
            if is_gone && !keep_workplaces {
                fs::remove_file(&note).ok()?;
            }
            Some(note.file_name()?.to_string_lossy().into_owned())
        };
        let notes = fs::read_dir(&self.notes).into_iter().flatten().flatten();
        notes.filter_map(|note| sweep_one(note.path())).collect()
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A new folder that only this user can enter, and that goes when dropped.
pub fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(PREFIX)
        .rand_bytes(RANDOM_LETTERS)
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// Whether [`private_folder_in`] gives such names.
pub(super) fn is_private_name(name: &OsStr) -> bool {
    name.as_bytes().strip_prefix(PREFIX.as_bytes()).is_some_and(|rest| rest.len() == RANDOM_LETTERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_was_cleaned_away_is_made_again_and_a_link_in_its_place_is_refused() {
        let data_dir = tempfile::tempdir().unwrap();
        let scratch = Scratch::create(data_dir.path()).unwrap();
        let clean = || fs::remove_dir_all(scratch.path()).unwrap();
        clean();
        assert!(scratch.workplace().unwrap().path().is_dir());
        clean();
        assert!(scratch.plan_file().unwrap().is_file());
        clean();
        std::os::unix::fs::symlink(data_dir.path(), scratch.path()).unwrap();
        assert!(scratch.workplace().is_err() && scratch.plan_file().is_err());
        fs::remove_file(scratch.path()).unwrap();
    }
}
