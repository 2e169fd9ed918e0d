//! The files that give a Terragrunt unit its inputs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::engine::hcl::syntax::{Document, Node};

/// The included files that can be found without running Terragrunt, in their order.
pub fn includes(unit: &Document) -> Vec<PathBuf> {
    let blocks = [0, 1].into_iter().flat_map(|labels| unit.body().blocks("include", labels));
    blocks.filter_map(|block| located(block.body.member("path")?.value, unit.path.parent()?)).collect()
}

fn located(path: Node<'_>, folder: &Path) -> Option<PathBuf> {
    let Some(("find_in_parent_folders", arguments)) = path.call() else {
        return Some(folder.join(path.string()?)).filter(|file| file.is_file());
    };
    let name = arguments.first().map_or(Some("terragrunt.hcl".to_owned()), |name| name.string())?;
    folder.ancestors().skip(1).map(|parent| parent.join(&name)).find(|file| file.is_file())
}

/// The file beside `unit` that Terragrunt copied to `copy`, in the folder `root`.
pub fn original_of(copy: &Path, root: &Path, unit: &Path) -> Option<PathBuf> {
    let original = unit.parent()?.join(copy.strip_prefix(root).ok()?);
    (fs::read(&original).ok()? == fs::read(copy).ok()?).then_some(original)
}
