//! A stack's code with some edits made, and what it evaluates to, as far as that can be told without the engine.
//!
//! The values only steer the search and rank its results. A plan has the last word.

mod bodies;
mod evaluate;
mod functions;
pub mod influence;
mod parse;
pub mod policies;
mod references;
mod scope;
pub mod tree;
pub mod types;
mod units;
pub mod values;
mod variables;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::bodies::{Made, is_setting};
pub use self::parse::SPLAT;
pub use self::references::Referent;
pub use self::scope::{Origin, Scope};
use self::tree::{Argument, Block, Body, Source};
pub use self::variables::Given;
use super::{Code, Obstacle};
use crate::drift::plan::lifecycle::Declarations;
use crate::engine::hcl::module::Budget;
use crate::engine::hcl::syntax::Document;
use crate::engine::hcl::variables::automatic_files;
use crate::engine::hcl::{HclError, Sources};
use crate::graph::address::ModulePath;

/// For each version of the code. Past it, all else is unknown.
const MOST_STEPS: usize = 1_000_000;
const DEEPEST: usize = 96;

pub struct Program {
    pub setting: Rc<Setting>,
    /// By their paths, with symbolic links resolved.
    files: BTreeMap<PathBuf, Rc<File>>,
    modules: RefCell<BTreeMap<ModulePath, Rc<Module>>>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

/// What no edit changes.
#[derive(Default)]
pub struct Setting {
    pub workspace: String,
    /// Each module's files, in the order of merging.
    pub modules: BTreeMap<ModulePath, Vec<PathBuf>>,
    /// The last one wins.
    pub var_files: Vec<PathBuf>,
    /// The last that the stack names itself.
    pub own_var_file: Option<PathBuf>,
    /// A Terragrunt unit's file, then those that it includes. The first one wins.
    pub unit_files: Vec<PathBuf>,
    pub declarations: Declarations,
    fixed_variables: BTreeSet<String>,
    environment_variables: BTreeSet<String>,
}

struct File {
    source: Rc<Source>,
    tree: OnceCell<Body>,
}

/// With its override files merged in.
#[derive(Default)]
pub struct Module {
    /// By the names that refer to them: `var.size`, `module.net`, `aws_vpc.main`, `data.aws_ami.linux`.
    pub blocks: BTreeMap<String, Rc<Block>>,
    pub locals: BTreeMap<String, Argument>,
    /// Such as `provider` blocks, which no value is read from. Overrides stand beside what they override.
    pub others: Vec<Rc<Block>>,
}

impl Program {
    pub fn read(code: &Code<'_>) -> Result<Rc<Program>, HclError> {
        let resolved = |path: &Path| path.canonicalize().map_err(HclError::reading(path));
        let mut files = BTreeMap::new();
        let mut add = |document: &Document, lock: Option<Obstacle>| {
            let path = resolved(&document.path)?;
            let document = match code.edited.iter().find(|edit| edit.file == path) {
                Some(edit) => Document::new(document.path.clone(), edit.after.clone().into_bytes()),
                None => document.clone(),
            };
            if lock.is_some() || !files.contains_key(&path) {
                let lock = lock.or((!document.is_intact).then_some(Obstacle::DamagedFile));
                files.insert(path.clone(), File::new(Source { document, lock, host: None }));
            }
            Ok::<_, HclError>(path)
        };
        let mut setting = Setting {
            workspace: code.workspace.to_owned(),
            fixed_variables: code.fixed_variables.clone(),
            environment_variables: code.environment_variables.clone(),
            ..Setting::default()
        };

        let sources = Sources::from_disk(code.root, code.data_dir, code.dialect)?;
        setting.declarations = sources.declarations();
        let copy = code.unit.map(|_| Obstacle::UnitModule);
        for (path, module) in &sources.modules {
            let lock = copy.clone().or(sources.is_downloaded(path).then_some(Obstacle::DownloadedModule));
            let paths = module.documents.iter().map(|document| add(document, lock.clone()));
            setting.modules.insert(path.clone(), paths.collect::<Result<_, _>>()?);
        }

        let mut budget = Budget::full();
        let named = code.var_files.iter().map(|file| code.root.join(file));
        for file in automatic_files(code.root).into_iter().chain(named).filter(|file| file.is_file()) {
            let original = code.unit.and_then(|unit| units::original_of(&file, code.root, unit));
            let lock = copy.clone().filter(|_| original.is_none() && file.starts_with(code.root));
            setting.var_files.push(add(&budget.document(original.unwrap_or(file))?, lock)?);
        }
        setting.own_var_file = setting.var_files.last().filter(|_| !code.var_files.is_empty()).cloned();
        if let Some(unit) = code.unit {
            let unit = budget.document(unit.to_owned())?;
            setting.unit_files.push(add(&unit, None)?);
            for included in units::includes(&unit).into_iter().rev() {
                setting.unit_files.push(add(&budget.document(included)?, None)?);
            }
        }
        Ok(Program::new(Rc::new(setting), files))
    }

