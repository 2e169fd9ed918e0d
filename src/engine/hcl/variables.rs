//! The values that a root's variables are given in files, and which of them are sensitive.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Dialect;
use super::early::RootRun;
use super::module::{Budget, Module};
use super::syntax::{Document, Member, Node};

#[derive(Default)]
pub struct Variables {
    pub sensitive: BTreeSet<String>,
    pub has_ephemeral: bool,
    /// Defaults, and assignments in variable files. A name can come several times.
    pub values: Vec<(String, Value)>,
}

/// The list or object that `text` spells, as on a command line or in `TF_VAR_name`.
pub fn literal_in(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['[', '{']).then_some(())?;
    let document = Document::new("value.hcl".into(), format!("value = {}", text.trim()).into_bytes());
    document.body().member("value")?.value.literal()
}

/// What cannot be read is left out: the engine will say what is wrong with it.
pub fn variables(dir: &Path, dialect: Dialect, var_files: &[PathBuf]) -> Variables {
    let mut variables = Variables::default();
    let module = Module::read(dir, dialect, &mut Budget::full());
    for block in module.iter().flat_map(|module| module.blocks("variable", 1)) {
        let argument = |name: &str| block.body.member(name).map(|member| member.value);
        if argument("sensitive").is_some_and(Node::is_true) {
            variables.sensitive.insert(block.labels.concat());
        }
        variables.has_ephemeral |= argument("ephemeral").is_some_and(Node::is_true);
        let default = argument("default").and_then(Node::literal);
        variables.values.extend(default.map(|value| (block.labels.concat(), value)));
    }
    for path in automatic_files(dir).into_iter().chain(var_files.iter().cloned()) {
        variables.values.extend(assignments_in(path));
    }
    variables
}

/// The value that each variable ends up with, by the engines' order of precedence.
pub(super) fn final_values(module: &Module, run: &RootRun<'_>) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    let mut types = BTreeMap::new();
    for block in module.blocks("variable", 1) {
        let argument = |name: &str| block.body.member(name).map(|member| member.value);
        values.extend(argument("default").map(|default| (block.labels.concat(), default.literal())));
        types.extend(argument("type").map(|kind| (block.labels.concat(), kind.text().trim_matches('"'))));
    }
    let from_text = |name: &str, text: &str| {
        let value = match types.get(name).copied() {
            None | Some("string") => Some(text.into()),
            Some("bool" | "number") => serde_json::from_str(text).ok(),
            Some(_) => literal_in(text),
        };
        (name.to_owned(), value)
    };
    let from_file = |path| assignments_in(path).into_iter().map(|(name, value)| (name, Some(value)));
    values.extend(
        run.environment.iter().filter_map(|(name, text)| {
            Some(from_text(name.to_str()?.strip_prefix("TF_VAR_")?, text.to_str()?))
        }),
    );
    values.extend(automatic_files(run.folder).into_iter().flat_map(from_file));
    for option in run.options.iter().filter_map(|option| option.to_str()) {
        if let Some(file) = option.strip_prefix("-var-file=") {
            values.extend(from_file(run.folder.join(file)));
        } else if let Some((name, text)) = option.strip_prefix("-var=").and_then(|it| it.split_once('=')) {
            values.extend([from_text(name, text)]);
        }
    }
    values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The files that the engine reads unasked, in its order.
pub(super) fn automatic_files(dir: &Path) -> Vec<PathBuf> {
    let ranked = std::fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let native = name.strip_suffix(".json").unwrap_or(&name);
        let comes_later = native.ends_with(".auto.tfvars");
        (comes_later || native == "terraform.tfvars").then(|| (comes_later, entry.path()))
    });
    BTreeSet::from_iter(ranked).into_iter().map(|(_, path)| path).collect()
}

fn assignments_in(path: PathBuf) -> Vec<(String, Value)> {
    let Ok(file) = Budget::full().document(path) else { return Vec::new() };
    file.body().members().filter_map(assignment).collect()
}

/// Unlike in `.tf.json`, a string in `.tfvars.json` is never a template.
fn assignment(Member { key, value, .. }: Member<'_>) -> Option<(String, Value)> {
    let value = if value.is_json() { serde_json::from_str(value.text()).ok() } else { value.literal() };
    key.name().zip(value)
}
