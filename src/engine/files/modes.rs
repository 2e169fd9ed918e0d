//! Giving fetched code the modes that a deployer's copy has. An archive's hash covers them.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use walkdir::WalkDir;

const USUAL_UMASK: u32 = 0o022;

/// Makes what is under `folder` as if it had been written under the usual umask. The folder above must be private.
pub fn undo_umask(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    // Asking the system for the umask would change it, for every thread.
    let sample =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder.join(".."))?;
    let umask = !sample.as_file().metadata()?.permissions().mode() & 0o777;
    if umask == USUAL_UMASK {
        return Ok(());
    }
    for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let mode = entry.path().symlink_metadata()?.permissions().mode() & 0o777;
        if !entry.path_is_symlink() && usual(mode, umask) != mode {
            fs::set_permissions(entry.path(), Permissions::from_mode(usual(mode, umask)))?;
        }
    }
    Ok(())
}

fn usual(mode: u32, umask: u32) -> u32 {
    let owners = mode & 0o500;
    (mode | ((owners >> 3 | owners >> 6) & umask)) & !USUAL_UMASK
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_files_and_programs_get_the_usual_modes_under_any_umask() {
        for umask in [0o002, 0o027, 0o077] {
            assert_eq!([0o666, 0o777].map(|asked| usual(asked & !umask, umask)), [0o644, 0o755]);
        }
    }
}
