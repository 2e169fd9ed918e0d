//! Keeps each scan's report in a folder, for programs that read files.
//!
//! A file appears whole or not at all. Retention removes only dated reports, by the time in their names;
//! `latest` and `open-findings` stay, so no open finding leaves the folder.

mod size;

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::OpError;
use super::context::Context;
use crate::config::reports::{ReportFormat, ReportSettings};
use crate::drift::model::report::{OpenFindings, Report, StackReport};
use crate::engine::files::atomic::{self, Readers, UNFINISHED};
use crate::render::markdown;
use crate::text::Word;

const LATEST: &str = "latest";
const OPEN_FINDINGS: &str = "open-findings";
const DATED: &str = "%Y%m%dT%H%M%S%.3fZ";
/// No write takes this long: its process died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const LONGEST_NAME: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub async fn keep(context: &Context, scanned: &StackReport) -> Result<(), OpError> {
    let settings = context.config.reports.clone().unwrap_or_default();
    if settings.formats.is_empty() {
        return Ok(());
    }
    let folder = folder_of(context, &scanned.name);
    let (at, report) = (scanned.scanned_at, Report::new(vec![scanned.clone()]));
    // The report of a scan that lost the database is still worth keeping.
    let open = context.findings_with_answers(&scanned.name).await.map(|findings| OpenFindings { findings });
    let write = move || {
        let failed = |cause| {
            let folder = folder.display();
            OpError::Failed(format!(
                "cannot keep the report in {folder}: {cause}; check reports.dir and its disk"
            ))
        };
        let written = write_report(&folder, &settings, at, &report)
            .map_err(failed)
            .and_then(|()| write_findings(&folder, &settings, &open?).map_err(failed));
        // Even after a failure: on a full disk, this is what makes room for the next report.
        let pruned = prune(&folder, &settings, at);
        let trimmed = size::keep_within(settings.max_size.0, &folder, at);
        written.and(pruned.and(trimmed).map_err(failed))
    };
    tokio::task::spawn_blocking(write).await.map_err(|cause| OpError::Failed(cause.to_string()))?
}

/// Passes each of a stack's JSON files through `edit`. The Markdown beside one that changes is made anew.
pub(in crate::ops) fn rewrite(context: &Context, stack: &str, edit: impl Fn(&mut Value)) -> io::Result<()> {
    let folder = folder_of(context, stack);
    for entry in fs::read_dir(&folder).into_iter().flatten() {
        let file = entry?.path();
        let Some(stem) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")) else {
            continue;
        };
        let Ok(before) = serde_json::from_slice::<Value>(&fs::read(&file)?) else { continue };
        let mut after = before.clone();
        edit(&mut after);
        if after == before {
            continue;
        }
        if file.with_extension(ReportFormat::Markdown.extension()).exists() {
            let text = match serde_json::from_value::<Report>(after.clone()) {
                Ok(report) => markdown::of_report(&report),
                Err(_) => {
                    markdown::of_findings(&serde_json::from_value::<Vec<_>>(after["findings"].clone())?)
                }
            };
            replace(&folder, stem, ReportFormat::Markdown, &text)?;
        }
        replace(&folder, stem, ReportFormat::Json, &format!("{after:#}\n"))?;
    }
    Ok(())
}

fn folder_of(context: &Context, stack: &str) -> PathBuf {
    let dir = context.config.reports.as_ref().and_then(|settings| settings.dir.as_ref());
    dir.map_or(context.data_dir.join("reports"), |dir| context.config.base.join(dir)).join(folder_name(stack))
}

fn write_report(
    folder: &Path,
    settings: &ReportSettings,
    at: DateTime<Utc>,
    report: &Report,
) -> io::Result<()> {
    for &Word(format) in &settings.formats {
        let text = render(format, report, markdown::of_report)?;
        for stem in [at.format(DATED).to_string(), LATEST.to_owned()] {
            replace(folder, &stem, format, &text)?;
        }
    }
    Ok(())
}

fn write_findings(folder: &Path, settings: &ReportSettings, open: &OpenFindings) -> io::Result<()> {
    for &Word(format) in &settings.formats {
        let text = render(format, open, |open| markdown::of_findings(&open.findings))?;
        replace(folder, OPEN_FINDINGS, format, &text)?;
    }
    Ok(())
}

