//! What the code selects on and no state shows.

mod expressions;
mod lookups;
mod script_files;
mod scripts;
mod tag_reads;
mod templates;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::expressions::{Expressions, Role};
use super::module::{Budget, Module, file_names};
use super::syntax::Document;
use super::{Dialect, GivenVariables, HclError};
use crate::drift::estate::selectors::CodeSelectors;
use crate::engine::process::environment::Environment;

/// `folders` are the root's and then its modules'. `environment` is the engine's, which its provisioners inherit.
pub fn code_selectors(
    folders: &[PathBuf],
    dialect: Dialect,
    given: &GivenVariables,
    environment: &Environment,
) -> Result<CodeSelectors, HclError> {
    let (mut modules, mut budget) = (Vec::new(), Budget::full());
    // A module that is gone from the disk is the plan's to complain of.
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        modules.push((folder.as_path(), Module::read(folder, dialect, &mut budget)?));
    }
    let mut variable_files = Vec::new();
    if let Some(root) = folders.first() {
        for name in file_names(root).map_err(HclError::reading(root))? {
            if name.trim_end_matches(".json").ends_with(".tfvars") {
                // One that the engine is not given may be unreadable.
                variable_files.extend(budget.document(root.join(name)).ok());
            }
        }
    }
    let mut unreadable = None;
    for file in &given.var_files {
        match budget.document(file.clone()) {
            Ok(document) => variable_files.push(document),
            Err(_) => unreadable = Some(file.display().to_string()),
        }
    }
    for (name, value) in &given.values {
        let text = serde_json::json!({ name: value }).to_string();
        variable_files.push(Document::new("given.tfvars.json".into(), text.into_bytes()));
    }
    let expressions = Expressions::of(&modules, &variable_files);
    let (scripts, reads_in_scripts) = scripts::scripts(&expressions, environment);
    let templates = templates::templates(&expressions);
    let mut texts = texts(&expressions);
    texts.extend(templates.iter().map(|(filler, text)| (filler.place.clone(), text.to_string())));
    let mut tag_reads = tag_reads::tag_reads(&expressions, &templates);
    tag_reads.extend(reads_in_scripts);
    Ok(CodeSelectors {
        lookups: modules.iter().flat_map(|(_, module)| lookups::lookups(module)).collect(),
        tag_reads,
        expressions: texts,
        scripts,
        unreadable,
    })
}

/// Prose and `ignore_changes` select nothing, and nor does what sets a tag without reading another.
fn texts(expressions: &Expressions<'_>) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for expression in &expressions.all {
        let text = expression.node.text();
        let is_inert =
            ["description", "error_message", "ignore_changes"].contains(&expression.argument.as_str());
        let only_sets =
            expression.role == Role::Labelling && !text.contains("tags") && !text.contains("labels");
        if !is_inert && !only_sets && text.contains(|letter: char| letter == '"' || letter.is_uppercase()) {
            texts.push((expression.place.clone(), text.to_owned()));
        }
    }
    texts
}
