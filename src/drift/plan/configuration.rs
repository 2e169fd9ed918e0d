//! The `configuration` part of a plan: which paths the code sets, and what it refers to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;
use crate::graph::address::{Address, ModulePath};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Configuration(Value);

/// One resource block. It is empty for a resource that the code no longer has.
#[derive(Clone, Copy)]
pub struct Block<'a>(&'a Value);

impl Configuration {
    pub fn new(mut json: Value) -> Configuration {
        if let Some(root) = json.get_mut("root_module") {
            sort_blocks(root);
        }
        Configuration(json)
    }

    pub fn block(&self, address: &Address) -> Block<'_> {
        let steps = address.module.0.iter();
        let module =
            steps.fold(&self.0["root_module"], |module, step| &module["module_calls"][&step.name]["module"]);
        let local = local_name(address);
        let blocks = module["resources"].as_array().map_or(&[][..], Vec::as_slice);
        let found = blocks.binary_search_by_key(&Some(local.as_str()), |block| block["address"].as_str());
        Block(found.map_or(&Value::Null, |position| &blocks[position]))
    }

    pub fn is_sensitive_variable(&self, name: &str) -> bool {
        self.0["root_module"]["variables"][name]["sensitive"] == true
    }
}

impl<'a> Block<'a> {
    /// Whether the block names the attribute; `Some(false)` where it sets it to a literal null.
    /// Dynamic blocks are not listed in a plan.
    pub fn mentions(self, attribute: &str) -> Option<bool> {
        let expression = self.0["expressions"].get(attribute)?;
        Some(!expression.get("constant_value").is_some_and(Value::is_null))
    }

    pub fn has_provisioners(self) -> bool {
        self.0["provisioners"].as_array().is_some_and(|all| !all.is_empty())
    }

    /// Whether the code may give `path` a value. A plan lists neither a dynamic block nor what an
    /// expression is made of, so anything in those may be set.
    pub fn may_set(self, path: &AttributePath) -> bool {
        let mut expression = &self.0["expressions"];
        for (position, step) in path.0.iter().enumerate() {
            match step.find(expression) {
                Some(inner) if inner.get("references").is_some() => return true,
                Some(inner) => expression = inner,
                None => return position + 1 < path.0.len(),
            }
        }
        !expression.get("constant_value").is_some_and(Value::is_null)
    }

    /// The literal that the code gives at `path`. Any other expression may come out as null.
    pub fn literal(self, path: &AttributePath) -> Option<&'a Value> {
        let mut expression = &self.0["expressions"];
        for (position, step) in path.0.iter().enumerate() {
            expression = step.find(expression)?;
            if let Some(literal) = expression.get("constant_value") {
                return AttributePath(path.0[position + 1..].to_vec())
                    .find(literal)
                    .filter(|found| !found.is_null());
            }
        }
        None
    }

    /// Whether the attribute's expression names `source`, a block of the same module.
    pub fn attribute_refers_to(self, attribute: &str, source: &Address) -> bool {
        refers_to(&self.0["expressions"][attribute], source)
    }

    /// Whether `count` or `for_each` names `source`, a block of the same module.
    pub fn repetition_refers_to(self, source: &Address) -> bool {
        refers_to(&self.0["count_expression"], source) || refers_to(&self.0["for_each_expression"], source)
    }
}

/// So that finding each block of a module with thousands does not take their number squared.
fn sort_blocks(module: &mut Value) {
    if let Some(Value::Array(blocks)) = module.get_mut("resources") {
        blocks.sort_by(|left, right| left["address"].as_str().cmp(&right["address"].as_str()));
    }
    if let Some(Value::Object(calls)) = module.get_mut("module_calls") {
        calls.values_mut().filter_map(|call| call.get_mut("module")).for_each(sort_blocks);
    }
}

fn refers_to(expression: &Value, source: &Address) -> bool {
    let local = local_name(source);
    leaves(&AttributePath::default(), expression).iter().any(|(_, leaf)| **leaf == local.as_str())
}

/// What a block is called inside its own module.
fn local_name(address: &Address) -> String {
    Address { module: ModulePath::default(), ..address.resource() }.to_string()
}
