//! Writing a [`Bypass`] into a private copy of the code, as one more override file in each module that needs it.
//!
//! The engines merge `lifecycle` argument by argument, so all of it stays but `ignore_changes`, which is repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use regex::{Captures, Regex};
use serde_json::json;

use super::edits::{Splices, expressions_in};
use super::literal::escape_templates;
use super::module::{Module, join_lexically};
use super::sources::Sources;
use super::syntax::{Block, Node};
use crate::drift::revert::approval::bypass::{BlockBypass, Bypass, Ignoring};
use crate::graph::address::{InstanceKey, ModulePath};

/// Arguments that take bare references.
const STATIC: [&str; 4] = ["depends_on", "lifecycle", "provider", "providers"];

/// A resource's type and name.
type Labels = [String; 2];

/// What one folder of code is to override.
struct Overrides<'a> {
    module: &'a Module,
    blocks: BTreeMap<Labels, BlockBypass>,
    outputs: BTreeSet<String>,
}

impl Sources {
    /// The override files by their paths. What no such file can say goes into `splices`.
    pub(super) fn overrides<'a>(
        &'a self,
        bypass: &Bypass,
        splices: &mut Splices<'a>,
    ) -> BTreeMap<PathBuf, String> {
        let mut by_file = BTreeMap::new();
        for (path, module) in self.modules.iter().filter(|_| !bypass.is_empty()) {
            let Some(file) = last_override_file(module) else { continue };
            let own = by_file.entry(file).or_insert(Overrides {
                module,
                blocks: BTreeMap::new(),
                outputs: BTreeSet::new(),
            });
            for (address, block) in bypass.blocks.iter().filter(|(address, _)| address.module == *path) {
                let labels = [address.resource_type.clone(), address.name.clone()];
                own.blocks.entry(labels).or_default().include(block);
            }
            if *path == ModulePath::default() {
                own.outputs.clone_from(&bypass.outputs);
            }
            for moved in module.blocks("moved", 0).filter(|moved| bypass.skips_moves && !moved.body.is_json())
            {
                splices.replace(moved.whole, String::new());
            }
        }
        by_file.values().for_each(|own| own.loosen_references(splices));
        let files = by_file.into_iter().map(|(file, own)| (file, own.text()));
        files.filter(|(_, text)| !text.is_empty()).collect()
    }
}

impl<'a> Overrides<'a> {
    fn text(&self) -> String {
        let mut text: String =
            self.blocks.iter().filter_map(|(labels, block)| self.resource(labels, block)).collect();
        // A plan with targets leaves out an output that reads no resource, and the state keeps it as it is.
        let declared: BTreeSet<String> =
            self.module.blocks("output", 1).map(|block| block.labels.concat()).collect();
        for name in self.outputs.intersection(&declared) {
            text += &format!("output {} {{\nvalue = \"passed by\"\n}}\n", quoted(name));
        }
        text
    }

    fn resource(&self, labels: &Labels, bypass: &BlockBypass) -> Option<String> {
        let blocks = self.declared(labels);
        let mut lines =
            Vec::from_iter(bypass.instances.as_ref().and_then(|keys| self.repetition(&blocks, keys)));
        for (name, value) in bypass.pinned() {
            if last(&blocks, name).is_none() {
                lines.push(format!("{name} = jsondecode({})", quoted(&value.to_string())));
                continue;
            }
            // The code's own expression stays, so that the state keeps what the resource depends on.
            let Some(own) = self.expression(&blocks, name) else { continue };
            lines.push(format!("{name} = [jsondecode({}), {own}\n][0]", quoted(&value.to_string())));
        }
        let ignored = match bypass.ignoring() {
            Ignoring::All => Some("all".to_owned()),
            Ignoring::These(entries) if entries.is_empty() => None,
            Ignoring::These(entries) => {
                let all: Vec<String> = own_entries(&blocks).into_iter().chain(entries).collect();
                Some(format!("[{}]", all.join(", ")))
            }
        };
        let mut lifecycle =
            ignored.map(|ignored| format!("ignore_changes = {ignored}\n")).unwrap_or_default();
        if bypass.is_created_first {
            lifecycle += "create_before_destroy = true\n";
        }
        lines.extend((!lifecycle.is_empty()).then(|| format!("lifecycle {{\n{lifecycle}}}")));
        let [resource_type, name] = labels.each_ref().map(|label| quoted(label));
        (!blocks.is_empty() && !lines.is_empty())
            .then(|| format!("resource {resource_type} {name} {{\n{}\n}}\n", lines.join("\n")))
    }

