//! The edits that could make the code say what is real, best first. A plan has to prove one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::alignment::realigned;
use super::program::Program;
use super::search::{Search, Version};
use super::{Edit, FileEdit, NotAdoptable};
use crate::engine::hcl::Dialect;
use crate::graph::address::Address;

const MOST_CANDIDATES: usize = 4;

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

/// There is at least one, and each covers the whole wish. One that seems to change other objects too comes
/// last, for the proof to name them. Writes nothing.
pub fn candidates(code: &Code<'_>, address: &Address, wish: &Wish) -> Result<Vec<Candidate>, NotAdoptable> {
    let start = Program::read(code)?;
    if !address.is_managed() {
        return Err(NotAdoptable::NotDeclared(address.to_string()));
    }
    let search = Search::new(&start, address);
    let versions = match wish {
        Wish::Values { edits, deployed } => search.for_values(edits, deployed)?,
        Wish::Gone => search.for_removal()?,
    };
    let narrow = versions.iter().filter(|version| !version.rank.changes_more).count();
    let kept = versions.into_iter().take(MOST_CANDIDATES.min(narrow + 1));
    Ok(kept.map(|version| candidate(code, &start, version)).collect())
}

fn candidate(code: &Code<'_>, start: &Program, version: Version) -> Candidate {
    let mut files = code.edited.to_vec();
    for (file, before, after) in version.program.edits_since(start) {
        let is_json = file.extension().is_some_and(|end| end == "json");
        let after = if is_json { after.to_owned() } else { realigned(before, after.to_owned()) };
        match files.iter_mut().find(|edit| edit.file == file) {
            Some(earlier) => earlier.after = after,
            None => files.push(FileEdit {
                file: file.to_owned(),
                before: before.to_owned(),
                after,
                is_new: false,
            }),
        }
    }
    Candidate { files, places: version.places }
}
