//! The edits that could make the code say what is real, best first. A plan has to prove one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::alignment::realigned;
use super::program::Program;
use super::reach::others_changed;
use super::search::{Search, Version};
use super::unplanned::Unplanned;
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
    /// The attributes of other objects to which it gives new values, whether or not a plan shows that.
    pub others: Vec<(Address, String)>,
}

/// There is at least one, and each covers the whole wish. One that seems to change other objects too comes
/// last, for the proof to name them. None reaches what no plan may judge. Writes nothing.
pub fn candidates(code: &Code<'_>, address: &Address, wish: &Wish) -> Result<Vec<Candidate>, NotAdoptable> {
    let start = Program::read(code)?;
    if !address.is_managed() {
        return Err(NotAdoptable::NotDeclared(address.to_string()));
    }
    let search = Search::new(&start, address);
    let mut versions = match wish {
        Wish::Values { edits, deployed } => search.for_values(edits, deployed)?,
        Wish::Gone => search.for_removal()?,
    };
    let is_wished = |own: &Address, name: &str| match wish {
        Wish::Values { edits, .. } => {
            own == address && edits.iter().any(|edit| edit.path().attribute() == name)
        }
        Wish::Gone => false,
    };
    let (unplanned, mut first) = (Unplanned::of(&start), None);
    versions.retain(|version| match unplanned.obstacle_in(&Unplanned::of(&version.program), is_wished) {
        Some(obstacle) => {
            first.get_or_insert(obstacle);
            false
        }
        None => true,
    });
    if let Some(obstacle) = first.filter(|_| versions.is_empty()) {
        return Err(obstacle);
    }
    let narrow = versions.iter().filter(|version| !version.rank.changes_more).count();
    let kept = versions.into_iter().take(MOST_CANDIDATES.min(narrow + 1));
    Ok(kept.map(|version| candidate(code, &start, address, version)).collect())
}

/// For a stack that only shares the edited files: the attributes to which `code.edited` gives new values.
pub fn side_effects(code: &Code<'_>) -> Result<Vec<(Address, String)>, NotAdoptable> {
    let before = Program::read(&Code { edited: &[], ..*code })?;
    let edited = |program: Rc<Program>, edit: &FileEdit| program.with_text(&edit.file, edit.after.clone());
    let after = code.edited.iter().fold(Rc::clone(&before), edited);
    match Unplanned::of(&before).obstacle_in(&Unplanned::of(&after), |_, _| false) {
        Some(obstacle) => Err(obstacle),
        None => Ok(others_changed(&before, &after, None).attributes),
    }
}

fn candidate(code: &Code<'_>, start: &Rc<Program>, address: &Address, version: Version) -> Candidate {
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
    let others = others_changed(start, &version.program, Some(address)).attributes;
    Candidate { files, places: version.places, others }
}
