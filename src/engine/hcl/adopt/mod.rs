//! Finds the edits that would make the code say what is real, as new text for the caller to prove and save.
//!
//! `in_place` edits the literals in the resource's own block. For the rest, `goals` says which small change is
//! next, `follow` finds the ways to make it, and `search` evaluates each and ranks them by their `reach`.
//! `unplanned` drops those that no plan may judge.

mod alignment;
mod batch;
mod candidates;
mod change;
mod elements;
mod follow;
mod goals;
mod in_place;
mod layout;
mod patch;
mod program;
mod reach;
mod render;
mod rewrite;
mod search;
mod unplanned;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use serde_json::Value;

use super::HclError;
use super::syntax::Node;
use crate::drift::model::path::AttributePath;
pub use candidates::{Candidate, Code, Wish, candidates, side_effects};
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
    /// Writes `[]` where the other edits have removed the last block, which would leave the set to the provider.
    KeepEmpty {
        path: AttributePath,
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
    #[error("the variable `{0}` is given by `-var`, not in a file; change it there")]
    FixedVariable(String),
    #[error("the variable `{0}` is given by `TF_VAR_{0}`, not in a file; change it there")]
    EnvironmentVariable(String),
    #[error("the value comes from `{0}`; change that, or change this by hand")]
    OtherObject(String),
    #[error("the value comes from the key or index that names the object; change it by hand")]
    InstanceKey,
    #[error("the value comes from a call to `{0}`; change it by hand")]
    Function(String),
    #[error("the value is a template; change it by hand")]
    Template,
    #[error("the value comes from an expression; change it by hand")]
    Expression,
    #[error("only a plan can tell which blocks this dynamic block generates; change it by hand")]
    DynamicBlock,
    #[error(
        "this module is downloaded, and none of its inputs changes this; change the module at its source"
    )]
    DownloadedModule,
    #[error(
        "this is Terragrunt's copy of a module, and no input changes this; change the module at its source"
    )]
    UnitModule,
    #[error("no edit of what feeds this would give the real value; change it by hand")]
    NoEffect,
    #[error("the value passes through too many expressions to follow; change it by hand")]
    TooInvolved,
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
    #[error(
        "the edit would also reach {0}, which would act on the cloud's value during a plan; change the code by hand"
    )]
    ActsInAPlan(String),
    #[error("the edit would also change {0}, which no plan shows; change the code by hand")]
    InNoPlan(String),
}

impl Edit {
    fn path(&self) -> &AttributePath {
        let (Edit::Set { path, .. }
        | Edit::AddElement { path, .. }
        | Edit::RemoveElement { path, .. }
        | Edit::KeepEmpty { path }) = self;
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
