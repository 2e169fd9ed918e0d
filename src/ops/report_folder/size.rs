//! The limit in bytes on the reports of all stacks together.
//!
//! The stack that takes the most room gives up its oldest scan, so a large one does not cost the others their history.

use std::collections::{BTreeMap, BinaryHeap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use chrono::{DateTime, Utc};

use super::{DATED, LATEST, OPEN_FINDINGS, date_of, remove, stem_of};
use crate::config::reports::ReportFormat;

/// The folder is measured again after this part of the limit has been written, and is left with that much room.
/// Measuring it after each scan would cost more than the scan, with many stacks.
const PART: u64 = 10;

static ALLOWANCE: Mutex<Option<Allowance>> = Mutex::new(None);

/// What this process may still write before it measures the folder again.
struct Allowance {
    folder: PathBuf,
    limit: u64,
    bytes: u64,
}

/// driftd's own files in one stack's folder.
#[derive(Default)]
struct StackFiles {
    bytes: u64,
    /// The files of each dated scan, with their sizes.
    scans: BTreeMap<DateTime<Utc>, Vec<(PathBuf, u64)>>,
}

/// Call it when the scan of that time has been written to `stack_folder`.
pub(super) fn keep_within(limit: u64, stack_folder: &Path, at: DateTime<Utc>) -> io::Result<()> {
    let Some(folder) = stack_folder.parent() else { return Ok(()) };
    let mut allowance = ALLOWANCE.lock().unwrap_or_else(PoisonError::into_inner);
    spend(&mut allowance, folder, limit, written_for(stack_folder, at))
}

fn spend(allowance: &mut Option<Allowance>, folder: &Path, limit: u64, written: u64) -> io::Result<()> {
    let known = allowance.take().filter(|known| known.folder == folder && known.limit == limit);
    let bytes = match known.and_then(|known| known.bytes.checked_sub(written)) {
        Some(left) => left,
        None => limit.saturating_sub(trim(folder, limit - limit / PART)?).min(limit / PART),
    };
    *allowance = Some(Allowance { folder: folder.to_owned(), limit, bytes });
    Ok(())
}

/// At most: the files that were replaced are not taken off.
fn written_for(stack_folder: &Path, at: DateTime<Utc>) -> u64 {
    let stems = [&at.format(DATED).to_string(), LATEST, OPEN_FINDINGS].map(str::to_owned);
    let files =
        stems.iter().flat_map(|stem| ReportFormat::ALL.map(|it| format!("{stem}.{}", it.extension())));
    files.filter_map(|file| stack_folder.join(file).metadata().ok()).map(|file| file.len()).sum()
}

/// Gives the bytes that are left, which are more than `most` if nothing else may go.
fn trim(folder: &Path, most: u64) -> io::Result<u64> {
    let mut stacks = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            stacks.extend(files_in(&entry.path()));
        }
    }
    let (doomed, left) = choose(stacks, most);
    // One that cannot be removed does not spare the others.
    let failures: Vec<io::Error> = doomed.iter().filter_map(|file| remove(file).err()).collect();
    failures.into_iter().next().map_or(Ok(left), Err)
}

/// None for a folder that is not a stack's, as one is that has no `latest` or cannot be read.
fn files_in(folder: &Path) -> Option<StackFiles> {
    let (mut stack, mut has_latest) = (StackFiles::default(), false);
    for entry in fs::read_dir(folder).ok()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let (stem, date) = (stem_of(&name), date_of(&name));
        if date.is_none() && !matches!(stem, Some(LATEST | OPEN_FINDINGS)) {
            continue;
        }
        let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file) else { continue };
        has_latest |= stem == Some(LATEST);
        stack.bytes += file.len();
        if let Some(at) = date {
            stack.scans.entry(at).or_default().push((entry.path(), file.len()));
        }
    }
    has_latest.then_some(stack)
}

