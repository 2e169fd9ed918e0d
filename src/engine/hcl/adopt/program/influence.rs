//! All that an expression's value depends on, also where the value itself is unknown.
//!
//! If that is the same in two versions of the code, so is the value. A known value stands for what it is made of, so
//! that an edit to one key of a map does not count for the readers of another.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::tree::{Block, Body, Expr, Form, Part};
use super::values::{index_of, is_wholly_known, key_of, part_at, step_for};
use super::{Given, Origin, SPLAT, Scope};
use crate::drift::model::path::Step;
use crate::engine::hcl::references::dotted_pairs;
use crate::graph::address::InstanceKey;
use crate::graph::quoted::split_identifier;

/// A step that may lead to any element.
const ANY: &str = "\0any";
/// These bound the work on references that go round in a circle.
const LONGEST_PATH: usize = 12;
const MOST_EXPRESSIONS: usize = 100_000;
/// Each part of their result is that part of an argument.
const KEEP_SHAPE: [&str; 6] = ["merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive"];

#[derive(Default)]
pub struct Influence {
    /// Expressions, each with the path to the part of its value that matters.
    pending: Vec<(Expr, Scope, Vec<Step>)>,
    found: Vec<Value>,
}

impl Influence {
    /// The known values and the texts behind all that was added. None if there is too much to tell.
    pub fn sources(mut self) -> Option<Vec<Value>> {
        let mut seen = BTreeSet::new();
        while let Some((expression, scope, path)) = self.pending.pop() {
            let callers = std::iter::successors(Some(&scope), |scope| scope.caller().map(|(_, outer)| outer));
            let keys: Vec<_> = callers.map(|scope| scope.key_among_several().cloned()).collect();
            if seen.insert((Rc::as_ptr(&expression), scope.path().clone(), keys, path.clone())) {
                self.follow(&expression, &scope, &path);
            }
            if seen.len() > MOST_EXPRESSIONS {
                return None;
            }
        }
        Some(self.found)
    }

    pub fn add(&mut self, expression: &Expr, scope: &Scope, path: &[Step]) {
        let path = path.iter().take(LONGEST_PATH).cloned().collect();
        self.pending.push((Rc::clone(expression), scope.clone(), path));
    }

    /// What a body says at `path`, in an argument or in nested blocks.
    pub fn add_body(&mut self, body: &Body, scope: &Scope, path: &[Step]) {
        let rest = path.get(1..).unwrap_or_default();
        let is_wanted = |name: &str| name != "depends_on" && may_name(path.first(), name);
        for argument in body.arguments.iter().filter(|argument| is_wanted(&argument.name)) {
            self.add(&argument.value, scope, rest);
        }
        for block in body.blocks.iter().filter(|block| is_wanted(block.makes())) {
            let inner = match rest {
                [Step::Index(_), inner @ ..] if block.kind != "dynamic" => inner,
                _ => &[],
            };
            self.add_body(&block.body, scope, inner);
        }
    }

    /// Where the instances of a block are unknown, what makes them counts in the place of `each`.
    pub fn add_repetition(&mut self, body: &Body, scope: &Scope) {
        if let Some(collection) = body.value("for_each").filter(|_| scope.binding("each").is_none()) {
            self.add(collection, scope, &[]);
        }
    }

    fn follow(&mut self, expression: &Expr, scope: &Scope, path: &[Step]) {
        let whole = scope.value(expression).ok();
        let part = whole.as_ref().and_then(|whole| part_at(whole, path).ok());
        if let Some(known) = part.or(whole.as_ref()).filter(|value| is_wholly_known(value)) {
            // A known value that lacks the part says just that.
            let is_absent = part.is_none() && known.is_object() && !path.contains(&any());
            return self.found.push(if is_absent { Value::Null } else { known.clone() });
        }
        let rest = path.get(1..).unwrap_or_default();
        match &expression.form {
            Form::Name(_) | Form::Get(..) => self.traverse(expression, scope, path),
            Form::Object(items) => {
                for item in items {
                    if scope.text(&item.key).ok().is_none_or(|key| may_name(path.first(), &key)) {
                        self.add(&item.key, scope, &[]);
                        self.add(&item.value, scope, rest);
                    }
                }
            }
            Form::List(elements) => {
                let wanted = path.first().and_then(index_of);
                for (_, element) in
                    elements.iter().enumerate().filter(|(at, _)| wanted.is_none_or(|it| it == *at))
                {
                    self.add(element, scope, rest);
                }
            }
            Form::Call(name, arguments) if KEEP_SHAPE.contains(&name.as_str()) => {
                arguments.iter().for_each(|argument| self.add(argument, scope, path));
            }
            Form::For(each) if each.value_name == SPLAT => {
                let path = [vec![any()], self.steps(&each.value.traversal().1, scope)].concat();
                each.collection.parts().into_iter().for_each(|list| self.add(list, scope, &path));
            }
            Form::Opaque => self.read(expression.place.node().text(), scope),
            form => {
                if let Form::Template(parts) = form {
                    self.found.extend(
                        parts.iter().map(|(Part::Text(text) | Part::Value(_, text))| text.as_str().into()),
                    );
                }
                expression.parts().into_iter().for_each(|part| self.add(part, scope, &[]));
            }
        }
    }

