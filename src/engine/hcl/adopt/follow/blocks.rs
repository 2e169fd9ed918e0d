//! Changes to a block: its arguments, its nested and dynamic blocks, and its instances.

use serde_json::{Value, json};

use super::{Follower, Ways, each_with, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Action, Change};
use crate::engine::hcl::adopt::layout;
use crate::engine::hcl::adopt::program::tree::{Argument, Block, Body, Form};
use crate::engine::hcl::adopt::program::values::{Gap, index_of, is_hole, is_plain, key_of};
use crate::engine::hcl::adopt::program::{Made, Origin, Scope, is_setting};
use crate::engine::hcl::adopt::render::{Style, as_blocks};
use crate::graph::address::InstanceKey;

/// What a `module` block keeps for itself, besides the names that every block does.
const CALL_ARGUMENTS: [&str; 4] = ["source", "version", "providers", "locals"];

impl Follower {
    pub(super) fn by_name(&mut self, body: &Body, scope: &Scope, change: &Change) -> Ways {
        let Some((name, rest)) = change.path.split_first().map(|(first, rest)| (key_of(first), rest)) else {
            return self.refuse(&body.place, Obstacle::DifferentShape);
        };
        let inner = change.at(rest);
        if !is_setting(&name) {
            return self.refuse(&body.place, Obstacle::DifferentShape);
        } else if let Some(argument) = body.argument(&name) {
            return self.argument(argument, scope, &inner);
        } else if body.blocks.iter().any(|block| block.makes() == name) {
            return self.blocks(body, &name, scope, &inner);
        }
        match inner.onto(&Value::Null).filter(|value| !value.is_null() && is_plain(value)) {
            Some(value) if as_blocks(&value).is_some() => self.new_block(body, &name, &value[0]),
            Some(value) => self.new_argument(body, scope, &name, &value, &Value::Null),
            None => self.refuse(&body.place, Obstacle::DifferentShape),
        }
    }

    pub(super) fn argument(&mut self, argument: &Argument, scope: &Scope, change: &Change) -> Ways {
        let mut followed = self.expression(&argument.value, scope, change);
        // A provider reads what is no longer set as empty text.
        let is_emptied = change.whole().is_some_and(|value| value == "");
        if is_emptied && followed.is_empty() {
            followed = self.expression(&argument.value, scope, &Change::set(Value::Null));
        }
        let may_go = change.is_removal() || (is_emptied && followed.is_empty());
        if !may_go {
            followed.extend(self.with_own_key(argument, scope, change));
            return joined(followed, self.with_own_value(argument, scope, change));
        }
        let removal = self.remove(&argument.container, &argument.whole);
        if argument.value.is_literal() { joined(removal, followed) } else { joined(followed, removal) }
    }

    /// Gives a key that a map lacks to this object alone: `merge(local.tags, { Team = "data" })`.
    fn with_own_key(&mut self, argument: &Argument, scope: &Scope, change: &Change) -> Ways {
        let ([Step::Key(key)], Action::Set(value)) = (change.path.as_slice(), &change.action) else {
            return Vec::new();
        };
        let lacks_key = scope
            .value(&argument.value)
            .is_ok_and(|map| map.is_object() && !is_hole(&map) && map.get(key).is_none());
        let is_own = matches!(argument.value.form, Form::Object(_)) && scope.key_among_several().is_none();
        if !lacks_key || is_own || value.is_null() || argument.whole.node().is_json() {
            return Vec::new();
        }
        self.write_value(&argument.whole, Some(json!({ key: value })), |whole, layer| {
            let Some(map) = whole.as_member().map(|member| member.value) else { return Vec::new() };
            let style = Style { is_inline: true, ..layout::style_at(map) };
            let layer = for_this_instance(scope, &style, layer, "{}");
            match map
                .call()
                .filter(|(name, _)| *name == "merge")
                .and_then(|(_, layers)| layers.last().copied())
            {
                Some(last) if !last.text().ends_with("...") => {
                    vec![layout::insert(last.span().end, format!(", {layer}"))]
                }
                _ => vec![(map.span(), format!("merge({}, {layer})", map.text()))],
            }
        })
    }

