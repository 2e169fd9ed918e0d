//! What the names in a root's expressions stand for, as far as that can be told without the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Dialect;
use super::module::Module;
use super::syntax::Node;
use super::variables::{final_values, variables};
use crate::engine::process::environment::Environment;
use crate::graph::address::ModulePath;
use crate::graph::state::State;

/// The values that a root's variables get from outside its folder.
#[derive(Default)]
pub struct GivenVariables {
    pub values: Vec<(String, Value)>,
    pub var_files: Vec<PathBuf>,
}

impl GivenVariables {
    /// As the engine would take them from these options and this environment.
    pub fn of(root: &Path, options: &[OsString], environment: &Environment) -> GivenVariables {
        let values_of =
            |name: &'static str| options.iter().filter_map(move |option| option.to_str()?.strip_prefix(name));
        let from_environment = environment
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.strip_prefix("TF_VAR_")?, value.to_str()?)));
        let texts = from_environment.chain(values_of("-var=").filter_map(|pair| pair.split_once('=')));
        GivenVariables {
            values: texts.map(|(name, text)| (name.to_owned(), text.into())).collect(),
            var_files: values_of("-var-file=").map(|file| root.join(file)).collect(),
        }
    }
}

/// A root with all that a run of the engine in it is given.
pub struct RootRun<'a> {
    pub folder: &'a Path,
    pub dialect: Dialect,
    /// `-var=` and `-var-file=`, in their order.
    pub options: Vec<OsString>,
    pub environment: &'a Environment,
    pub workspace: &'a str,
    /// The engine's, which lists the installed modules.
    pub data_dir: &'a Path,
    /// Gives resources and data sources their values.
    pub state: Option<&'a State>,
}

#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub variables: BTreeMap<String, Value>,
    /// The variables whose types fill in the members that a value leaves out.
    pub with_optional_members: BTreeSet<String>,
    pub locals: BTreeMap<String, Node<'a>>,
    /// `each`, and the iterators of `dynamic` blocks.
    pub iterators: BTreeMap<String, Value>,
    /// Without it, the workspace, files and resources are unknown.
    pub run: Option<&'a RootRun<'a>>,
    pub module: ModulePath,
}

impl<'a> Scope<'a> {
    /// A variable that is given two different values is left unknown.
    pub fn of(module: &'a Module, root: &Path, dialect: Dialect, given: &GivenVariables) -> Scope<'a> {
        let mut offers: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for (name, value) in variables(root, dialect, &given.var_files).values.iter().chain(&given.values) {
            offers.entry(name.clone()).or_default().push(value.clone());
        }
        // Defaults come first, and yield to anything else.
        for block in module.blocks("variable", 1) {
            let has_default = block.body.member("default").is_some_and(|it| it.value.literal().is_some());
            if let Some(values) =
                offers.get_mut(&block.labels.concat()).filter(|it| has_default && it.len() > 1)
            {
                values.remove(0);
            }
        }
        let agreed = offers.into_iter().filter_map(|(name, mut values)| {
            values.dedup();
            let [value] = <[_; 1]>::try_from(values).ok()?;
            Some((name, value))
        });
        Scope::with_variables(module, agreed.collect())
    }

    pub fn in_run(module: &'a Module, run: &'a RootRun<'a>) -> Scope<'a> {
        Scope { run: Some(run), ..Scope::with_variables(module, final_values(module, run)) }
    }

    pub fn with_variables(module: &'a Module, variables: BTreeMap<String, Value>) -> Scope<'a> {
        let locals = module.blocks("locals", 0).flat_map(|block| block.body.members());
        let with_optional_members = module.blocks("variable", 1).filter_map(|block| {
            block.body.member("type")?.value.text().contains("optional").then(|| block.labels.concat())
        });
        Scope {
            variables,
            with_optional_members: with_optional_members.collect(),
            locals: locals.filter_map(|member| Some((member.key.name()?, member.value))).collect(),
            iterators: BTreeMap::new(),
            run: None,
            module: ModulePath::default(),
        }
    }

    /// Inside one instance of a block with `for_each`.
    pub fn iterating(&self, iterator: &str, key: Value, value: Value) -> Scope<'a> {
        let mut inner = self.clone();
        inner.iterators.insert(iterator.to_owned(), serde_json::json!({ "key": key, "value": value }));
        inner
    }
}