    fn new(setting: Rc<Setting>, files: BTreeMap<PathBuf, Rc<File>>) -> Rc<Program> {
        let (steps, depth) = (Cell::new(MOST_STEPS), Cell::new(0));
        Rc::new(Program { setting, files, modules: RefCell::default(), steps, depth })
    }

    pub fn with_text(&self, path: &Path, text: String) -> Rc<Program> {
        let mut files = self.files.clone();
        if let Some(file) = files.get_mut(path) {
            let document = Document::new(file.source.document.path.clone(), text.into_bytes());
            *file = File::new(Source { document, lock: file.source.lock.clone(), host: None });
        }
        Program::new(Rc::clone(&self.setting), files)
    }

    pub fn source(&self, path: &Path) -> Option<&Rc<Source>> {
        self.files.get(path).map(|file| &file.source)
    }

    pub fn path_of(&self, source: &Rc<Source>) -> Option<&Path> {
        self.files.iter().find(|(_, file)| Rc::ptr_eq(&file.source, source)).map(|(path, _)| path.as_path())
    }

    pub fn tree(&self, path: &Path) -> Option<&Body> {
        self.files.get(path).map(|file| file.tree.get_or_init(|| parse::parse(&file.source)))
    }

    /// The files whose text is not the one in `earlier`, with the text there and here.
    pub fn edits_since<'a>(
        &'a self,
        earlier: &'a Program,
    ) -> impl Iterator<Item = (&'a Path, &'a str, &'a str)> {
        let pairs =
            earlier.files.iter().zip(self.files.values()).filter(|((_, old), new)| !Rc::ptr_eq(old, new));
        let texts = pairs.map(|((path, old), new)| {
            (path.as_path(), old.source.document.text.as_str(), new.source.document.text.as_str())
        });
        texts.filter(|(_, old, new)| old != new)
    }

    /// `path` has no instance keys.
    fn module(&self, path: &ModulePath) -> Option<Rc<Module>> {
        let files = self.setting.modules.get(path)?;
        let mut modules = self.modules.borrow_mut();
        Some(Rc::clone(modules.entry(path.clone()).or_insert_with(|| self.merged(files))))
    }

    fn merged(&self, files: &[PathBuf]) -> Rc<Module> {
        let mut module = Module::default();
        for block in files.iter().filter_map(|file| self.tree(file)).flat_map(|tree| &tree.blocks) {
            let labels = block.labels.join(".");
            let name = match block.kind.as_str() {
                "locals" => {
                    module.locals.extend(block.body.arguments.iter().map(|it| (it.name.clone(), it.clone())));
                    continue;
                }
                "resource" => labels,
                "variable" => format!("var.{labels}"),
                kind @ ("data" | "module" | "output") => format!("{kind}.{labels}"),
                _ => {
                    module.others.push(Rc::clone(block));
                    continue;
                }
            };
            let known = module.blocks.entry(name);
            known
                .and_modify(|base| Rc::make_mut(base).body.override_with(&block.body))
                .or_insert(Rc::clone(block));
        }
        Rc::new(module)
    }

    /// Runs one step of a recursion, unless the work or the depth has reached its bound.
    fn bounded<T>(&self, step: impl FnOnce() -> T) -> Option<T> {
        self.spend(1).filter(|_| self.depth.get() < DEEPEST)?;
        self.depth.set(self.depth.get() + 1);
        let outcome = step();
        self.depth.set(self.depth.get() - 1);
        Some(outcome)
    }

    fn spend(&self, steps: usize) -> Option<()> {
        self.steps.set(self.steps.get().saturating_sub(steps));
        (self.steps.get() > 0).then_some(())
    }

    pub fn is_spent(&self) -> bool {
        self.steps.get() == 0
    }

    /// Allows as much work again, for a version that many others are compared with.
    pub fn refill(&self) {
        self.steps.set(MOST_STEPS);
    }
}

impl File {
    fn new(source: Source) -> Rc<File> {
        Rc::new(File { source: Rc::new(source), tree: OnceCell::new() })
    }
}
