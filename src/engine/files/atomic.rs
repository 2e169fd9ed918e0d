//! Writing a file whole or not at all. Its bytes and its name are on disk when a write returns.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// How the name of a file begins while it is written, and after its process died.
pub const UNFINISHED: &str = ".driftd-unfinished-";

/// Who may read the file.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Owner,
    ByUmask,
    /// Those of the file that is replaced.
    AsBefore,
}

pub fn replace(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<()> {
    draft(path, bytes, readers)?.persist(path)?;
    sync_folder_of(path)
}

/// For its owner alone. Fails with [`ErrorKind::AlreadyExists`] rather than replace a file.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    draft(path, bytes, Readers::Owner)?.persist_noclobber(path)?;
    sync_folder_of(path)
}

fn draft(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<NamedTempFile> {
    let mode = Permissions::from_mode(if readers == Readers::ByUmask { 0o666 } else { 0o600 });
    let mut draft =
        tempfile::Builder::new().prefix(UNFINISHED).permissions(mode).tempfile_in(folder_of(path))?;
    draft.write_all(bytes)?;
    if readers == Readers::AsBefore {
        let (old, new) = (fs::metadata(path)?, draft.as_file());
        // Only root may give a file away. Another user can still keep a group that they are in.
        _ = fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid())));
        new.set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    match File::open(folder_of(path))?.sync_all() {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_replacement_overwrites_and_no_draft_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let found = || (fs::read(&path).unwrap(), path.metadata().unwrap().permissions().mode() & 0o777);
        create(&path, b"first").unwrap();
        assert_eq!(create(&path, b"second").unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(found(), (b"first".into(), 0o600));

        fs::set_permissions(&path, Permissions::from_mode(0o766)).unwrap();
        // Only root can do this, and for the others the owner stays their own.
        _ = std::os::unix::fs::chown(&path, Some(1234), Some(1234));
        let owner = || path.metadata().map(|it| (it.uid(), it.gid())).unwrap();
        let before = owner();
        replace(&path, b"third", Readers::AsBefore).unwrap();
        assert_eq!(owner(), before);
        assert_eq!(found(), (b"third".into(), 0o766));
        replace(&path, b"fourth", Readers::Owner).unwrap();
        assert_eq!(found(), (b"fourth".into(), 0o600));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
