//! Every module of a root, from a saved plan or from the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zip::ZipArchive;

use super::declarations::declarations_in;
use super::module::{Budget, Module, files_to_read, join_lexically};
use super::syntax::Document;
use super::{Dialect, HclError, MODULE_LIMIT};
use crate::drift::plan::lifecycle::Declarations;
use crate::engine::names::MODULE_RECORD;
use crate::graph::address::{ModulePath, ModuleStep};

/// Every module's configuration files, by the module's path without instance keys.
pub struct Sources {
    pub(super) modules: BTreeMap<ModulePath, Arc<Module>>,
}

impl Sources {
    /// The sources that a saved plan was made from. None if it is not a zip file, as an encrypted plan is not.
    pub fn from_plan(plan_file: &Path) -> Result<Option<Sources>, HclError> {
        let damaged = |source| HclError::Plan { path: plan_file.to_owned(), source };
        let mut file = File::open(plan_file).map_err(HclError::reading(plan_file))?;
        let mut signature = Vec::new();
        file.by_ref().take(2).read_to_end(&mut signature).map_err(HclError::reading(plan_file))?;
        if signature != b"PK" {
            return Ok(None);
        }
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        // The layout is not a public API. If it ever changes, fail rather than find no `ignore_changes`.
        archive.by_name("tfconfig/modules.json").map_err(damaged)?;

        let mut names_by_key = BTreeMap::<String, BTreeSet<String>>::new();
        for entry in archive.file_names_raw().map(String::from_utf8_lossy) {
            if let Some((key, name)) = entry.strip_prefix("tfconfig/m-").and_then(|rest| rest.split_once('/'))
            {
                names_by_key.entry(key.to_owned()).or_default().insert(name.to_owned());
            }
        }
        let mut budget = Budget::full();
        let mut modules = BTreeMap::new();
        for (key, names) in &names_by_key {
            let mut documents = Vec::new();
            // A plan holds only the files that its engine read, so the wider dialect suits both.
            for name in files_to_read(names, Dialect::OpenTofu) {
                let entry = archive
                    .get_by_raw_name(format!("tfconfig/m-{key}/{name}").as_bytes())
                    .map_err(damaged)?;
                documents.push(Document::new(name.into(), budget.read(entry, plan_file)?));
            }
            modules.insert(module_path(key), Arc::new(Module { documents }));
        }
        Ok(Some(Sources { modules }))
    }

    /// Follows local module calls from `root`, and finds the others where `init` put them. A module that is
    /// not downloaded yet is left out.
    pub fn from_disk(root: &Path, engine_data_dir: &Path, dialect: Dialect) -> Result<Sources, HclError> {
        let installed = installed_modules(engine_data_dir)?;
        let mut budget = Budget::full();
        let mut by_folder = BTreeMap::<PathBuf, Arc<Module>>::new();
        let mut modules = BTreeMap::<ModulePath, Arc<Module>>::new();
        let mut pending = vec![(ModulePath::default(), PathBuf::new())];
        while let Some((path, relative)) = pending.pop() {
            let dir = root.join(&relative);
            let folder = dir.canonicalize().map_err(HclError::reading(&dir))?;
            let module = match by_folder.get(&folder) {
                Some(module) => Arc::clone(module),
                None => Arc::new(Module::read(&dir, dialect, &mut budget)?),
            };
            let mut callers =
                (0..path.0.len()).filter_map(|depth| modules.get(&ModulePath(path.0[..depth].into())));
            if callers.any(|caller| Arc::ptr_eq(caller, &module)) {
                return Err(HclError::ModuleCycle(dir));
            }
            for (name, call) in module.calls() {
                let mut child = path.clone();
                child.0.push(ModuleStep { name, key: None });
                let local = call.local_source.map(|source| join_lexically(&relative, &source));
                pending.extend(local.or_else(|| installed.get(&child).cloned()).map(|dir| (child, dir)));
            }
            by_folder.insert(folder, Arc::clone(&module));
            modules.insert(path, module);
            if modules.len() > MODULE_LIMIT {
                return Err(HclError::TooManyModules(root.to_owned()));
            }
        }
        Ok(Sources { modules })
    }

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

    /// Whether the module, or one that calls it, has a source that is not a local path.
    pub(super) fn is_downloaded(&self, path: &ModulePath) -> bool {
        path.0.iter().enumerate().any(|(depth, step)| {
            let calls = self.modules.get(&ModulePath(path.0[..depth].into())).map(|caller| caller.calls());
            calls.and_then(|mut calls| calls.remove(&step.name)?.local_source).is_none()
        })
    }

    pub fn declarations(&self) -> Declarations {
        self.modules.iter().flat_map(|(path, module)| declarations_in(module, path)).collect()
    }
}

/// `root`, then once each the folders of the modules that `init` recorded, if that record can be read.
pub fn module_folders(root: &Path, engine_data_dir: &Path) -> Vec<PathBuf> {
    let installed = installed_modules(engine_data_dir).unwrap_or_default();
    let folders: BTreeSet<_> =
        installed.values().map(|dir| root.join(dir)).filter(|dir| dir != root).collect();
    std::iter::once(root.to_owned()).chain(folders).collect()
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<InstalledModule>>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModule {
    key: String,
    /// Absolute, or relative to the root.
    dir: PathBuf,
}

fn installed_modules(engine_data_dir: &Path) -> Result<BTreeMap<ModulePath, PathBuf>, HclError> {
    let path = engine_data_dir.join(MODULE_RECORD);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        result => result.map_err(HclError::reading(&path))?,
    };
    if bytes.is_empty() {
        return Ok(BTreeMap::new());
    }
    let manifest: Manifest =
        serde_json::from_slice(&bytes).map_err(|source| HclError::Manifest { path, source })?;
    Ok(manifest.modules.into_iter().flatten().map(|module| (module_path(&module.key), module.dir)).collect())
}

/// The engine's key for `module.a.module.b` is `a.b`.
fn module_path(key: &str) -> ModulePath {
    ModulePath(
        key.split_terminator('.').map(|name| ModuleStep { name: name.to_owned(), key: None }).collect(),
    )
}
