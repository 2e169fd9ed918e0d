//! A root's `provider` blocks, as far as they can be told without the engine.

use std::collections::BTreeMap;
use std::path::Path;

use super::early::{GivenVariables, Scope};
use super::module::{Budget, Module};
use super::syntax::Node;
use super::{Dialect, HclError};
use crate::drift::estate::cloud::Arguments;

/// No provider nests its blocks deeper.
const DEEPEST_BLOCK: usize = 8;

/// By `name` or `name.alias`.
pub fn provider_blocks(
    root: &Path,
    dialect: Dialect,
    given: &GivenVariables,
) -> Result<BTreeMap<String, Arguments>, HclError> {
    let module = Module::read(root, dialect, &mut Budget::full())?;
    let scope = Scope::of(&module, root, dialect, given);
    let mut blocks: BTreeMap<String, Arguments> = BTreeMap::new();
    for block in module.blocks("provider", 1) {
        let alias = block.body.member("alias").and_then(|alias| alias.value.string());
        let name = block.labels.iter().cloned().chain(alias).collect::<Vec<_>>().join(".");
        // An override file comes later, and so does the last of a chain of roles.
        let arguments = blocks.entry(name).or_default();
        add_arguments(block.body, "", &scope, arguments);
        arguments.retain(|path, _| !["alias", "version", "//"].contains(&path.as_str()));
    }
    Ok(blocks)
}

fn add_arguments(body: Node<'_>, prefix: &str, scope: &Scope<'_>, arguments: &mut Arguments) {
    for entry in body.entries() {
        // JSON writes a block as an object.
        let (name, inner) = match (entry.as_member(), entry.as_block()) {
            (Some(member), _) if member.value.object().is_none() => {
                let name = member.key.name().unwrap_or_default();
                arguments.insert(format!("{prefix}{name}"), scope.value(member.value));
                continue;
            }
            (Some(member), _) => (member.key.name().unwrap_or_default(), Some(member.value)),
            (None, Some((name, block))) if name == "dynamic" => (block.labels.concat(), None),
            (None, Some((name, block))) => (name, Some(block.body)),
            (None, None) => (String::new(), None),
        };
        match inner.filter(|_| prefix.matches('.').count() < DEEPEST_BLOCK) {
            Some(inner) => add_arguments(inner, &format!("{prefix}{name}."), scope, arguments),
            None => _ = arguments.insert(format!("{prefix}{name}"), None),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::folder;
    use super::*;

    #[test]
    fn arguments_are_evaluated_where_they_can_be_and_unknown_where_not() {
        let native = r#"
            variable "account" { default = "111111111111" }
            provider "aws" {
              alias   = "dev"
              profile = terraform.workspace
              assume_role { role_arn = "arn:aws:iam::${var.account}:role/ci" }
              dynamic "endpoints" { for_each = var.endpoints }
            }"#;
        let as_json = r#"{ "provider": { "aws": { "assume_role": { "role_arn": "arn" } } } }"#;
        let root = folder(&[("main.tf", native), ("more.tf.json", as_json)]);
        let blocks = provider_blocks(root.path(), Dialect::OpenTofu, &GivenVariables::default()).unwrap();
        let dev = json!({ "profile": null, "assume_role.role_arn": "arn:aws:iam::111111111111:role/ci", "endpoints": null });
        assert_eq!(json!(blocks), json!({ "aws": { "assume_role.role_arn": "arn" }, "aws.dev": dev }));
    }
}
