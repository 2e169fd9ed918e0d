//! Every expression of a root and its modules, and those that each takes its value from.
//!
//! A module's inputs and outputs are matched by name alone. One source too many can only keep a tag from
//! being reverted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::engine::hcl::module::Module;
use crate::engine::hcl::references::dotted_pairs;
use crate::engine::hcl::syntax::{Document, Node};
use crate::graph::quoted::split_identifier;

/// The value of an argument. Blocks and objects that are written out are split into theirs.
pub struct Expression<'a> {
    pub node: Node<'a>,
    pub folder: &'a Path,
    /// The top-level block that it stands in, as a message names it.
    pub place: String,
    pub argument: String,
    /// The keys that lead to it within a variable, a local or an output, which are part of that value.
    pub keys: Vec<String>,
    pub role: Role,
    /// The nearest `for_each` around it.
    collection: Option<usize>,
    defines: Option<Name<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It sets tags, labels or a description.
    Labelling,
    /// It goes into the environment of a program.
    Environment,
    /// It goes to a provider or a provisioner, and no state has it.
    Unstored,
    Output,
    Other,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
enum Name<'a> {
    Local(&'a Path, String),
    Default(&'a Path, String),
    Input(String),
    Output(String),
}

/// What a reference to a module as a whole reads.
const ALL_OUTPUTS: Name<'static> = Name::Output(String::new());

#[derive(Default)]
pub struct Expressions<'a> {
    pub all: Vec<Expression<'a>>,
    pub root: Option<&'a Path>,
    /// The type and name of each `resource` and `data` block.
    pub declared: BTreeSet<(String, String)>,
    definitions: BTreeMap<Name<'a>, Vec<usize>>,
}

/// A block or an object whose entries are still to be read.
#[derive(Clone)]
struct Body<'a> {
    node: Node<'a>,
    role: Role,
    collection: Option<usize>,
    defines: Option<Name<'a>>,
    keys: Vec<String>,
}

impl<'a> Expressions<'a> {
    pub fn of(modules: &'a [(&'a Path, Module)], variable_files: &'a [Document]) -> Expressions<'a> {
        let root = modules.first().map(|(folder, _)| *folder);
        let mut expressions = Expressions { root, ..Expressions::default() };
        let kinds = [
            ("resource", 2),
            ("data", 2),
            ("ephemeral", 2),
            ("action", 2),
            ("module", 1),
            ("output", 1),
            ("variable", 1),
            ("provider", 1),
            ("locals", 0),
            ("import", 0),
            ("removed", 0),
        ];
        for (folder, module) in modules {
            for (kind, label_count) in kinds {
                for block in module.blocks(kind, label_count) {
                    expressions.add_block(folder, kind, &block.labels, block.body);
                }
            }
        }
        for (root, file) in root.into_iter().cycle().zip(variable_files) {
            expressions.add_block(root, "var", &[], file.body());
        }
        expressions
    }

    /// `expression`, and all that it reads through variables, locals, outputs and `for_each`.
    pub fn sources<'s>(&'s self, expression: &'s Expression<'a>) -> Vec<&'s Expression<'a>> {
        self.sources_by(expression, |own, name| own == name)
    }

    /// With every output there is, where it takes a module whole.
    pub fn possible_sources<'s>(&'s self, expression: &'s Expression<'a>) -> Vec<&'s Expression<'a>> {
        self.sources_by(expression, |own, name| {
            own == name || (*name == ALL_OUTPUTS && matches!(own, Name::Output(_)))
        })
    }

    /// For each of `origins`, what reads its value, directly or by way of expressions that `pass_on` what they read.
    pub fn readers<'s>(
        &'s self,
        origins: &[&'s Expression<'a>],
        pass_on: impl Fn(&Expression<'a>) -> bool,
    ) -> Vec<Vec<&'s Expression<'a>>> {
        let names: Vec<Vec<Name<'a>>> = self.all.iter().map(names_read).collect();
        let takes_a_module_whole = self
            .all
            .iter()
            .zip(&names)
            .any(|(one, names)| one.argument != "depends_on" && names.contains(&ALL_OUTPUTS));
        let mut by_name: BTreeMap<Name<'a>, BTreeSet<usize>> = BTreeMap::new();
        for (index, mut names) in names.into_iter().enumerate() {
            if takes_a_module_whole {
                names.extend(attributes_read(&self.all[index]).map(|word| Name::Output(word.to_owned())));
            }
            names.into_iter().for_each(|name| _ = by_name.entry(name).or_default().insert(index));
        }
        let readers_of = |origin: &&'s Expression<'a>| {
            let (mut found, mut pending) = (BTreeSet::new(), vec![*origin]);
            while let Some(carrier) = pending.pop() {
                for &index in carrier.defines.iter().filter_map(|name| by_name.get(name)).flatten() {
                    if found.insert(index) && pass_on(&self.all[index]) {
                        pending.push(&self.all[index]);
                    }
                }
            }
            found.into_iter().map(|index| &self.all[index]).filter(|reader| !pass_on(reader)).collect()
        };
        origins.iter().map(readers_of).collect()
    }

    /// `is_meant` holds a definition's name against one that is read, which comes at or before it.
    fn sources_by<'s>(
        &'s self,
        expression: &'s Expression<'a>,
        is_meant: impl Fn(&Name<'a>, &Name<'a>) -> bool,
    ) -> Vec<&'s Expression<'a>> {
        let (mut sources, mut seen, mut next) = (vec![expression], BTreeSet::new(), 0);
        while let Some(&source) = sources.get(next) {
            let reads_each = dotted_pairs(source.node.text()).any(|(_, second, _)| second == "value");
            let mut read = Vec::from_iter(source.collection.filter(|_| reads_each));
            for name in names_read(source) {
                let meant = self.definitions.range(&name..).take_while(|(own, _)| is_meant(own, &name));
                read.extend(meant.flat_map(|(_, indexes)| indexes));
            }
            sources
                .extend(read.into_iter().filter(|index| seen.insert(*index)).map(|index| &self.all[index]));
            next += 1;
        }
        sources
    }

    fn add_block(&mut self, folder: &'a Path, kind: &str, labels: &[String], node: Node<'a>) {
        let label = labels.join(".");
        if let [resource_type, name] = labels {
            self.declared.insert((resource_type.clone(), name.clone()));
        }
        let role = match kind {
            "output" => Role::Output,
            "ephemeral" | "action" => Role::Unstored,
            _ => Role::Other,
        };
        let mut pending = vec![Body { node, role, collection: None, defines: None, keys: Vec::new() }];
        let mut is_top = true;
        while let Some(mut body) = pending.pop() {
            let mut entries: Vec<(String, Node<'a>, bool)> =
                body.node.entries().into_iter().filter_map(entry).collect();
            // The others are read in its light.
            entries.sort_by_key(|(argument, ..)| argument != "for_each");
            for (argument, node, has_entries) in entries {
                let mut inner = Body { node, ..body.clone() };
                inner.defines = match (kind, argument.as_str()) {
                    _ if !is_top => inner.defines,
                    ("locals", _) => Some(Name::Local(folder, argument.clone())),
                    ("module" | "var", _) => Some(Name::Input(argument.clone())),
                    ("output", "value") => Some(Name::Output(label.clone())),
                    ("variable", "default") => Some(Name::Default(folder, label.clone())),
                    _ => None,
                };
                if !is_top && inner.defines.is_some() {
                    inner.keys.push(argument.clone());
                }
                let provisions = is_top
                    && matches!(kind, "resource" | "removed")
                    && has_entries
                    && is_provisioner(&argument);
                if argument.ends_with("_wo") || provisions || body.role == Role::Unstored {
                    inner.role = Role::Unstored;
                } else if matches!(kind, "resource" | "module" | "provider") && is_labelling(&argument) {
                    inner.role = Role::Labelling;
                } else if matches!(argument.as_str(), "environment" | "query") {
                    inner.role = Role::Environment;
                }
                if has_entries && argument != "for_each" {
                    pending.push(inner);
                    continue;
                }
                let index = self.all.len();
                if argument == "for_each" {
                    body.collection = Some(index);
                }
                let place = match (kind, &inner.defines) {
                    (_, Some(Name::Local(_, name))) => format!("local.{name}"),
                    ("var", Some(Name::Input(name))) => format!("var.{name}"),
                    ("resource", _) => label.clone(),
                    _ if labels.is_empty() => format!("{kind} block"),
                    _ => format!("{kind}.{label}"),
                };
                if let Some(name) = inner.defines.clone() {
                    self.definitions.entry(name).or_default().push(index);
                }
                self.all.push(Expression {
                    node,
                    folder,
                    place,
                    argument,
                    keys: inner.keys,
                    role: inner.role,
                    collection: inner.collection,
                    defines: inner.defines,
                });
            }
            is_top = false;
        }
    }
}

