//! The scripts in the code, with all that goes into them. A state has user data or a function's code only as a hash, and
//! a provisioner or a write-only argument not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::expressions::{Expression, Expressions, Role};
use super::script_files::{Files, files_given, files_named};
use crate::drift::estate::selectors::{Script, TagRead, is_code_about_tags, parts, speaks_of_tags};
use crate::engine::process::environment::Environment;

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
const FOLDER_ARGUMENTS: [&str; 3] = ["source_dir", "source_path", "working_dir"];

#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:var|local|each|module|data)\.[\w.-]+").expect("a valid pattern"));

/// As AWS's API and its SDKs have it: `rule["Description"]` and `.Description`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static DESCRIPTION_READ: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:\[|get\()\s*\\*["'](?i:description|comment)\\*["']|[.?(](?:Description|Comment)\b"#)
        .expect("a valid pattern")
});

/// One for each block that has any, and the places of those that read descriptions.
pub fn scripts(expressions: &Expressions<'_>, environment: &Environment) -> (Vec<Script>, Vec<TagRead>) {
    let mut blocks: BTreeMap<_, Vec<&Expression<'_>>> = BTreeMap::new();
    for expression in expressions.all.iter().filter(|one| is_script(one) || one.role == Role::Environment) {
        blocks.entry((expression.folder, &expression.place)).or_default().push(expression);
    }
    blocks.retain(|_, arguments| arguments.iter().any(|argument| is_script(argument)));

    let (mut scripts, mut tag_reads, mut files) = (Vec::new(), Vec::new(), Files::default());
    for ((_, place), arguments) in blocks {
        let inline = Inline::of(&arguments, expressions);
        let contents = files.contents(inline.files);
        let mut own_text = inline.text;
        if arguments.iter().any(|argument| ["command", "program"].contains(&argument.argument.as_str())) {
            let texts = contents.iter().map(|content| &*content.text).chain([own_text.as_str()]);
            own_text += &inherited(texts, environment);
        }
        let own_text: Arc<str> = own_text.into();
        let (mut texts, mut about_tags) = (vec![own_text.clone()], Vec::new());
        texts.extend(contents.iter().map(|content| content.text.clone()));
        if inline.speaks_of_tags || contents.iter().any(|content| content.speaks_of_tags) {
            about_tags.push(own_text);
            about_tags.extend(contents.iter().map(|content| content.wording.clone()));
        }
        if texts.iter().any(|text| DESCRIPTION_READ.is_match(text)) {
            tag_reads.push(TagRead {
                place: place.clone(),
                of_type: None,
                key: Some("description".to_owned()),
            });
        }
        scripts.push(Script { place: place.clone(), texts, about_tags });
    }
    (scripts, tag_reads)
}

fn is_script(expression: &Expression<'_>) -> bool {
    let is_module_source = expression.argument == "source" && expression.place.starts_with("module.");
    expression.role == Role::Unstored
        || (SCRIPT_ARGUMENTS.contains(&expression.argument.as_str()) && !is_module_source)
}

/// What the code and its variables say of one block's scripts.
#[derive(Default)]
struct Inline {
    text: String,
    speaks_of_tags: bool,
    files: Vec<PathBuf>,
}

impl Inline {
    fn of<'a>(arguments: &[&Expression<'a>], expressions: &Expressions<'a>) -> Inline {
        let mut inline = Inline::default();
        for argument in arguments {
            // As in `environment = { TAG_KEY = "Owner" }`, and `data_wo = { Owner = "me" }`.
            if argument.role == Role::Unstored {
                inline.speaks_of_tags |= speaks_of_tags(&argument.argument) && argument.argument != "tags";
                inline.text += &format!("{}\n", argument.argument);
            }
            for source in expressions.sources(argument) {
                // `var.tags` is no talk of tags.
                let text = REFERENCE.replace_all(source.node.text(), "_");
                inline.text += &format!("{} {text}\n", source.keys.join(" "));
                if !is_script(argument) {
                    continue;
                }
                inline.speaks_of_tags |= text.contains(['"', '<']) && is_code_about_tags(&text);
                for folder in BTreeSet::from_iter([source.folder].into_iter().chain(expressions.root)) {
                    inline.files.extend(files_named(source.node.text(), folder));
                }
                if source.place.starts_with("var.") {
                    let takes_folders = FOLDER_ARGUMENTS.contains(&argument.argument.as_str());
                    inline.files.extend(files_given(source.node.text(), takes_folders));
                }
            }
        }
        inline
    }
}

/// The values of the environment variables that a program on this machine names, as `$TF_VAR_key`.
fn inherited<'t>(texts: impl Iterator<Item = &'t str>, environment: &Environment) -> String {
    let names: BTreeSet<&str> = texts.flat_map(parts).filter(|name| *name != "_").collect();
    let values = names.into_iter().filter_map(|name| environment.get(OsStr::new(name)));
    values.map(|value| value.to_string_lossy() + "\n").collect()
}
