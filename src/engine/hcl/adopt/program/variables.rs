//! Where a variable gets its value, by the engines' order of precedence.

use serde_json::Value;

use super::Scope;
use super::tree::{Argument, Block, Expr};
use super::types::conformed;
use super::values::{Evaluated, Gap, part_at};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;

pub enum Given {
    /// In a module call or a file of variables.
    Argument(Argument, Scope),
    /// As a member of a Terragrunt file's `inputs`.
    Inputs(Expr, Scope),
    /// By something that is not a file.
    Outside(Obstacle),
    Not,
}

impl Scope {
    pub fn given(&self, name: &str) -> Given {
        if let Some((call, scope)) = self.caller() {
            return call
                .body
                .argument(name)
                .map_or(Given::Not, |it| Given::Argument(it.clone(), scope.clone()));
        }
        let (program, setting) = (self.program(), &self.program().setting);
        if setting.fixed_variables.contains(name) {
            return Given::Outside(Obstacle::FixedVariable(name.to_owned()));
        }
        for file in setting.var_files.iter().rev() {
            if let Some(argument) = program.tree(file).and_then(|tree| tree.argument(name)) {
                return Given::Argument(argument.clone(), self.of_file(file));
            }
        }
        for file in &setting.unit_files {
            let Some(inputs) = program.tree(file).and_then(|tree| tree.value("inputs")) else { continue };
            let scope = self.of_file(file);
            if scope.member(inputs, name) != Err(Gap::Missing) {
                return Given::Inputs(inputs.clone(), scope);
            }
        }
        if setting.environment_variables.contains(name) {
            return Given::Outside(Obstacle::EnvironmentVariable(name.to_owned()));
        }
        Given::Not
    }

    /// Before its type has had a say. None if the default stands.
    pub fn given_value(&self, variable: &Block) -> Option<Evaluated> {
        let name = variable.labels.concat();
        let value = match self.given(&name) {
            Given::Argument(argument, scope) => scope.value(&argument.value),
            Given::Inputs(inputs, scope) => scope.member(&inputs, &name),
            Given::Outside(_) => Err(Gap::Unknown),
            Given::Not => return None,
        };
        let refuses_null = || variable.body.value("nullable").is_some_and(|it| self.holds(it) == Ok(false));
        (value != Ok(Value::Null) || !refuses_null()).then_some(value)
    }

    pub(super) fn variable(&self, variable: &Block) -> Evaluated {
        let not_given = if self.caller().is_some() { Gap::Missing } else { Gap::Unknown };
        let default = || self.value(variable.body.value("default").ok_or(not_given)?);
        let value = self.given_value(variable).unwrap_or_else(default)?;
        Ok(match variable.body.value("type") {
            Some(kind) => conformed(self, kind, value),
            None => value,
        })
    }

    fn member(&self, object: &Expr, name: &str) -> Evaluated {
        part_at(&self.value(object)?, &[Step::Key(name.to_owned())]).cloned()
    }
}
