//! Which resources feed an output or a resource, through locals, variables and modules. No plan JSON has that.
//!
//! Whatever reads like a reference counts as one, in strings and comments too. One too many costs a read
//! lock; a missed one could let two runs leave an output wrong.

use std::collections::{BTreeMap, BTreeSet};

use super::Sources;
use super::module::Module;
use super::requirements::provider_sources;
use crate::graph::address::{Address, InstanceKey, Mode, ModulePath, ModuleStep};
use crate::graph::quoted::split_identifier;
use crate::graph::state::{Instance, State};
use crate::hosted::model::lock_set::{Input, References};

/// One module's named things, each with its source text, override files included.
#[derive(Default)]
struct Index<'a> {
    /// By `local.x`, `output.x`, `provider.x.alias`, `data.type.name` and `resource.type.name`. `argument.call.x` is an argument
    /// of a module call.
    texts: BTreeMap<String, Vec<&'a str>>,
    outputs: Vec<String>,
}

impl Sources {
    pub fn references<'a>(&self, resources: impl Iterator<Item = &'a Address>) -> References {
        let modules = self.indexes();
        let trace = |pending| Trace::run(&modules, pending).inputs;
        let root = ModulePath::default();
        let outputs = modules.get(&root).into_iter().flat_map(|index| &index.outputs);
        let block = |address: &Address| (address.module.clone(), name_of(address));
        References {
            outputs: outputs
                .map(|name| (name.clone(), trace(vec![(root.clone(), format!("output.{name}"))])))
                .collect(),
            resources: trace(resources.map(block).collect()),
        }
    }

    /// The source text of every block of one kind, and of all that feeds them short of a resource, with its module.
    pub(super) fn texts_that_feed(&self, kind: &str) -> BTreeSet<(ModulePath, &str)> {
        let (modules, prefix, mut pending) = (self.indexes(), format!("{kind}."), Vec::new());
        for (&path, index) in &modules {
            let names = index.texts.keys().filter(|name| name.starts_with(&prefix));
            pending.extend(names.map(|name| (path.clone(), name.clone())));
        }
        let mut texts = BTreeSet::new();
        for (scope, name) in Trace::run(&modules, pending).seen {
            let module = scope.without_keys();
            let own = modules.get(&module).and_then(|index| index.texts.get(&name)).into_iter().flatten();
            texts.extend(own.map(|text| (module.clone(), *text)));
        }
        texts
    }

    /// The resources whose provider the code configures from something that the state does not list among their
    /// dependencies. That list is as old as the last deploy, and an import leaves it empty.
    pub fn with_unlisted_provider_inputs(&self, state: &State) -> BTreeSet<Address> {
        let (modules, mut inputs) = (self.indexes(), BTreeMap::new());
        let blocks_that_feed = |provider: &str| -> BTreeSet<Address> {
            let inputs = Trace::run(&modules, self.provider_blocks(provider).unwrap_or_default()).inputs;
            inputs.into_iter().map(|input| input.resource.block()).collect()
        };
        let mut unlisted = BTreeSet::new();
        for (address, Instance { provider, .. }) in state.managed() {
            let inputs = inputs.entry(provider).or_insert_with(|| blocks_that_feed(provider));
            if state.dependencies.get(&address.resource()).is_none_or(|listed| !inputs.is_subset(listed)) {
                unlisted.insert(address.clone());
            }
        }
        unlisted
    }

    /// What the blocks may be called of a configuration such as `module.a.provider["host/hashicorp/aws"].eu`.
    fn provider_blocks(&self, configuration: &str) -> Option<Vec<(ModulePath, String)>> {
        let (calls, rest) = configuration.rsplit_once("provider[\"")?;
        let (source, rest) = rest.split_once("\"]")?;
        let step = |name: &str| ModuleStep { name: name.to_owned(), key: None };
        let module = ModulePath(calls.split('.').skip(1).step_by(2).map(step).collect());
        let alias = split_identifier(rest.strip_prefix('.').unwrap_or_default()).0;
        let mut declared = provider_sources(self.modules.get(&module)?);
        declared.retain(|_, written| source.ends_with(&written.to_lowercase()));
        let names = declared.keys().map(String::as_str).chain(source.rsplit('/').next());
        Some(names.map(|name| (module.clone(), format!("provider.{name}.{alias}"))).collect())
    }

    fn indexes(&self) -> BTreeMap<&ModulePath, Index<'_>> {
        self.modules.iter().map(|(path, module)| (path, Index::of(module))).collect()
    }
}

