//! How many other objects an edit changes, as far as the code alone tells.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use super::program::tree::Block;
use super::program::values::{Gap, has_failed, or_hole};
use super::program::{Program, Scope};
use crate::graph::address::{Address, InstanceKey, ModulePath, ModuleStep};

/// The instances besides `target` that differ between the two versions, and the outputs that no longer work.
pub fn others_changed(before: &Rc<Program>, after: &Rc<Program>, target: &Address) -> usize {
    before.refill();
    let edited: BTreeSet<&Path> = after.edits_since(before).map(|(path, ..)| path).collect();
    let modules = after
        .setting
        .modules
        .iter()
        .filter(|(_, files)| files.iter().any(|it| edited.contains(it.as_path())));
    let comparison = Comparison { target, edited: modules.map(|(path, _)| path).collect() };
    let count =
        comparison.module([Some(Scope::root(before)), Some(Scope::root(after))], &ModulePath::default());
    // A comparison that ran out of work has set known values against unknown ones.
    let is_in_doubt = before.is_spent() || after.is_spent();
    before.refill();
    after.refill();
    if is_in_doubt { 0 } else { count }
}

struct Comparison<'a> {
    target: &'a Address,
    edited: Vec<&'a ModulePath>,
}

/// Before and after.
type Both<T> = [Option<T>; 2];
type Instance = (Rc<Block>, Scope);

impl Comparison<'_> {
    fn module(&self, scopes: Both<Scope>, path: &ModulePath) -> usize {
        let names: BTreeSet<&String> =
            scopes.iter().flatten().flat_map(|it| it.module().blocks.keys()).collect();
        let mut count = 0;
        for name in names {
            let blocks = scopes.each_ref().map(|scope| {
                scope
                    .as_ref()
                    .and_then(|scope| Some((Rc::clone(scope.module().blocks.get(name)?), scope.clone())))
            });
            let Some((block, _)) = blocks.iter().flatten().next() else { continue };
            count += match block.kind.as_str() {
                "resource" | "module" => self.instances(&blocks, block, path),
                "output" => usize::from(blocks.each_ref().map(fails) == [false, true] && blocks[0].is_some()),
                _ => 0,
            };
        }
        count
    }

    fn instances(&self, blocks: &Both<Instance>, block: &Block, path: &ModulePath) -> usize {
        let all = blocks.each_ref().map(|it| it.as_ref().map(|(block, scope)| scope.instances(&block.body)));
        let broke = matches!(all, [Some(Ok(_)), Some(Err(Gap::Missing))]);
        let all =
            all.map(|instances| BTreeMap::from_iter(instances.and_then(Result::ok).unwrap_or_default()));
        let keys: BTreeSet<&Option<InstanceKey>> = all.iter().flat_map(BTreeMap::keys).collect();
        let changed = keys.into_iter().map(|key| {
            let both = [0, 1].map(|side| {
                let scope = all[side].get(key)?;
                Some((Rc::clone(&blocks[side].as_ref()?.0), scope.clone()))
            });
            let [before, after] =
                both.each_ref().map(|it| it.as_ref().map(|(block, scope)| scope.fields(&block.body)));
            if block.kind == "resource" {
                let is_target = *path == self.target.module
                    && *key == self.target.key
                    && block.labels == [self.target.resource_type.as_str(), &self.target.name];
                return usize::from(before != after && !is_target);
            }
            let mut inner = path.clone();
            inner.0.push(ModuleStep { name: block.labels.concat(), key: key.clone() });
            let unkeyed = inner.without_keys();
            if before == after && !self.edited.iter().any(|edited| edited.0.starts_with(&unkeyed.0)) {
                return 0;
            }
            self.module(both.map(|it| it.and_then(|(call, scope)| scope.inside(&call))), &inner)
        });
        usize::from(broke) + changed.sum::<usize>()
    }
}

fn fails(output: &Option<Instance>) -> bool {
    let value = |(block, scope): &Instance| {
        block.body.value("value").map_or(Value::Null, |it| or_hole(scope.value(it)))
    };
    output.as_ref().is_some_and(|output| has_failed(&value(output)))
}
