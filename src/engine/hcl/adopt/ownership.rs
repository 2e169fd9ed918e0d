//! Whether a resource's block belongs to one instance in one root, so that editing it changes nothing else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{NotAdoptable, Obstacle};
use crate::engine::hcl::module::Module;
use crate::engine::hcl::syntax::Node;
use crate::engine::hcl::{HclError, Sources};
use crate::graph::address::{Address, ModulePath};

impl Sources {
    /// Every module's files, with symbolic links resolved.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let documents = self.modules.values().flat_map(|module| &module.documents);
        let paths: BTreeSet<&PathBuf> = documents.map(|document| &document.path).collect();
        paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// The folders in which a new file would become a part of the code, with symbolic links resolved.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let documents = self.modules.values().filter_map(|module| module.documents.first());
        documents.filter_map(|document| document.path.parent()?.canonicalize().ok()).collect()
    }
}

/// The module that declares `address`, if its block may be edited.
pub fn module_of<'a>(
    sources: &'a Sources,
    root: &Path,
    address: &Address,
) -> Result<&'a Module, NotAdoptable> {
    let not_declared = || NotAdoptable::NotDeclared(address.to_string());
    let steps = address.module.without_keys().0;
    let module_at =
        |depth: usize| sources.modules.get(&ModulePath(steps[..depth].into())).ok_or_else(not_declared);
    for (depth, step) in steps.iter().enumerate() {
        let caller = module_at(depth)?;
        let calls = caller.blocks("module", 1).filter(|block| block.labels == [step.name.as_str()]);
        let calls: Vec<_> = calls.map(|block| block.body).collect();
        let source = calls.iter().rev().find_map(|call| call.member("source")).ok_or_else(not_declared)?;
        if caller.calls().get(&step.name).is_none_or(|call| call.local_source.is_none()) {
            return Err(Obstacle::DownloadedModule.at(source.whole));
        }
        refuse_repetition(&calls)?;
    }

    let module = module_at(steps.len())?;
    let bodies = bodies_of(module, address);
    if bodies.is_empty() || !address.is_managed() {
        return Err(not_declared());
    }
    refuse_repetition(&bodies)?;
    let root = root.canonicalize().map_err(HclError::reading(root))?;
    for body in bodies {
        let path = &body.document.path;
        let file = path.canonicalize().map_err(HclError::reading(path))?;
        let documents = sources.modules.values().flat_map(|module| &module.documents);
        let twins = documents.filter(|other| other.text == body.document.text);
        if !file.starts_with(&root) {
            return Err(Obstacle::OutsideRoot.at(body));
        } else if twins.filter(|twin| twin.path.canonicalize().is_ok_and(|twin| twin == file)).count() > 1 {
            return Err(Obstacle::SharedModule.at(body));
        } else if !body.document.is_intact {
            return Err(Obstacle::DamagedFile.at(body));
        }
    }
    Ok(module)
}

/// The resource's body, then those that override it.
pub fn bodies_of<'a>(module: &'a Module, address: &Address) -> Vec<Node<'a>> {
    let labels = [address.resource_type.as_str(), address.name.as_str()];
    module.blocks("resource", 2).filter(|block| block.labels == labels).map(|block| block.body).collect()
}

fn refuse_repetition(bodies: &[Node<'_>]) -> Result<(), NotAdoptable> {
    for name in ["count", "for_each"] {
        if let Some(argument) = bodies.iter().rev().find_map(|body| body.member(name)) {
            return Err(Obstacle::Repeated(name).at(argument.whole));
        }
    }
    Ok(())
}