fn render<T: Serialize>(format: ReportFormat, value: &T, markdown: fn(&T) -> String) -> io::Result<String> {
    Ok(match format {
        ReportFormat::Json => serde_json::to_string_pretty(value)? + "\n",
        ReportFormat::Markdown => markdown(value),
    })
}

fn replace(folder: &Path, stem: &str, format: ReportFormat, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    atomic::replace(&folder.join(format!("{stem}.{}", format.extension())), text.as_bytes(), Readers::ByUmask)
}

fn prune(folder: &Path, settings: &ReportSettings, now: DateTime<Utc>) -> io::Result<()> {
    let mut dated = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if name.starts_with(UNFINISHED) && age() > Some(ABANDONED_AFTER) {
            remove(&entry.path())?;
        }
        dated.extend(date_of(&name).map(|at| (at, entry.path())));
    }
    let scans: BTreeSet<DateTime<Utc>> = dated.iter().map(|(at, _)| *at).collect();
    let is_recent = |at: &DateTime<Utc>| (now - *at).to_std().unwrap_or_default() <= settings.retention.0;
    let kept: BTreeSet<_> = scans.into_iter().rev().take(settings.max_per_stack).filter(is_recent).collect();
    dated.iter().filter(|(at, _)| !kept.contains(at)).try_for_each(|(_, path)| remove(path))
}

/// Whoever reads the folder may have taken the file already.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn date_of(file: &str) -> Option<DateTime<Utc>> {
    let stem = stem_of(file)?;
    let at = NaiveDateTime::parse_from_str(stem, DATED).ok()?.and_utc();
    (at.format(DATED).to_string() == stem).then_some(at)
}

/// None unless driftd writes files with that extension.
fn stem_of(file: &str) -> Option<&str> {
    let (stem, extension) = file.rsplit_once('.')?;
    ReportFormat::ALL.iter().any(|format| format.extension() == extension).then_some(stem)
}

/// One plain path component, different for each stack.
fn folder_name(stack: &str) -> String {
    let name = utf8_percent_encode(stack, ESCAPED).to_string();
    match name.get(..LONGEST_NAME) {
        Some(start) => format!("{start}~{}", hex::encode(&Sha256::digest(stack)[..8])),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn left_after_pruning(files: &[&str], settings: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for name in files {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            if name.ends_with("old") {
                file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
        }
        prune(folder.path(), &toml::from_str(settings).unwrap(), "2026-03-31T00:00:00Z".parse().unwrap())
            .unwrap();
        let left = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string());
        left.collect::<Result<BTreeSet<_>, _>>().unwrap().into_iter().collect()
    }

    #[test]
    fn retention_goes_by_age_and_by_number_of_scans() {
        let files = [
            "20260101T000000.000Z.json",
            "20260329T000000.000Z.json",
            "20260330T000000.500Z.json",
            "20260330T000000.500Z.md",
        ];
        assert_eq!(left_after_pruning(&files, ""), files[1..]);
        assert_eq!(left_after_pruning(&files, "max_per_stack = 1"), files[2..]);
        assert_eq!(left_after_pruning(&files, "retention = '1 Day'"), files[2..]);
    }

    #[test]
    fn only_dated_reports_and_abandoned_writes_are_ever_removed() {
        let kept = [
            ".driftd-unfinished-new",
            "20200101T000000.000Z.txt",
            "20200101T000000Z.json",
            "latest.json",
            "notes.old",
            "open-findings.json",
        ];
        let files = [&kept[..], &[".driftd-unfinished-old", "20260330T000000.000Z.md"]].concat();
        assert_eq!(left_after_pruning(&files, "max_per_stack = 0"), kept);
    }

    #[test]
    fn a_reader_of_the_old_file_never_sees_the_new_one_being_written() {
        let folder = tempfile::tempdir().unwrap();
        replace(folder.path(), "latest", ReportFormat::Json, "old").unwrap();
        let reader = fs::File::open(folder.path().join("latest.json")).unwrap();
        replace(folder.path(), "latest", ReportFormat::Json, "new").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert_eq!(fs::read_to_string(folder.path().join("latest.json")).unwrap(), "new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn every_stack_gets_a_folder_of_its_own_inside_the_report_folder() {
        assert_eq!(["prod-eu_1", "..", "envs/prod"].map(folder_name), ["prod-eu_1", "%2E%2E", "envs%2Fprod"]);
        let [one, other] = ["a", "b"].map(|end| folder_name(&("é".repeat(300) + end)));
        assert!(one != other && one.len() < 255);
    }
}
