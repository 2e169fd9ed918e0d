//! The scripts that speak of tags. A state has user data or a function's code only as a hash, and a
//! provisioner's commands not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::expressions::{Expression, Expressions};
use crate::drift::estate::selectors::{Script, is_code_about_tags};
use crate::engine::hcl::module::join_lexically;

const SCRIPT_ARGUMENTS: [&str; 13] = [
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
];
const BYTES_PER_FILE: u64 = 1 << 20;
const ENTRIES_PER_FOLDER: usize = 200;

/// A relative path as far as it is spelled out.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:(?<anchor>\$\{path\.\w+\}/|")|\s)(?<path>[\w.][\w./-]*)(?<computed>\$\{)?"#)
        .expect("a valid pattern")
});

#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:var|local|each|module|data)\.[\w.-]+").expect("a valid pattern"));

pub fn scripts(expressions: &Expressions<'_>) -> Vec<Script> {
    let (mut scripts, mut contents) = (Vec::new(), BTreeMap::new());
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
        for file in files {
            let content = contents.entry(file).or_insert_with_key(|file| about_tags(file));
            selects |= content.is_some();
            // Its words count once, whichever script names it first.
            texts.extend(content.as_mut().map(std::mem::take));
        }
        if selects {
            scripts.push(Script { place: expression.place.clone(), text: texts.join("\n") });
        }
    }
    scripts
}

fn is_script(expression: &Expression<'_>) -> bool {
    let is_module_source = expression.argument == "source" && expression.place.starts_with("module.");
    SCRIPT_ARGUMENTS.contains(&expression.argument.as_str()) && !is_module_source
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
        } else if groups.name("anchor").is_some() && !folder.starts_with(&path) {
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

/// None also for a file that is no text. One that cannot be read is the plan's to complain of.
fn about_tags(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(BYTES_PER_FILE).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    (!text.contains('\0') && is_code_about_tags(&text)).then(|| text.into_owned())
}
