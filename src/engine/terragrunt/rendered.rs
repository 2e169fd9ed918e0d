//! What `terragrunt render` says of a unit: whether it excludes `apply`, and which mocks could stand in
//! for its dependencies' outputs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;
use crate::engine::hcl::escape_templates;

/// It can hold secrets, so it has no `Debug`.
#[derive(Deserialize)]
pub struct Rendered {
    exclude: Option<Exclude>,
    dependency: Option<BTreeMap<String, Dependency>>,
    pub prevent_destroy: Option<bool>,
    #[serde(default)]
    pub inputs: Value,
}

#[derive(Deserialize)]
struct Exclude {
    r#if: bool,
    actions: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Dependency {
    config_path: Option<PathBuf>,
    enabled: Option<bool>,
    /// `skip_outputs`.
    skip: Option<bool>,
    #[serde(default)]
    mock_outputs: Value,
    mock_outputs_allowed_terraform_commands: Option<Vec<String>>,
    mock_outputs_merge_strategy_with_state: Option<String>,
    mock_outputs_merge_with_state: Option<bool>,
}

impl Rendered {
    /// As `terragrunt run --all apply` sees it, which skips more than a run of the one unit does.
    pub fn excludes_apply(&self) -> bool {
        let covers =
            |action: &String| matches!(&*action.to_lowercase(), "apply" | "all" | "all_except_output");
        self.exclude
            .as_ref()
            .is_some_and(|exclude| exclude.r#if && exclude.actions.iter().flatten().any(covers))
    }

    /// The dependencies whose mocks Terragrunt may use for `command`. Those of one that is switched off
    /// stand in for nothing: they are the unit's own values.
    pub fn mocked_for(&self, command: &str) -> Vec<(&String, &Dependency)> {
        let is_mocked = |(_, dependency): &(&String, &Dependency)| {
            dependency.enabled != Some(false)
                && dependency.mock_outputs.as_object().is_some_and(|mocks| !mocks.is_empty())
                && dependency.allows_mocks_for(command)
        };
        self.dependency.iter().flatten().filter(is_mocked).collect()
    }

    /// The dependencies that are switched off, whose mocks are not meant for an apply and reach an input
    /// all the same. Terragrunt disregards the list of commands there.
    pub fn switched_off_mocks_in_inputs(&self) -> Vec<&str> {
        let inputs = texts_in(&self.inputs);
        let reaches_an_input = |mock: &&str| inputs.iter().any(|input| input.contains(mock));
        let dependencies = self.dependency.iter().flatten();
        let kept_out =
            dependencies.filter(|(_, one)| one.enabled == Some(false) && !one.allows_mocks_for("apply"));
        let leaking = kept_out.filter(|(_, one)| texts_in(&one.mock_outputs).iter().any(reaches_an_input));
        leaking.map(|(name, _)| name.as_str()).collect()
    }
}

impl Dependency {
    fn allows_mocks_for(&self, command: &str) -> bool {
        let allowed = self.mock_outputs_allowed_terraform_commands.as_deref().unwrap_or_default();
        allowed.is_empty() || allowed.iter().any(|name| name == command)
    }

    /// Whether a mock takes the place of something that `outputs`, the real ones, lack.
    pub fn uses_a_mock(&self, outputs: &Value) -> bool {
        if self.skip == Some(true) || outputs.as_object().is_none_or(|outputs| outputs.is_empty()) {
            return true;
        }
        let older_form = (self.mock_outputs_merge_with_state == Some(true)).then_some("shallow");
        match self.mock_outputs_merge_strategy_with_state.as_deref().or(older_form) {
            None | Some("no_merge") => false,
            Some(strategy) => lacks_a_key(outputs, &self.mock_outputs, strategy != "shallow"),
        }
    }
}

/// A unit whose input `N` is the real outputs of the `N`th of these dependencies of `unit`.
pub fn unit_that_reads<'a>(dependencies: impl Iterator<Item = &'a Dependency>, unit: &Path) -> String {
    let (mut blocks, mut inputs) = (String::new(), String::new());
    for (index, dependency) in dependencies.enumerate().filter(|(_, one)| one.skip != Some(true)) {
        let path = unit.join(dependency.config_path.clone().unwrap_or_default());
        let path = escape_templates(&json!(path.to_string_lossy()).to_string());
        blocks += &format!("dependency \"d{index}\" {{\nconfig_path = {path}\nmock_outputs = {{}}\n}}\n");
        inputs += &format!("\"{index}\" = try(dependency.d{index}.outputs, {{}})\n");
    }
    format!("{blocks}inputs = {{\n{inputs}}}\n")
}

fn texts_in(value: &Value) -> Vec<&str> {
    leaves(&AttributePath::default(), value).into_iter().filter_map(|(_, leaf)| leaf.as_str()).collect()
}

fn lacks_a_key(real: &Value, mock: &Value, is_deep: bool) -> bool {
    let (Some(real), Some(mock)) = (real.as_object(), mock.as_object()) else { return false };
    mock.iter().any(|(key, mock)| real.get(key).is_none_or(|real| is_deep && lacks_a_key(real, mock, true)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mock_is_in_use_only_where_terragrunt_would_fill_a_gap_with_it() {
        let (whole, shallow) = (json!({"id": 1, "net": {"a": 1, "b": 2}}), json!({"id": 1, "net": {"a": 1}}));
        let strategy = |name: &str| json!({ "mock_outputs_merge_strategy_with_state": name });
        let cases = [
            (json!({}), json!({}), true),
            (json!({}), json!({"other": 1}), false),
            (json!({"skip": true}), whole.clone(), true),
            (json!({"enabled": false}), json!({}), false),
            (json!({"mock_outputs_allowed_terraform_commands": ["plan"]}), json!({}), false),
            (json!({"mock_outputs_allowed_terraform_commands": ["apply"]}), json!({}), true),
            (json!({"mock_outputs_merge_with_state": true}), json!({"id": 1}), true),
            (strategy("shallow"), json!({"id": 1}), true),
            (strategy("shallow"), shallow.clone(), false),
            (strategy("deep_map_only"), shallow, true),
            (strategy("deep_map_only"), whole.clone(), false),
        ];
        for (block, outputs, expected) in cases {
            let mut mocked = block.clone();
            mocked["mock_outputs"] = whole.clone();
            let unit: Rendered = serde_json::from_value(json!({"dependency": {"net": mocked}})).unwrap();
            let is_used = unit.mocked_for("apply").iter().any(|(_, one)| one.uses_a_mock(&outputs));
            assert_eq!(is_used, expected, "{block} with {outputs}");
        }
    }
}