    /// Makes an exception for one instance where the value is computed from its key, as `"app-${each.key}"` is.
    fn with_own_value(&mut self, argument: &Argument, scope: &Scope, change: &Change) -> Ways {
        let Some(written) = argument.whole.node().as_member().map(|member| member.value) else {
            return Vec::new();
        };
        let is_computed = matches!(argument.value.form, Form::Template(_) | Form::Binary(..));
        let is_from_key = |key: &str| written.text() == key || (is_computed && written.text().contains(key));
        let has_own_value =
            scope.key_among_several().is_some() && ["each.key", "count.index"].into_iter().any(is_from_key);
        if !has_own_value || change.whole().is_none() || written.is_json() || written.text().contains('\n') {
            return Vec::new();
        }
        self.write_value(&argument.whole, change.whole().cloned(), |_, value| {
            let style = Style { is_inline: true, ..layout::style_at(written) };
            vec![(written.span(), for_this_instance(scope, &style, value, written.text()))]
        })
    }

    /// `otherwise` is what the block's other instances have to keep.
    pub(super) fn new_argument(
        &mut self,
        body: &Body,
        scope: &Scope,
        name: &str,
        value: &Value,
        otherwise: &Value,
    ) -> Ways {
        let mut ways = self.write(&body.place, |node| layout::add_argument(node, name, value));
        if ways.is_empty() || body.place.node().is_json() {
            return ways;
        } else if scope.key_among_several().is_none() {
            return joined(ways, self.through_new_variable(body, scope, name, value, otherwise));
        }
        let inline = |style: &Style| Style { is_inline: true, ..style.clone() };
        let each = scope
            .binding("each")
            .filter(|each| each.value["value"].is_object() && each.value["value"].get(name).is_none());
        if let Some(Origin::Element { collection, scope: outer, step }) = each.map(|each| &each.origin) {
            let in_entry = Change::set(value.clone()).at(&[step.clone(), Step::Key(name.to_owned())]);
            let passed_on =
                |style: &Style| format!("try(each.value.{name}, {})", inline(style).value(otherwise));
            let entry = self.expression(collection, outer, &in_entry);
            let argument = self.write(&body.place, |node| layout::add_expression(node, name, passed_on));
            ways.extend(each_with(entry, &argument));
        }
        let conditional =
            |style: &Style| for_this_instance(scope, &inline(style), value, &inline(style).value(otherwise));
        joined(ways, self.write(&body.place, |node| layout::add_expression(node, name, conditional)))
    }

    /// For a module that has other callers: a variable that passes the value in from this call alone.
    fn through_new_variable(
        &mut self,
        body: &Body,
        scope: &Scope,
        name: &str,
        value: &Value,
        otherwise: &Value,
    ) -> Ways {
        let blocks = &scope.module().blocks;
        let variables =
            blocks.values().filter(|block| block.kind == "variable" && !block.whole.node().is_json());
        let last =
            variables.max_by_key(|block| (&block.whole.source.document.path, block.whole.tokens.start));
        let is_free = !blocks.contains_key(&format!("var.{name}")) && !CALL_ARGUMENTS.contains(&name);
        let (Some((call, outer)), Some(last), true) = (scope.caller(), last, is_free) else {
            return Vec::new();
        };
        let declared = self.write(&last.whole, |node| layout::add_variable(node, name, otherwise));
        let used =
            self.write(&body.place, |node| layout::add_expression(node, name, |_| format!("var.{name}")));
        each_with(each_with(self.new_argument(&call.body, outer, name, value, otherwise), &declared), &used)
    }

