//! Writes real values into a resource's block, as new text for the caller to save. Only the bytes that must
//! change do, and only literals that feed this one instance are touched.

mod batch;
mod candidates;
mod elements;
mod layout;
mod ownership;
mod patch;
mod render;
mod rewrite;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::module::Module;
use super::syntax::{Document, Node};
use super::{Dialect, HclError, Sources};
use crate::drift::model::path::AttributePath;
use crate::graph::address::Address;
pub use candidates::{Candidate, Code, Wish, candidates};
use ownership::bodies_of;
pub use patch::patch;

/// Indexes in a path count blocks and elements as written, before any of the edits.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    /// `None` removes the key, argument, element or block.
    Set {
        path: AttributePath,
        value: Option<Value>,
    },
    /// Adds to a set, written as a list or as repeated blocks, unless the element is there.
    AddElement {
        path: AttributePath,
        element: Value,
    },
    RemoveElement {
        path: AttributePath,
        element: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    /// Absolute, with symbolic links resolved.
    pub file: PathBuf,
    pub before: String,
    pub after: String,
    /// There is no such file yet.
    pub is_new: bool,
}

/// No variant quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum NotAdoptable {
    #[error("{}:{line}: {obstacle}", file.display())]
    Refused { file: PathBuf, line: usize, obstacle: Obstacle },
    #[error("no resource block declares {0}; check that this checkout is the code that was deployed")]
    NotDeclared(String),
    #[error(transparent)]
    Unreadable(#[from] HclError),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the value comes from the variable `{0}`; change it where that variable is set")]
    Variable(String),
    #[error("the value comes from `local.{0}`; change it there")]
    Local(String),
    #[error("the value comes from a call to `{0}`; change it by hand")]
    Function(String),
    #[error("the value is a template; change it by hand")]
    Template,
    #[error("the value comes from an expression; change it by hand")]
    Expression,
    #[error("a dynamic block generates these blocks; change what it iterates over")]
    DynamicBlock,
    #[error("with `{0}`, an edit would reach every instance; change it by hand")]
    Repeated(&'static str),
    #[error("this module is downloaded, so `init` would undo an edit; change its inputs or its source")]
    DownloadedModule,
    #[error("this file is outside the root, so other roots may use it; change it by hand")]
    OutsideRoot,
    #[error("more than one module call uses this file, so an edit would reach them all; change it by hand")]
    SharedModule,
    #[error("removing this block would bring back the ones that it overrides; change it by hand")]
    LastOverride,
    #[error("no element written here matches the one to remove; change it by hand")]
    NoSuchElement,
    #[error("what is written here does not have the shape of the real value; change it by hand")]
    DifferentShape,
    #[error("this file is not valid UTF-8, or leaves a bracket, string or comment open; repair it first")]
    DamagedFile,
    #[error("the edited file would not read back as intended; change it by hand")]
    NotReadBack,
}

/// The files that `edits` to `address` would change: none if the code already says all of it. Writes nothing.
pub fn adopt(
    root: &Path,
    engine_data_dir: &Path,
    dialect: Dialect,
    address: &Address,
    edits: &[Edit],
) -> Result<Vec<FileEdit>, NotAdoptable> {
    let sources = Sources::from_disk(root, engine_data_dir, dialect)?;
    let original = ownership::module_of(&sources, root, address)?;
    let mut module = original.clone();
    for edit in batch::prepare(edits, &bodies_of(original, address)) {
        apply(&mut module, address, edit)?;
    }

    let mut files = Vec::new();
    for (before, after) in original.documents.iter().zip(module.documents) {
        if before.text != after.text {
            let file = before.path.canonicalize().map_err(HclError::reading(&before.path))?;
            files.push(FileEdit { file, before: before.text.clone(), after: after.text, is_new: false });
        }
    }
    Ok(files)
}

impl Edit {
    fn path(&self) -> &AttributePath {
        let (Edit::Set { path, .. } | Edit::AddElement { path, .. } | Edit::RemoveElement { path, .. }) =
            self;
        path
    }

    fn set(path: AttributePath, value: Option<&Value>) -> Edit {
        Edit::Set { path, value: value.filter(|value| !value.is_null()).cloned() }
    }
}

impl Obstacle {
    fn at(self, node: Node<'_>) -> NotAdoptable {
        NotAdoptable::Refused { file: node.document.path.clone(), line: node.line(), obstacle: self }
    }
}

/// Carries out one edit in small moves, scanning the file again after each.
fn apply(module: &mut Module, address: &Address, edit: Edit) -> Result<(), NotAdoptable> {
    let mut pending = vec![edit];
    while let Some(edit) = pending.pop() {
        let (body, step) = rewrite::next_move(&bodies_of(module, address), &edit)?;
        pending.extend(step.then.into_iter().rev());
        if step.splices.is_empty() {
            continue;
        }
        let not_read_back = Obstacle::NotReadBack.at(body);
        let text = layout::spliced(&body.document.text, step.splices);
        let edited = Document::new(body.document.path.clone(), text.into_bytes());
        let is_intact = edited.is_intact;
        if let Some(document) = module.documents.iter_mut().find(|document| document.path == edited.path) {
            *document = edited;
        }
        let bodies = bodies_of(module, address);
        let is_settled =
            || rewrite::next_move(&bodies, &edit).is_ok_and(|(_, again)| again.splices.is_empty());
        if !is_intact || (matches!(edit, Edit::Set { value: Some(_), .. }) && !is_settled()) {
            return Err(not_read_back);
        }
    }
    Ok(())
}
