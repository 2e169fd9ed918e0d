//! What only the configuration's sources can tell, and the edits that write a real value into them.
//!
//! The sources are read by a small structural scanner, not by an HCL crate: those reject files that the
//! engines accept (repeated object keys, deep nesting, a byte-order mark, the JSON syntax), and a missed
//! `ignore_changes` would be a false alarm. The scanner evaluates nothing and accepts any input.

mod adopt;
mod backend;
mod configurations;
mod declarations;
mod derivations;
mod early;
mod edits;
mod evaluation;
mod file_reads;
pub mod import;
mod literal;
mod module;
mod moving;
mod overrides;
mod providers;
mod references;
mod requirements;
mod root;
mod selectors;
mod sources;
mod syntax;
mod tokens;
mod variables;
mod written;

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

pub use adopt::{
    Candidate, Code, Edit, FileEdit, NotAdoptable, Obstacle, Wish, candidates, patch, side_effects,
};
pub use backend::declared_backend;
pub use configurations::{Configuration, Configurations};
pub use early::{GivenVariables, RootRun};
pub use edits::CopyEdits;
pub use literal::escape_templates;
pub use module::{has_configuration, join_lexically};
pub use providers::provider_blocks;
pub use requirements::VersionConstraint;
pub use root::{LockedProvider, RootFacts, UNIT_FILES, locked_providers, root_facts, source_in, unit_source};
pub use selectors::code_selectors;
pub use sources::{Sources, module_folders};
pub use variables::{Variables, literal_in, variables};

/// Which engine's choice of files to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Terraform,
    /// `x.tofu` is read in place of `x.tf`, and `x.tofu.json` in place of `x.tf.json`.
    OpenTofu,
}

#[derive(Debug, thiserror::Error)]
pub enum HclError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} takes the configuration past the limit of {} MiB; split the root", .0.display(), SIZE_LIMIT >> 20)]
    TooLarge(PathBuf),
    #[error("{} makes more than {MODULE_LIMIT} module calls; split the root", .0.display())]
    TooManyModules(PathBuf),
    #[error("the module in {} calls itself; correct the `source` of its module blocks", .0.display())]
    ModuleCycle(PathBuf),
    #[error("the list of modules in {} is damaged; run `init` again", path.display())]
    Manifest { path: PathBuf, source: serde_json::Error },
    #[error("cannot read the configuration inside the saved plan {}; make the plan again", path.display())]
    Plan { path: PathBuf, source: zip::result::ZipError },
}

/// Bytes of source text in one root and all its modules.
const SIZE_LIMIT: u64 = 256 << 20;
const MODULE_LIMIT: usize = 100_000;

impl HclError {
    fn reading(path: &Path) -> impl Fn(io::Error) -> HclError {
        move |source| HclError::Read { path: path.to_owned(), source }
    }
}