fn names_read<'a>(expression: &Expression<'a>) -> Vec<Name<'a>> {
    let mut names = Vec::new();
    for (first, second, rest) in dotted_pairs(expression.node.text()) {
        match (first, second) {
            ("local", name) => names.push(Name::Local(expression.folder, name.to_owned())),
            ("var", name) => {
                names.push(Name::Default(expression.folder, name.to_owned()));
                names.push(Name::Input(name.to_owned()));
            }
            ("module", _) => {
                let after_key = rest.strip_prefix('[').and_then(|key| key.split_once(']'));
                let rest = after_key.map_or(rest, |(_, rest)| rest).trim_start_matches('.');
                names.push(Name::Output(split_identifier(rest).0.to_owned()));
            }
            _ => {}
        }
    }
    names
}

/// Each word after a dot that is not the name of a variable or a local.
fn attributes_read<'a>(expression: &Expression<'a>) -> impl Iterator<Item = &'a str> {
    let text = expression.node.text();
    let dots = text
        .match_indices('.')
        .filter(|(at, _)| !text[..*at].ends_with("var") && !text[..*at].ends_with("local"));
    dots.map(|(at, _)| split_identifier(&text[at + 1..]).0)
}

/// The name and value of an argument or a block, and whether the value has entries of its own.
fn entry(entry: Node<'_>) -> Option<(String, Node<'_>, bool)> {
    if let Some(member) = entry.as_member() {
        return Some((member.key.name().unwrap_or_default(), member.value, member.value.object().is_some()));
    }
    let (kind, block) = entry.as_block()?;
    // A `dynamic` block goes by its label.
    Some((block.labels.first().cloned().unwrap_or(kind), block.body, true))
}

/// JSON has the word `provisioner`, and elsewhere the block goes by its label.
fn is_provisioner(block: &str) -> bool {
    ["provisioner", "local-exec", "remote-exec", "file"].contains(&block)
}

/// `image_tag` and `match_labels` speak of tags too, and do more than label.
fn is_labelling(argument: &str) -> bool {
    let selects = ["select", "match", "filter", "target"].iter().any(|word| argument.contains(word));
    let labels = ["tags", "labels", "description"].iter().any(|word| argument.ends_with(word));
    (labels && !selects) || ["tag", "tags_all", "tag_specifications", "comment"].contains(&argument)
}
