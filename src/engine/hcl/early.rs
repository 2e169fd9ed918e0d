//! The plain cases of what OpenTofu evaluates before `init`: variables, locals, and strings made of them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Dialect;
use super::module::Module;
use super::syntax::Node;
use super::tokens::Kind;
use super::variables::variables;
use crate::engine::process::environment::Environment;

/// Bounds the work on locals that refer to each other, or that double in size at each step.
const MOST_STEPS: usize = 200;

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

pub(super) struct Scope<'a> {
    variables: BTreeMap<String, Value>,
    locals: BTreeMap<String, Node<'a>>,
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
        let locals = module.blocks("locals", 0).flat_map(|block| block.body.members());
        Scope {
            variables: agreed.collect(),
            locals: locals.filter_map(|member| Some((member.key.name()?, member.value))).collect(),
        }
    }

    /// None if it takes the engine to tell.
    pub fn value(&self, node: Node<'_>) -> Option<Value> {
        self.evaluate(node, &mut { MOST_STEPS })
    }

    fn evaluate(&self, node: Node<'_>, steps: &mut usize) -> Option<Value> {
        *steps = steps.checked_sub(1)?;
        if let Some(literal) = node.literal() {
            return Some(literal);
        }
        if let Some(members) = node.object() {
            let pairs = members.iter().map(|it| Some((it.key.name()?, self.evaluate(it.value, steps)?)));
            return pairs.collect::<Option<_>>().map(Value::Object);
        }
        match node.kind() {
            Some(Kind::Quoted) => self.template(node.text(), steps),
            _ => self.reference(node.text(), steps),
        }
    }

    fn reference(&self, text: &str, steps: &mut usize) -> Option<Value> {
        match text.trim().split_once('.')? {
            ("var", name) => self.variables.get(name).cloned(),
            ("local", name) => self.evaluate(*self.locals.get(name)?, steps),
            _ => None,
        }
    }

    fn template(&self, quoted: &str, steps: &mut usize) -> Option<Value> {
        if ["\\", "$${", "%{"].iter().any(|special| quoted.contains(special)) {
            return None;
        }
        let mut parts = quoted.strip_prefix('"')?.strip_suffix('"')?.split("${");
        let mut text = parts.next()?.to_owned();
        for part in parts {
            let (reference, rest) = part.split_once('}')?;
            text += self.reference(reference, steps)?.as_str()?;
            text += rest;
        }
        Some(text.into())
    }
}
