//! The `local` backend: a state file, locked with a POSIX record lock.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::settings::Settings;
use super::{Holder, LockStatus, Presence, Unseen};
use crate::engine::names::{STATE_FILE, WORKSPACES_FOLDER};

pub struct LocalFile {
    path: PathBuf,
}

impl LocalFile {
    pub fn new(settings: &Settings) -> LocalFile {
        let path = match &settings.named_workspace {
            None => PathBuf::from(settings.text("path", &[]).unwrap_or(STATE_FILE)),
            Some(workspace) => {
                let directory = settings.text("workspace_dir", &[]).unwrap_or(WORKSPACES_FOLDER);
                [directory, workspace, STATE_FILE].iter().collect()
            }
        };
        LocalFile { path: settings.resolve(path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn presence(&self) -> Result<Presence, Unseen> {
        match tokio::fs::metadata(&self.path).await {
            Ok(metadata) => Ok(Presence::of_size(Some(metadata.len()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Presence::Missing),
            Err(error) => Err(self.unseen(&error)),
        }
    }

    pub async fn lock(&self) -> Result<LockStatus, Unseen> {
        let path = self.path.clone();
        // On another thread, so that a hung network file system meets the time limit.
        let look = tokio::task::spawn_blocking(move || lock_status(&path)).await;
        look.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.unseen(&error))
    }

    fn unseen(&self, error: &io::Error) -> Unseen {
        Unseen(format!("cannot look at {}: {error}", self.path.display()))
    }
}

/// Only the kernel is believed: the record beside the state outlives a crash, and the lock does not.
fn lock_status(path: &Path) -> io::Result<LockStatus> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(LockStatus::Free),
        opened => opened?,
    };
    let mut whole_file = libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    fcntl(&file, FcntlArg::F_GETLK(&mut whole_file))?;
    if whole_file.l_type == libc::F_UNLCK as libc::c_short {
        return Ok(LockStatus::Free);
    }
    let recorded = Holder::from_record(&fs::read(record_path(path)).unwrap_or_default());
    // The kernel gives no number for a process in another namespace.
    Ok(LockStatus::Held(Holder { process: Some(whole_file.l_pid).filter(|id| *id > 0), ..recorded }))
}

fn record_path(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default().to_string_lossy();
    state.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
}
