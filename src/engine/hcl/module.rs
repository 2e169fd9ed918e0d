//! One module: which files of a folder the engine reads, in what order, and the modules that they call.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::syntax::{Block, Document, Node};
use super::{Dialect, HclError, SIZE_LIMIT};

/// Whether `dir` holds a file that either engine would read as configuration.
pub fn has_configuration(dir: &Path) -> bool {
    file_names(dir).is_ok_and(|names| !files_to_read(&names, Dialect::OpenTofu).is_empty())
}

#[derive(Clone)]
pub struct Module {
    /// In the order of merging: override files come last.
    pub documents: Vec<Document>,
}

/// A `module` block, with its overrides merged in.
#[derive(Default)]
pub struct Call {
    /// The folder relative to the caller's, if the source is a local path.
    pub local_source: Option<PathBuf>,
}

/// How many more bytes of source may be read.
pub struct Budget(u64);

impl Module {
    pub fn read(dir: &Path, dialect: Dialect, budget: &mut Budget) -> Result<Module, HclError> {
        let names = file_names(dir).map_err(HclError::reading(dir))?;
        let documents =
            files_to_read(&names, dialect).into_iter().map(|name| budget.document(dir.join(name)));
        Ok(Module { documents: documents.collect::<Result<_, _>>()? })
    }

    /// Top-level blocks of one type, in the order of merging.
    pub fn blocks<'a>(&'a self, kind: &'a str, label_count: usize) -> impl Iterator<Item = Block<'a>> {
        self.documents.iter().flat_map(move |document| document.body().blocks(kind, label_count))
    }

    pub fn calls(&self) -> BTreeMap<String, Call> {
        let mut calls = BTreeMap::<_, Call>::new();
        for block in self.blocks("module", 1) {
            let call = calls.entry(block.labels.concat()).or_default();
            if let Some(source) = block.body.member("source") {
                call.local_source = local_source(source.value);
            }
        }
        calls
    }
}

impl Budget {
    pub fn full() -> Budget {
        Budget(SIZE_LIMIT)
    }

    pub fn document(&mut self, path: PathBuf) -> Result<Document, HclError> {
        let bytes = self.read(File::open(&path).map_err(HclError::reading(&path))?, &path)?;
        Ok(Document::new(path, bytes))
    }

    pub fn read(&mut self, reader: impl Read, path: &Path) -> Result<Vec<u8>, HclError> {
        let mut bytes = Vec::new();
        reader.take(self.0 + 1).read_to_end(&mut bytes).map_err(HclError::reading(path))?;
        self.0 = self.0.checked_sub(bytes.len() as u64).ok_or_else(|| HclError::TooLarge(path.to_owned()))?;
        Ok(bytes)
    }
}

/// The configuration files among `names`, in the order of merging.
pub fn files_to_read(names: &BTreeSet<String>, dialect: Dialect) -> Vec<&str> {
    let mut files = Vec::new();
    for name in names.iter().filter(|name| !name.starts_with('.')) {
        let (native_name, json) =
            name.strip_suffix(".json").map_or((name.as_str(), ""), |rest| (rest, ".json"));
        let stem = match (native_name.rsplit_once('.'), dialect) {
            (Some((stem, "tf")), Dialect::OpenTofu) if names.contains(&format!("{stem}.tofu{json}")) => {
                continue;
            }
            (Some((stem, "tf")), _) | (Some((stem, "tofu")), Dialect::OpenTofu) => stem,
            _ => continue,
        };
        files.push((stem == "override" || stem.ends_with("_override"), name.as_str()));
    }
    files.sort_unstable();
    files.into_iter().map(|(_, name)| name).collect()
}

/// Joins as the engine does: `..` removes the name before it, without looking at the disk.
pub fn join_lexically(dir: &Path, relative: &Path) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in dir.join(relative).components() {
        match (component, joined.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = joined.pop(),
            _ => joined.push(component),
        }
    }
    joined
}

pub fn file_names(dir: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.path().is_file() {
            names.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

fn local_source(source: Node<'_>) -> Option<PathBuf> {
    let source = source.string()?.replace('\\', "/");
    (source.starts_with("./") || source.starts_with("../")).then(|| source.into())
}
