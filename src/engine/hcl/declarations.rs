//! A module's `resource` blocks as [`Declaration`]s, merged as the engines merge override files.

use serde_json::Value;

use super::module::Module;
use super::syntax::{Document, Node};
use super::tokens::Kind;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::lifecycle::{Declaration, Declarations, Trigger};
use crate::graph::address::{Address, Mode, ModulePath};

/// Names in a resource's body that the engine keeps for itself. `_` holds arguments whose names would clash.
pub const RESERVED: [&str; 10] = [
    "count",
    "for_each",
    "provider",
    "depends_on",
    "lifecycle",
    "provisioner",
    "connection",
    "dynamic",
    "_",
    "//",
];

/// No value in a state lies deeper, and listing a path's places costs the square of its length.
const DEEPEST_PLACE: usize = 128;

pub fn declarations_in(module: &Module, path: &ModulePath) -> Declarations {
    let mut declarations = Declarations::new();
    for block in module.blocks("resource", 2) {
        let [resource_type, name] = block.labels.as_slice() else { continue };
        let address = managed(path, resource_type, name);
        let is_override = declarations.contains_key(&address);
        let declaration = declarations.entry(address).or_default();
        merge_arguments(declaration, block.body, &RESERVED);
        for escaped in block.body.blocks("_", 0) {
            merge_arguments(declaration, escaped.body, &["dynamic", "//"]);
        }
        for lifecycle in block.body.blocks("lifecycle", 0) {
            merge_lifecycle(declaration, lifecycle.body);
            // The engines accept `replace_triggered_by` in an override file, and disregard it.
            if !is_override {
                declaration.replace_triggered_by = triggers(lifecycle.body, path);
            }
        }
    }
    declarations
}

fn managed(module: &ModulePath, resource_type: &str, name: &str) -> Address {
    let (resource_type, name) = (resource_type.to_owned(), name.to_owned());
    Address { module: module.clone(), mode: Mode::Managed, resource_type, name, key: None }
}

fn merge_arguments(declaration: &mut Declaration, body: Node<'_>, reserved: &[&str]) {
    for entry in body.entries() {
        let name = entry.pieces().next().and_then(Node::name);
        let Some(name) = name.filter(|name| !reserved.contains(&name.as_str())) else { continue };
        // To the engine, `null` is the same as leaving the argument out.
        if entry.as_member().is_some_and(|member| member.value.text() == "null") {
            declaration.arguments.remove(&name);
        } else {
            declaration.arguments.insert(name);
        }
    }
    declaration.arguments.extend(body.blocks("dynamic", 1).into_iter().flat_map(|block| block.labels));
}

fn merge_lifecycle(declaration: &mut Declaration, lifecycle: Node<'_>) {
    if let Some(flag) = lifecycle.member("prevent_destroy") {
        declaration.prevent_destroy = flag.value.is_true();
    }
    let Some(list) = lifecycle.member("ignore_changes") else { return };
    // An override replaces the list, but cannot empty it and cannot take back `all`.
    let ignored = ignored_paths(list.value);
    if !ignored.is_empty() && !declaration.ignore_changes.iter().any(AttributePath::is_empty) {
        declaration.ignore_changes = ignored;
        declaration.dotted = dotted_places(list.value).into_iter().collect();
    }
}

fn ignored_paths(list: Node<'_>) -> Vec<AttributePath> {
    let elements = list.without_parentheses().elements().unwrap_or_default();
    let is_wildcard = |element: &Node<'_>| element.string().as_deref() == Some("*");
    if list.name().as_deref() == Some("all") || elements.iter().any(is_wildcard) {
        return vec![AttributePath::default()];
    }
    let paths =
        elements.into_iter().filter_map(|element| reference(element).iter().map(Part::step).collect());
    paths.map(AttributePath).filter(|path| !path.is_empty()).collect()
}

/// Each place under an attribute that an entry steps to by name rather than in brackets.
fn dotted_places(list: Node<'_>) -> Vec<AttributePath> {
    let mut places = Vec::new();
    for parts in list.without_parentheses().elements().unwrap_or_default().into_iter().map(reference) {
        let ends = (1..parts.len().min(DEEPEST_PLACE)).filter(|end| matches!(parts[*end], Part::Name(_)));
        places.extend(ends.map(|end| AttributePath(parts[..=end].iter().filter_map(Part::step).collect())));
    }
    places
}

fn triggers(lifecycle: Node<'_>, module: &ModulePath) -> Vec<Trigger> {
    let list = lifecycle.member("replace_triggered_by").and_then(|list| list.value.elements());
    let trigger = |element| {
        let parts = reference(element);
        let [Part::Name(resource_type), Part::Name(name), rest @ ..] = parts.as_slice() else { return None };
        let after_instance_key = rest.iter().skip_while(|part| matches!(part, Part::Index(_)));
        let attribute = AttributePath(after_instance_key.map_while(Part::step).collect());
        Some(Trigger { resource: managed(module, resource_type, name), attribute })
    };
    list.into_iter().flatten().filter_map(trigger).collect()
}

enum Part {
    Name(String),
    /// None if it is not literal, as in `[count.index]`.
    Index(Option<Step>),
}

impl Part {
    fn step(&self) -> Option<Step> {
        match self {
            Part::Name(name) => Some(Step::Key(name.clone())),
            Part::Index(step) => step.clone(),
        }
    }
}

/// The parts of a reference, bare or in quotes.
fn reference(node: Node<'_>) -> Vec<Part> {
    match node.string() {
        Some(text) => parts(Document::new(Default::default(), text.into_bytes()).body()),
        None => parts(node.without_parentheses()),
    }
}

fn parts(reference: Node<'_>) -> Vec<Part> {
    let mut parts = Vec::new();
    for piece in reference.pieces().filter(|piece| piece.text() != ".") {
        match piece.kind() {
            Some(Kind::Word) => parts.push(Part::Name(piece.text().to_owned())),
            // In the legacy `a.0.1`, two indexes read as one number.
            Some(Kind::Number) => {
                parts.extend(
                    piece.text().split('.').map(|index| Part::Index(index.parse().ok().map(Step::Index))),
                );
            }
            _ => parts.push(Part::Index(match piece.literal() {
                Some(Value::Array(mut index)) => index.pop().and_then(|key| serde_json::from_value(key).ok()),
                _ => None,
            })),
        }
    }
    parts
}
