//! The values of references: variables, locals, and in a run, what the state has of resources and modules.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::super::early::Scope;
use super::super::module::{Budget, Module};
use super::{Evaluated, Evaluation, Gap, select, text_of};
use crate::engine::names::MODULE_RECORD;
use crate::graph::address::{Address, InstanceKey, Mode, ModuleStep};

/// What reading a module's files counts as.
const STEPS_FOR_A_MODULE: usize = 200;

impl Evaluation<'_> {
    /// `first.keys[0].keys[1]…`
    pub(super) fn named(&mut self, first: &str, keys: &[String]) -> Evaluated {
        let scope = self.scope;
        if let Some(iterator) = scope.iterators.get(first) {
            return select(iterator.clone(), keys);
        }
        let (name, rest) = keys.split_first().ok_or(Gap::Unknown)?;
        match (first, name.as_str(), rest) {
            ("var", ..) if scope.with_optional_members.contains(name) => {
                let given = select(scope.variables.get(name).ok_or(Gap::Unknown)?.clone(), rest);
                given.ok().filter(|value| text_of(value).is_ok()).ok_or(Gap::Unknown)
            }
            ("var", ..) => select(scope.variables.get(name).ok_or(Gap::Unknown)?.clone(), rest),
            ("local", ..) => select(self.node(*scope.locals.get(name).ok_or(Gap::Unknown)?)?, rest),
            ("terraform" | "tofu", "workspace", []) => Ok(scope.run.ok_or(Gap::Unknown)?.workspace.into()),
            ("path", "module" | "root" | "cwd", []) if scope.module.is_root() => {
                Ok(scope.run.ok_or(Gap::Unknown)?.folder.to_string_lossy().into())
            }
            ("module", _, [output, rest @ ..]) => select(self.output(name, output)?, rest),
            ("data", kind, [name, rest @ ..]) => self.resource(Mode::Data, kind, name, rest),
            _ => self.resource(Mode::Managed, first, name, rest),
        }
    }

    /// As it was at the last apply. What the state lacks may exist by now, so it is unknown and not missing.
    fn resource(&self, mode: Mode, kind: &str, name: &str, keys: &[String]) -> Evaluated {
        let state = self.scope.run.and_then(|run| run.state).ok_or(Gap::Unknown)?;
        let attributes = |key| {
            let (module, resource_type) = (self.scope.module.clone(), kind.to_owned());
            let address = Address { module, mode, resource_type, name: name.to_owned(), key };
            state.instances.get(&address).map(|instance| without_types(&instance.attributes))
        };
        if let Some(single) = attributes(None) {
            return select(single, keys);
        }
        let (key, rest) = keys.split_first().ok_or(Gap::Unknown)?;
        let counted = key.parse().ok().and_then(|index| attributes(Some(InstanceKey::Index(index))));
        let instance = counted.or_else(|| attributes(Some(InstanceKey::Name(key.clone()))));
        select(instance.ok_or(Gap::Unknown)?, rest)
    }

    /// The module's own variables stay unknown: the outputs that set up a provider come from its resources.
    fn output(&mut self, call: &str, output: &str) -> Evaluated {
        let run = self.scope.run.filter(|run| run.state.is_some()).ok_or(Gap::Unknown)?;
        self.steps = self.steps.checked_sub(STEPS_FOR_A_MODULE).ok_or(Gap::Unknown)?;
        let mut path = self.scope.module.clone();
        path.0.push(ModuleStep { name: call.to_owned(), key: None });
        let names: Vec<_> = path.0.iter().map(|step| step.name.as_str()).collect();
        let folder = installed_module(run.data_dir.join(MODULE_RECORD), &names.join("."));
        let folder = run.folder.join(folder.ok_or(Gap::Unknown)?);
        let module = Module::read(&folder, run.dialect, &mut Budget::full()).or(Err(Gap::Unknown))?;
        let blocks = module.blocks("output", 1).filter(|block| block.labels.concat() == output);
        let value = blocks.filter_map(|block| block.body.member("value")).last().ok_or(Gap::Unknown)?.value;
        let scope = Scope { run: Some(run), module: path, ..Scope::with_variables(&module, BTreeMap::new()) };
        let mut inner = Evaluation { scope: &scope, steps: self.steps, depth: self.depth };
        let found = inner.node(value);
        self.steps = inner.steps;
        found
    }
}

/// A state keeps an attribute of any type, such as a remote state's `outputs`, together with that type.
fn without_types(attributes: &Value) -> Value {
    let bare = |value: &Value| match value.as_object() {
        Some(typed) if typed.len() == 2 && value["type"].is_array() => value["value"].clone(),
        _ => value.clone(),
    };
    attributes.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), bare(value))).collect()
}

fn installed_module(manifest: PathBuf, key: &str) -> Option<PathBuf> {
    let manifest: Value = serde_json::from_slice(&std::fs::read(manifest).ok()?).ok()?;
    let entry = manifest["Modules"].as_array()?.iter().find(|entry| entry["Key"] == key)?;
    entry["Dir"].as_str().map(PathBuf::from)
}