    fn new_block(&mut self, body: &Body, kind: &str, value: &Value) -> Ways {
        match value.as_object().filter(|_| is_plain(value)) {
            Some(_) if body.place.node().is_json() => {
                self.write(&body.place, |node| layout::add_member(node, kind, &json!([value])))
            }
            Some(fields) => self.write(&body.place, |node| layout::add_block(node, kind, fields)),
            None => self.refuse(&body.place, Obstacle::DifferentShape),
        }
    }

    fn blocks(&mut self, body: &Body, kind: &str, scope: &Scope, change: &Change) -> Ways {
        let made = match scope.made(body, kind) {
            Err(Gap::Unknown) if change.path.is_empty() && matches!(change.action, Action::Add(_)) => {
                Vec::new()
            }
            Err(Gap::Unknown) => {
                let dynamic =
                    body.blocks.iter().find(|block| block.makes() == kind && block.dynamic().is_some());
                return self
                    .refuse(dynamic.map_or(&body.place, |block| &block.whole), Obstacle::DynamicBlock);
            }
            made => made.unwrap_or_default(),
        };
        let (index, inner) = match (change.path.split_first(), &change.action) {
            (Some((step, rest)), _) => {
                index_of(step).map_or((0, change.clone()), |index| (index, change.at(rest)))
            }
            (None, Action::Add(element)) => (made.len(), Change::set(element.clone())),
            (None, Action::Set(Value::Array(all))) => {
                (made.len(), Change::set(all.get(made.len()).cloned().unwrap_or_default()))
            }
            (None, Action::Set(Value::Null)) => (made.len().saturating_sub(1), change.clone()),
            (None, Action::Set(_)) => (0, change.clone()),
        };
        match (made.get(index), inner.onto(&Value::Null)) {
            (Some(made), _) if inner.is_removal() => self.without_block(made, scope),
            (Some(made), _) => self.body(made.body, &made.scope, &inner),
            (None, Some(element)) if index == made.len() && element.is_object() => {
                let dynamic = body
                    .blocks
                    .iter()
                    .rev()
                    .filter(|block| block.makes() == kind)
                    .filter_map(|it| it.dynamic());
                let drafted =
                    dynamic.flat_map(|dynamic| self.drafted_block(dynamic, scope, &element)).collect();
                joined(drafted, self.new_block(body, kind, &element))
            }
            _ => self.refuse(&body.place, Obstacle::DifferentShape),
        }
    }

    fn without_block(&mut self, made: &Made<'_>, scope: &Scope) -> Ways {
        match made.block.dynamic().zip(made.step.clone()) {
            Some(((_, collection, _), step)) => self.expression(collection, scope, &Change::removal(&[step])),
            None => self.remove(&made.block.container, &made.block.whole),
        }
    }

    /// The ways to do without one instance of a resource or a module call. `scope` is that instance's.
    pub fn without_instance(&mut self, block: &Block, scope: &Scope) -> Ways {
        let repetition = block.body.value("count").or(block.body.value("for_each"));
        let step = match (scope.binding("each"), scope.binding("count")) {
            (Some(each), _) => match &each.origin {
                Origin::Element { step, .. } => Some(step.clone()),
                _ => None,
            },
            (_, count) => count.and_then(|it| serde_json::from_value(it.value["index"].clone()).ok()),
        };
        let is_always_one = |it: &Form| matches!(it, Form::Literal(count) if *count == 1);
        let fewer = match repetition.filter(|it| !is_always_one(&it.form)).zip(step) {
            Some((repetition, step)) => self.expression(repetition, &scope.top(), &Change::removal(&[step])),
            None => Vec::new(),
        };
        if scope.key_among_several().is_some() {
            return fewer;
        }
        joined(fewer, self.remove(&block.container, &block.whole))
    }
}

fn for_this_instance(scope: &Scope, style: &Style, value: &Value, otherwise: &str) -> String {
    let test = match scope.key_among_several() {
        Some(InstanceKey::Name(key)) => format!("each.key == {}", style.string(key)),
        Some(InstanceKey::Index(index)) => format!("count.index == {index}"),
        None => return style.value(value),
    };
    format!("{test} ? {} : {otherwise}", style.value(value))
}
