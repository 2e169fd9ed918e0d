//! The files that go into a script.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::drift::estate::selectors::{is_code_about_tags, parts};
use crate::engine::hcl::module::{file_names, join_lexically};

const BYTES_PER_FILE: u64 = 1 << 20;
const ENTRIES_PER_FOLDER: usize = 200;

/// A relative path as far as it is spelled out.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:\$\{path\.\w+\}/|["'=\s])(?<path>[\w.][\w./-]*)(?<computed>\$\{)?"#)
        .expect("a valid pattern")
});

/// A short text in quotes, or the one word that ends a setting's line.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)["'][^"'\n]{1,128}["']|[-=:] ?[^\s"']+\r?$"#).expect("a valid pattern")
});

/// Each file is read once, however many scripts name it.
#[derive(Default)]
pub struct Files {
    contents: BTreeMap<PathBuf, Content>,
    folders: BTreeMap<PathBuf, Vec<PathBuf>>,
}

pub struct Content {
    pub speaks_of_tags: bool,
    pub text: Arc<str>,
    /// All of a file that speaks of tags, and the constants of any other.
    pub wording: Arc<str>,
    /// The files near it that it may run or import.
    calls: Vec<PathBuf>,
}

impl Files {
    /// Of these files, and of all that they call.
    pub fn contents(&mut self, mut pending: Vec<PathBuf>) -> Vec<&Content> {
        let mut seen = BTreeSet::new();
        while let Some(file) = pending.pop() {
            if !seen.insert(file.clone()) {
                continue;
            }
            if !self.contents.contains_key(&file) {
                let content = self.read(&file);
                self.contents.insert(file.clone(), content);
            }
            pending.extend(self.contents[&file].calls.iter().cloned());
        }
        seen.iter().map(|file| &self.contents[file]).collect()
    }

    fn read(&mut self, file: &Path) -> Content {
        let text: Arc<str> = text_of(file).into();
        let speaks_of_tags = is_code_about_tags(&text);
        let mut wording = text.clone();
        if !speaks_of_tags {
            wording = Vec::from_iter(CONSTANT.find_iter(&text).map(|found| found.as_str())).join("\n").into();
        }
        let folder = file.parent().unwrap_or(file);
        let near = self.folders.entry(folder.to_owned()).or_insert_with(|| files_under(folder, 2).collect());
        let words: BTreeSet<&str> = parts(&text).collect();
        let calls = near.iter().filter(|other| is_called(other, &words)).cloned().collect();
        Content { speaks_of_tags, text, wording, calls }
    }
}

/// A script names another file in full. Only code is imported by its stem.
fn is_called(file: &Path, words: &BTreeSet<&str>) -> bool {
    let is_imported =
        ["py", "js", "mjs", "cjs", "ts", "rb"].iter().any(|end| file.extension() == Some(end.as_ref()));
    let name = if is_imported { file.file_stem() } else { file.file_name() };
    name.is_some_and(|name| parts(&name.to_string_lossy()).all(|part| words.contains(part)))
}

/// A file that is no text has none. One that cannot be read is the plan's to complain of.
fn text_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    // The kernel's files have no length, and reading one can wait for ever.
    let length = file.metadata().map_or(0, |found| found.len()).min(BYTES_PER_FILE);
    let read = File::open(file).and_then(|file| file.take(length).read_to_end(&mut bytes));
    if read.is_err() || bytes.contains(&0) {
        return String::new();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn files_named(text: &str, folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for groups in PATH.captures_iter(text) {
        let spelled = &groups["path"];
        // Any file of `scripts` may be `scripts/${var.role}.sh`.
        let known = match groups.name("computed") {
            Some(_) => spelled.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => spelled,
        };
        let path = join_lexically(folder, Path::new(known));
        if path.is_file() {
            files.push(path);
        } else if path == folder {
            // `kubectl apply -f .` takes the manifests. The rest of this folder is the module itself.
            let names = file_names(folder).unwrap_or_default().into_iter();
            let manifests = names.filter(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
            files.extend(manifests.take(ENTRIES_PER_FOLDER).map(|name| folder.join(name)));
        } else if !folder.starts_with(&path) {
            files.extend(files_under(&path, usize::MAX));
        }
    }
    files
}

/// The files that a variable names by their absolute paths, as Terragrunt's `get_terragrunt_dir()` makes them.
/// A path in a script is mostly one on another machine, so a folder counts only if `takes_folders`.
pub fn files_given(text: &str, takes_folders: bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'=\\".contains(letter));
    for path in words.chain([text.trim_matches('"')]).map(Path::new).filter(|path| path.is_absolute()) {
        match path.metadata() {
            Ok(found) if found.is_file() => files.push(path.to_owned()),
            Ok(found) if found.is_dir() && takes_folders => files.extend(files_under(path, usize::MAX)),
            _ => {}
        }
    }
    files
}

fn files_under(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(is_own_code).take(ENTRIES_PER_FOLDER);
    entries.flatten().map(DirEntry::into_path).filter(|path| path.is_file())
}

fn is_own_code(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !(name.starts_with('.') || name.contains(".tf") && !name.ends_with(".tftpl") || name == "node_modules")
}
