//! The edits with which a private copy of the code is planned.
//!
//! Those that are to show a change edit the text where it stands. An override file could only replace an
//! argument, and so would hide a real change to it, along with what it depends on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::literal::escape_templates;
use super::module::{Module, join_lexically};
use super::sources::Sources;
use super::syntax::{Document, Node};
use crate::drift::plan::folders::{Respelling, Site, Substitutions};
use crate::drift::revert::approval::bypass::Bypass;
use crate::graph::address::ModulePath;

#[derive(Default)]
pub struct CopyEdits {
    /// Only for a plan that is never applied.
    pub lifts_prevent_destroy: bool,
    pub respelling: Respelling,
    pub bypass: Bypass,
    /// The copy is wanted for being in another folder, whether or not a file changes.
    pub is_for_its_folder: bool,
    /// The whole text of some files, which may be new, by their paths. No other edit reaches these.
    pub files: BTreeMap<PathBuf, String>,
}

#[derive(Default)]
pub(super) struct Splices<'a>(BTreeMap<&'a Path, (&'a Document, Stretches)>);

/// By where it starts in a file, each stretch's end and new text.
type Stretches = BTreeMap<usize, (usize, String)>;

impl Sources {
    /// The new text of each file that `edits` change. The copy will have `mirror` before each of its paths.
    pub fn edited(&self, edits: &CopyEdits, mirror: &str) -> BTreeMap<PathBuf, String> {
        let mut splices = Splices::default();
        let overrides = self.overrides(&edits.bypass, &mut splices);
        let blocks = self.modules.values().flat_map(|module| module.blocks("resource", 2));
        for block in blocks.filter(|_| edits.lifts_prevent_destroy) {
            for lifecycle in block.body.blocks("lifecycle", 0) {
                if let Some(flag) = lifecycle.body.member("prevent_destroy") {
                    splices.replace(flag.value, "false".to_owned());
                }
            }
        }
        // The instances of a block share its text, so the first speaks for all.
        let mut by_block = BTreeMap::new();
        for (site, substitutions) in &edits.respelling.sites {
            let site = match site {
                Site::Argument(address, name) => Site::Argument(address.block(), name.clone()),
                output => output.clone(),
            };
            by_block.entry(site).or_insert(substitutions);
        }
        for (site, substitutions) in by_block {
            let all = [vec![(mirror.to_owned(), String::new())], substitutions.clone()].concat();
            for expression in self.expressions_of(&site).into_iter().filter(|node| !node.is_json()) {
                splices.replace(expression, respelled(expression.text().trim_end(), &all));
            }
        }
        splices.into_files().into_iter().chain(overrides).collect()
    }

    /// Whether any expression may come out differently in another folder.
    pub fn ask_for_their_folder(&self) -> bool {
        let mut documents = self.modules.values().flat_map(|module| &module.documents);
        documents.any(|document| ["path.cwd", "abspath("].iter().any(|word| document.text.contains(word)))
    }

    fn expressions_of(&self, site: &Site) -> Vec<Node<'_>> {
        let (path, kind, labels, name) = match site {
            Site::Argument(block, name) => (
                block.module.clone(),
                "resource",
                vec![block.resource_type.clone(), block.name.clone()],
                &**name,
            ),
            Site::Output(name) => (ModulePath::default(), "output", vec![name.clone()], "value"),
        };
        let Some(module) = self.modules.get(&path) else { return Vec::new() };
        let blocks = module.blocks(kind, labels.len()).filter(|block| block.labels == labels);
        let own: Vec<_> = blocks.flat_map(|block| expressions_in(block.body, &|own| own == name)).collect();
        if own.is_empty() {
            self.modules.values().flat_map(|module| provider_defaults(module)).collect()
        } else {
            own
        }
    }
}

/// What providers add to every resource, as `default_tags` and `default_labels` do.
fn provider_defaults(module: &Module) -> Vec<Node<'_>> {
    let providers = module.blocks("provider", 1);
    providers.flat_map(|block| expressions_in(block.body, &|name| name.starts_with("default_"))).collect()
}

/// The values of a body's wanted arguments, and of all arguments in its wanted blocks, dynamic or not.
pub(super) fn expressions_in<'a>(body: Node<'a>, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Node<'a>> {
    let (mut expressions, mut bodies) = (Vec::new(), vec![(body, true)]);
    while let Some((body, is_top)) = bodies.pop() {
        let is_wanted = |name: &str| !is_top || is_wanted(name);
        for entry in body.entries() {
            match (entry.as_block(), entry.as_member()) {
                (Some((kind, block)), _) if kind == "dynamic" && is_wanted(&block.labels.concat()) => {
                    bodies
                        .extend(block.body.blocks("content", 0).iter().map(|content| (content.body, false)));
                }
                (Some((kind, block)), _) if is_wanted(&kind) => bodies.push((block.body, false)),
                (None, Some(member)) if member.key.name().is_some_and(|name| is_wanted(&name)) => {
                    expressions.push(member.value);
                }
                _ => {}
            }
        }
    }
    expressions
}

/// By way of JSON, since the value can be of any type. A heredoc needs the newline after it.
fn respelled(expression: &str, substitutions: &Substitutions) -> String {
    let quoted = |path: &str| escape_templates(&json!(path).to_string());
    let mut text = format!("jsonencode({expression}\n)");
    for (ours, theirs) in substitutions {
        text = format!("replace({text}, {}, {})", quoted(ours), quoted(theirs));
    }
    format!("jsondecode({text})")
}

impl<'a> Splices<'a> {
    pub(super) fn replace(&mut self, node: Node<'a>, text: String) {
        let (document, start) = (node.document, node.span().start);
        let (_, splices) = self.0.entry(&document.path).or_insert((document, BTreeMap::new()));
        splices.entry(start).or_insert((start + node.text().trim_end().len(), text));
    }

    fn into_files(self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        for (path, (document, splices)) in self.0 {
            let (mut text, mut done) = (String::new(), 0);
            for (start, (end, new)) in splices {
                if let Some(kept) = document.text.get(done..start) {
                    text.extend([kept, &new]);
                    done = end;
                }
            }
            files.insert(join_lexically(path, Path::new("")), text + &document.text[done..]);
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::hcl::Dialect;

    #[test]
    fn only_the_expressions_that_make_a_site_are_respelled() {
        // Each `«…»` is to be wrapped.
        let marked = "provider \"p\" {\n file = path.cwd\n default_tags { tags = «local.tags» }\n}\n\
                      resource \"t\" \"a\" {\n name = path.cwd\n text = «<<END\n${path.cwd}\nEND»\n \
                      step { run = «path.cwd» }\n dynamic \"step\" {\n for_each = [1]\n \
                      content {\n inner { run = «path.root» }\n }\n }\n}\n\
                      resource \"t\" \"b\" { text = path.cwd }\n";
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("main.tf"), marked.replace(['«', '»'], "")).unwrap();
        let mut edits = CopyEdits::default();
        for name in ["text", "step", "tags_all"] {
            edits.respelling.sites.insert(Site::Argument("t.a[0]".parse().unwrap(), name.into()), Vec::new());
        }
        let sources = Sources::from_disk(root.path(), root.path(), Dialect::OpenTofu).unwrap();
        let expected =
            marked.replace('«', "jsondecode(replace(jsonencode(").replace('»', "\n), \"/m\", \"\"))");
        assert_eq!(sources.edited(&edits, "/m"), [(root.path().join("main.tf"), expected)].into());
    }
}
