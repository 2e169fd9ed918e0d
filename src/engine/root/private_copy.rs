//! Planning edited code, in a mirror of the root and its modules. No file of the user's is touched.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::mem::replace;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Root;
use super::link_tree::LinkTree;
use crate::drift::plan::folders::OwnFolders;
use crate::engine::EngineError;
use crate::engine::hcl::{CopyEdits, Sources, join_lexically};
use crate::engine::names::{DATA_FOLDER, LOCK_FILE, MODULE_RECORD, TF_DATA_DIR};

pub struct PrivateCopy {
    pub(super) tree: LinkTree,
    data_dir: PathBuf,
}

/// Where a root was before it entered a copy.
pub struct Original {
    link_tree: Option<LinkTree>,
    data_dir: PathBuf,
    variable: Option<OsString>,
    has_run_init: bool,
}

impl PrivateCopy {
    /// What stands before each path in it.
    pub fn mirror(&self) -> String {
        self.tree.top().display().to_string()
    }
}

impl Root {
    pub fn own_folders(&self) -> OwnFolders {
        let data_dir = self.has_own_data_dir().then_some(&self.data_dir);
        let folders = self.settings.own_folders.iter().chain(data_dir);
        OwnFolders {
            mirrors: self.link_tree.iter().map(|tree| tree.top().display().to_string()).collect(),
            folders: folders.map(|folder| folder.display().to_string()).collect(),
        }
    }

    /// None if its plan would be no different.
    pub fn private_copy(&self, edits: &CopyEdits) -> Result<Option<PrivateCopy>, EngineError> {
        let (folder, scratch) = (self.working_folder(), &self.runner.scratch);
        let failed = || EngineError::io("write to", scratch.path());
        let tree = LinkTree::mirroring(folder, &folder.join(LOCK_FILE), scratch).map_err(failed())?;
        let sources = Sources::from_disk(folder, &self.data_dir, self.binary.dialect)?;
        let mut files = sources.edited(edits, &tree.top().display().to_string());
        files.extend(edits.files.iter().map(|(file, text)| (folder.join(file), text.clone())));
        let differs =
            if edits.is_for_its_folder { sources.ask_for_their_folder() } else { !files.is_empty() };
        if !differs {
            return Ok(None);
        }
        files.iter().try_for_each(|(file, text)| tree.write(file, text)).map_err(failed())?;
        self.with_data_dir(tree, folder).map(Some).map_err(failed())
    }

    /// Of the root's own folder, with the lock file that is in use.
    pub(super) fn plain_copy(&self) -> Result<PrivateCopy, EngineError> {
        let scratch = &self.runner.scratch;
        LinkTree::mirroring(self.path(), &self.working_folder().join(LOCK_FILE), scratch)
            .and_then(|tree| self.with_data_dir(tree, self.path()))
            .map_err(EngineError::io("write to", scratch.path()))
    }

    fn with_data_dir(&self, tree: LinkTree, folder: &Path) -> io::Result<PrivateCopy> {
        let data_dir = join_lexically(&self.data_dir, Path::new(""));
        tree.open(&folder.join(DATA_FOLDER))?;
        lead_modules_into(&tree, &data_dir.join(MODULE_RECORD))?;
        Ok(PrivateCopy { data_dir: tree.open(&data_dir)?, tree })
    }

    /// Until [`Root::leave`], the engine runs in the copy, and is given no `init`.
    pub fn enter(&mut self, copy: &PrivateCopy) -> Original {
        Original {
            link_tree: self.link_tree.replace(copy.tree.clone()),
            data_dir: replace(&mut self.data_dir, copy.data_dir.clone()),
            variable: self.environment.insert(TF_DATA_DIR.into(), copy.data_dir.clone().into()),
            has_run_init: replace(&mut self.has_run_init, true),
        }
    }

    pub fn leave(&mut self, original: Original) {
        (self.link_tree, self.data_dir) = (original.link_tree, original.data_dir);
        self.has_run_init = original.has_run_init;
        match original.variable {
            Some(folder) => self.environment.insert(TF_DATA_DIR.into(), folder),
            None => self.environment.remove(&OsString::from(TF_DATA_DIR)),
        };
    }
}

/// A module that is recorded by its absolute path would be read outside the mirror.
fn lead_modules_into(tree: &LinkTree, manifest: &Path) -> io::Result<()> {
    let Ok(bytes) = fs::read(manifest) else { return Ok(()) };
    let mut modules: Value = serde_json::from_slice(&bytes)?;
    for module in modules.get_mut("Modules").and_then(Value::as_array_mut).into_iter().flatten() {
        let folder = PathBuf::from(module["Dir"].as_str().unwrap_or_default());
        if folder.is_absolute() {
            module["Dir"] = tree.open(&folder)?.to_string_lossy().into();
        }
    }
    tree.write(manifest, &modules.to_string())
}
