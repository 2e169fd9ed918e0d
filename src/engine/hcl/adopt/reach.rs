//! Which other objects an edit changes, as far as the code alone tells.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use super::program::tree::Block;
use super::program::values::{Gap, has_failed, is_unknown, or_hole};
use super::program::{Program, Scope};
use crate::graph::address::{Address, InstanceKey, Mode, ModulePath, ModuleStep};

#[derive(Default)]
pub struct Others {
    /// Of the instances that may differ between the two versions, and the outputs that no longer work.
    pub count: usize,
    /// The attributes that differ for certain, in the instances that both have.
    pub attributes: Vec<(Address, String)>,
}

/// All but `target`.
pub fn others_changed(before: &Rc<Program>, after: &Rc<Program>, target: Option<&Address>) -> Others {
    before.refill();
    let edited: BTreeSet<&Path> = after.edits_since(before).map(|(path, ..)| path).collect();
    let modules = after
        .setting
        .modules
        .iter()
        .filter(|(_, files)| files.iter().any(|it| edited.contains(it.as_path())));
    let mut comparison =
        Comparison { target, edited: modules.map(|(path, _)| path).collect(), attributes: Vec::new() };
    let count =
        comparison.module([Some(Scope::root(before)), Some(Scope::root(after))], &ModulePath::default());
    // A comparison that ran out of work has set known values against unknown ones.
    let is_in_doubt = before.is_spent() || after.is_spent();
    before.refill();
    after.refill();
    Others { count: if is_in_doubt { 0 } else { count }, attributes: comparison.attributes }
}

struct Comparison<'a> {
    target: Option<&'a Address>,
    edited: Vec<&'a ModulePath>,
    attributes: Vec<(Address, String)>,
}

/// Before and after.
type Both<T> = [Option<T>; 2];
type Instance = (Rc<Block>, Scope);

impl Comparison<'_> {
    fn module(&mut self, scopes: Both<Scope>, path: &ModulePath) -> usize {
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

    fn instances(&mut self, blocks: &Both<Instance>, block: &Block, path: &ModulePath) -> usize {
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
            if let ("resource", [resource_type, name]) = (block.kind.as_str(), block.labels.as_slice()) {
                let (module, resource_type, name) = (path.clone(), resource_type.clone(), name.clone());
                let address = Address { module, mode: Mode::Managed, resource_type, name, key: key.clone() };
                if before == after || self.target == Some(&address) {
                    return 0;
                }
                if let (Some(before), Some(after)) = (&before, &after) {
                    let names = differing(before, after).into_iter().filter(|name| *name != "depends_on");
                    self.attributes.extend(names.map(|name| (address.clone(), name.clone())));
                }
                return 1;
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

/// The keys of two objects whose values differ in a part that is known in both.
fn differing<'v>(one: &'v Value, other: &'v Value) -> BTreeSet<&'v String> {
    let is_known = !is_unknown(one) && !is_unknown(other);
    let keys = [one, other].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    keys.filter(|key| is_known && differs(&one[*key], &other[*key])).collect()
}

fn differs(one: &Value, other: &Value) -> bool {
    match (one, other) {
        _ if is_unknown(one) || is_unknown(other) => false,
        (Value::Object(_), Value::Object(_)) => !differing(one, other).is_empty(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() != other.len() || one.iter().zip(other).any(|(one, other)| differs(one, other))
        }
        _ => one != other,
    }
}

fn fails(output: &Option<Instance>) -> bool {
    let value = |(block, scope): &Instance| {
        block.body.value("value").map_or(Value::Null, |it| or_hole(scope.value(it)))
    };
    output.as_ref().is_some_and(|output| has_failed(&value(output)))
}
