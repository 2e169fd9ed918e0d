//! Which arguments take their values from another state's outputs, through locals, variables, modules, data
//! sources and other resources. The engine would carry a sensitive mark along those ways, had it kept one.
//!
//! Objects that are written out are followed key by key, so that one secret in a map does not hide the rest.

mod references;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::references::{ANY, lone_reference, references};
use super::Sources;
use super::module::Module;
use super::syntax::Node;
use super::tokens::Kind;
use crate::drift::estate::selectors::parts;
use crate::drift::model::path::AttributePath;
use crate::drift::secrets::upstream::{Derivation, Derivations};
use crate::graph::address::{Address, Mode, ModulePath, ModuleStep};

const UPSTREAM: &str = "terraform_remote_state";
/// They give no attribute its value.
const META_ARGUMENTS: [&str; 7] =
    ["count", "for_each", "depends_on", "lifecycle", "provider", "provisioner", "connection"];
/// What they give has each argument's keys.
const KEEP_KEYS: [&str; 10] =
    ["merge", "concat", "try", "coalesce", "tomap", "tolist", "toset", "flatten", "one", "jsonencode"];
/// What they give holds a value as it is, or not at all. The last three are keywords.
const KEEP_VALUES: [&str; 8] =
    ["yamlencode", "templatefile", "lookup", "element", "tostring", "for", "in", "if"];
/// Code that refers to itself would grow paths without end. The engines refuse it.
const DEEPEST: usize = 16;

impl Sources {
    /// `outputs` are the names that the states which are read have.
    pub fn derivations(&self, outputs: &BTreeSet<&str>) -> Derivations {
        let modules: BTreeMap<_, _> =
            self.modules.iter().map(|(path, module)| (path, Definitions::of(module))).collect();
        let mut derivations = Derivations::new();
        for (scope, definitions) in &modules {
            for (name, bodies) in &definitions.0 {
                let ["resource", resource_type, name] = name.split('.').collect::<Vec<_>>()[..] else {
                    continue;
                };
                let mut trace =
                    Trace { modules: &modules, outputs, pending: Vec::new(), found: BTreeSet::new() };
                for body in bodies {
                    trace.enter_block(scope, *body, Way::default());
                }
                let found = trace.run();
                if !found.is_empty() {
                    derivations.insert(block(scope, Mode::Managed, resource_type, name), found);
                }
            }
        }
        derivations
    }
}

/// One module's, by `local.x`, `output.x`, `module.x`, `data.type.name` and `resource.type.name`.
struct Definitions<'a>(BTreeMap<String, Vec<Node<'a>>>);

impl<'a> Definitions<'a> {
    fn of(module: &'a Module) -> Definitions<'a> {
        let mut all: BTreeMap<String, Vec<Node<'a>>> = BTreeMap::new();
        for (kind, labels) in [("resource", 2), ("data", 2), ("module", 1), ("output", 1)] {
            for block in module.blocks(kind, labels) {
                all.entry(format!("{kind}.{}", block.labels.join("."))).or_default().push(block.body);
            }
        }
        for member in module.blocks("locals", 0).flat_map(|block| block.body.members()) {
            all.entry(format!("local.{}", member.key.name().unwrap_or_default()))
                .or_default()
                .push(member.value);
        }
        Definitions(all)
    }
}

/// How the trace came to an expression.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Way {
    /// Of the resource, as far as it is known.
    path: AttributePath,
    /// The expression's keys are not those of the value at `path`.
    is_reshaped: bool,
    is_transformed: bool,
    /// The keys that lead to the part of the expression that is read.
    selection: Vec<String>,
    /// The outputs that were named, as by `lookup(local.outputs, "vpc")`.
    named: BTreeSet<String>,
}

#[derive(Clone)]
struct Visit<'a> {
    scope: &'a ModulePath,
    node: Node<'a>,
    /// What `each` and the iterators of `dynamic` blocks run over, the innermost last.
    collections: Rc<Vec<(String, Node<'a>)>>,
    way: Way,
}

struct Trace<'t, 'a> {
    modules: &'t BTreeMap<&'a ModulePath, Definitions<'a>>,
    outputs: &'t BTreeSet<&'t str>,
    pending: Vec<Visit<'a>>,
    found: BTreeSet<Derivation>,
}

