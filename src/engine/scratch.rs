//! This process's private folder for plan files, and the clearing of those that dead processes left.
//!
//! The folder is in the system's temporary directory, so that no backup of the data directory ever
//! holds a plan. The data directory has a locked note of it: a note that can be locked is a dead process's.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir, TempPath};

use super::EngineError;

const PREFIX: &str = "driftd-";
const PLANS: &str = "plans";

pub struct Scratch {
    /// Names this process among all that ever used the database.
    pub process: String,
    folder: TempDir,
    notes: PathBuf,
    _note: NamedTempFile,
}

impl Scratch {
    pub fn create(data_dir: &Path) -> Result<Scratch, EngineError> {
        let (process, notes) = (uuid::Uuid::new_v4().simple().to_string(), data_dir.join("processes"));
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(EngineError::io("make a private folder in", &std::env::temp_dir()))?;
        let leave_note = || {
            create_private_folder(&folder.path().join(PLANS))?;
            create_private_folder(&notes)?;
            let mut note = tempfile::Builder::new().prefix(&process).rand_bytes(0).tempfile_in(&notes)?;
            note.as_file().lock()?;
            note.write_all(folder.path().as_os_str().as_bytes())?;
            Ok(note)
        };
        let note = leave_note().map_err(EngineError::io("write to", &notes))?;
        Ok(Scratch { process, folder, notes, _note: note })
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
        // A cleaner of old temporary files may have removed it under a daemon that scans seldom.
        let file = create_private_folder(&plans).and_then(|()| NamedTempFile::with_suffix_in(suffix, &plans));
        Ok(file.map_err(EngineError::io("write to", &plans))?.into_temp_path())
    }

    /// Removes dead processes' plans, and names those processes. With `keep_workplaces`, what an
    /// interrupted apply may still be working in stays for a later sweep.
    pub fn sweep(&self, keep_workplaces: bool) -> Vec<String> {
        let sweep_one = |note: PathBuf| {
            let file = File::open(&note).ok()?;
            file.try_lock().ok()?;
            let folder = PathBuf::from(std::ffi::OsString::from_vec(fs::read(&note).ok()?));
            // An empty note belongs to a process that is starting, and has yet to lock it.
            folder.file_name()?.to_str().filter(|name| name.starts_with(PREFIX))?;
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
