//! What a folder's own files say about it, before any `init`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::module::{Budget, Module, join_lexically};
use super::syntax::{Block, Document, Node};
use super::{Dialect, HclError};

pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RootFacts {
    /// The backend's type, or `cloud` for a `cloud` block.
    pub backend: Option<String>,
    /// The folders that it calls directly: its own folder joined with each source, with `..` resolved by name.
    pub local_modules: Vec<PathBuf>,
    pub calls_modules: bool,
    pub has_provider_block: bool,
    pub has_encryption: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockedProvider {
    pub source: String,
    pub version: String,
    pub hashes: Vec<String>,
}

pub fn root_facts(dir: &Path, dialect: Dialect) -> Result<RootFacts, HclError> {
    let module = Module::read(dir, dialect, &mut Budget::full())?;
    let sources = module.calls().into_values().filter_map(|call| call.local_source);
    let local_modules: BTreeSet<_> = sources.map(|source| join_lexically(dir, &source)).collect();
    let mut facts = RootFacts {
        local_modules: local_modules.into_iter().collect(),
        calls_modules: module.blocks("module", 1).next().is_some(),
        has_provider_block: module.blocks("provider", 1).next().is_some(),
        ..RootFacts::default()
    };
    for settings in module.blocks("terraform", 0) {
        let backend = settings.body.blocks("backend", 1).pop().map(|block| block.labels.concat());
        let cloud = settings.body.blocks("cloud", 0).pop().map(|_| "cloud".to_owned());
        facts.backend = backend.or(cloud).or(facts.backend);
        facts.has_encryption |= !settings.body.blocks("encryption", 0).is_empty();
    }
    Ok(facts)
}

/// The text of a Terragrunt unit's `source`, unevaluated.
pub fn unit_source(dir: &Path) -> Option<String> {
    source_in(UNIT_FILES.iter().map(|name| dir.join(name)).find(|path| path.is_file())?)
}

/// As [`unit_source`], for any of a unit's files.
pub fn source_in(path: PathBuf) -> Option<String> {
    let document = Budget::full().document(path).ok()?;
    let source = document.body().blocks("terraform", 0).pop()?.body.member("source")?;
    Some(source.value.text().trim_matches('"').to_owned())
}

/// The selections in a `.terraform.lock.hcl`.
pub fn locked_providers(lock_file_text: &str) -> Vec<LockedProvider> {
    let document = Document::new(PathBuf::new(), lock_file_text.into());
    document.body().blocks("provider", 1).iter().filter_map(locked_provider).collect()
}

fn locked_provider(block: &Block<'_>) -> Option<LockedProvider> {
    let hashes = block.body.member("hashes").and_then(|hashes| hashes.value.elements());
    Some(LockedProvider {
        source: block.labels.concat(),
        version: block.body.member("version")?.value.string()?,
        hashes: hashes.into_iter().flatten().filter_map(Node::string).collect(),
    })
}
