//! The unit that a root came from, and what an edit to its files does to its inputs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::asking::Terragrunt;
use crate::engine::EngineError;
use crate::engine::process::Runner;
use crate::engine::process::environment::Environment;
use crate::engine::root::{Given, Inputs};

/// The parts of a unit that reach the engine only through its other parts.
const INDIRECT: [&str; 2] = ["locals", "dependency"];

#[derive(Clone)]
pub struct Unit {
    pub folder: PathBuf,
    pub(super) program: PathBuf,
    pub(super) engine: PathBuf,
    /// What Terragrunt was given. A `TF_VAR_` in it beats an input.
    pub(in crate::engine) environment: Environment,
    pub(super) timeout: Duration,
    /// The first of the root's var files holds the inputs that are null.
    pub(super) has_null_inputs: bool,
}

/// A unit as Terragrunt evaluates it. It can hold secrets, so it has no `Debug`.
#[derive(PartialEq)]
pub(in crate::engine) struct Evaluated {
    inputs: Map<String, Value>,
    /// The source, the backend, the generated files and so on.
    pub rest: Map<String, Value>,
}

impl Unit {
    /// Evaluates the unit's twin under `mirror`. Its paths are those of the unit itself.
    pub(in crate::engine) async fn evaluate_under(
        &self,
        runner: &Runner,
        mirror: &Path,
        downloads: &Path,
    ) -> Result<Evaluated, EngineError> {
        let terragrunt = Terragrunt {
            runner,
            program: self.program.clone(),
            engine: self.engine.clone(),
            environment: self.environment.clone(),
            unit: mirror.join(self.folder.strip_prefix("/").unwrap_or(&self.folder)),
            downloads: downloads.to_owned(),
            timeout: self.timeout,
        };
        let rendered: Value = terragrunt.render_in(&terragrunt.unit).await?;
        let text = rendered.to_string().replace(&*mirror.to_string_lossy(), "");
        let mut rest: Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
        rest.retain(|name, _| !INDIRECT.contains(&name.as_str()));
        let inputs = rest.remove("inputs").and_then(|inputs| inputs.as_object().cloned());
        Ok(Evaluated { inputs: inputs.unwrap_or_default(), rest })
    }

    /// Gives the engine the inputs that differ in `after`, in the way that Terragrunt would.
    pub(in crate::engine) fn pass_on(
        &self,
        runner: &Runner,
        (before, after): (&Evaluated, &Evaluated),
        inputs: &mut Inputs,
        environment: &mut Environment,
    ) -> Result<(), EngineError> {
        let names = before.inputs.keys().chain(after.inputs.keys());
        for name in names.filter(|name| before.inputs.get(*name) != after.inputs.get(*name)) {
            let variable = format!("TF_VAR_{name}").into();
            match after.inputs.get(name) {
                _ if self.environment.contains_key(&variable) => None,
                None | Some(Value::Null) => environment.remove(&variable),
                Some(Value::String(text)) => environment.insert(variable, text.into()),
                Some(other) => environment.insert(variable, other.to_string().replace("${", "$${").into()),
            };
        }
        let nulls = after.inputs.iter().filter(|(_, value)| value.is_null());
        let nulls = nulls.map(|(name, value)| (name.as_str(), value.clone())).collect();
        let nulls = Given::variables(&runner.scratch, &nulls)?;
        inputs.variables.splice(..usize::from(self.has_null_inputs), [nulls]);
        Ok(())
    }
}
