//! What the code selects on and no state shows.

mod expressions;
mod lookups;
mod scripts;
mod tag_reads;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::expressions::Expressions;
use super::module::{Budget, Module, file_names};
use super::{Dialect, HclError};
use crate::drift::estate::selectors::CodeSelectors;

/// `folders` are the root's and then its modules'.
pub fn code_selectors(folders: &[PathBuf], dialect: Dialect) -> Result<CodeSelectors, HclError> {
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
    let expressions = Expressions::of(&modules, &variable_files);
    let (scripts, reads_in_scripts) = scripts::scripts(&expressions);
    let mut tag_reads = tag_reads::tag_reads(&expressions);
    tag_reads.extend(reads_in_scripts);
    Ok(CodeSelectors {
        lookups: modules.iter().flat_map(|(_, module)| lookups::lookups(module)).collect(),
        tag_reads,
        scripts,
    })
}
