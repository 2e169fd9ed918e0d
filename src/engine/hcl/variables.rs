//! The values that a root's variables are given in files, and which of them are sensitive.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Dialect;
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
    let is_automatic = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".json").unwrap_or(&name);
        name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
    };
    let automatic =
        std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_automatic);
    for path in automatic.chain(var_files.iter().cloned()) {
        let Ok(file) = Budget::full().document(path) else { continue };
        variables.values.extend(file.body().members().filter_map(assignment));
    }
    variables
}

/// Unlike in `.tf.json`, a string in `.tfvars.json` is never a template.
fn assignment(Member { key, value, .. }: Member<'_>) -> Option<(String, Value)> {
    let value = if value.is_json() { serde_json::from_str(value.text()).ok() } else { value.literal() };
    key.name().zip(value)
}
