//! The arguments of the provider configuration that a state names, evaluated as a run of the engine would.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::HclError;
use super::early::{RootRun, Scope};
use super::evaluation::{is_unknown, is_wholly_known, unknown};
use super::module::{Budget, Module};
use super::requirements::provider_sources;
use super::syntax::{Block, Node};
use crate::graph::address::InstanceKey;

/// No provider nests the blocks that say how it signs in any deeper.
const DEEPEST_BLOCK: usize = 2;
const MOST_DYNAMIC_BLOCKS: usize = 32;

/// Holds credentials, so it has no `Debug`.
pub struct Configuration {
    /// An object. A nested block is an object too, or a list of them where it is repeated.
    pub arguments: Value,
    /// The dotted paths of what only the engine can evaluate, which `arguments` lacks.
    pub unknown: BTreeSet<String>,
}

/// All of one root's.
pub struct Configurations<'a> {
    module: Module,
    run: &'a RootRun<'a>,
}

impl<'a> Configurations<'a> {
    pub fn read(run: &'a RootRun<'a>) -> Result<Configurations<'a>, HclError> {
        Ok(Configurations { module: Module::read(run.folder, run.dialect, &mut Budget::full())?, run })
    }

    /// `provider` is as a state has it: `provider["HOST/hashicorp/aws"].alias["key"]`. The error says why not.
    pub fn named(&self, provider: &str) -> Result<Configuration, String> {
        let Some((source, rest)) = provider.strip_prefix("provider[\"").and_then(|it| it.split_once("\"]"))
        else {
            return Err("its provider is configured inside a module".to_owned());
        };
        let (alias, key) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        let alias = alias.strip_prefix('.');
        let blocks = self.blocks(last_part(source), alias);
        if let Some(alias) = alias.filter(|_| blocks.is_empty()) {
            return Err(format!("the code no longer has a provider with the alias {alias}"));
        }
        let mut scope = Scope::in_run(&self.module, self.run);
        if let Some((InstanceKey::Name(key), _)) = InstanceKey::read(key) {
            let for_each = blocks.iter().filter_map(|block| block.body.member("for_each")).next_back();
            let value = match for_each.map(|member| scope.partial_value(member.value)) {
                Some(Value::Array(_)) => Some(key.as_str().into()),
                Some(map) => map.get(&key).cloned(),
                None => None,
            };
            scope = scope.iterating("each", key.into(), value.unwrap_or_else(unknown));
        }
        // An override file comes later, and replaces each argument and each type of block that it has.
        let arguments = blocks.iter().flat_map(|block| body_of(block.body, &scope, 0)).collect();
        let mut unknown = BTreeSet::new();
        Ok(Configuration { arguments: known_part(Value::Object(arguments), "", &mut unknown), unknown })
    }

    fn blocks(&self, provider: &str, alias: Option<&str>) -> Vec<Block<'_>> {
        let sources = provider_sources(&self.module);
        let is_wanted = |block: &Block<'_>| {
            let name = block.labels.concat();
            last_part(sources.get(&name).unwrap_or(&name)).eq_ignore_ascii_case(provider)
                && block.body.member("alias").and_then(|it| it.value.string()).as_deref() == alias
        };
        self.module.blocks("provider", 1).filter(is_wanted).collect()
    }
}

fn last_part(source: &str) -> &str {
    source.rsplit('/').next().unwrap_or(source)
}

fn body_of(body: Node<'_>, scope: &Scope<'_>, depth: usize) -> Map<String, Value> {
    let mut arguments = Map::new();
    if depth > DEEPEST_BLOCK {
        return arguments;
    }
    let mut blocks: Vec<(String, Value)> = Vec::new();
    for entry in body.entries() {
        if let Some(member) = entry.as_member() {
            arguments.insert(member.key.name().unwrap_or_default(), scope.partial_value(member.value));
        } else if let Some((name, block)) = entry.as_block() {
            match name.as_str() {
                "dynamic" => blocks.extend(expand(&block, scope, depth)),
                _ => blocks.push((name, body_of(block.body, scope, depth + 1).into())),
            }
        }
    }
    if body.is_json() && arguments.remove("dynamic").is_some() {
        blocks.extend(body.blocks("dynamic", 1).iter().flat_map(|block| expand(block, scope, depth)));
    }
    for (name, block) in blocks {
        let all = match arguments.remove(&name) {
            None => block,
            Some(Value::Array(earlier)) => earlier.into_iter().chain([block]).collect(),
            Some(first) => vec![first, block].into(),
        };
        arguments.insert(name, all);
    }
    arguments
}

/// The blocks that a `dynamic` block makes.
fn expand(block: &Block<'_>, scope: &Scope<'_>, depth: usize) -> Vec<(String, Value)> {
    let name = block.labels.concat();
    let argument = |name: &str| block.body.member(name).map(|member| member.value);
    let iterator = argument("iterator").and_then(Node::name).unwrap_or_else(|| name.clone());
    let items: Option<Vec<(Value, Value)>> = match argument("for_each").map(|it| scope.partial_value(it)) {
        Some(value) if is_unknown(&value) => None,
        Some(Value::Array(list)) => Some((0..).map(|index: u32| index.into()).zip(list).collect()),
        Some(Value::Object(map)) => Some(map.into_iter().map(|(key, value)| (key.into(), value)).collect()),
        _ => None,
    };
    let items = items.filter(|items| items.len() <= MOST_DYNAMIC_BLOCKS);
    let Some((items, content)) = items.zip(block.body.blocks("content", 0).pop()) else {
        return vec![(name, unknown())];
    };
    let made = |(key, value)| body_of(content.body, &scope.iterating(&iterator, key, value), depth + 1);
    items.into_iter().map(|item| (name.clone(), made(item).into())).collect()
}

/// Takes out nulls, which the engine takes as unset, and what is unknown, whose paths go to `paths`.
fn known_part(value: Value, path: &str, paths: &mut BTreeSet<String>) -> Value {
    match value {
        Value::Object(members) if !is_unknown(&value) => {
            let known = members.into_iter().map(|(name, member)| {
                let inner = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                (name, known_part(member, &inner, paths))
            });
            Value::Object(known.filter(|(_, member)| !member.is_null()).collect())
        }
        Value::Array(blocks) if blocks.iter().all(|it| it.is_object() && !is_unknown(it)) => {
            blocks.into_iter().map(|block| known_part(block, path, paths)).collect()
        }
        value if is_wholly_known(&value) => value,
        _ => {
            paths.insert(path.to_owned());
            Value::Null
        }
    }
}
