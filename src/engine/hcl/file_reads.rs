//! The files that a refresh reads by `file()` and its kin: those that reach a provider or a data source.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Sources;
use super::early::{RootRun, Scope};
use super::syntax::{Document, Node};
use crate::graph::address::ModulePath;

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(templatefile|file(exists|set|md5|(base64)?(sha\d+)?))\s*\(").expect("a valid pattern")
});

impl Sources {
    /// They may lie anywhere, and one may be a folder. None if a provider reads one that takes the engine to find.
    pub fn files_of_a_refresh(&self, run: &RootRun<'_>) -> Option<BTreeSet<PathBuf>> {
        let mut files = BTreeSet::new();
        let mut documents = self.modules.values().flat_map(|module| &module.documents);
        if !documents.any(|document| CALL.is_match(&document.text)) {
            return Some(files);
        }
        let root = Scope::in_run(self.modules.get(&ModulePath::default())?, run);
        for kind in ["provider", "data"] {
            for (module, text) in self.texts_that_feed(kind) {
                for call in CALL.find_iter(text) {
                    let rest = Document::new("call.hcl".into(), text[call.end() - 1..].into());
                    let argument = first_argument(&rest);
                    let path = argument.filter(|_| module.is_root()).and_then(|path| root.value(path));
                    match path.or_else(|| argument?.literal()).as_ref().and_then(|path| path.as_str()) {
                        Some(path) => _ = files.insert(located(path, run)),
                        None if kind == "data" || argument.is_some_and(is_in_its_module) => {}
                        None => return None,
                    }
                }
            }
        }
        Some(files)
    }
}

fn first_argument(from_the_parenthesis: &Document) -> Option<Node<'_>> {
    from_the_parenthesis.body().pieces().next()?.arguments()?.into_iter().next()
}

/// Every file in a module's folder counts as its code anyway.
fn is_in_its_module(path: Node<'_>) -> bool {
    path.text().starts_with("\"${path.module}/") && !path.text().contains("..")
}

fn located(path: &str, run: &RootRun<'_>) -> PathBuf {
    match path.strip_prefix("~/").zip(run.environment.get(OsStr::new("HOME"))) {
        Some((below, home)) => Path::new(home).join(below),
        None => run.folder.join(path),
    }
}

#[cfg(test)]
mod tests {
    use super::super::Dialect;
    use super::super::tests::folder;
    use super::*;

    fn files(root: &str, child: &str) -> Option<Vec<String>> {
        let root = format!("variable \"ca\" {{ default = \"/etc/ca\" }}\n{root}");
        let files = folder(&[("main.tf", &root), ("m/main.tf", child)]);
        let (folder, data_dir, dialect) = (files.path(), &files.path().join(".terraform"), Dialect::OpenTofu);
        let environment = &[("HOME".into(), "/home/ci".into())].into();
        let run = RootRun {
            folder,
            dialect,
            options: Vec::new(),
            environment,
            workspace: "w",
            data_dir,
            state: None,
        };
        let found = Sources::from_disk(folder, data_dir, dialect).unwrap().files_of_a_refresh(&run)?;
        Some(
            found
                .iter()
                .map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string())
                .collect(),
        )
    }

    #[test]
    fn a_file_counts_if_it_reaches_a_provider_or_a_data_source() {
        let calling = "module \"m\" { source = \"./m\" }\nprovider \"p\" { uri = module.m.uri }";
        for (root, child, expected) in [
            (r#"provider "p" { ca = filebase64(var.ca) }"#, "", Some(&["/etc/ca"][..])),
            (
                r#"provider "p" { uri = "https://${trimspace(file("~/host"))}" }"#,
                "",
                Some(&["/home/ci/host"]),
            ),
            (
                "locals { all = jsondecode(file(\"../${terraform.workspace}.json\")) }\ndata \"t\" \"d\" { id = local.all.id }",
                "",
                Some(&["../w.json"]),
            ),
            (r#"resource "t" "r" { key = file("/elsewhere") }"#, "", Some(&[])),
            (r#"provider "p" { profile = lookup(var.profile("x")) }"#, "", Some(&[])),
            (r#"provider "p" { token = file(data.t.d.path) }"#, "", None),
            (r#"data "t" "d" { id = file(data.t.e.path) }"#, "", Some(&[])),
            (calling, r#"output "uri" { value = templatefile("/etc/uri", {}) }"#, Some(&["/etc/uri"])),
            (calling, r#"output "uri" { value = file("${path.module}/uri") }"#, Some(&[])),
            (calling, r#"output "uri" { value = file("${path.module}/../../uri") }"#, None),
            (calling, r#"output "uri" { value = file(var.ca) }"#, None),
        ] {
            let expected = expected.map(|paths| Vec::from_iter(paths.iter().map(|path| path.to_string())));
            assert_eq!(files(root, child), expected, "{root} {child}");
        }
    }
}
