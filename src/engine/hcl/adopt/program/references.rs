//! What a reference such as `var.a.b` or `module.net["eu"].id` refers to, and its value.

use std::rc::Rc;

use serde_json::Value;

use super::scope::Binding;
use super::tree::{Argument, Block, Expr};
use super::values::{Evaluated, Gap, index_of, key_of, part_at, unknown};
use super::{Scope, policies};
use crate::drift::model::path::Step;
use crate::graph::address::InstanceKey;

pub enum Referent<'s> {
    Iterator(&'s Binding),
    Variable(&'s Block),
    Local(&'s Argument),
    /// A module's output, with the scope inside that module.
    Output(Expr, Scope),
    /// The text of a data source that builds a policy from its blocks, with its instance's scope.
    Policy(&'s Block, Scope),
    /// A resource, a data source or a module call, by its name.
    Block(&'s str, &'s Block),
    Workspace,
}

impl Scope {
    /// What `first` and the start of `path` name, and the rest of the path.
    pub fn referent<'p>(&self, first: &str, path: &'p [Step]) -> Result<(Referent<'_>, &'p [Step]), Gap> {
        if let Some(binding) = self.binding(first) {
            return Ok((Referent::Iterator(binding), path));
        }
        let (names, rest) = path.split_at_checked(if first == "data" { 2 } else { 1 }).ok_or(Gap::Unknown)?;
        let name = names.iter().map(key_of).collect::<Vec<_>>().join(".");
        match (first, name.as_str()) {
            ("local", _) => {
                return Ok((Referent::Local(self.module().locals.get(&name).ok_or(Gap::Missing)?), rest));
            }
            ("terraform" | "tofu", "workspace") => return Ok((Referent::Workspace, rest)),
            ("terraform" | "tofu" | "path" | "self" | "ephemeral" | "dependency" | "include", _) => {
                return Err(Gap::Unknown);
            }
            _ => {}
        }
        let (name, block) =
            self.module().blocks.get_key_value(&format!("{first}.{name}")).ok_or(Gap::Missing)?;
        if first == "var" {
            return Ok((Referent::Variable(block), rest));
        }
        let inner = (first == "module" || policies::is_policy(block)).then(|| self.within(block, rest));
        Ok(inner.flatten().unwrap_or((Referent::Block(name, block), rest)))
    }

    fn within<'s, 'p>(&self, block: &'s Rc<Block>, path: &'p [Step]) -> Option<(Referent<'s>, &'p [Step])> {
        let (scope, attribute, rest) = self.attribute_of(block, path)?;
        if block.kind != "module" {
            return key_of(attribute).ends_with("json").then_some((Referent::Policy(block, scope), rest));
        }
        let inside = scope.inside(block)?;
        let output = inside.module().blocks.get(&format!("output.{}", key_of(attribute)))?;
        Some((Referent::Output(output.body.value("value")?.clone(), inside), rest))
    }

    /// The instance that `path` starts with, the attribute after that, and the rest.
    fn attribute_of<'p>(&self, block: &Block, path: &'p [Step]) -> Option<(Scope, &'p Step, &'p [Step])> {
        let key = match (block.body.value("count"), block.body.value("for_each")) {
            (Some(_), _) => Some(InstanceKey::Index(index_of(path.first()?)? as u64)),
            (_, Some(_)) => Some(InstanceKey::Name(key_of(path.first()?))),
            _ => None,
        };
        let (attribute, rest) = path[usize::from(key.is_some())..].split_first()?;
        Some((self.top().instance(&block.body, key.as_ref())?, attribute, rest))
    }

    /// Text that the code gives a resource, such as its name, reads back as it was given.
    fn configured(&self, block: &Block, path: &[Step], reference: String) -> Option<Value> {
        let given = || {
            let (scope, attribute, _) =
                self.attribute_of(block, path).filter(|(.., rest)| rest.is_empty())?;
            scope.value(block.body.value(&key_of(attribute))?).ok().filter(Value::is_string)
        };
        self.remembered(reference, || given().ok_or(Gap::Unknown)).ok().map(Rc::unwrap_or_clone)
    }

    pub(super) fn referred(&self, first: &str, path: &[Step]) -> Evaluated {
        let (referent, rest) = self.referent(first, path)?;
        let name = format!("{first}{:?}", &path[..path.len() - rest.len()]);
        let value = match referent {
            Referent::Iterator(binding) => return part_at(&binding.value, rest).cloned(),
            Referent::Workspace => return Ok(self.program().setting.workspace.clone().into()),
            Referent::Variable(variable) => self.remembered(name, || self.top().variable(variable)),
            Referent::Local(local) => self.remembered(name, || self.top().value(&local.value)),
            Referent::Output(value, inside) => self.remembered(name, || inside.value(&value)),
            Referent::Policy(block, scope) => {
                self.remembered(name, || policies::text(&scope.fields(&block.body)))
            }
            Referent::Block(_, block) if block.kind == "resource" && !rest.is_empty() => {
                match self.configured(block, rest, format!("{first}{path:?}")) {
                    Some(value) => return Ok(value),
                    None => self.remembered(name, || self.top().outline(block)),
                }
            }
            Referent::Block(_, block) => self.remembered(name, || self.top().outline(block)),
        };
        part_at(&*value?, rest).cloned()
    }

    /// Only which instances there are is known of a resource.
    fn outline(&self, block: &Block) -> Evaluated {
        let instances = self.instances(&block.body)?.into_iter();
        if block.body.value("count").is_some() {
            return Ok(instances.map(|_| unknown()).collect());
        }
        let members = instances.map(|(key, _)| match key {
            Some(InstanceKey::Name(key)) => Ok((key, unknown())),
            _ => Err(Gap::Unknown),
        });
        members.collect::<Result<_, _>>().map(Value::Object)
    }
}