impl<'a> Index<'a> {
    fn of(module: &'a Module) -> Index<'a> {
        let mut index = Index::default();
        let mut add = |name: String, text| index.texts.entry(name).or_default().push(text);
        for (kind, labels) in [("resource", 2), ("data", 2), ("output", 1)] {
            for block in module.blocks(kind, labels) {
                add(format!("{kind}.{}", block.labels.join(".")), block.body.text());
            }
        }
        for block in module.blocks("provider", 1) {
            let alias = block.body.member("alias").and_then(|alias| alias.value.string());
            add(
                format!("provider.{}.{}", block.labels.concat(), alias.unwrap_or_default()),
                block.body.text(),
            );
        }
        for (kind, labels, prefix) in [("locals", 0, "local"), ("module", 1, "argument")] {
            for block in module.blocks(kind, labels) {
                let prefix =
                    block.labels.iter().fold(prefix.to_owned(), |text, label| format!("{text}.{label}"));
                for member in block.body.members() {
                    add(format!("{prefix}.{}", member.key.name().unwrap_or_default()), member.value.text());
                }
            }
        }
        index.outputs = module.blocks("output", 1).map(|block| block.labels.concat()).collect();
        index
    }
}

struct Trace<'a> {
    modules: &'a BTreeMap<&'a ModulePath, Index<'a>>,
    /// Named things to read, each in a module instance. A step without a key stands for any.
    pending: Vec<(ModulePath, String)>,
    seen: BTreeSet<(ModulePath, String)>,
    inputs: BTreeSet<Input>,
}

impl<'a> Trace<'a> {
    fn run(
        modules: &'a BTreeMap<&'a ModulePath, Index<'a>>,
        pending: Vec<(ModulePath, String)>,
    ) -> Trace<'a> {
        let mut trace = Trace { modules, pending, seen: BTreeSet::new(), inputs: BTreeSet::new() };
        while let Some((scope, name)) = trace.pending.pop() {
            let Some(index) = modules.get(&scope.without_keys()) else { continue };
            let Some(texts) = index.texts.get(&name) else { continue };
            if !trace.seen.insert((scope.clone(), name)) {
                continue;
            }
            for (first, second, rest) in texts.iter().flat_map(|text| dotted_pairs(text)) {
                trace.follow(&scope, index, (first, second), rest);
            }
        }
        trace
    }

    fn follow(&mut self, scope: &ModulePath, index: &Index<'_>, (first, second): (&str, &str), rest: &str) {
        match first {
            "local" => self.pending.push((scope.clone(), format!("local.{second}"))),
            "var" => {
                let Some((call, callers)) = scope.0.split_last() else { return };
                self.follow_call(&ModulePath(callers.to_vec()), &call.name, &[second, "count", "for_each"]);
            }
            "module" => {
                self.follow_call(scope, second, &["count", "for_each"]);
                let (key, output) = selection(rest);
                let mut child = scope.clone();
                child.0.push(ModuleStep { name: second.to_owned(), key });
                let outputs =
                    self.modules.get(&child.without_keys()).into_iter().flat_map(|index| &index.outputs);
                let wanted = outputs.filter(|name| output.is_none_or(|output| output == *name));
                self.pending.extend(wanted.map(|name| (child.clone(), format!("output.{name}"))));
            }
            _ => {
                let (mode, resource_type, (name, rest)) = match first {
                    "data" => {
                        (Mode::Data, second, split_identifier(rest.strip_prefix('.').unwrap_or_default()))
                    }
                    _ => (Mode::Managed, first, (second, rest)),
                };
                let ((key, attribute), module) = (selection(rest), scope.clone());
                let resource = Address {
                    module,
                    mode,
                    resource_type: resource_type.to_owned(),
                    name: name.to_owned(),
                    key,
                };
                if !index.texts.contains_key(&name_of(&resource)) {
                    return;
                }
                // A data source is read anew in each plan, so what feeds it feeds its readers.
                if mode == Mode::Data {
                    self.pending.push((scope.clone(), name_of(&resource)));
                }
                self.inputs.insert(Input { resource, attribute: attribute.map(str::to_owned) });
            }
        }
    }

    fn follow_call(&mut self, caller: &ModulePath, call: &str, arguments: &[&str]) {
        self.pending.extend(arguments.iter().map(|name| (caller.clone(), format!("argument.{call}.{name}"))));
    }
}