    /// The argument that leaves the block with these instances, as far as one can.
    fn repetition(&self, blocks: &[Block<'a>], keys: &BTreeSet<Option<InstanceKey>>) -> Option<String> {
        let (mut count, mut names) = (0, Vec::new());
        for key in keys {
            match key.as_ref()? {
                InstanceKey::Index(index) => count = count.max(index + 1),
                InstanceKey::Name(name) => names.push(quoted(name)),
            }
        }
        if last(blocks, "count").is_some() {
            return Some(format!("count = {count}"));
        }
        // Not `count = 0`, to which the engine would move an object that the state has.
        if keys.is_empty() {
            return Some("for_each = {}".to_owned());
        }
        let (own, names) = (self.expression(blocks, "for_each")?, names.join(", "));
        Some(format!(
            "for_each = {{ for key, value in ({own}\n) : key => value if contains([{names}], key) }}"
        ))
    }

    /// Makes what reads an instance that is now left out come out as null, where it would fail the plan.
    fn loosen_references(&self, splices: &mut Splices<'a>) {
        if self.blocks.values().all(|block| block.instances.is_none()) {
            return;
        }
        for (kind, labels) in [("resource", 2), ("data", 2), ("locals", 0), ("module", 1), ("output", 1)] {
            for block in self.module.blocks(kind, labels).filter(|block| !block.body.is_json()) {
                for expression in expressions_in(block.body, &|name| !STATIC.contains(&name)) {
                    let (old, new) = (expression.text().trim_end(), self.loosened(expression));
                    if old != new {
                        splices.replace(expression, new);
                    }
                }
            }
        }
    }

    fn loosened(&self, expression: Node<'_>) -> String {
        let mut text = expression.text().trim_end().to_owned();
        for (labels, _) in self.blocks.iter().filter(|(_, block)| block.instances.is_some()) {
            let name = labels.join(".");
            if !text.contains(&name) {
                continue;
            }
            let pattern =
                format!(r"(^|[^\w.-]){}(\[[^\[\]*]+\])?((?:\.[A-Za-z_][\w-]*)+)", regex::escape(&name));
            let Ok(reference) = Regex::new(&pattern) else { continue };
            let attempt = |found: &Captures<'_>| {
                // Any key will do for a block that has just been given an empty `for_each`.
                let key = found.get(2).map_or("[0]", |key| key.as_str());
                format!("{}try({name}{key}{}, null)", &found[1], &found[3])
            };
            text = reference.replace_all(&text, attempt).into_owned();
        }
        text
    }

    /// In the order of merging.
    fn declared(&self, labels: &Labels) -> Vec<Block<'a>> {
        self.module.blocks("resource", 2).filter(|block| block.labels == labels).collect()
    }

    /// None too in the JSON syntax, whose text means something else here.
    fn expression(&self, blocks: &[Block<'a>], name: &str) -> Option<String> {
        last(blocks, name).filter(|value| !value.is_json()).map(|value| self.loosened(value))
    }
}

fn last<'a>(blocks: &[Block<'a>], name: &str) -> Option<Node<'a>> {
    blocks.iter().rev().find_map(|block| block.body.member(name)).map(|member| member.value)
}

/// Of the last `ignore_changes` that lists any. No override takes back `all`.
fn own_entries(blocks: &[Block<'_>]) -> Vec<String> {
    let lifecycles = blocks.iter().flat_map(|block| block.body.blocks("lifecycle", 0));
    let lists = lifecycles.filter_map(|lifecycle| {
        lifecycle.body.member("ignore_changes")?.value.without_parentheses().elements()
    });
    let list = lists.rev().find(|list| !list.is_empty()).unwrap_or_default();
    list.into_iter().map(|entry| entry.string().unwrap_or_else(|| entry.text().to_owned())).collect()
}

/// A new name that is merged after all the module's own.
fn last_override_file(module: &Module) -> Option<PathBuf> {
    let last = module.documents.iter().map(|document| &document.path).max()?;
    let name = format!("{}_driftd_override.tf", last.file_name()?.to_string_lossy());
    Some(join_lexically(last.parent()?, name.as_ref()))
}

fn quoted(text: &str) -> String {
    escape_templates(&json!(text).to_string())
}
