//! Small facts about provider packages, kept on disk between processes. A damaged entry is a miss.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;

use super::Unavailable;
use crate::engine::files::atomic::{self, Readers, UNFINISHED};
use crate::engine::files::scratch::create_private_folder;

/// Entries of providers that are no longer used must go some time. The others are simply made again.
const RETENTION: Duration = Duration::from_secs(14 * 24 * 60 * 60);

pub type Digest = [u8; 32];

pub struct Cache {
    folder: PathBuf,
    /// Held while checksumming, so that stacks which share a package read it once.
    pub checksumming: Mutex<()>,
}

/// SHA-256 of a sequence, in which the boundaries count.
pub fn digest_of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&part.len().to_le_bytes());
        context.update(part);
    }
    let mut digest = Digest::default();
    digest.copy_from_slice(context.finish().as_ref());
    digest
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder, checksumming: Mutex::new(()) }
    }

    pub fn get(&self, kind: &str, key: &Digest) -> Option<Bytes> {
        self.check_private().ok()?;
        let mut value = Bytes::from(fs::read(self.path(kind, key)).ok()?);
        let seal = value.split_off(value.len().checked_sub(size_of::<Digest>())?);
        (seal[..] == digest_of([&key[..], &value])).then_some(value)
    }

    pub fn put(&self, kind: &str, key: &Digest, value: &[u8]) -> Result<(), Unavailable> {
        let write = || {
            create_private_folder(&self.folder)?;
            self.check_private()?;
            self.forget_old(kind)?;
            let sealed = [value, &digest_of([&key[..], value])].concat();
            atomic::replace(&self.path(kind, key), &sealed, Readers::Owner)
        };
        write().map_err(Unavailable::io("write to", &self.folder))
    }

    fn path(&self, kind: &str, key: &Digest) -> PathBuf {
        self.folder.join(format!("{kind}-{}", hex::encode(key)))
    }

    /// Whoever can write here decides which binaries count as verified.
    fn check_private(&self) -> io::Result<()> {
        let folder = self.folder.metadata()?;
        if folder.uid() != nix::unistd::geteuid().as_raw() || folder.mode() & 0o022 != 0 {
            return Err(io::Error::other("another user may write there; make it this user's, with mode 700"));
        }
        Ok(())
    }

    fn forget_old(&self, kind: &str) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let age = entry.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
            let name = entry.file_name().to_string_lossy().into_owned();
            if age > Some(RETENTION)
                && (name.starts_with(&format!("{kind}-")) || name.starts_with(UNFINISHED))
            {
                // Another process may have been quicker.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn filled() -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::new(home.path().join("cache"));
        cache.put("schema", &[1; 32], b"value").unwrap();
        assert_eq!(cache.get("schema", &[1; 32]).unwrap(), "value");
        (home, cache)
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let (_home, cache) = filled();
        let path = cache.path("schema", &[1; 32]);
        let whole = fs::read(&path).unwrap();
        for damaged in [&whole[1..], &whole[..3], &[]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get("schema", &[1; 32]), None);
        }
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_trusted() {
        let (_home, cache) = filled();
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(cache.get("schema", &[1; 32]), None);
        assert!(cache.put("schema", &[1; 32], b"").unwrap_err().to_string().contains("mode 700"));
    }

    #[test]
    fn old_entries_go_when_a_new_one_comes() {
        let (_home, cache) = filled();
        let old = fs::File::open(cache.path("schema", &[1; 32])).unwrap();
        old.set_modified(std::time::UNIX_EPOCH).unwrap();
        cache.put("schema", &[2; 32], b"new").unwrap();
        assert_eq!(cache.get("schema", &[1; 32]), None);
    }
}