    fn traverse(&mut self, expression: &Expr, scope: &Scope, then: &[Step]) {
        let (start, keys) = expression.traversal();
        let path = [&self.steps(&keys, scope), then].concat();
        match &start.form {
            Form::Name(first) => self.refer(first, &path, scope),
            _ => self.add(start, scope, &path),
        }
    }

    fn steps(&mut self, keys: &[&Expr], scope: &Scope) -> Vec<Step> {
        keys.iter().for_each(|key| self.add(key, scope, &[]));
        keys.iter()
            .map(|key| scope.value(key).and_then(|key| step_for(&key)).unwrap_or_else(|_| any()))
            .collect()
    }

    /// In what the parser does not understand, all that reads like a reference counts as one.
    fn read(&mut self, text: &str, scope: &Scope) {
        self.found.push(text.into());
        for (first, second, rest) in dotted_pairs(text) {
            let third =
                rest.strip_prefix('.').map(|rest| split_identifier(rest).0).filter(|it| !it.is_empty());
            let path: Vec<Step> =
                [second].into_iter().chain(third).map(|name| Step::Key(name.into())).collect();
            self.refer(first, &path, scope);
        }
    }

    fn refer(&mut self, first: &str, path: &[Step], scope: &Scope) {
        self.found.push(first.into());
        if let Some(binding) = scope.binding(first) {
            self.found.push(part_at(&binding.value, path).cloned().unwrap_or_default());
            if let Origin::Element { collection, scope, step } = &binding.origin {
                let rest = path.get(usize::from(binding.is_pair)..).unwrap_or_default();
                self.add(collection, scope, &[std::slice::from_ref(step), rest].concat());
            }
            return;
        }
        let Some((names, rest)) = path.split_at_checked(if first == "data" { 2 } else { 1 }) else { return };
        let (name, top) = (names.iter().map(key_of).collect::<Vec<_>>().join("."), scope.top());
        match (first, scope.module().blocks.get(&format!("{first}.{name}"))) {
            ("local", _) => {
                scope.module().locals.get(&name).into_iter().for_each(|it| self.add(&it.value, &top, rest));
            }
            // `include.NAME.locals.x`, in a Terragrunt unit.
            ("include", _) => {
                for file in &scope.program().setting.unit_files {
                    self.refer("local", rest.get(1..).unwrap_or_default(), &scope.of_file(file));
                }
            }
            ("var", Some(variable)) => match top.given(&name) {
                Given::Argument(argument, outer) => {
                    top.caller().into_iter().for_each(|(call, _)| self.add_repetition(&call.body, &outer));
                    self.add(&argument.value, &outer, rest);
                }
                Given::Inputs(inputs, unit) => self.add(&inputs, &unit, path),
                Given::Not => {
                    self.add_body(&variable.body, &top, &[&[Step::Key("default".into())], rest].concat())
                }
                Given::Outside(_) => {}
            },
            (_, Some(block)) => self.attribute(block, &top, rest),
            (_, None) => {}
        }
    }

    /// Of a resource, a data source or a module call. `path` starts with an instance's key, if it has instances.
    fn attribute(&mut self, block: &Rc<Block>, top: &Scope, path: &[Step]) {
        let is_repeated = ["count", "for_each"].iter().any(|name| block.body.value(name).is_some());
        let (key, path) = match path.split_first() {
            Some((key, rest)) if is_repeated => (Some(key), rest),
            _ => (None, path),
        };
        for (own, scope) in top.instances_or_any(&block.body) {
            let name = own.map(|own| match own {
                InstanceKey::Index(index) => index.to_string(),
                InstanceKey::Name(name) => name,
            });
            if name.as_ref().is_some_and(|name| !may_name(key, name)) {
                continue;
            }
            self.found.push(name.into());
            match block.kind.as_str() {
                "module" => {
                    let Some(inside) = scope.inside(block) else { continue };
                    let outputs = inside.module().blocks.values().filter(|block| block.kind == "output");
                    let wanted = outputs.filter(|output| may_name(path.first(), &output.labels.concat()));
                    for value in wanted.filter_map(|output| output.body.value("value")) {
                        self.add(value, &inside, path.get(1..).unwrap_or_default());
                    }
                }
                // What a provider computes for a resource is real's, whatever the code says.
                "resource" if !path.is_empty() && !block.body.sets(&path[0]) => {}
                kind => {
                    self.add_repetition(&block.body, &scope);
                    self.add_body(&block.body, &scope, if kind == "resource" { path } else { &[] });
                }
            }
        }
    }
}

impl Body {
    fn sets(&self, step: &Step) -> bool {
        let arguments = self.arguments.iter().map(|argument| argument.name.as_str());
        arguments.chain(self.blocks.iter().map(|block| block.makes())).any(|name| may_name(Some(step), name))
    }
}

fn any() -> Step {
    Step::Key(ANY.to_owned())
}

/// No step stands for the whole, with all its names.
fn may_name(step: Option<&Step>, name: &str) -> bool {
    step.map(key_of).is_none_or(|key| key == ANY || key == name)
}
