//! The `configuration` part of a plan: which paths the code sets, and what it refers to.

use serde_json::Value;

use super::path::{AttributePath, Step};
use crate::graph::address::{Address, ModulePath};

#[derive(Clone, Default)]
pub struct Configuration(Value);

/// One resource block. It is empty for a resource that the code no longer has.
#[derive(Clone, Copy)]
pub struct Block<'a>(&'a Value);

impl Configuration {
    pub fn new(json: Value) -> Configuration {
        Configuration(json)
    }

    pub fn block(&self, address: &Address) -> Block<'_> {
        let steps = address.module.0.iter();
        let module =
            steps.fold(&self.0["root_module"], |module, step| &module["module_calls"][&step.name]["module"]);
        let local = Address { module: ModulePath::default(), ..address.resource() }.to_string();
        let mut resources = module["resources"].as_array().into_iter().flatten();
        Block(resources.find(|resource| resource["address"] == local.as_str()).unwrap_or(&Value::Null))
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

    /// The literal that the code gives at `path`. Any other expression may come out as null.
    pub fn literal(self, path: &AttributePath) -> Option<&'a Value> {
        let mut expression = &self.0["expressions"];
        for (position, step) in path.0.iter().enumerate() {
            expression = match step {
                Step::Key(key) => expression.get(key)?,
                Step::Index(index) => expression.get(index)?,
            };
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

fn refers_to(expression: &Value, source: &Address) -> bool {
    let local = Address { module: ModulePath::default(), ..source.resource() }.to_string();
    super::values::leaves(&AttributePath::default(), expression)
        .iter()
        .any(|(_, leaf)| **leaf == local.as_str())
}