impl<'a> Trace<'_, 'a> {
    fn run(mut self) -> BTreeSet<Derivation> {
        let mut seen = BTreeSet::new();
        while let Some(mut visit) = self.pending.pop() {
            visit.node = visit.node.without_parentheses();
            if visit.way.path.0.len().max(visit.way.selection.len()) > DEEPEST {
                visit.way = Way { is_reshaped: true, selection: Vec::new(), ..visit.way };
            }
            let text = visit.node.text();
            if seen.insert((visit.scope, text.as_ptr(), text.len(), visit.way.clone())) {
                self.visit(visit);
            }
        }
        self.found
    }

    fn visit(&mut self, mut visit: Visit<'a>) {
        let node = visit.node;
        let has_literal_keys =
            |entry: Node<'_>| entry.as_member().is_none_or(|member| key_of(member.key).is_some());
        let is_body = node
            .inside('{')
            .is_some_and(|inner| inner.pieces().next().is_none_or(|first| first.text() != "for"));
        if is_body && node.entries().into_iter().all(has_literal_keys) {
            return self.visit_entries(&visit, &[]);
        }
        if let Some(elements) = node.elements() {
            if visit.way.selection.first().is_some_and(|step| step == ANY) {
                visit.way.selection.remove(0);
            }
            return self.pending.extend(elements.into_iter().map(|node| Visit { node, ..visit.clone() }));
        }
        if let Some((_, arguments)) = node.call().filter(|(name, _)| KEEP_KEYS.contains(name)) {
            return self.pending.extend(arguments.into_iter().map(|node| Visit { node, ..visit.clone() }));
        }
        let selection = std::mem::take(&mut visit.way.selection);
        if let Some(steps) = lone_reference(node.text()) {
            return self.follow(&visit, &[steps, selection].concat());
        }
        let words = parts(node.text()).chain(selection.iter().map(String::as_str));
        visit.way.named.extend(words.filter(|word| self.outputs.contains(word)).map(str::to_owned));
        visit.way.is_reshaped = true;
        visit.way.is_transformed |= transforms(node.text());
        for steps in references(node.text()) {
            self.follow(&visit, &steps);
        }
    }

    /// The arguments and blocks of a body, or the members of an object.
    fn visit_entries(&mut self, visit: &Visit<'a>, left_out: &[&str]) {
        for entry in visit.node.entries() {
            let mut inner = visit.clone();
            let key = match (entry.as_member(), entry.as_block()) {
                (Some(member), _) => {
                    inner.node = member.value;
                    key_of(member.key).unwrap_or_default()
                }
                (None, Some((kind, block))) if kind == "dynamic" => {
                    let (key, body) = (block.labels.concat(), block.body);
                    let Some(content) = body.blocks("content", 0).pop() else { continue };
                    let iterator = body.member("iterator").map_or(key.as_str(), |member| member.value.text());
                    let collection =
                        body.member("for_each").map(|member| (iterator.to_owned(), member.value));
                    Rc::make_mut(&mut inner.collections).extend(collection);
                    inner.node = content.body;
                    key
                }
                (None, Some((kind, block))) => {
                    inner.node = block.body;
                    kind
                }
                (None, None) => continue,
            };
            if left_out.contains(&key.as_str()) {
                continue;
            }
            match inner.way.selection.first() {
                Some(step) if *step == key || step == ANY => _ = inner.way.selection.remove(0),
                Some(_) => continue,
                None if inner.way.is_reshaped => {}
                None => inner.way.path = inner.way.path.key(&key),
            }
            self.pending.push(inner);
        }
    }

    fn enter_block(&mut self, scope: &'a ModulePath, body: Node<'a>, way: Way) {
        let each = body.member("for_each").map(|member| ("each".to_owned(), member.value));
        let collections = Rc::new(Vec::from_iter(each));
        self.visit_entries(&Visit { scope, node: body, collections, way }, &META_ARGUMENTS);
    }

    fn enter_blocks(&mut self, scope: &ModulePath, name: &str, way: &Way, selection: &[String]) {
        let Some((scope, definitions)) = self.modules.get_key_value(scope) else { return };
        for body in definitions.0.get(name).into_iter().flatten() {
            self.enter_block(scope, *body, Way { selection: selection.to_vec(), ..way.clone() });
        }
    }

    fn follow(&mut self, visit: &Visit<'a>, steps: &[String]) {
        let (scope, way) = (visit.scope, &visit.way);
        let [first, second, rest @ ..] = steps else { return };
        let collection = visit.collections.iter().rev().find(|(iterator, _)| iterator == first);
        match (first.as_str(), collection) {
            (_, Some((_, node))) if second == "value" => {
                let way = Way { selection: [&[ANY.to_owned()], rest].concat(), ..way.clone() };
                self.pending.push(Visit { node: *node, way, ..visit.clone() });
            }
            ("local", _) => {
                let way = Way { selection: rest.to_vec(), ..way.clone() };
                for node in self.modules[scope].0.get(&format!("local.{second}")).into_iter().flatten() {
                    self.pending.push(Visit {
                        scope,
                        node: *node,
                        collections: Rc::default(),
                        way: way.clone(),
                    });
                }
            }
            ("var", _) => {
                let Some((call, callers)) = scope.0.split_last() else { return };
                self.enter_blocks(
                    &ModulePath(callers.to_vec()),
                    &format!("module.{}", call.name),
                    way,
                    &steps[1..],
                );
            }
            ("module", _) => self.follow_output(visit, second, rest),
            ("data", _) => {
                let Some((name, rest)) = rest.split_first() else { return };
                if second == UPSTREAM {
                    return self.reach(block(scope, Mode::Data, UPSTREAM, name), way, rest);
                }
                // It may make anything of its arguments, as a rendered template or policy does.
                let way = Way { is_reshaped: true, ..way.clone() };
                self.enter_blocks(scope, &format!("data.{second}.{name}"), &way, &[]);
            }
            _ => {
                // The first step may be the key of an instance.
                for selection in
                    [Some(rest), rest.get(1..).filter(|rest| !rest.is_empty())].into_iter().flatten()
                {
                    let mut selection = selection.to_vec();
                    match selection.first_mut() {
                        Some(step) if step == ANY && rest.len() > 1 => continue,
                        Some(step) if first == "terraform_data" && step == "output" => {
                            "input".clone_into(step)
                        }
                        _ => {}
                    }
                    self.enter_blocks(scope, &format!("resource.{first}.{second}"), way, &selection);
                }
            }
        }
    }

    fn follow_output(&mut self, visit: &Visit<'a>, call: &str, rest: &[String]) {
        let mut child = visit.scope.clone();
        child.0.push(ModuleStep { name: call.to_owned(), key: None });
        let modules = self.modules;
        let Some(definitions) = modules.get(&child) else { return };
        // The first step may be the key of an instance.
        let at = rest.iter().take(2).position(|step| definitions.0.contains_key(&format!("output.{step}")));
        if let Some(at) = at {
            let selection = [&["value".to_owned()], &rest[at + 1..]].concat();
            return self.enter_blocks(&child, &format!("output.{}", rest[at]), &visit.way, &selection);
        }
        let way = Way { is_reshaped: true, ..visit.way.clone() };
        for name in definitions.0.keys().filter(|name| name.starts_with("output.")) {
            self.enter_blocks(&child, name, &way, &["value".to_owned()]);
        }
    }

    /// `rest` follows the data source's name.
    fn reach(&mut self, source: Address, way: &Way, rest: &[String]) {
        let output = rest.iter().skip_while(|step| *step != "outputs").nth(1).filter(|name| *name != ANY);
        let outputs = output.map_or_else(|| way.named.clone(), |name| [name.clone()].into());
        self.found.insert(Derivation {
            path: way.path.clone(),
            source,
            outputs,
            is_transformed: way.is_transformed,
        });
    }
}

fn block(module: &ModulePath, mode: Mode, resource_type: &str, name: &str) -> Address {
    Address {
        module: module.clone(),
        mode,
        resource_type: resource_type.to_owned(),
        name: name.to_owned(),
        key: None,
    }
}

fn key_of(key: Node<'_>) -> Option<String> {
    if key.kind() == Some(Kind::Word) { key.name() } else { key.string() }
}

/// Whether it calls a function that may change a value.
fn transforms(text: &str) -> bool {
    text.match_indices('(').any(|(at, _)| {
        let before =
            text[..at].trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
        let name = &text[before.len()..at];
        !(name.is_empty() || KEEP_KEYS.contains(&name) || KEEP_VALUES.contains(&name))
    })
}