/// The files to remove, and the bytes that stay. Each stack's newest scan always stays.
fn choose(mut stacks: Vec<StackFiles>, most: u64) -> (Vec<PathBuf>, u64) {
    let mut total: u64 = stacks.iter().map(|stack| stack.bytes).sum();
    let mut largest: BinaryHeap<_> = stacks.iter().map(|stack| stack.bytes).zip(0..).collect();
    let mut doomed = Vec::new();
    while total > most
        && let Some((mut bytes, place)) = largest.pop()
    {
        let stack: &mut StackFiles = &mut stacks[place];
        if stack.scans.len() > 1
            && let Some((_, files)) = stack.scans.pop_first()
        {
            for (file, size) in files {
                (total, bytes) = (total - size, bytes - size);
                doomed.push(file);
            }
            largest.push((bytes, place));
        }
    }
    (doomed, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dated(stack: &str, minute: i64, extension: &str) -> String {
        format!("{stack}/{}.{extension}", DateTime::from_timestamp(minute * 60, 0).unwrap().format(DATED))
    }

    fn write(folder: &Path, file: &str, bytes: usize) {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, vec![b' '; bytes]).unwrap();
    }

    #[test]
    fn the_largest_stack_loses_its_oldest_scans_whole() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for (stack, first, bytes) in [("small", 0, 10), ("large", 10, 100)] {
            write(folder, &format!("{stack}/latest.json"), bytes);
            for minute in first..first + 3 {
                write(folder, &dated(stack, minute, "json"), bytes);
                write(folder, &dated(stack, minute, "md"), bytes);
            }
        }
        assert_eq!(trim(folder, 770).unwrap(), 770);
        assert_eq!(trim(folder, 769).unwrap(), 570);
        let files = [("small", 0, "md"), ("large", 10, "json"), ("large", 10, "md"), ("large", 11, "md")];
        let left =
            files.map(|(stack, minute, extension)| folder.join(dated(stack, minute, extension)).exists());
        assert_eq!(left, [true, false, false, true]);
    }

    #[test]
    fn no_limit_removes_a_newest_report_or_what_is_not_driftds() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (folder, elsewhere) = (folder.path(), elsewhere.path());
        let own = ["prod/latest.json".into(), "prod/open-findings.md".into(), dated("prod", 9, "json")];
        let others = [
            "prod/notes.json".into(),
            dated("prod", 1, "txt"),
            dated("prod/copies", 1, "json"),
            dated("backups", 1, "json"),
            dated("backups", 2, "json"),
            dated(".", 1, "json"),
            dated("linked", 1, "json"),
            dated("linked", 2, "json"),
            "linked/latest.json".into(),
        ];
        std::os::unix::fs::symlink(elsewhere, folder.join("linked")).unwrap();
        for file in own.iter().chain(&others).chain([&dated("prod", 8, "json")]) {
            write(folder, file, 10);
        }
        let link = folder.join(dated("prod", 2, "json"));
        std::os::unix::fs::symlink(folder.join("prod/notes.json"), &link).unwrap();

        assert_eq!(trim(folder, 0).unwrap(), 30);
        assert!(!folder.join(dated("prod", 8, "json")).exists() && link.exists());
        assert!(own.iter().chain(&others).all(|file| folder.join(file).exists()));
    }

    #[test]
    fn the_folder_stays_within_the_limit_and_is_seldom_measured() {
        let (folder, mut allowance, mut measured) = (tempfile::tempdir().unwrap(), None::<Allowance>, 0);
        let folder = folder.path();
        write(folder, "prod/latest.json", 0);
        for minute in 0..300 {
            write(folder, &dated("prod", minute, "json"), 10);
            let before = allowance.as_ref().map_or(0, |it| it.bytes);
            spend(&mut allowance, folder, 1000, 10).unwrap();
            measured += usize::from(allowance.as_ref().unwrap().bytes > before);
            assert!(files_in(&folder.join("prod")).unwrap().bytes <= 1000);
        }
        assert!(measured <= 30 && files_in(&folder.join("prod")).unwrap().bytes >= 900);
        spend(&mut allowance, folder, 100, 0).unwrap();
        assert_eq!(files_in(&folder.join("prod")).unwrap().bytes, 90);
    }
}
