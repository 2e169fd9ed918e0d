//! What the code asks of providers: the types that it may use, and the versions that it accepts.

use std::collections::{BTreeMap, BTreeSet};

use super::Sources;
use super::module::Module;
use super::syntax::{Member, Node};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionConstraint {
    /// In lower case, and as short as the code has it: `aws`, `hashicorp/aws`, or with a host.
    pub source: String,
    /// Such as `~> 5.0`. Where it is no string, the expression's text.
    pub versions: String,
}

impl Sources {
    /// Every word in the code. Each type in use is among them, in whichever kind of block or syntax.
    pub fn words(&self) -> BTreeSet<String> {
        let documents = self.modules.values().flat_map(|module| &module.documents);
        let is_separator = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-');
        let words: BTreeSet<_> = documents.flat_map(|document| document.text.split(is_separator)).collect();
        words.into_iter().map(str::to_owned).collect()
    }

    /// From `required_providers` and `provider` blocks, including those that an override file replaces.
    pub fn version_constraints(&self) -> BTreeSet<VersionConstraint> {
        self.modules.values().flat_map(|module| constraints_in(module)).collect()
    }
}

/// The source of each provider that `required_providers` gives one, by its local name.
pub(super) fn provider_sources(module: &Module) -> BTreeMap<String, String> {
    let source = |entry: Member<'_>| Some((entry.key.name()?, entry.value.member("source")?.value.string()?));
    required_providers(module).filter_map(source).collect()
}

fn required_providers(module: &Module) -> impl Iterator<Item = Member<'_>> {
    let required = module.blocks("terraform", 0).flat_map(|block| block.body.blocks("required_providers", 0));
    required.flat_map(|block| block.body.members())
}

fn constraints_in(module: &Module) -> Vec<VersionConstraint> {
    let sources = provider_sources(module);
    let mut versions = Vec::new();
    for entry in required_providers(module) {
        let Some(name) = entry.key.name() else { continue };
        if entry.value.object().is_none() {
            versions.push((name, entry.value));
            continue;
        }
        versions.extend(entry.value.member("version").map(|version| (name, version.value)));
    }
    for block in module.blocks("provider", 1) {
        versions.extend(block.body.member("version").map(|version| (block.labels.concat(), version.value)));
    }
    let constraint = |(name, value): (String, Node<'_>)| VersionConstraint {
        source: sources.get(&name).unwrap_or(&name).to_lowercase(),
        versions: value.string().unwrap_or_else(|| value.text().to_owned()),
    };
    versions.into_iter().map(constraint).collect()
}

#[cfg(test)]
mod tests {
    use super::super::Dialect;
    use super::super::tests::folder;
    use super::*;

    fn read(files: &[(&str, &str)]) -> Sources {
        let root = folder(files);
        Sources::from_disk(root.path(), &root.path().join(".terraform"), Dialect::OpenTofu).unwrap()
    }

    #[test]
    fn types_are_found_in_every_module_and_syntax() {
        let sources = read(&[
            ("main.tf", r#"module "child" { source = "./child" }"#),
            ("moves.tofu", "moved {\n from = aws_alb.a\n to = aws_lb.a\n}"),
            ("child/main.tf.json", r#"{"data": {"aws_vpc": {"a": {}}}}"#),
            ("notes.md", "aws_instance"),
        ]);
        let types: Vec<_> = sources.words().into_iter().filter(|word| word.starts_with("aws")).collect();
        assert_eq!(types, ["aws_alb", "aws_lb", "aws_vpc"]);
    }

    #[test]
    fn a_constraint_is_found_however_it_is_written() {
        let required = |entry| format!("terraform {{\n required_providers {{\n {entry}\n }}\n}}\n");
        let modern = required(r#"cloud = { source = "HashiCorp/aws", "version" = "~> 5.0" }"#);
        let block =
            required(r#"x = { source = "hashicorp/aws" }"#) + r#"provider "x" { version = "~> 5.0" }"#;
        for (name, text, source) in [
            ("a.tf", modern.as_str(), "hashicorp/aws"),
            ("a.tf", &block, "hashicorp/aws"),
            ("a.tf", &required(r#"aws = "~> 5.0""#), "aws"),
            (
                "a.tf.json",
                r#"{"terraform": [{"required_providers": {"aws": {"version": "~> 5.0"}}}]}"#,
                "aws",
            ),
            ("a.tf.json", r#"{"provider": {"aws": [{"version": "~> 5.0"}]}}"#, "aws"),
        ] {
            let expected = VersionConstraint { source: source.to_owned(), versions: "~> 5.0".to_owned() };
            assert_eq!(read(&[(name, text)]).version_constraints(), [expected].into(), "{text}");
        }
    }
}
