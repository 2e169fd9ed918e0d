//! Naming a folder that is full.
//!
//! A program that cannot write its output seldom says so: it prints nothing or half, and ends well. So the
//! temporary folder is tried before and after each run.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;

use super::scratch::is_private_name;
use crate::engine::EngineError;
use crate::engine::process::{Finished, Invocation};

/// A folder that does not take so much is full. A write that failed leaves less than this.
static TRIAL: [u8; 128 << 10] = [0; 128 << 10];
/// Nor one with room for fewer files. A provider that cannot make its socket says only that it did not start.
const FEWEST_FILES: nix::libc::fsfilcnt_t = 32;
/// As Go, git and the C library put it, in lower case.
const COMPLAINTS: [&str; 2] = ["no space left on device", "disk quota exceeded"];

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Full {
    #[error("the temporary folder {} is full; free some space there, or set TMPDIR to another folder", .0.display())]
    Temporary(PathBuf),
    #[error("the data directory {} is full; free some space there, or give it a larger disk", .0.display())]
    Data(PathBuf),
}

/// The two folders that driftd and its engines write to.
#[derive(Clone)]
pub struct Folders {
    temporary: PathBuf,
    data_dir: PathBuf,
}

impl Full {
    /// The temporary folder, if it is why driftd could not write to `path`.
    pub fn behind(cause: &io::Error, path: &Path) -> Option<Full> {
        let temporary = std::env::temp_dir();
        let is_scratch = path.strip_prefix(&temporary).ok()?.iter().next().is_none_or(is_private_name);
        (is_scratch && is_for_lack_of_space(cause)).then_some(Full::Temporary(temporary))
    }

    pub fn path(&self) -> &Path {
        let (Full::Temporary(path) | Full::Data(path)) = self;
        path
    }
}

impl Folders {
    pub fn with(data_dir: &Path) -> Folders {
        Folders { temporary: std::env::temp_dir(), data_dir: data_dir.to_owned() }
    }

    pub fn full(&self) -> Vec<Full> {
        let both = [Full::Temporary(self.temporary.clone()), Full::Data(self.data_dir.clone())];
        both.into_iter().filter(|folder| is_full(folder.path())).collect()
    }

    /// Before a run. An apply above all must not begin where it could not report what it did.
    pub fn confirm_room(&self, invocation: &Invocation<'_>) -> Result<(), Full> {
        self.temporary_for(invocation).into_iter().find(|folder| is_full(folder.path())).map_or(Ok(()), Err)
    }

    /// After a run, while the files of its output still take their room. What a run that only reads has printed is
    /// not to be believed beside a full folder. One that writes has done its work, and its outcome stands.
    pub fn vouch_for(
        &self,
        invocation: &Invocation<'_>,
        mut finished: Finished,
    ) -> Result<Finished, EngineError> {
        let complaint = || {
            // 2 is a plan with changes.
            let has_failed = !matches!(finished.status.code(), Some(0 | 2));
            let mut folders = self.temporary_for(invocation);
            folders.push(Full::Data(self.data_dir.clone()));
            let mut texts = [&finished.stderr, &finished.stdout].into_iter().filter(|_| has_failed);
            texts.find_map(|text| complained_of(text, &folders, is_full))
        };
        match self.confirm_room(invocation).err().or_else(complaint) {
            Some(full) if !invocation.writes => return Err(full.into()),
            Some(full) => {
                tracing::error!("the output of `{}` may be cut off: {full}", invocation.describe());
                finished.stderr.push_str(&format!("\n{full}"));
            }
            None => {}
        }
        Ok(finished)
    }

    /// A stack can give its engine and providers another.
    fn temporary_for(&self, invocation: &Invocation<'_>) -> Vec<Full> {
        let own = invocation.environment.get(OsStr::new("TMPDIR")).map(|own| invocation.folder.join(own));
        let folders = [Some(self.temporary.clone()), own.filter(|own| *own != self.temporary)];
        folders.into_iter().flatten().map(Full::Temporary).collect()
    }
}

/// By trying, since a quota does not show in the free bytes.
fn is_full(folder: &Path) -> bool {
    // Some file systems do not count their files.
    if statvfs(folder).is_ok_and(|disk| disk.files() > 0 && disk.files_available() < FEWEST_FILES) {
        return true;
    }
    let tried = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&TRIAL));
    tried.is_err_and(|cause| is_for_lack_of_space(&cause))
}

fn is_for_lack_of_space(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// The folder that a program ran out of space in. It may have cleared up since, and then only its words tell.
/// They can also be a cloud's, about a disk that is not this machine's.
fn complained_of(text: &str, folders: &[Full], is_full: impl Fn(&Path) -> bool) -> Option<Full> {
    let lower = text.to_ascii_lowercase();
    // The engine wraps its messages, and draws a bar before each line.
    let words: Vec<&str> = lower.split_whitespace().filter(|word| *word != "│").collect();
    let text = words.join(" ");
    let before = &text[..COMPLAINTS.iter().find_map(|complaint| text.find(complaint))?];
    let holds_the_file = |folder: &&Full| {
        let files = before.split_whitespace().rev().take(2).map(|word| word.trim_start_matches(['"', '\'']));
        files.map(Path::new).any(|file| file.starts_with(folder.path().as_os_str().to_ascii_lowercase()))
    };
    let named = folders.iter().filter(holds_the_file).max_by_key(|folder| folder.path().as_os_str().len());
    folders.iter().find(|folder| is_full(folder.path())).or(named).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_names_a_folder_that_is_full_or_holds_the_file() {
        let folders = [Full::Temporary("/Tmp".into()), Full::Data("/Tmp/data".into())];
        for (text, full, expected) in [
            ("write /Tmp/plugin12: no space left on device", "", Some(0)),
            (r#"{"detail":"open /Tmp/a.zip: disk quota exceeded"}"#, "", Some(0)),
            ("│ Error: write\n│ /Tmp/data/roots/x: no space\n│ left on device", "", Some(1)),
            ("fatal: write error: No space left on device", "/Tmp/data", Some(1)),
            ("listen unix /Tmp/plugin3: bind: no space left on device", "", Some(0)),
            ("fatal: write error: No space left on device", "", None),
            ("500: write /var/lib/etcd/wal: no space left on device", "", None),
            ("write /Tmpfiles/x: no space left on device", "", None),
            ("open /Tmp/data/x: permission denied", "/Tmp/data", None),
        ] {
            let found = complained_of(text, &folders, |folder| folder == Path::new(full));
            assert_eq!(found.as_ref(), expected.map(|place: usize| &folders[place]), "{text}");
        }
    }

    #[test]
    fn only_a_lack_of_space_in_the_scratch_folder_is_put_down_to_the_temporary_one() {
        let temporary = std::env::temp_dir();
        for (kind, path, expected) in [
            (ErrorKind::StorageFull, "", true),
            (ErrorKind::QuotaExceeded, "driftd-a1B2c3/plans", true),
            (ErrorKind::PermissionDenied, "driftd-a1B2c3/plans", false),
            (ErrorKind::StorageFull, "volume/providers", false),
            (ErrorKind::StorageFull, "driftd-data/providers", false),
        ] {
            assert_eq!(Full::behind(&kind.into(), &temporary.join(path)).is_some(), expected, "{path}");
        }
    }
}