fn name_of(resource: &Address) -> String {
    let kind = if resource.is_managed() { "resource" } else { "data" };
    format!("{kind}.{}.{}", resource.resource_type, resource.name)
}

/// Each `first.second` in the text, with what follows it.
pub(super) fn dotted_pairs(mut text: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    std::iter::from_fn(move || {
        loop {
            let first;
            (first, text) =
                split_identifier(&text[text.find(|letter: char| letter.is_alphabetic() || letter == '_')?..]);
            if first.is_empty() {
                // A letter that is also a numeral.
                text = &text[text.chars().next()?.len_utf8()..];
            } else if let Some((second, rest)) = text.strip_prefix('.').map(split_identifier) {
                return Some((first, second, rest));
            }
        }
    })
}

/// The literal key and the attribute that `rest` picks, as far as that is plain.
fn selection(rest: &str) -> (Option<InstanceKey>, Option<&str>) {
    let (key, rest) = match InstanceKey::read(rest) {
        Some((InstanceKey::Name(template), _)) if template.contains('{') => return (None, None),
        Some((key, rest)) => (Some(key), rest),
        None => (None, rest.strip_prefix("[*]").unwrap_or(rest)),
    };
    (key, rest.strip_prefix('.').map(|rest| split_identifier(rest).0).filter(|name| !name.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::super::Dialect;
    use super::super::tests::folder;
    use super::*;
    use crate::graph::state::tests::state_of;

    #[test]
    fn a_providers_inputs_must_be_among_the_dependencies_of_what_it_manages() {
        let root = r#"
            data "t" "d" {}
            locals { place = data.t.d.value }
            terraform {
              required_providers {
                api = { source = "ns/p" }
              }
            }
            provider "api" { uri = "fixed" }
            provider "api" {
              alias = "fed"
              uri   = local.place
            }"#;
        let files = folder(&[("main.tf", root)]);
        let sources =
            Sources::from_disk(files.path(), &files.path().join(".terraform"), Dialect::OpenTofu).unwrap();
        let mut state = state_of(&["t.fed_listed: data.t.d", "t.fed_imported", "t.fixed"]);
        for (address, instance) in &mut state.instances {
            let alias = if address.name.starts_with("fed") { ".fed" } else { "" };
            instance.provider = format!("provider[\"host/ns/p\"]{alias}");
        }
        assert_eq!(sources.with_unlisted_provider_inputs(&state), ["t.fed_imported".parse().unwrap()].into());
    }

    #[test]
    fn references_are_followed_through_locals_modules_and_data_sources() {
        let root = r#"
            resource "t" "a" {}
            resource "t" "b" { count = 2 }
            resource "t" "unused" {}
            data "t" "d" { id = t.b[1].id }
            locals {
              both = "${t.a.name}-${data.t.d.value}"
              idle = t.unused.id
            }
            module "m" {
              source   = "./m"
              for_each = toset(["x", "y"])
              given    = t.b[*].size
              other    = t.unused.id
            }
            output "local" { value = local.both }
            output "one" { value = module.m["x"].own }
            output "all" { value = [for each in module.m : each.passed] }
            output "fixed" { value = var.name }"#;
        let child = r#"
            resource "t" "c" { size = var.given }
            output "own" { value = t.c }
            output "passed" { value = var.given }"#;
        let files = folder(&[("main.tf", root), ("m/main.tf", child)]);
        let sources =
            Sources::from_disk(files.path(), &files.path().join(".terraform"), Dialect::OpenTofu).unwrap();
        let references = sources.references([&r#"module.m["y"].t.c"#.parse().unwrap()].into_iter());
        let names = |inputs: &BTreeSet<Input>| {
            let name =
                |input: &Input| format!("{}:{}", input.resource, input.attribute.as_deref().unwrap_or("*"));
            inputs.iter().map(name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(&references.outputs["local"]), "t.a:name t.b[1]:id data.t.d:value");
        assert_eq!(names(&references.outputs["one"]), r#"module.m["x"].t.c:*"#);
        assert_eq!(names(&references.outputs["all"]), "t.b:size module.m.t.c:*");
        assert_eq!(names(&references.outputs["fixed"]), "");
        assert_eq!(names(&references.resources), "t.b:size");
    }
}
