//! From a variable to where it is given, or could be: a module call, a file of variables, Terragrunt's inputs.

use serde_json::{Value, json};

use super::{Follower, Ways, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::change::Change;
use crate::engine::hcl::adopt::layout;
use crate::engine::hcl::adopt::program::tree::Block;
use crate::engine::hcl::adopt::program::values::size;
use crate::engine::hcl::adopt::program::{Given, Scope, types};

/// A default with more values than this is a table, which nobody would copy to change one cell.
const LARGEST_COPY: usize = 64;

impl Follower {
    pub(super) fn variable(&mut self, variable: &Block, scope: &Scope, change: &Change) -> Ways {
        let name = variable.labels.concat();
        let written_default = variable.body.value("default");
        let default = written_default.and_then(|default| scope.value(default).ok()).unwrap_or_default();
        let given = scope.given_value(variable);
        let (spelled_out, in_type) = match given.clone().unwrap_or(Ok(default.clone())) {
            Ok(value) => self.past_optional(variable, scope, &value, change),
            Err(_) => (Some(change.clone()), Vec::new()),
        };
        let for_caller = match given {
            Some(_) => spelled_out.clone(),
            None => spelled_out
                .as_ref()
                .filter(|_| size(&default) <= LARGEST_COPY)
                .and_then(|it| it.replacing(&default)),
        };

        let outside = match (scope.given(&name), for_caller) {
            (Given::Outside(obstacle), _) => return self.refuse(&variable.whole, obstacle),
            (Given::Argument(argument, outer), Some(change)) => self.argument(&argument, &outer, &change),
            (Given::Inputs(inputs, outer), Some(change)) => {
                self.expression(&inputs, &outer, &change.under(&[Step::Key(name)]))
            }
            (Given::Not, Some(change)) => {
                change.whole().map(|value| self.new_input(&name, scope, value, &default)).unwrap_or_default()
            }
            (_, None) => Vec::new(),
        };
        let in_default = match (written_default.filter(|_| given.is_none()), spelled_out) {
            (Some(default), Some(change)) => self.expression(default, scope, &change),
            _ => Vec::new(),
        };
        joined(joined(outside, in_default), in_type)
    }

    /// Where the path runs into an `optional` default: the change that spells it out, and the ways to edit it.
    fn past_optional(
        &mut self,
        variable: &Block,
        scope: &Scope,
        given: &Value,
        change: &Change,
    ) -> (Option<Change>, Ways) {
        let kind = variable.body.value("type");
        let Some((length, default)) =
            kind.and_then(|kind| types::default_on(scope, kind, given, &change.path))
        else {
            return (Some(change.clone()), Vec::new());
        };
        let (to_default, inner) = (&change.path[..length], change.at(&change.path[length..]));
        let spelled_out = scope.value(default).ok().and_then(|value| inner.replacing(&value));
        (spelled_out.map(|change| change.under(to_default)), self.expression(default, scope, &inner))
    }

    fn new_input(&mut self, name: &str, scope: &Scope, value: &Value, default: &Value) -> Ways {
        if let Some((call, outer)) = scope.caller() {
            return self.new_argument(&call.body, outer, name, value, default);
        }
        let (program, setting) = (scope.program(), &scope.program().setting);
        let file = setting.unit_files.first().or(setting.own_var_file.as_ref());
        let Some((file, tree)) = file.and_then(|file| Some((file, program.tree(file)?))) else {
            return Vec::new();
        };
        match tree.value("inputs") {
            _ if setting.unit_files.is_empty() => {
                self.write(&tree.place, |node| layout::add_argument(node, name, value))
            }
            Some(inputs) => self.expression(
                inputs,
                &scope.of_file(file),
                &Change::set(value.clone()).at(&[Step::Key(name.into())]),
            ),
            None => {
                self.write(&tree.place, |node| layout::add_argument(node, "inputs", &json!({ name: value })))
            }
        }
    }
}
