//! A mirror of a root's folder, made of symbolic links, in which `init` can write its lock file and
//! driftd can put edited files.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use crate::engine::files::scratch::Scratch;
use crate::engine::names::{DATA_FOLDER, LOCK_FILE, MODULE_RECORD};

/// It goes with its last clone.
#[derive(Clone)]
pub struct LinkTree {
    pub folder: PathBuf,
    top: PathBuf,
    _tree: Arc<TempDir>,
}

impl LinkTree {
    /// Every folder above `root` is mirrored too, so that `../modules` leads where it does from `root`.
    pub fn mirroring(root: &Path, lock_file: &Path, scratch: &Scratch) -> io::Result<LinkTree> {
        let tree = scratch.workplace()?;
        let top = tree.path().canonicalize()?;
        let (mut real, mut folder) = (PathBuf::from("/"), top.clone());
        for component in root.components() {
            let Component::Normal(name) = component else { continue };
            // A folder on the way that cannot be listed can hold nothing that the code needs.
            _ = link_entries(&real, &folder, |entry| {
                entry != name && !scratch.path().starts_with(real.join(entry))
            });
            real.push(name);
            folder.push(name);
            fs::create_dir(&folder)?;
        }
        link_entries(root, &folder, |entry| entry != LOCK_FILE && entry != DATA_FOLDER)?;
        if lock_file.exists() {
            fs::write(folder.join(LOCK_FILE), fs::read(lock_file)?)?;
        }
        Ok(LinkTree { folder, top, _tree: Arc::new(tree) })
    }

    /// What stands for `/`.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The mirror of the folder `path`, with no link on the way to it, so that nothing written there gets out.
    pub fn open(&self, path: &Path) -> io::Result<PathBuf> {
        let (mut real, mut folder) = (PathBuf::from("/"), self.top.clone());
        for component in path.components() {
            let Component::Normal(name) = component else { continue };
            real.push(name);
            folder.push(name);
            if folder.is_symlink() {
                fs::remove_file(&folder)?;
            }
            if !folder.exists() {
                fs::create_dir(&folder)?;
                _ = link_entries(&real, &folder, |_| true);
            }
        }
        Ok(folder)
    }

    /// Puts `text` in the place of the link to `file`, if there is one.
    pub fn write(&self, file: &Path, text: &str) -> io::Result<()> {
        let (folder, name) = file.parent().zip(file.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let mirrored = self.open(folder)?.join(name);
        if mirrored.symlink_metadata().is_ok() {
            fs::remove_file(&mirrored)?;
        }
        fs::write(mirrored, text)
    }

    /// Puts copies in the place of the links in `folder` whose names end so, so that writing them changes no original.
    pub fn detach(&self, folder: &Path, ending: &str) -> io::Result<()> {
        for entry in fs::read_dir(self.open(folder)?)?.collect::<io::Result<Vec<_>>>()? {
            let (link, name) = (entry.path(), entry.file_name());
            if link.is_symlink() && link.is_file() && name.to_string_lossy().ends_with(ending) {
                fs::remove_file(&link)?;
                fs::copy(folder.join(name), link)?;
            }
        }
        Ok(())
    }
}

fn link_entries(real: &Path, mirror: &Path, is_wanted: impl Fn(&std::ffi::OsStr) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(real)? {
        let name = entry?.file_name();
        if is_wanted(&name) {
            symlink(real.join(&name), mirror.join(&name))?;
        }
    }
    Ok(())
}

/// `init` follows the links and records local modules by their absolute paths. Those become
/// `path.module`, which would then differ from what was deployed.
pub fn make_module_paths_relative(root: &Path, engine_data_dir: &Path) -> io::Result<()> {
    let manifest = engine_data_dir.join(MODULE_RECORD);
    let Ok(bytes) = fs::read(&manifest) else { return Ok(()) };
    let mut modules: Value = serde_json::from_slice(&bytes)?;
    for module in modules.get_mut("Modules").and_then(Value::as_array_mut).into_iter().flatten() {
        let folder = PathBuf::from(module["Dir"].as_str().unwrap_or_default());
        if folder.is_absolute()
            && !folder.starts_with(engine_data_dir)
            && let Some(relative) = pathdiff::diff_paths(&folder, root)
        {
            module["Dir"] = relative.to_string_lossy().into();
        }
    }
    fs::write(manifest, modules.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_a_detached_file_leaves_the_original() {
        let (root, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let build = root.path().join("build");
        fs::create_dir(&build).unwrap();
        fs::write(build.join("fn.zip"), "deployed").unwrap();
        let scratch = Scratch::create(data.path()).unwrap();
        let tree = LinkTree::mirroring(root.path(), &root.path().join(LOCK_FILE), &scratch).unwrap();
        tree.detach(&build, ".zip").unwrap();
        assert_eq!(fs::read(tree.folder.join("build/fn.zip")).unwrap(), b"deployed");
        for name in ["build/fn.zip", "build/new.zip"] {
            fs::write(tree.folder.join(name), "tried").unwrap();
        }
        assert_eq!(fs::read(build.join("fn.zip")).unwrap(), b"deployed");
        assert!(!build.join("new.zip").exists());
    }
}
