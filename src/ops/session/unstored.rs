//! A state that the engine could not store after an apply. It may be the only record of what changed, so
//! the engine's file is removed only once a copy is safely on the disk.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};

use crate::engine::scratch::create_private_folder;

/// In the data directory.
const FOLDER: &str = "rescued";

pub(in crate::ops) struct UnstoredState<'a> {
    pub bytes: Vec<u8>,
    /// Where the engine leaves it.
    errored: &'a Path,
}

impl<'a> UnstoredState<'a> {
    /// `printed` is the same state, where the engine could not write the file `errored` either.
    pub fn find(errored: &'a Path, printed: Option<&SecretString>) -> Option<Self> {
        let printed = printed.map(|state| state.expose_secret().as_bytes().to_vec());
        Some(UnstoredState { bytes: printed.or_else(|| fs::read(errored).ok())?, errored })
    }

    /// Moves it out of the engine's folder, which may be temporary, and where it is readable by all.
    /// Gives where it is now.
    pub fn set_aside(&self, data_dir: &Path, name: &str) -> PathBuf {
        let folder = data_dir.join(FOLDER);
        match self.copy_to(&folder, name) {
            Ok(path) => {
                self.remove_the_engines_file();
                path
            }
            Err(cause) => {
                tracing::error!("cannot write to {}: {cause}", folder.display());
                self.errored.to_owned()
            }
        }
    }

    pub fn remove_the_engines_file(&self) {
        // A copy that stays behind holds up further applies, which is the safe side.
        _ = fs::remove_file(self.errored);
    }

    fn copy_to(&self, folder: &Path, name: &str) -> io::Result<PathBuf> {
        create_private_folder(folder)?;
        let mut file =
            tempfile::Builder::new().prefix(name).rand_bytes(0).suffix(".tfstate").tempfile_in(folder)?;
        file.write_all(&self.bytes)?;
        file.as_file().sync_all()?;
        Ok(file.keep()?.1)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_engines_file_goes_only_once_there_is_a_private_copy_and_no_copy_is_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let errored = folder.path().join("errored.tfstate");
        assert!(UnstoredState::find(&errored, None).is_none());
        let set_aside = |text: &str| {
            fs::write(&errored, text).unwrap();
            UnstoredState::find(&errored, None).unwrap().set_aside(folder.path(), "run")
        };

        let copy = set_aside("first");
        assert_eq!(copy, folder.path().join("rescued/run.tfstate"));
        assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!errored.exists());

        assert_eq!(set_aside("second"), errored);
        assert_eq!([&copy, &errored].map(|file| fs::read_to_string(file).unwrap()), ["first", "second"]);
    }
}
