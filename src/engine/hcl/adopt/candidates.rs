//! The edits that could make the code say what is real, best first. A plan has to prove one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Edit, FileEdit, NotAdoptable, adopt};
use crate::engine::hcl::Dialect;
use crate::graph::address::Address;

/// One stack's code, and where its variables get their values.
pub struct Code<'a> {
    pub root: &'a Path,
    pub data_dir: &'a Path,
    pub dialect: Dialect,
    pub workspace: &'a str,
    /// The stack's own `-var-file` list, in order. Those that the engine reads unasked are found here.
    pub var_files: &'a [PathBuf],
    /// Given by `-var`, which beats every file.
    pub fixed_variables: &'a BTreeSet<String>,
    /// Given by `TF_VAR_`, which beats a default and loses to a file.
    pub environment_variables: &'a BTreeSet<String>,
    /// A Terragrunt unit's own file. `root` is then a copy of its module, and is not edited.
    pub unit: Option<&'a Path>,
    /// The edits for earlier findings, which the candidates build on.
    pub edited: &'a [FileEdit],
}

pub enum Wish {
    /// `deployed` is the object as it was deployed, which tells what fed it where the code alone does not.
    Values {
        edits: Vec<Edit>,
        deployed: Value,
    },
    Gone,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    /// All edits so far. `before` is what is on disk.
    pub files: Vec<FileEdit>,
    /// The file and line of each edit for this wish. None if the code already says all of it.
    pub places: Vec<(PathBuf, usize)>,
}

/// Each candidate covers the whole wish. Writes nothing.
pub fn candidates(code: &Code<'_>, address: &Address, wish: &Wish) -> Result<Vec<Candidate>, NotAdoptable> {
    let Wish::Values { edits, .. } = wish else { return Ok(Vec::new()) };
    let files = adopt(code.root, code.data_dir, code.dialect, address, edits)?;
    let places = files.iter().map(|edit| (edit.file.clone(), 1)).collect();
    Ok(vec![Candidate { files: [code.edited, &files].concat(), places }])
}
