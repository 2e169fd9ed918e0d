//! The scripts that speak of tags or read descriptions. A state has user data or a function's code only as a hash, and a
//! provisioner's commands or a write-only argument not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::expressions::{Expression, Expressions, Role};
use crate::drift::estate::selectors::{Script, TagRead, is_code_about_tags};
use crate::engine::hcl::module::{file_names, join_lexically};

const SCRIPT_ARGUMENTS: [&str; 14] = [
    "user_data",
    "user_data_base64",
    "custom_data",
    "command",
    "interpreter",
    "inline",
    "script",
    "scripts",
    "program",
    "source",
    "source_dir",
    "source_file",
    "source_path",
    "working_dir",
];
const BYTES_PER_FILE: u64 = 1 << 20;
const ENTRIES_PER_FOLDER: usize = 200;

/// A relative path as far as it is spelled out.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:\$\{path\.\w+\}/|["'=\s])(?<path>[\w.][\w./-]*)(?<computed>\$\{)?"#)
        .expect("a valid pattern")
});

#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:var|local|each|module|data)\.[\w.-]+").expect("a valid pattern"));

/// A short text in quotes, or the one word that ends a setting's line.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)["'][^"'\n]{1,128}["']|[-=:] ?[^\s"']+\r?$"#).expect("a valid pattern")
});

/// As AWS's API, its SDKs and its CLI have it: `rule["Description"]`, `.Description` and `Name=description`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static DESCRIPTION_READ: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:\[|get\()\s*["'](?i:description)["']|[.?(]Description\b|(?i:name\W{1,6}description\W{1,6}values)"#)
        .expect("a valid pattern")
});

/// Those that speak of tags, and the places of those that read descriptions.
pub fn scripts(expressions: &Expressions<'_>) -> (Vec<Script>, Vec<TagRead>) {
    let (mut scripts, mut tag_reads, mut contents) = (Vec::new(), Vec::new(), BTreeMap::new());
    for expression in expressions.all.iter().filter(|expression| is_script(expression)) {
        let (mut texts, mut files) = (Vec::new(), BTreeSet::new());
        for source in expressions.sources(expression) {
            // `var.tags` is no talk of tags.
            texts.push(REFERENCE.replace_all(source.node.text(), "_").into_owned());
            for folder in BTreeSet::from_iter([source.folder].into_iter().chain(expressions.root)) {
                files.extend(files_named(source.node.text(), folder));
            }
        }
        let mut selects = texts.iter().any(|text| text.contains(['"', '<']) && is_code_about_tags(text));
        let mut reads_descriptions = texts.iter().any(|text| DESCRIPTION_READ.is_match(text));
        for file in &files {
            let content = contents.entry(file.clone()).or_insert_with(|| Content::of(file));
            selects |= content.speaks_of_tags;
            reads_descriptions |= content.reads_descriptions;
        }
        if reads_descriptions {
            let key = Some("description".to_owned());
            tag_reads.push(TagRead { place: expression.place.clone(), of_type: None, key });
        }
        if selects {
            // A file's words count once, whichever script names it first.
            texts.extend(
                files.iter().filter_map(|file| Some(std::mem::take(&mut contents.get_mut(file)?.text))),
            );
            for variable in expressions
                .all
                .iter()
                .filter(|other| other.role == Role::Environment && other.place == expression.place)
            {
                texts
                    .extend(expressions.sources(variable).iter().map(|source| source.node.text().to_owned()));
            }
            scripts.push(Script { place: expression.place.clone(), text: texts.join("\n") });
        }
    }
    (scripts, tag_reads)
}

fn is_script(expression: &Expression<'_>) -> bool {
    let is_module_source = expression.argument == "source" && expression.place.starts_with("module.");
    expression.role == Role::WriteOnly
        || (SCRIPT_ARGUMENTS.contains(&expression.argument.as_str()) && !is_module_source)
}

fn files_named(text: &str, folder: &Path) -> Vec<PathBuf> {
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
            let walk =
                WalkDir::new(path).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_own_code);
            files.extend(
                walk.take(ENTRIES_PER_FOLDER)
                    .flatten()
                    .map(DirEntry::into_path)
                    .filter(|path| path.is_file()),
            );
        }
    }
    files
}

fn is_own_code(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !(name.starts_with('.') || name.contains(".tf") && !name.ends_with(".tftpl") || name == "node_modules")
}

#[derive(Default)]
struct Content {
    speaks_of_tags: bool,
    reads_descriptions: bool,
    /// All of a file that speaks of tags, and the constants of any other.
    text: String,
}

impl Content {
    /// A file that is no text has none. One that cannot be read is the plan's to complain of.
    fn of(file: &Path) -> Content {
        let mut bytes = Vec::new();
        let read = File::open(file).and_then(|file| file.take(BYTES_PER_FILE).read_to_end(&mut bytes));
        if read.is_err() || bytes.contains(&0) {
            return Content::default();
        }
        let text = String::from_utf8_lossy(&bytes);
        let reads_descriptions = DESCRIPTION_READ.is_match(&text);
        if is_code_about_tags(&text) {
            return Content { speaks_of_tags: true, reads_descriptions, text: text.into_owned() };
        }
        let constants: Vec<&str> = CONSTANT.find_iter(&text).map(|found| found.as_str()).collect();
        Content { speaks_of_tags: false, reads_descriptions, text: constants.join("\n") }
    }
}
